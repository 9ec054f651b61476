/* SPDX-License-Identifier: BSD-3-Clause */
/* A persistent request on a stream's communicator. MPI_Start makes an ordinary operation of it, and
 * MPIX_Start_enqueue one on the stream. A send or a receive must be matched for that first. */
#ifndef AGATE_MPI_STREAM_PERSISTENT_H
#define AGATE_MPI_STREAM_PERSISTENT_H

#include "coll/saved_args.h"
#include "stream/message.h"

struct stream_persistent {
    struct request_part part;
    struct request *request; /* which holds the datatype of a message */
    bool is_matched;
    bool is_queued;
    uint64_t capture; /* that it was started in, or 0 */
    MPI_Status status;
    struct stream_persistent *next_to_start; /* within one call */

    /* A message has the first once it is matched, unless it is staged. Then its own `message` names
     * the pair's, and it has the second while it is queued. */
    struct message message;
    struct queued_message *repeating;
    struct queued *staged;
    size_t size;        /* of what is sent */
    bool lacks_channel; /* it is a send within the node that could have done with one */

    /* A collective. */
    uint64_t number; /* in the order in which they were made, from 1 on */
    struct coll_args args;
    struct saved_args saved;
    agate_event_t *event;
};

/* For a request that has just been made. They raise their failures. A collective is attached to its
 * request in a second step, which cannot fail, and NULL there destroys it. */
bool stream_persistent_add_message(struct call *call, struct request *request,
                                   const struct message *message);
struct stream_persistent *stream_persistent_create(struct call *call, const struct coll_args *args,
                                                   struct comm *comm);
void stream_persistent_attach(struct stream_persistent *persistent, struct request *request);

/* NULL if the request is of another kind, or is NULL. */
static inline struct stream_persistent *stream_persistent_of(const struct request *request)
{
    return request ? (struct stream_persistent *) request->part : NULL;
}

/* The one behind the handle, if it can be used; else raises the reason. */
struct stream_persistent *stream_persistent_find(struct call *call, MPI_Request handle,
                                                 struct submission *submission);

/* While it is queued, the ordinary request calls refuse it. */
void stream_persistent_set_queued(struct stream_persistent *persistent, bool is_queued);

#endif
