/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/fence.h"

#include "base/layer.h"

#include <pthread.h>
#include <stdlib.h>

struct fence_event {
    struct fence_event *next;
    agate_event_t *event;
    _Atomic uint64_t number; /* of its latest record, among all of the process */
    const struct series *series;
};

/* A thread's latest records in one context, which pass in order. A query costs several times a
 * record, so one of the last answers for a whole window of messages. */
static THREAD_LOCAL struct series {
    struct context context;
    uint64_t first, last, passed;
    struct fence_event *last_event;
} series;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct fence_event *idle;
static _Atomic uint64_t records, records_at_stop;

static struct fence_event *take_event(struct failure *failure)
{
    pthread_mutex_lock(&lock);
    struct fence_event *taken = idle;
    idle = taken ? taken->next : NULL;
    pthread_mutex_unlock(&lock);
    if (taken) {
        return taken;
    }
    taken = malloc(sizeof *taken);
    if (!taken) {
        failure_set_no_memory(failure);
    } else if (!failure_check(failure, agate_event_create(&taken->event))) {
        free(taken);
        return NULL;
    }
    return taken;
}

static void return_first(struct fence_event **events)
{
    struct fence_event *first = *events;
    *events = first->next;
    pthread_mutex_lock(&lock);
    first->next = idle;
    idle = first;
    pthread_mutex_unlock(&lock);
}

bool fence_record(struct fence *fence, const struct context *context, struct failure *failure)
{
    if (!context->device || layer.buffers_are_ready) {
        return true;
    }
    struct fence_event *added = take_event(failure);
    if (!added) {
        return false;
    }
    added->next = fence->events;
    added->series = &series;
    added->number = ++records;
    if (!failure_check(failure, agate_event_record_default(added->event, context->anchor))) {
        return_first(&added);
        return false;
    }
    if (!contexts_match(&series.context, context)) {
        series = (struct series){.context = *context, .first = added->number};
    }
    series.last = added->number;
    series.last_event = added;
    fence->events = added;
    atomic_store_explicit(&fence->state, FENCE_PENDING, memory_order_release);
    return true;
}

/* A thread that has ended may have had its series at the same address. */
static bool is_in_series(const struct fence_event *event)
{
    return event->series == &series && event->number >= series.first &&
           event->number <= series.last;
}

/* Another thread may have taken the last event over, which shows in its number. */
static bool is_last_pending(void)
{
    bool done = false;
    bool is_known = agate_event_query(series.last_event->event, &done) == AGATE_SUCCESS &&
                    series.last_event->number == series.last;
    series.passed = is_known && done ? series.last : series.passed;
    return is_known && !done;
}

/* Also true if the query has failed. */
static bool has_passed(const struct fence_event *event, struct failure *failure)
{
    bool done = false;
    if (is_in_series(event) && event->number > series.passed && event->number < series.last) {
        is_last_pending();
    }
    if ((is_in_series(event) && event->number <= series.passed) ||
        !failure_check(failure, agate_event_query(event->event, &done))) {
        return true;
    }
    series.passed = done && is_in_series(event) ? event->number : series.passed;
    return done;
}

bool fence_latest_is_pending(void)
{
    return series.last > records_at_stop && series.last > series.passed &&
           series.last_event->number == series.last && is_last_pending();
}

bool fence_query(struct fence *fence, struct failure *failure)
{
    __typeof__(fence->state + 0) state = FENCE_PENDING;
    if (atomic_compare_exchange_strong(&fence->state, &state, FENCE_POLLING)) {
        while (fence->events && has_passed(fence->events, &fence->failure)) {
            return_first(&fence->events);
        }
        state = failure_is_set(&fence->failure) ? FENCE_FAILED
                : fence->events                 ? FENCE_PENDING
                                                : FENCE_PASSED;
        atomic_store_explicit(&fence->state, state, memory_order_release);
    }
    if (state == FENCE_FAILED && failure) {
        failure_copy(failure, &fence->failure);
    }
    return state == FENCE_PASSED || state == FENCE_FAILED;
}

agate_status_t fence_wait_on(const struct fence *fence, agate_stream_t *stream)
{
    agate_status_t status = AGATE_SUCCESS;
    for (const struct fence_event *each = fence->events; each && status == AGATE_SUCCESS;
         each = each->next) {
        status = agate_stream_wait_event(stream, each->event);
    }
    return status;
}

void fence_reset(struct fence *fence)
{
    while (fence->events) {
        return_first(&fence->events);
    }
    failure_clear(&fence->failure);
    atomic_store_explicit(&fence->state, FENCE_PASSED, memory_order_relaxed);
}

void fences_stop(void)
{
    records_at_stop = records;
    for (struct fence_event *next; idle; idle = next) {
        next = idle->next;
        agate_event_destroy(idle->event);
        free(idle);
    }
}
