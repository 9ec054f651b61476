/* SPDX-License-Identifier: BSD-3-Clause */
#include "runtime/params_mpi.h"

static const agate_param_spec_t specs[] = {
    {.name = "mpi_pinned_limit",
     .type = AGATE_PARAM_SIZE,
     .default_text = "512m",
     .help = "The most pinned memory that the MPI layer holds for staging."},
};

const struct param_table mpi_params = PARAM_TABLE(specs);
