/* SPDX-License-Identifier: BSD-3-Clause */
/* A send on a stream. Its kernel packs the data into a bounce buffer, and the proxy then sends
 * that: as a rendezvous if it is on the device, and else as an ordinary host message. A long one to
 * another node goes in chunks, while the kernel is still packing. A long one that the receiver has
 * mapped stays where it is, and holds the stream at its wait. */
#ifndef AGATE_MPI_STREAM_SEND_H
#define AGATE_MPI_STREAM_SEND_H

#include "stream/message.h"

enum send_form {
    FORM_BLOCKING, /* its wait follows at once */
    FORM_NONBLOCKING,
    FORM_PERSISTENT
};

/* As message_init(), and NULL if that fails. */
struct queued_message *queued_send_create(struct call *call, const struct submission *submission,
                                          const struct message *given, struct buffer *buffer,
                                          enum send_form form);

/* A persistent send exposes its buffer only once it is known to take no channel. The first says
 * whether that is worth a try. The second, which must come before any run is queued, sets
 * `is_in_place` if it succeeds. */
bool queued_send_may_be_in_place(const struct queued_message *message);
void queued_send_try_in_place(struct queued_message *message);

/* In each call that starts one whose data the proxy may have to carry. */
void queued_send_reserve(struct queued_message *message, struct queue *queue);

#endif
