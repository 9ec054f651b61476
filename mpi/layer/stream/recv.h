/* SPDX-License-Identifier: BSD-3-Clause */
/* A receive on a stream. The proxy posts it to the library with host memory, which only a host
 * message touches, and has the kernel at its wait unpack from wherever the data turns out to be. */
#ifndef AGATE_MPI_STREAM_RECV_H
#define AGATE_MPI_STREAM_RECV_H

#include "stream/message.h"

/* As message_init(), and NULL if that fails. */
struct queued_message *queued_recv_create(struct call *call, const struct submission *submission,
                                          const struct message *given, struct buffer *buffer);

/* In each call that starts one whose data the proxy may have to carry. */
void queued_recv_reserve(const struct queued_message *message, struct queue *queue);

#endif
