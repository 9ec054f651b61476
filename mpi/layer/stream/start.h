/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls that start an operation on a stream. */
#ifndef AGATE_MPI_STREAM_START_H
#define AGATE_MPI_STREAM_START_H

#include "coll/args.h"
#include "transport/message.h"

/* Gives it a request; or with NULL, has the stream wait for it and fill in `status`. */
void start_message(struct call *call, struct message *message, bool is_send, MPI_Request *request,
                   MPI_Status *status);

/* `args` are those of the nonblocking form. */
void start_collective(struct call *call, const struct coll_args *args);

/* Does nothing if any of the requests is unfit. */
void start_persistent(struct call *call, int count, const MPI_Request *requests);

#endif
