/* SPDX-License-Identifier: BSD-3-Clause */
/* The MPI layer's parameters. This needs no MPI, so that agate-info can compile it in. */
#ifndef AGATE_MPI_BASE_PARAMS_H
#define AGATE_MPI_BASE_PARAMS_H

#include <agate/agate.h>

agate_status_t layer_params_declare(void);

#endif
