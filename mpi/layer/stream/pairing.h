/* SPDX-License-Identifier: BSD-3-Clause */
/* Pairs persistent requests, once. Each send makes an offer with its own tag, so that the library
 * does the matching; the receive that gets it answers with the route that both can take. */
#ifndef AGATE_MPI_STREAM_PAIRING_H
#define AGATE_MPI_STREAM_PAIRING_H

#include "base/call.h"

/* A pair that fails stays unmatched on both sides, and the others are matched all the same. */
void pair_requests(struct call *call, int count, const MPI_Request *requests);

#endif
