/* SPDX-License-Identifier: BSD-3-Clause */
#include "sched/host.h"

#include "core/progress.h"

#include <string.h>

/* Puts the steps that were just added ahead of those that were to follow. */
static void splice(struct sched *sched)
{
    if (sched->added > 0) {
        sched->next -= sched->added;
        memmove(sched->steps + sched->next, sched->steps, sched->added * sizeof *sched->steps);
        sched->added = 0;
    }
}

static bool collect_work(struct sched *sched)
{
    if (!device_work_is_done(&sched->work)) {
        return false;
    }
    failure_move(&sched->failure, &sched->work.failure);
    if (sched->work_follows_fence) {
        sched->work_follows_fence = false;
        fence_reset(sched->fence);
    }
    return true;
}

static bool fence_has_passed(struct sched *sched)
{
    return !sched->fence || fence_poll(sched->fence, &sched->failure);
}

static agate_status_t reduce(const struct reduce_step *step, agate_stream_t *stream)
{
    const void *const *sources = (const void *const *) step->sources;
    struct arithmetic how = step->arithmetic;
    size_t count = step->size / how.element_size;
    return stream ? agate_reduce_many_async(step->targets, step->target_count, sources,
                                            step->source_count, count, how.type, how.op, stream)
                  : agate_reduce_many_host(step->targets, step->target_count, sources,
                                           step->source_count, count, how.type, how.op);
}

static bool is_data_step(const struct step *step)
{
    return step->kind == STEP_COPY || step->kind == STEP_REDUCE ||
           step->kind == STEP_FLAGGED_REDUCE;
}

static void run_on_cpu(struct sched *sched, const struct step *step)
{
    failure_check(&sched->failure, step->kind == STEP_REDUCE
                                       ? reduce(&step->reduce, NULL)
                                       : region_copy(&step->copy.to, &step->copy.from,
                                                     copy_step_range(&step->copy), NULL));
}

/* Queues the next step, and those that follow it in the same context. A stream that waits for the
 * fence starts sooner than one that is given its work once the host has seen the fence pass. */
__attribute__((noinline)) static bool launch_steps(struct sched *sched)
{
    const struct context *context = sched->steps[sched->next].context;
    sched->work_follows_fence =
        sched->is_blocking && sched->fence && sched->fence->state == FENCE_PENDING;
    if (!sched->work_follows_fence && (!fence_has_passed(sched) || !launch_is_possible())) {
        return false;
    }
    if (failure_is_set(&sched->failure)) {
        return true;
    }
    struct launch launch;
    launch_begin(&launch, &sched->work, context, sched->work_follows_fence ? sched->fence : NULL);
    for (; sched->next < sched->capacity; sched->next++) {
        const struct step *step = &sched->steps[sched->next];
        if (!is_data_step(step) || !step->context || !contexts_match(step->context, context)) {
            break;
        }
        if (step->kind == STEP_COPY) {
            launch_copy(&launch, &step->copy.to, &step->copy.from, copy_step_range(&step->copy),
                        step->copy.may_batch);
        } else if (step->kind == STEP_FLAGGED_REDUCE) {
            *step->flagged.is_queued = launch_flagged_reduce(&launch, step->flagged.reduction);
        } else if (!failure_is_set(&sched->work.failure)) {
            failure_check(&sched->work.failure, reduce(&step->reduce, sched->work.stream));
        }
    }
    launch_end(&launch);
    return true;
}

static bool has_waited(struct sched *sched, const struct flag_step *wait)
{
    /* In this order: a rank that has signalled and then died has still signalled. */
    bool has_died = node_has_died(wait->member);
    if (flag_is_reached(wait->flag, wait->value)) {
        return true;
    }
    if (has_died) {
        failure_set(&sched->failure, MPI_ERR_OTHER, node_death_reason);
    }
    return has_died;
}

/* Returns whether the step is over. */
static bool run_step(struct sched *sched, const struct step *step)
{
    switch (step->kind) {
    case STEP_FENCE:
        return fence_has_passed(sched);
    case STEP_SIGNAL:
        flag_store(step->flag.flag, step->flag.value);
        return true;
    case STEP_WAIT:
        return has_waited(sched, &step->flag);
    case STEP_CALL:
        return step->call.function(step->call.argument);
    default:
        if (!failure_is_set(&sched->failure)) {
            run_on_cpu(sched, step);
        }
        return true;
    }
}

static bool run_steps(struct sched *sched)
{
    for (splice(sched); collect_work(sched); splice(sched)) {
        if (sched->next == sched->capacity) {
            return true;
        }
        const struct step *step = &sched->steps[sched->next];
        if (step->context && !failure_is_set(&sched->failure)) {
            if (!launch_steps(sched)) {
                return false;
            }
        } else if (run_step(sched, step)) {
            sched->next++;
        } else if (sched->added == 0) {
            return false;
        }
    }
    return false;
}

bool sched_poll(struct sched *sched)
{
    struct account outer = report_enter(sched->account);
    bool is_over = run_steps(sched);
    report_leave(outer);
    return is_over;
}

void sched_wait(struct sched *sched)
{
    for (struct backoff backoff = {0}; !sched_poll(sched);) {
        progress_step(&backoff);
    }
}
