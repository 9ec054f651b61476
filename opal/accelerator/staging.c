/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/staging.h"

#include "accelerator/blocking.h"
#include "accelerator/copy.h"
#include "accelerator/route.h"
#include "util/base.h"
#include "util/streaming_copy.h"
#include "util/thread.h"

enum {
    MIN_STEP = 128 << 10, /* below this, a driver call costs more than the overlap gains */
    MIN_SHARE = 4 << 20,  /* and below this, so does starting a thread */
    MAX_HELPERS = 31
};

static size_t helper_limit;
static bool helpers_always;
static atomic_size_t busy_helpers;

/* Threads take one step at a time, so a slow or late one holds nobody up. */
struct job {
    char *host;
    char *device;
    size_t size;
    bool upload;
    size_t step;
    atomic_size_t taken;
};

struct step {
    size_t at, size; /* the size is 0 when none is left */
};

void staging_configure(void)
{
    helper_limit = (size_t) param_number("accelerator_base_copy_threads");
    helpers_always = param_number("accelerator_base_copy_threads_always");
}

static struct step take_step(struct job *job)
{
    size_t at = min_size(atomic_fetch_add(&job->taken, job->step), job->size);
    return (struct step){at, min_size(job->step, job->size - at)};
}

/* The CPU fills one chunk while the device empties the other. */
static agate_status_t upload(struct job *job, struct chunk **chunks, agate_stream_t *stream)
{
    struct step step;
    for (size_t turn = 0; (step = take_step(job)).size > 0; turn ^= 1) {
        struct chunk *chunk = chunks[turn];
        TRY(chunk_wait(chunk));
        memcpy(chunk->block.ptr, job->host + step.at, step.size);
        TRY(copy_by_driver(job->device + step.at, chunk->block.ptr, step.size,
                           copy_upload_hint(stream), stream));
        if (step.at + 2 * job->step < job->size) {
            TRY(chunk_mark_used(chunk, stream));
        }
    }
    return stream_sync(stream);
}

static agate_status_t fetch_next(struct job *job, const struct chunk *chunk, agate_stream_t *stream,
                                 struct step *step)
{
    *step = take_step(job);
    return step->size == 0 ? AGATE_SUCCESS
                           : copy_by_driver(chunk->block.ptr, job->device + step->at, step->size,
                                            AGATE_COPY_ANY, stream);
}

/* The device fills one chunk while the CPU empties the other. */
static agate_status_t download(struct job *job, struct chunk **chunks, agate_stream_t *stream)
{
    struct step next;
    TRY(fetch_next(job, chunks[0], stream, &next));
    for (size_t turn = 0; next.size > 0; turn ^= 1) {
        struct step step = next;
        TRY(stream_sync(stream));
        TRY(fetch_next(job, chunks[turn ^ 1], stream, &next));
        (job->size >= 2 * (size_t) MIN_SHARE ? streaming_copy : memcpy)(
            job->host + step.at, chunks[turn]->block.ptr, step.size);
    }
    return AGATE_SUCCESS;
}

/* The driver has staging buffers of its own. */
static agate_status_t leave_to_driver(const struct job *job, struct step step,
                                      agate_stream_t *stream)
{
    char *host = job->host + step.at, *device = job->device + step.at;
    route_count(ROUTE_COPY_DRIVER, step.size);
    TRY(copy_by_driver(job->upload ? device : host, job->upload ? host : device, step.size,
                       AGATE_COPY_ANY, stream));
    return stream_sync(stream);
}

/* One thread's part, which leaves its stream idle. */
static agate_status_t work_on(struct job *job, agate_stream_t *stream)
{
    struct chunk *chunks[2] = {NULL, NULL};
    size_t count = job->size > job->step ? 2 : 1;
    if (scratch_take(stream, SCRATCH_PINNED, count, chunks) != AGATE_SUCCESS) {
        /* Nothing more can be pinned, or else the driver will say what is wrong. */
        for (struct step step; (step = take_step(job)).size > 0;) {
            TRY(leave_to_driver(job, step, stream));
        }
        return AGATE_SUCCESS;
    }
    agate_status_t status =
        job->upload ? upload(job, chunks, stream) : download(job, chunks, stream);
    return scratch_give_idle(stream, count, chunks, status);
}

struct helper {
    pthread_t thread;
    struct context *context;
    struct job *job;
    agate_status_t status;
    struct error error;
};

static void *run_helper(void *argument)
{
    struct helper *helper = argument;
    agate_stream_t *stream;
    helper->status = AGATE_SUCCESS; /* without a stream, it leaves its part to the others */
    if (stream_borrow(helper->context, STREAM_INDEPENDENT, &stream) == AGATE_SUCCESS) {
        helper->status = stream_give_back(stream, work_on(helper->job, stream));
    }
    error_save(&helper->error);
    return NULL;
}

/* Concurrent copies share one allowance, so that together they do not oversubscribe the cores. */
static size_t reserve_helpers(size_t size)
{
    if (size < 2 * (size_t) MIN_SHARE || helper_limit == 0) {
        return 0;
    }
    size_t allowance = helpers_always ? helper_limit : min_size(helper_limit, thread_spare_cores());
    size_t busy = busy_helpers, count;
    do {
        count = min_size(allowance - min_size(allowance, busy), size / MIN_SHARE - 1);
    } while (!atomic_compare_exchange_weak(&busy_helpers, &busy, busy + count));
    return count;
}

/* One core's memcpy is several times slower than the bus. The threads last for one copy: starting
 * one costs a few hundredths of its share. */
static agate_status_t work_with_helpers(struct job *job, size_t count, agate_stream_t *stream)
{
    struct helper helpers[MAX_HELPERS];
    size_t started = 0;
    for (; started < count; started++) {
        helpers[started].context = stream->context;
        helpers[started].job = job;
        if (thread_start(&helpers[started].thread, run_helper, &helpers[started]) !=
            AGATE_SUCCESS) {
            break;
        }
    }
    agate_status_t status = work_on(job, stream);
    for (size_t i = 0; i < started; i++) {
        pthread_join(helpers[i].thread, NULL);
        if (status == AGATE_SUCCESS && helpers[i].status != AGATE_SUCCESS) {
            status = helpers[i].status;
            error_restore(&helpers[i].error);
        }
    }
    return status;
}

static agate_status_t run_job(struct job *job, size_t helpers, agate_stream_t *stream)
{
    /* Earlier work may write the host buffer, and the helpers' streams know nothing of it. */
    if (job->upload || helpers > 0) {
        TRY(stream_sync_default(stream->context));
    }
    /* Alone we gain only the time to fill the pipeline, and the driver copies as well. */
    if (helpers == 0 && job->size >= MIN_SHARE) {
        return leave_to_driver(job, (struct step){0, job->size}, stream);
    }
    route_count(helpers > 0 ? ROUTE_COPY_THREADED : ROUTE_COPY_STAGED, job->size);
    job->step = min_size(max_size(job->size / 4 & ~(size_t) 4095, MIN_STEP), PINNED_CHUNK_SIZE);
    return helpers > 0 ? work_with_helpers(job, helpers, stream) : work_on(job, stream);
}

static agate_status_t copy_staged(struct job *job, agate_stream_t *stream)
{
    size_t helpers = reserve_helpers(job->size);
    agate_status_t status = run_job(job, helpers, stream);
    busy_helpers -= helpers;
    return status;
}

agate_status_t staging_upload(void *dst, const void *host, size_t size, agate_stream_t *stream)
{
    return copy_staged(
        &(struct job){.host = (char *) host, .device = dst, .size = size, .upload = true}, stream);
}

agate_status_t staging_download(void *host, const void *src, size_t size, agate_stream_t *stream)
{
    return copy_staged(&(struct job){.host = host, .device = (char *) src, .size = size}, stream);
}

/* The chunk is pinned for the source's vendor, and pageable to the other. */
static agate_status_t relay(char *dst, agate_stream_t *dst_stream, const char *src,
                            agate_stream_t *src_stream, size_t size, void *chunk)
{
    for (size_t done = 0; done < size; done += PINNED_CHUNK_SIZE) {
        size_t step = min_size(PINNED_CHUNK_SIZE, size - done);
        TRY(copy_by_driver(chunk, src + done, step, AGATE_COPY_ANY, src_stream));
        TRY(stream_sync(src_stream));
        TRY(copy_by_driver(dst + done, chunk, step, AGATE_COPY_ANY, dst_stream));
        TRY(stream_sync(dst_stream));
    }
    return AGATE_SUCCESS;
}

agate_status_t staging_across_vendors(void *dst, const struct pointer *dst_pointer, const void *src,
                                      const struct pointer *src_pointer, size_t size)
{
    agate_stream_t *src_stream, *dst_stream;
    struct chunk *chunk;
    route_count(ROUTE_COPY_ACROSS_VENDORS, size);
    TRY(blocking_stream_for(src_pointer, &src_stream));
    agate_status_t status = scratch_take(src_stream, SCRATCH_PINNED, 1, &chunk);
    if (status == AGATE_SUCCESS) {
        status = blocking_stream_for(dst_pointer, &dst_stream);
        if (status == AGATE_SUCCESS) {
            status = relay(dst, dst_stream, src, src_stream, size, chunk->block.ptr);
            status = stream_finish(dst_stream, status);
        }
        status = scratch_give_idle(src_stream, 1, &chunk, status);
    }
    return stream_finish(src_stream, status);
}
