/* SPDX-License-Identifier: BSD-3-Clause */
/* Many small copies in one launch. */
#include "accelerator/copy.h"
#include "accelerator/pin_lock.h"
#include "accelerator/route.h"
#include "util/base.h"
#include "util/state.h"

#include <agate/copy.h>

#include <stdlib.h>

/* One group of threads works on an item, so a large one is better off with the copy engine. */
enum { MAX_ITEM_SIZE = 64 << 10 };

static agate_status_t check_item(const agate_copy_item_t *item)
{
    if (item->size == 0) {
        return AGATE_SUCCESS;
    }
    REQUIRE_RANGE(item->dst, item->size);
    REQUIRE_RANGE(item->src, item->size);
    return ranges_overlap(item->dst, item->src, item->size)
               ? FAIL(AGATE_ERR_INVALID_ARGUMENT, "its source and destination overlap")
               : AGATE_SUCCESS;
}

/* `known` is the allocation of the item before, which is usually this one's too. */
static agate_status_t is_reachable(const void *ptr, size_t size, const struct context *context,
                                   struct pointer *known, bool *reachable)
{
    size_t uniform = size;
    if ((uintptr_t) ptr < (uintptr_t) known->facts.base ||
        (uintptr_t) ptr + size > pointer_end(known)) {
        TRY(pointer_classify_range(ptr, &uniform, known));
    }
    *reachable = uniform == size && pointer_reachable(known, context);
    return AGATE_SUCCESS;
}

/* Fills `table` with the items that suit the kernel from its start, and the rest from its end. */
static agate_status_t sort_items(const agate_copy_item_t *items, size_t count,
                                 struct context *context, agate_kernel_copy_t *table,
                                 size_t *for_kernel)
{
    struct pointer dst = PAGEABLE_POINTER, src = PAGEABLE_POINTER;
    bool has_kernel = count > 1 && context_has_kernels(context);
    size_t rest = count;
    *for_kernel = 0;
    for (size_t i = 0; i < count; i++) {
        const agate_copy_item_t *item = &items[i];
        bool dst_reached = false, src_reached = false;
        agate_status_t status = check_item(item);
        if (status == AGATE_SUCCESS && item->size > 0) {
            status = is_reachable(item->dst, item->size, context, &dst, &dst_reached);
        }
        if (status == AGATE_SUCCESS && item->size > 0) {
            status = is_reachable(item->src, item->size, context, &src, &src_reached);
        }
        if (status != AGATE_SUCCESS) {
            error_prefix(status, "item %zu of the batch", i);
            return status;
        }
        bool suits = has_kernel && dst_reached && src_reached && item->size <= MAX_ITEM_SIZE;
        table[suits ? (*for_kernel)++ : --rest] =
            (agate_kernel_copy_t){(uintptr_t) item->dst, (uintptr_t) item->src, item->size};
    }
    return AGATE_SUCCESS;
}

/* The kernel reads each item once, so its table can stay in pinned memory. */
static agate_status_t launch(const agate_kernel_copy_t *table, size_t count, agate_stream_t *stream)
{
    struct chunk *chunk;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += table[i].size;
    }
    TRY(scratch_take(stream, SCRATCH_PINNED, 1, &chunk));
    memcpy(chunk->block.ptr, table, count * sizeof *table);
    agate_batch_copy_args_t args = {(uintptr_t) chunk->block.ptr, count};
    route_count(ROUTE_BATCH_KERNEL, bytes);
    return scratch_give(stream, 1, &chunk,
                        IN_CONTEXT(stream->context, launch_batch_copy, &args, stream->vendor));
}

static agate_status_t run(const agate_copy_item_t *items, size_t count, agate_kernel_copy_t *table,
                          agate_stream_t *stream)
{
    const size_t most_per_launch = PINNED_CHUNK_SIZE / sizeof *table;
    size_t for_kernel;
    TRY(sort_items(items, count, stream->context, table, &for_kernel));
    for (size_t i = 0; i < for_kernel; i += most_per_launch) {
        TRY(launch(table + i, min_size(most_per_launch, for_kernel - i), stream));
    }
    for (size_t i = for_kernel; i < count; i++) {
        route_count(ROUTE_BATCH_COPIES, table[i].size);
        TRY(copy_any((void *) table[i].dst, (void *) table[i].src, table[i].size, stream));
    }
    return AGATE_SUCCESS;
}

agate_status_t agate_copy_batch_async(const agate_copy_item_t *items, size_t count,
                                      agate_stream_t *stream)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(stream);
    if (count == 0) {
        return AGATE_SUCCESS;
    }
    REQUIRE(items);
    agate_kernel_copy_t *table = calloc(count, sizeof *table);
    if (table == NULL) {
        return FAIL_NO_MEMORY();
    }
    pinned_begin_use();
    agate_status_t status = run(items, count, table, stream);
    pinned_end_use();
    free(table);
    return status;
}
