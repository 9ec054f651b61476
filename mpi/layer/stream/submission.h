/* SPDX-License-Identifier: BSD-3-Clause */
/* One call's turn at queueing on a communicator's stream. */
#ifndef AGATE_MPI_STREAM_SUBMISSION_H
#define AGATE_MPI_STREAM_SUBMISSION_H

#include "stream/stream_comm.h"

struct submission {
    struct comm *comm;
    struct stream_comm *stream_comm;
    struct stream *stream;
    struct queue *queue;
    agate_stream_t *on; /* the stream's own, unless the caller has forked another from it */
    uint64_t capture;   /* that is under way there, or 0 */
};

/* Says which capture the calling thread's work on the communicator would be in. It raises its
 * failure, as the next does. `comm` may be NULL. `submission` starts as zero, and a call on several
 * requests passes the same one for each, so that it asks the driver once for a communicator. */
bool submission_check(struct call *call, struct comm *comm, struct submission *submission);

/* The same, and takes the queue's order. On success it pairs with submission_end(). */
bool submission_begin(struct call *call, struct comm *comm, struct submission *submission);
void submission_end(struct submission *submission);

/* For what a graph cannot hold. Returns whether there is no capture. */
bool submission_refuse_capture(struct call *call, const struct submission *submission,
                               const char *reason);

#endif
