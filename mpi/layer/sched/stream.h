/* SPDX-License-Identifier: BSD-3-Clause */
/* The stream executor. It queues a schedule's steps on a stream of the program's, which then runs
 * them with no CPU. A schedule can be queued again and again: its flags' values count from `round`.
 */
#ifndef AGATE_MPI_SCHED_STREAM_H
#define AGATE_MPI_SCHED_STREAM_H

#include "base/backoff.h"
#include "sched/sched.h"

enum { STREAM_BATCH_SIZE = 32 };

/* Queues schedules on one stream. Those that are prepared share launches, and are in no order. */
struct stream_executor {
    agate_stream_t *stream;
    bool has_flags; /* the stream can reach them; otherwise the calling thread stands in for it */
    /* Called between the polls of a wait that the calling thread has to make. */
    void (*pause)(void *argument, struct backoff *backoff);
    void *argument;
    size_t count;
    agate_handoff_item_t batch[STREAM_BATCH_SIZE];
};

/* For a schedule of one copy to or from contiguous memory, with perhaps a wait before it and a
 * signal after: makes one libagate handoff of them. `cancel` is as there. It fails with
 * AGATE_ERR_UNSUPPORTED if the stream cannot do that, and the steps can then still be queued. */
agate_status_t sched_prepare(struct sched *sched, agate_stream_t *stream, bool unpacks,
                             const uint32_t *cancel);

/* Does not wait; what is queued still runs. */
void sched_unprepare(struct sched *sched);

/* Whether sched_enqueue() will have to wait for the stream. */
bool sched_would_block(const struct sched *sched, const struct stream_executor *executor);

/* The batch must not be full. */
agate_status_t sched_enqueue(const struct sched *sched, struct stream_executor *executor,
                             uint32_t round);

/* Queues the batch. */
agate_status_t stream_executor_flush(struct stream_executor *executor);

#endif
