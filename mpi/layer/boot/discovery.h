/* SPDX-License-Identifier: BSD-3-Clause */
/* Capability discovery: finds out whether every rank of the job runs the layer, without sending any
 * of them a message: one that does not would never receive it. */
#ifndef AGATE_MPI_BOOT_DISCOVERY_H
#define AGATE_MPI_BOOT_DISCOVERY_H

#include <stdbool.h>
#include <stdint.h>

/* Inside MPI_Init. While the name service works, the answer is yes on every rank or on none. If
 * some never call this, it is no, after a wait of two seconds. It is no after `timeout` nanoseconds
 * too. */
bool discovery_finds_all(int local_count, uint64_t timeout);

/* After a yes, once every rank is known to have heard it. */
void discovery_end(void);

#endif
