/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends and receives of every mode. Those that need nothing of the layer go straight to the
 * library: such a function returns false, and otherwise it has made the call. */
#ifndef AGATE_MPI_P2P_POINT_H
#define AGATE_MPI_P2P_POINT_H

#include "transport/recv.h"

/* Blocking, unless there is a `request`. */
bool p2p_send(struct call *call, struct message *message, MPI_Request *request);

bool p2p_irecv(struct call *call, struct message *message, MPI_Request *request);
bool p2p_recv(struct call *call, struct message *message, MPI_Status *status);

/* Follows the library's blocking receive into host memory, which may have matched an RTS. `status`
 * is not MPI_STATUS_IGNORE. Returns the call's error. */
int p2p_recv_conclude(struct call *call, const struct message *message, MPI_Status *status);

/* Whether a blocking receive must be posted and then polled, and cannot wait in the library. */
bool p2p_recv_must_poll(const struct message *message);

/* For a blocking one that is ready but not posted: receives, and raises its failure. */
void p2p_recv_now(struct call *call, struct recv *recv, bool must_poll, MPI_Status *status);

/* comm_get() for a receive. Raises its failure. */
struct comm *p2p_comm_of(struct call *call, const struct message *message);

#endif
