/* SPDX-License-Identifier: BSD-3-Clause */
/* The MPI layer's parameters. They are declared here, though only the layer reads them, so that
 * agate-info lists them and a misspelt one is caught by every program. */
#ifndef OPAL_RUNTIME_PARAMS_MPI_H
#define OPAL_RUNTIME_PARAMS_MPI_H

#include "mca/param.h"

extern const struct param_table mpi_params;

#endif
