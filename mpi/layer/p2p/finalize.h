/* SPDX-License-Identifier: BSD-3-Clause */
/* Sees the messages of freed requests through, when MPI or a communicator ends. */
#ifndef AGATE_MPI_P2P_FINALIZE_H
#define AGATE_MPI_P2P_FINALIZE_H

#include "pmpi/library.h"

/* Before MPI_Comm_disconnect, which completes what is pending on the communicator, and in MPICH
 * waits for every request on it to be freed. */
void messages_drain(MPI_Comm comm);

/* While the library still works: delivers what it can, and closes the node-local route. This
 * member's sends are still served. */
void messages_conclude(void);

/* After the library has ended, and the progress thread: delivers what came meanwhile, and releases
 * the memory that the library was still using. */
void messages_stop(void);

#endif
