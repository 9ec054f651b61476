/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/copy.h"

#include <pthread.h>

enum { MOST_RUNNING = 16, SPARES = 8 };

/* A batch gives each tile one group of threads, which is too few where a row wastes part of what
 * the device reads at once. */
enum { NARROWEST_BATCHED_ROW = 32 };

/* Any thread may end a listed work, since its owner may not poll it for a long time. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, device_work) running = TAILQ_HEAD_INITIALIZER(running);
static atomic_int running_count;
static atomic_bool lacked_flags;

/* The streams that were last used, by allocation, which saves the next work a tenth of its launch.
 * While an allocation lives, its context has not been reset. */
static struct spare {
    struct context context;
    agate_stream_t *stream;
} spares[SPARES];

static agate_stream_t *take_spare(const struct context *context)
{
    for (struct spare *spare = spares; spare < spares + SPARES; spare++) {
        agate_stream_t *stream = spare->stream;
        if (stream && spare->context.allocation_id == context->allocation_id &&
            contexts_match(&spare->context, context)) {
            spare->stream = NULL;
            return stream;
        }
    }
    return NULL;
}

/* Prefers an empty place, since displacing a stream takes a driver call. */
static struct spare *place_for_spare(const struct context *context)
{
    struct spare *spare = spares;
    while (spare < spares + SPARES && spare->stream) {
        spare++;
    }
    return spare < spares + SPARES ? spare : &spares[context->allocation_id % SPARES];
}

static bool claim(struct device_work *work)
{
    __typeof__(work->state + 0) expected = WORK_RUNNING;
    return atomic_compare_exchange_strong(&work->state, &expected, WORK_POLLING);
}

/* Says whether the work is over, and leaves its stream NULL if that has been destroyed. */
static agate_status_t query(struct device_work *work, bool keeps_stream, bool *done)
{
    if (work->is_flagged) {
        agate_flagged_state_t state = AGATE_FLAGGED_PENDING;
        agate_status_t status = agate_flagged_copy_query(work->stream, &state);
        *done = state != AGATE_FLAGGED_PENDING;
        work->has_timed_out = state == AGATE_FLAGGED_TIMED_OUT;
        return status;
    }
    if (keeps_stream) {
        return agate_stream_query(work->stream, done);
    }
    agate_status_t status = agate_stream_try_destroy(work->stream, done);
    work->stream = *done ? NULL : work->stream;
    return status;
}

static bool poll_claimed(struct device_work *work)
{
    /* Memory that belongs to no context is worked on in the calling thread's, which may change. */
    bool done = false, keeps = work->context.id != 0 && work->context.allocation_id != 0;
    if (failure_check(&work->failure, query(work, keeps, &done)) && !done) {
        atomic_store_explicit(&work->state, WORK_RUNNING, memory_order_release);
        return false;
    }
    agate_stream_t *left = work->stream;
    pthread_mutex_lock(&lock);
    if (done && keeps) {
        struct spare *spare = place_for_spare(&work->context);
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
    work->is_flagged = work->has_timed_out = false;
    pthread_mutex_lock(&lock);
    work->stream = take_spare(context);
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

bool launch_has_flags(struct launch *launch)
{
    bool has = false;
    if (!failure_is_set(&launch->work->failure)) {
        agate_flagged_copy_prepare(launch->work->stream, &has);
    }
    if (lacked_flags == has) {
        lacked_flags = !has;
    }
    return has;
}

bool launches_have_flags(void)
{
    return !lacked_flags;
}

static void flush_batch(struct launch *launch)
{
    struct device_work *work = launch->work;
    agate_copy_item_t items[LAUNCH_BATCH_SIZE];
    size_t count = 0;
    for (size_t i = 0; i < launch->count; i++) {
        work->has_timed_out |= launch->batch[i].awaits;
    }
    for (size_t i = 0; i < launch->count && !failure_is_set(&work->failure) && !work->has_timed_out;
         i++) {
        const agate_flagged_copy_t *copy = &launch->batch[i];
        struct region to = {.base = copy->dst, .rows = copy->dst_rows};
        struct region from = {.base = (char *) copy->src, .rows = copy->src_rows};
        if (launch->count == 1 || to.rows.width != 0 || from.rows.width != 0) {
            failure_check(&work->failure,
                          region_copy(&to, &from, (struct range){0, copy->size}, work->stream));
        } else {
            items[count++] = (agate_copy_item_t){copy->dst, copy->src, copy->size};
        }
    }
    if (count > 0 && !failure_is_set(&work->failure)) {
        failure_check(&work->failure, agate_copy_batch_async(items, count, work->stream));
    }
    launch->count = 0;
}

void launch_flagged_copy(struct launch *launch, agate_flagged_copy_t copy)
{
    if (launch->count == LAUNCH_BATCH_SIZE) {
        flush_batch(launch);
    }
    launch->batch[launch->count++] = copy;
}

/* Whether a batch can take a range that begins at `offset`, which is then at `rest->base`. */
static bool rest_from(const struct region *region, size_t offset, struct region *rest)
{
    if (!region_as_rows(region, rest)) {
        return false;
    }
    agate_rows_t rows = rest->rows;
    rest->base = address_plus(
        rest->base, (MPI_Count) (rows.width > 0 ? offset / rows.width * rows.pitch : offset));
    return rows.width == 0 || (offset % rows.width == 0 && rows.width >= NARROWEST_BATCHED_ROW);
}

void launch_copy(struct launch *launch, const struct region *to, const struct region *from,
                 struct range range, bool may_batch)
{
    struct device_work *work = launch->work;
    if (failure_is_set(&work->failure) || range.size == 0) {
        return;
    }
    struct region dst, src;
    if (may_batch && rest_from(to, range.offset, &dst) && rest_from(from, range.offset, &src)) {
        launch_flagged_copy(launch, (agate_flagged_copy_t){.dst = dst.base,
                                                           .src = src.base,
                                                           .size = range.size,
                                                           .dst_rows = dst.rows,
                                                           .src_rows = src.rows});
    } else {
        failure_check(&work->failure, region_copy(to, from, range, work->stream));
    }
}

bool launch_flagged_reduce(struct launch *launch, const agate_flagged_reduce_t *reduction)
{
    struct device_work *work = launch->work;
    if (launch_has_flags(launch)) {
        failure_check(&work->failure,
                      agate_flagged_reduce_async(reduction, work->stream, &work->is_flagged));
    }
    return work->is_flagged;
}

/* A last batch that signals for itself tells soonest that all of the work is over. */
void launch_end(struct launch *launch)
{
    struct device_work *work = launch->work;
    if (launch->count > 0 && launch_has_flags(launch)) {
        failure_check(&work->failure, agate_flagged_copy_async(launch->batch, launch->count,
                                                               work->stream, &work->is_flagged));
    }
    if (!work->is_flagged) {
        flush_batch(launch);
    }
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
