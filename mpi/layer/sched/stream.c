/* SPDX-License-Identifier: BSD-3-Clause */
#include "sched/stream.h"

/* A copy's length must be known when it is queued. */
bool sched_would_block(const struct sched *sched, const struct stream_executor *executor)
{
    for (int i = 0; i < sched->added; i++) {
        if (sched->steps[i].kind == STEP_COPY && sched->steps[i].copy.limit) {
            return true;
        }
    }
    return !executor->has_flags;
}

static agate_status_t enqueue_step(const struct step *step, const struct stream_executor *executor,
                                   bool waits_on_host)
{
    agate_stream_t *stream = executor->stream;
    if (step->kind == STEP_COPY) {
        return region_copy(&step->copy.to, &step->copy.from, copy_step_range(&step->copy), stream);
    }
    uint32_t *flag = step->flag.flag, value = step->flag.value;
    if (step->kind == STEP_WAIT && waits_on_host) {
        for (struct backoff backoff = {0}; !flag_is_reached(flag, value);) {
            executor->pause(executor->argument, &backoff);
        }
        return AGATE_SUCCESS;
    }
    if (executor->has_flags) {
        return step->kind == STEP_WAIT ? agate_stream_wait_value(stream, flag, value)
                                       : agate_stream_write_value(stream, flag, value);
    }
    agate_status_t status = agate_stream_sync(stream);
    flag_store(flag, value);
    return status;
}

agate_status_t sched_enqueue(const struct sched *sched, const struct stream_executor *executor)
{
    agate_status_t status = AGATE_SUCCESS;
    bool waits_on_host = sched_would_block(sched, executor);
    for (int i = 0; i < sched->added && status == AGATE_SUCCESS; i++) {
        status = enqueue_step(&sched->steps[i], executor, waits_on_host);
    }
    return status;
}
