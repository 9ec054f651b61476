/* SPDX-License-Identifier: BSD-3-Clause */
/* Stands before the library's completion calls. The library takes a device message for complete
 * once its token is, so it is not shown a request until the layer is done with it too. */
#ifndef AGATE_MPI_NODE_GATE_H
#define AGATE_MPI_NODE_GATE_H

#include "../completion.h"

/* Does what completion_run() does, for any requests. */
int gate_complete(const struct completion *completion);

#endif
