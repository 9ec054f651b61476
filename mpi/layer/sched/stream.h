/* SPDX-License-Identifier: BSD-3-Clause */
/* The stream executor. It queues a schedule's steps on a stream of the program's, which then runs
 * them with no CPU. */
#ifndef AGATE_MPI_SCHED_STREAM_H
#define AGATE_MPI_SCHED_STREAM_H

#include "base/backoff.h"
#include "sched/sched.h"

struct stream_executor {
    agate_stream_t *stream;
    bool has_flags; /* the stream can reach them; otherwise the calling thread stands in for it */
    /* Called between the polls of a wait that the calling thread has to make. */
    void (*pause)(void *argument, struct backoff *backoff);
    void *argument;
};

/* Whether sched_enqueue() will have to wait for the stream. */
bool sched_would_block(const struct sched *sched, const struct stream_executor *executor);

agate_status_t sched_enqueue(const struct sched *sched, const struct stream_executor *executor);

#endif
