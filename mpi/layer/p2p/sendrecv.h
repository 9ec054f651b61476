/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls that both send and receive. */
#ifndef AGATE_MPI_P2P_SENDRECV_H
#define AGATE_MPI_P2P_SENDRECV_H

#include "transport/message.h"

struct sendrecv {
    struct message send, receive;
    bool replaces; /* they have the same buffer */
};

/* Blocking, unless there is a `request`. Returns false if the library can make the call, and a
 * blocking one then needs p2p_recv_conclude(). */
bool p2p_sendrecv(struct call *call, struct sendrecv *sendrecv, MPI_Status *status,
                  MPI_Request *request);

#endif
