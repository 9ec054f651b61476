/* SPDX-License-Identifier: BSD-3-Clause */
/* A persistent send or receive on a stream's communicator. MPI_Start makes an ordinary message of
 * it, and once it is matched, MPIX_Start_enqueue one on the stream. */
#ifndef AGATE_MPI_STREAM_PERSISTENT_H
#define AGATE_MPI_STREAM_PERSISTENT_H

#include "stream/channel.h"
#include "stream/operation.h"

struct stream_persistent {
    struct request base;
    struct request *ordinary; /* which holds its datatype */

    /* Once it is matched, this names the pair's messages on the private communicator. */
    struct queued_args args;
    bool is_matched;
    bool is_queued;
    MPI_Status status;

    /* The first if the pair has one, else the second while it is queued. */
    struct channel *channel;
    struct queued *queued;
};

/* Takes `ordinary` over. NULL, with the error raised, on failure. */
struct request *stream_persistent_create(struct call *call, struct request *ordinary,
                                         const struct message *message);

/* NULL if the request is of another kind. */
struct stream_persistent *stream_persistent_of(struct request *request);

/* The one behind the handle, if it can be used; else raises the reason. */
struct stream_persistent *stream_persistent_find(struct call *call, MPI_Request handle);

/* While it is queued, the ordinary request calls refuse it. */
void stream_persistent_set_queued(struct stream_persistent *persistent, bool is_queued);

#endif
