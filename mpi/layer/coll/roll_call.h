/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds out whether every rank of the job runs the layer, without sending any of them a message:
 * one that does not would never receive it. */
#ifndef AGATE_MPI_COLL_ROLL_CALL_H
#define AGATE_MPI_COLL_ROLL_CALL_H

#include <stdbool.h>

/* Inside MPI_Init. The answer is yes on every rank or on none. If some never call this, it is no,
 * after a wait of two seconds. */
bool roll_call(void);

#endif
