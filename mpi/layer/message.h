/* SPDX-License-Identifier: BSD-3-Clause */
/* Chooses the route of a point-to-point message. Every send and receive, of every mode, comes
 * through here, so this is where a new route goes. */
#ifndef AGATE_MPI_MESSAGE_H
#define AGATE_MPI_MESSAGE_H

#include "call.h"

struct peers;

/* The peer of a matched receive, whose call names neither it nor a communicator. */
#define PEER_MATCHED MPI_UNDEFINED

/* A send's or a receive's arguments. */
struct half {
    struct operand operand;
    int peer;
    int tag;
};

/* Makes the library's call with them, and those that follow the tag. */
#define HALF_CALL(name, half, ...)                                                                 \
    WIDEST(name)                                                                                   \
    ((void *) *(half)->operand.address, (widest_count) (half)->operand.count,                      \
     *(half)->operand.type, (half)->peer, (half)->tag, __VA_ARGS__)

enum send_mode { SEND_STANDARD, SEND_BUFFERED, SEND_SYNCHRONOUS, SEND_READY };

/* Each of these either makes the call itself and ends it, and returns true, or readies its
 * arguments for the library. A send without a `request` is blocking. */
bool message_send_or_post(struct call *call, const struct half *half, enum send_mode mode,
                          MPI_Request *request);
bool message_receive_now(struct call *call, const struct half *half, MPI_Status **status);
bool message_receive_later(struct call *call, const struct half *half, MPI_Request *request);
bool message_receive_matched(struct call *call, const struct operand *operand, MPI_Message *message,
                             MPI_Status *status, MPI_Request *request);

/* These only ready the arguments. Alone, the first two never take the node-local route, so they
 * are for communicators without an id. */
void message_send(struct call *call, const struct operand *operand, int destination);
void message_receive(struct call *call, const struct operand *operand, int source);
void message_send_from(struct call *call, const struct operand *operand, struct place place,
                       int destination);
void message_receive_from(struct call *call, const struct operand *operand, int source,
                          const struct peers *peers);
void message_persistent_send(struct call *call, const struct half *half, enum send_mode mode);
void message_persistent_receive(struct call *call, const struct half *half);

/* For a receive that a member may send to. Returns the device that its buffer is on, or NULL. */
agate_device_t *message_receive_from_member(struct call *call, const struct operand *operand);

/* For a receive that has a request, once its buffer is staged; see repost.h. */
void message_note_envelope(struct call *call, const struct half *half);

/* For one buffer that is sent and then received into. */
void message_replace(struct call *call, const struct operand *operand, int destination, int source);

/* Whether a blocking receive that a member may send to must be posted and then polled. */
bool message_must_poll(MPI_Comm comm);

/* For one that need not: has the end of the call look at its status. */
void message_watch(struct call *call, struct original original, int source,
                   const struct peers *peers, MPI_Status **status);

#endif
