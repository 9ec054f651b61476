/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls that queue work on a stream, each of which picks the channel or the proxy. */
#ifndef AGATE_MPI_STREAM_ENQUEUE_H
#define AGATE_MPI_STREAM_ENQUEUE_H

#include "stream/operation.h"

/* Gives it a request; or with NULL, has the stream wait for it and fill in `status`. */
void enqueue_operation(struct call *call, const struct queued_args *args, MPI_Request *request,
                       MPI_Status *status);

/* Each does nothing if any of the requests is unfit. */
void enqueue_starts(struct call *call, int count, MPI_Request *requests);
void enqueue_waits(struct call *call, int count, MPI_Request *requests, MPI_Status *statuses);

#endif
