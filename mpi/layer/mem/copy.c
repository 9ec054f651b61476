/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/copy.h"

#include <pthread.h>

enum { MOST_RUNNING = 16, SPARES = 4 };

/* Any thread may end a listed work, since its owner may not poll it for a long time. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, device_work) running = TAILQ_HEAD_INITIALIZER(running);
static atomic_int running_count;

/* The streams that were last used, by allocation, which saves the next work a tenth of its launch.
 * While an allocation lives, its context has not been reset. */
static struct spare {
    struct context context;
    agate_stream_t *stream;
} spares[SPARES];

static bool claim(struct device_work *work)
{
    __typeof__(work->state + 0) expected = WORK_RUNNING;
    return atomic_compare_exchange_strong(&work->state, &expected, WORK_POLLING);
}

static bool poll_claimed(struct device_work *work)
{
    /* Memory that belongs to no context is worked on in the calling thread's, which may change. */
    bool done = false, keeps = work->context.id != 0 && work->context.allocation_id != 0;
    if (failure_check(&work->failure, (keeps ? agate_stream_query
                                             : agate_stream_try_destroy)(work->stream, &done)) &&
        !done) {
        atomic_store_explicit(&work->state, WORK_RUNNING, memory_order_release);
        return false;
    }
    agate_stream_t *left = done ? NULL : work->stream;
    pthread_mutex_lock(&lock);
    if (done && keeps) {
        struct spare *spare = &spares[work->context.allocation_id % SPARES];
        left = spare->stream;
        *spare = (struct spare){work->context, work->stream};
    }
    if (work->is_listed) {
        TAILQ_REMOVE(&running, work, link);
        running_count--;
    }
    pthread_mutex_unlock(&lock);
    agate_stream_destroy(left);
    atomic_store_explicit(&work->state, WORK_DONE, memory_order_release);
    return true;
}

bool device_work_query(struct device_work *work)
{
    return claim(work) && poll_claimed(work);
}

bool launch_is_possible(void)
{
    if (running_count < MOST_RUNNING) {
        return true;
    }
    pthread_mutex_lock(&lock);
    struct device_work *oldest = TAILQ_FIRST(&running);
    bool is_claimed = oldest && claim(oldest);
    if (oldest) {
        TAILQ_REMOVE(&running, oldest, link);
        TAILQ_INSERT_TAIL(&running, oldest, link);
    }
    pthread_mutex_unlock(&lock);
    return is_claimed && poll_claimed(oldest);
}

void launch_begin(struct launch *launch, struct device_work *work, const struct context *context,
                  const struct fence *after)
{
    launch->work = work;
    launch->count = 0;
    work->context = *context;
    pthread_mutex_lock(&lock);
    struct spare *spare = &spares[context->allocation_id % SPARES];
    work->stream = spare->context.allocation_id == context->allocation_id &&
                           contexts_match(&spare->context, context)
                       ? spare->stream
                       : NULL;
    spare->stream = work->stream ? NULL : spare->stream;
    pthread_mutex_unlock(&lock);
    agate_status_t status =
        work->stream ? AGATE_SUCCESS : agate_stream_create_beside(context->anchor, &work->stream);
    if (status == AGATE_ERR_NO_MEMORY) { /* the device is too full for another stream */
        status = agate_stream_create_for(context->anchor, &work->stream);
        work->context.id = 0;
    }
    work->is_listed = !after;
    if (!failure_check(&work->failure, status)) {
        work->stream = NULL;
    } else if (after) {
        failure_check(&work->failure, fence_wait_on(after, work->stream));
    }
}

static void flush_batch(struct launch *launch)
{
    struct device_work *work = launch->work;
    const agate_copy_item_t *first = launch->batch;
    if (launch->count > 0 && !failure_is_set(&work->failure)) {
        failure_check(&work->failure,
                      launch->count == 1
                          ? agate_copy_async(first->dst, first->src, first->size, work->stream)
                          : agate_copy_batch_async(first, launch->count, work->stream));
    }
    launch->count = 0;
}

void launch_copy(struct launch *launch, const struct region *to, const struct region *from,
                 struct range range, bool may_batch)
{
    struct device_work *work = launch->work;
    if (failure_is_set(&work->failure) || range.size == 0) {
        return;
    }
    if (!may_batch || to->layout || from->layout) {
        failure_check(&work->failure, region_copy(to, from, range, work->stream));
        return;
    }
    if (launch->count == LAUNCH_BATCH_SIZE) {
        flush_batch(launch);
    }
    MPI_Count offset = (MPI_Count) range.offset;
    launch->batch[launch->count++] = (agate_copy_item_t){
        address_plus(to->base, offset), address_plus(from->base, offset), range.size};
}

void launch_end(struct launch *launch)
{
    struct device_work *work = launch->work;
    flush_batch(launch);
    if (!work->stream) {
        return;
    }
    atomic_store_explicit(&work->state, WORK_RUNNING, memory_order_release);
    if (work->is_listed) {
        pthread_mutex_lock(&lock);
        TAILQ_INSERT_TAIL(&running, work, link);
        running_count++;
        pthread_mutex_unlock(&lock);
    }
}

void launches_stop(void)
{
    for (int i = 0; i < SPARES; i++) {
        agate_stream_destroy(spares[i].stream);
        spares[i].stream = NULL;
    }
}
