/* SPDX-License-Identifier: BSD-3-Clause */
/* Many copies in one launch. */
#include "datatype/batch.h"

#include "accelerator/copy.h"
#include "accelerator/pin_lock.h"
#include "accelerator/route.h"
#include "util/base.h"
#include "util/state.h"

#include <agate/copy.h>

#include <stdlib.h>

/* In a batch too long for the kernel's arguments, one group of threads works on each item. */
#define MAX_TABLE_ITEM_SIZE ((size_t) 64 << 10)
/* Across the bus, a larger copy hides the cost of a call, and the copy engine leaves the cores
 * free. */
#define MAX_HOST_ITEM_SIZE ((size_t) 256 << 10)
/* So that the tiles of a launch number less than 2^31. */
#define MAX_ITEM_SIZE ((size_t) 256 << 30)

agate_status_t batch_is_reachable(const void *ptr, size_t size, const struct context *context,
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

static size_t size_limit(size_t count, const struct pointer *dst, const struct pointer *src)
{
    if (count > AGATE_KERNEL_MAX_ITEMS) {
        return MAX_TABLE_ITEM_SIZE;
    }
    return pointer_on_host(dst) || pointer_on_host(src) ? MAX_HOST_ITEM_SIZE : MAX_ITEM_SIZE;
}

agate_status_t batch_check_item(struct batch_check *check, const agate_copy_item_t *item,
                                bool *suits)
{
    bool dst_reached, src_reached;
    *suits = false;
    if (item->size == 0) {
        return AGATE_SUCCESS;
    }
    REQUIRE_RANGE(item->dst, item->size);
    REQUIRE_RANGE(item->src, item->size);
    if (ranges_overlap(item->dst, item->src, item->size)) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT, "its source and destination overlap");
    }
    TRY(batch_is_reachable(item->dst, item->size, check->context, &check->dst, &dst_reached));
    TRY(batch_is_reachable(item->src, item->size, check->context, &check->src, &src_reached));
    *suits = dst_reached && src_reached &&
             item->size <= size_limit(check->count, &check->dst, &check->src);
    return AGATE_SUCCESS;
}

/* Fills `table` with the items that suit the kernel from its start, and the rest from its end. */
static agate_status_t sort_items(const agate_copy_item_t *items, size_t count,
                                 const agate_stream_t *stream, agate_kernel_copy_t *table,
                                 size_t *for_kernel)
{
    struct batch_check check = BATCH_CHECK(stream->context, count);
    bool has_kernel = count > 1 && stream_has_kernels(stream);
    size_t rest = count;
    *for_kernel = 0;
    for (size_t i = 0; i < count; i++) {
        const agate_copy_item_t *item = &items[i];
        bool suits;
        agate_status_t status = batch_check_item(&check, item, &suits);
        if (status != AGATE_SUCCESS) {
            error_prefix(status, "item %zu of the batch", i);
            return status;
        }
        table[has_kernel && suits ? (*for_kernel)++ : --rest] =
            (agate_kernel_copy_t){(uintptr_t) item->dst, (uintptr_t) item->src, item->size};
    }
    return AGATE_SUCCESS;
}

static agate_status_t launch_with_items(const agate_kernel_copy_t *items, size_t count,
                                        agate_stream_t *stream)
{
    for (size_t first = 0; first < count; first += AGATE_KERNEL_MAX_ITEMS) {
        agate_batch_copy_args_t args = {.count = min_size(count - first, AGATE_KERNEL_MAX_ITEMS)};
        for (size_t i = 0; i < args.count; i++) {
            args.items[i] = items[first + i];
            args.first_group[i] = args.groups;
            args.groups += (uint32_t) ((args.items[i].size - 1) / AGATE_KERNEL_TILE_SIZE + 1);
        }
        TRY(IN_CONTEXT(stream->context, launch_batch_copy, &args, stream->vendor));
    }
    return AGATE_SUCCESS;
}

/* The kernel reads each item once, so its table can stay in pinned memory. */
static agate_status_t launch_with_table(const agate_kernel_copy_t *items, size_t count,
                                        agate_stream_t *stream)
{
    struct chunk *chunk;
    agate_status_t status = scratch_take(stream, SCRATCH_PINNED, 1, &chunk);
    if (status == AGATE_ERR_NO_MEMORY) {
        return launch_with_items(items, count, stream);
    }
    TRY(status);
    memcpy(chunk->block.ptr, items, count * sizeof *items);
    agate_batch_copy_args_t args = {.table = (uintptr_t) chunk->block.ptr,
                                    .groups = (uint32_t) count};
    return scratch_give(stream, chunk,
                        IN_CONTEXT(stream->context, launch_batch_copy, &args, stream->vendor));
}

static agate_status_t launch(const agate_kernel_copy_t *items, size_t count, agate_stream_t *stream)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += items[i].size;
    }
    route_count(ROUTE_BATCH_KERNEL, bytes);
    return count <= AGATE_KERNEL_MAX_ITEMS ? launch_with_items(items, count, stream)
                                           : launch_with_table(items, count, stream);
}

static agate_status_t run(const agate_copy_item_t *items, size_t count, agate_kernel_copy_t *table,
                          agate_stream_t *stream)
{
    const size_t most_per_launch = PINNED_CHUNK_SIZE / sizeof *table;
    size_t for_kernel;
    TRY(sort_items(items, count, stream, table, &for_kernel));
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
    agate_kernel_copy_t few[AGATE_KERNEL_MAX_ITEMS];
    agate_kernel_copy_t *table = count <= COUNT_OF(few) ? few : calloc(count, sizeof *table);
    if (table == NULL) {
        return FAIL_NO_MEMORY();
    }
    pinned_begin_use();
    agate_status_t status = run(items, count, table, stream);
    pinned_end_use();
    if (table != few) {
        free(table);
    }
    return status;
}
