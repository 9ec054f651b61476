/* SPDX-License-Identifier: BSD-3-Clause */
/* The calling thread's side of an operation that the proxy carries out. It is posted, which queues
 * the copy of its input and a flag for the proxy. And it is awaited, which has the stream wait for
 * the proxy and copy its output. What the stream cannot do unaided, the calling thread does in its
 * place, and so blocks. */
#ifndef AGATE_MPI_STREAM_QUEUED_H
#define AGATE_MPI_STREAM_QUEUED_H

#include "stream/operation.h"

/* The caller holds the stream's `order` for these three, which raise their failures. */

/* Gives one reference, which request_destroy() drops, or NULL. */
struct queued *queued_create(struct call *call, struct comm *comm, const struct queued_args *args);
bool queued_post(struct call *call, struct queued *queued);
void queued_await(struct call *call, struct queued *queued, MPI_Status *status);

/* NULL if the request is of another kind. */
struct queued *queued_of(struct request *request);

/* With `order` held, frees the spent operations that the stream has passed, or `all`. */
void queued_reap(struct stream *stream, bool all);

void queued_stop(void);

#endif
