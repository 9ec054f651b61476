/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/staging.h"

#include "accelerator/blocking.h"
#include "accelerator/copy.h"
#include "accelerator/route.h"
#include "util/base.h"
#include "util/thread.h"

enum {
    MIN_STEP = 128 << 10, /* below this, a driver call costs more than the overlap gains */
    MIN_SLICE = 4 << 20,  /* and below this, so does starting a thread */
    MAX_HELPERS = 31
};

static size_t helper_limit;
static atomic_size_t busy_helpers;

/* One thread's share of a copy. */
struct slice {
    char *host;
    char *device;
    size_t size;
    bool upload;
    agate_stream_t *stream;
};

void staging_configure(void)
{
    helper_limit = (size_t) param_number("accelerator_base_copy_threads");
}

static size_t step_for(size_t size)
{
    return min_size(max_size(size / 4 & ~(size_t) 4095, MIN_STEP), PINNED_CHUNK_SIZE);
}

/* The CPU fills one chunk while the device empties the other. */
static agate_status_t upload(const struct slice *slice, struct chunk **chunks, size_t step)
{
    for (size_t done = 0, turn = 0; done < slice->size; done += step, turn ^= 1) {
        struct chunk *chunk = chunks[turn];
        size_t size = min_size(step, slice->size - done);
        TRY(chunk_wait(chunk));
        memcpy(chunk->block.ptr, slice->host + done, size);
        TRY(copy_by_driver(slice->device + done, chunk->block.ptr, size,
                           AGATE_COPY_PINNED_TO_DEVICE, slice->stream));
        if (done + 2 * step < slice->size) {
            TRY(chunk_mark_used(chunk, slice->stream));
        }
    }
    return stream_sync(slice->stream);
}

static agate_status_t fetch(const struct slice *slice, struct chunk *chunk, size_t at, size_t step)
{
    return copy_by_driver(chunk->block.ptr, slice->device + at, min_size(step, slice->size - at),
                          AGATE_COPY_ANY, slice->stream);
}

/* The device fills one chunk while the CPU empties the other. */
static agate_status_t download(const struct slice *slice, struct chunk **chunks, size_t step)
{
    TRY(fetch(slice, chunks[0], 0, step));
    for (size_t done = 0, turn = 0; done < slice->size; done += step, turn ^= 1) {
        TRY(stream_sync(slice->stream));
        if (done + step < slice->size) {
            TRY(fetch(slice, chunks[turn ^ 1], done + step, step));
        }
        memcpy(slice->host + done, chunks[turn]->block.ptr, min_size(step, slice->size - done));
    }
    return AGATE_SUCCESS;
}

static agate_status_t copy_slice(const struct slice *slice)
{
    struct chunk *chunks[2] = {NULL, NULL};
    size_t step = step_for(slice->size);
    size_t count = slice->size > step ? 2 : 1;
    agate_status_t status = scratch_take(slice->stream, SCRATCH_PINNED, count, chunks);
    if (status == AGATE_ERR_NO_MEMORY) {
        /* Nothing more can be pinned, but the driver has staging buffers of its own. */
        route_count(ROUTE_COPY_DRIVER, slice->size);
        TRY(copy_by_driver(slice->upload ? slice->device : slice->host,
                           slice->upload ? slice->host : slice->device, slice->size, AGATE_COPY_ANY,
                           slice->stream));
        return stream_sync(slice->stream);
    }
    TRY(status);
    status = slice->upload ? upload(slice, chunks, step) : download(slice, chunks, step);
    return scratch_give(NULL, count, chunks, status);
}

struct helper {
    pthread_t thread;
    struct context *context;
    struct slice slice;
    agate_status_t status;
    struct error error;
};

static void *run_helper(void *argument)
{
    struct helper *helper = argument;
    helper->status = stream_borrow(helper->context, STREAM_INDEPENDENT, &helper->slice.stream);
    if (helper->status == AGATE_SUCCESS) {
        helper->status = stream_give_back(helper->slice.stream, copy_slice(&helper->slice));
    }
    error_save(&helper->error);
    return NULL;
}

/* Concurrent copies share one allowance, so that together they do not oversubscribe the cores. */
static size_t reserve_helpers(size_t size)
{
    if (size < 2 * (size_t) MIN_SLICE || helper_limit == 0) {
        return 0;
    }
    size_t allowance = min_size(helper_limit, thread_spare_cores());
    size_t busy = busy_helpers, count;
    do {
        count = min_size(allowance - min_size(allowance, busy), size / MIN_SLICE - 1);
    } while (!atomic_compare_exchange_weak(&busy_helpers, &busy, busy + count));
    return count;
}

/* One core's memcpy is several times slower than the bus, so large copies are split. The threads
 * last for one copy: starting one costs a hundredth of the least that it is given. */
static agate_status_t copy_with_helpers(struct slice whole, size_t count)
{
    struct helper helpers[MAX_HELPERS];
    size_t share = whole.size / (count + 1) & ~(size_t) 4095;
    size_t started = 0;
    for (; started < count; started++) {
        struct helper *helper = &helpers[started];
        size_t at = whole.size - share;
        helper->context = whole.stream->context;
        helper->slice =
            (struct slice){whole.host + at, whole.device + at, share, whole.upload, NULL};
        if (thread_start(&helper->thread, run_helper, helper) != AGATE_SUCCESS) {
            break;
        }
        whole.size = at;
    }
    agate_status_t status = copy_slice(&whole);
    for (size_t i = 0; i < started; i++) {
        pthread_join(helpers[i].thread, NULL);
        if (status == AGATE_SUCCESS && helpers[i].status != AGATE_SUCCESS) {
            status = helpers[i].status;
            error_restore(&helpers[i].error);
        }
    }
    return status;
}

static agate_status_t copy_staged(struct slice whole)
{
    size_t helpers = reserve_helpers(whole.size);
    route_count(helpers > 0 ? ROUTE_COPY_THREADED : ROUTE_COPY_STAGED, whole.size);
    /* Earlier work may write the host buffer, and the helpers' streams know nothing of it. */
    agate_status_t status =
        whole.upload || helpers > 0 ? stream_sync_default(whole.stream->context) : AGATE_SUCCESS;
    if (status == AGATE_SUCCESS) {
        status = helpers > 0 ? copy_with_helpers(whole, helpers) : copy_slice(&whole);
    }
    busy_helpers -= helpers;
    return status;
}

agate_status_t staging_upload(void *dst, const void *host, size_t size, agate_stream_t *stream)
{
    return copy_staged((struct slice){(char *) host, dst, size, true, stream});
}

agate_status_t staging_download(void *host, const void *src, size_t size, agate_stream_t *stream)
{
    return copy_staged((struct slice){host, (char *) src, size, false, stream});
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
        status = scratch_give(NULL, 1, &chunk, status);
    }
    return stream_finish(src_stream, status);
}
