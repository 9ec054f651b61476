/* SPDX-License-Identifier: BSD-3-Clause */
/* Nonblocking and persistent collectives on the device. They make no call of the library's, so the
 * progress thread can finish them at any thread level.
 *
 * Those of one node communicator run one after the other, in the order of their calls. Ranks may
 * start persistent ones in different orders, so each of those has a node communicator to itself. */
#ifndef AGATE_MPI_COLL_ASYNC_H
#define AGATE_MPI_COLL_ASYNC_H

#include "coll/device.h"

/* Makes the request, and starts it unless the pattern is persistent. It takes over the pattern,
 * which must be described, and a persistent one's `node_comm`. A call that fails has had no effect.
 */
void async_create(struct call *call, struct comm *comm, struct node_comm *node_comm,
                  struct pattern *pattern, MPI_Request *handle);

/* In place of a nonblocking call that has failed on this rank: makes it fail on the others. Returns
 * false if memory ran out. */
bool async_share_failure(struct comm *comm, struct node_comm *node_comm);

/* Once the progress thread has stopped: gives up those that the program has left unfinished. */
void asyncs_stop(void);

#endif
