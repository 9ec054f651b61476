/* SPDX-License-Identifier: BSD-3-Clause */
#include "sched/stream.h"

static const struct step *find_step(const struct sched *sched, enum step_kind kind)
{
    for (int i = 0; i < sched->added; i++) {
        if (sched->steps[i].kind == kind) {
            return &sched->steps[i];
        }
    }
    return NULL;
}

agate_status_t sched_prepare(struct sched *sched, agate_stream_t *stream, bool unpacks,
                             const uint32_t *cancel)
{
    const struct step *copy = find_step(sched, STEP_COPY), *wait = find_step(sched, STEP_WAIT),
                      *signal = find_step(sched, STEP_SIGNAL);
    agate_handoff_options_t options = AGATE_SIZED(agate_handoff_options_t);
    if (copy) {
        const struct region *user = unpacks ? &copy->copy.to : &copy->copy.from;
        options.base = user->base;
        options.layout = user->layout;
        options.packed = (unpacks ? copy->copy.from : copy->copy.to).base;
        options.size = copy->copy.range.size;
        options.limit = copy->copy.limit;
    }
    options.unpack = unpacks;
    options.wait = wait ? wait->flag.flag : NULL;
    options.signal = signal ? signal->flag.flag : NULL;
    options.cancel = cancel;
    sched_unprepare(sched);
    return agate_handoff_create(stream, &options, &sched->handoff);
}

void sched_unprepare(struct sched *sched)
{
    agate_handoff_destroy(sched->handoff);
    sched->handoff = NULL;
}

/* Only a kernel can copy a length that is not known when it is queued. */
bool sched_would_block(const struct sched *sched, const struct stream_executor *executor)
{
    const struct step *copy = find_step(sched, STEP_COPY);
    return !sched->handoff && (!executor->has_flags || (copy && copy->copy.limit));
}

static agate_status_t enqueue_step(const struct step *step, const struct stream_executor *executor,
                                   uint32_t round, bool waits_on_host)
{
    agate_stream_t *stream = executor->stream;
    if (step->kind == STEP_COPY) {
        return region_copy(&step->copy.to, &step->copy.from, copy_step_range(&step->copy), stream);
    }
    uint32_t *flag = step->flag.flag, value = round + step->flag.value;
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

agate_status_t sched_enqueue(const struct sched *sched, struct stream_executor *executor,
                             uint32_t round)
{
    if (sched->handoff) {
        const struct step *wait = find_step(sched, STEP_WAIT),
                          *signal = find_step(sched, STEP_SIGNAL);
        executor->batch[executor->count++] =
            (agate_handoff_item_t){sched->handoff, round + (wait ? wait->flag.value : 0),
                                   round + (signal ? signal->flag.value : 0)};
        return AGATE_SUCCESS;
    }
    agate_status_t status = AGATE_SUCCESS;
    bool waits_on_host = sched_would_block(sched, executor);
    for (int i = 0; i < sched->added && status == AGATE_SUCCESS; i++) {
        status = enqueue_step(&sched->steps[i], executor, round, waits_on_host);
    }
    return status;
}

agate_status_t stream_executor_flush(struct stream_executor *executor)
{
    size_t count = executor->count;
    executor->count = 0;
    return count > 0 ? agate_handoff_async(executor->batch, count, executor->stream)
                     : AGATE_SUCCESS;
}
