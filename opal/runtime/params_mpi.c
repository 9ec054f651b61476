/* SPDX-License-Identifier: BSD-3-Clause */
#include "runtime/params_mpi.h"

static const agate_param_spec_t specs[] = {
    {.name = "mpi_pinned_limit",
     .type = AGATE_PARAM_SIZE,
     .default_text = "512m",
     .help = "The most pinned memory that the MPI layer holds for staging. Past it, "
             "staging is pageable and slower.",
     .min = 0,
     .max = INT64_MAX},
    {.name = "mpi_direct",
     .type = AGATE_PARAM_TRISTATE,
     .default_text = "auto",
     .help = "Hand contiguous device buffers bound for other nodes straight to the MPI library. "
             "\"auto\" does so if the library says that it is GPU-aware."},
    {.name = "mpi_report",
     .type = AGATE_PARAM_BOOL,
     .default_text = "false",
     .help = "At MPI_Finalize, print which routes the buffers took."},
};

const struct param_table mpi_params = PARAM_TABLE(specs);
