/* SPDX-License-Identifier: BSD-3-Clause */
/* A message or a reduction at its place in a stream, which the proxy thread carries out on the
 * host. The functions here are that thread's side of it. */
#ifndef AGATE_MPI_STREAM_OPERATION_H
#define AGATE_MPI_STREAM_OPERATION_H

#include "core/request.h"
#include "stream/signal.h"
#include "stream/stream.h"
#include "transport/message.h"

enum queued_kind { QUEUED_SEND, QUEUED_RECEIVE, QUEUED_ALLREDUCE };

struct queued_args {
    enum queued_kind kind;
    struct message message; /* of a reduction: its result, from MPI_ANY_SOURCE */
    const void *operand;
    MPI_Op op;
};

struct queued {
    struct request base; /* on the program's communicator, with the outcome once it is done */
    const char *call;
    struct stream *stream;
    struct queued_args args; /* with host memory in place of the device's */
    int shown_tag;           /* in a receive's status, unless MPI_ANY_TAG */
    atomic_int references;
    bool holds_type, holds_op;

    struct signal *signal;
    struct signal own_signal; /* in use if there is no pinned one */
    struct staging *staging;  /* may be NULL */
    struct request *carrier;  /* the send, receive or reduction on host memory */

    /* What the stream does before and after. */
    struct sched input, output;
    struct step input_steps[MAX_STAGES], output_steps[MAX_STAGES];

    MPI_Status *user_status; /* under streams_lock once it is awaited */
    bool is_delivering;      /* the stream is to raise `delivered` */
    bool is_storing;         /* the host executor has its output, for MPI_Wait */
    uint64_t waiting_since;
    atomic_bool is_lost; /* the stream or the library may use its memory until finalize */

    bool is_posted, is_carried;
    atomic_bool is_done; /* publishes the outcome */
    STAILQ_ENTRY(queued) post_link, await_link;
    STAILQ_ENTRY(queued) link; /* among the active, and then among the spent */
};

/* Whether the stream has got to it, or never will. */
bool operation_is_reached(const struct queued *queued);

/* Once it has. It may be done at once, by failing too. */
void operation_post(struct queued *queued);

/* For one that is posted and not done. Only a receive is cancelled. */
void operation_test(struct queued *queued);
void operation_cancel(struct queued *queued);

/* For one that the stream awaits: lets the stream go on, if it may, and returns whether it has. */
bool operation_try_release(struct queued *queued);

/* Any thread may drop a reference. What the last leaves is spent, for a thread of the program's to
 * free, since that may call a driver. */
void queued_release(struct queued *queued);

#endif
