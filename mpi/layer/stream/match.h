/* SPDX-License-Identifier: BSD-3-Clause */
/* MPIX_Match and MPIX_Matchall. */
#ifndef AGATE_MPI_STREAM_MATCH_H
#define AGATE_MPI_STREAM_MATCH_H

#include "base/call.h"

/* A pair that fails stays unmatched on both sides, and the others are matched all the same. */
void match_requests(struct call *call, int count, const MPI_Request *requests);

#endif
