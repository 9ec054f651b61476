/* SPDX-License-Identifier: BSD-3-Clause */
/* The endpoints' runs that one call queues, gathered so that they share launches. */
#ifndef AGATE_MPI_STREAM_RUNS_H
#define AGATE_MPI_STREAM_RUNS_H

#include "stream/message.h"

enum { MOST_RUNS = 64 };

struct runs {
    /* Follows each one's launch, with its queue's order held. `error` has been raised. */
    void (*then)(struct queued_message *message, int error);
    struct submission submission; /* as the call has checked it, or zero */
    size_t count;
    struct queued_message *messages[MOST_RUNS];
};

/* Each keeps the first error in `call`, and goes on with the other runs all the same. */
void runs_add(struct call *call, struct runs *runs, struct queued_message *message);
void runs_flush(struct call *call, struct runs *runs);

/* One request's part in a call that has several. It is done even if another's has failed. */
static inline struct call call_part(const struct call *call, const struct comm *comm)
{
    return (struct call){.name = call->name, .subject = comm_subject(comm)};
}

static inline void call_end_part(struct call *call, const struct call *part)
{
    call->error = call->error == MPI_SUCCESS ? part->error : call->error;
}

#endif
