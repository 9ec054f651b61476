/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls that both send and receive. */
#ifndef AGATE_MPI_EXCHANGE_H
#define AGATE_MPI_EXCHANGE_H

#include "message.h"

/* The halves point at the wrapper's arguments, the same ones if it replaces. */
struct exchange {
    struct half send, receive;
    MPI_Status **status;  /* of a blocking call */
    MPI_Request *request; /* of one that is not */
};

/* Returns true if the layer has made the call itself, as a send and a receive, and ended it. If
 * not, its arguments are ready for the library. */
bool exchange_in_halves(struct call *call, const struct exchange *exchange);

#endif
