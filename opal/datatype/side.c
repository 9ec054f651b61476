/* SPDX-License-Identifier: BSD-3-Clause */
#include "datatype/side.h"

#include "util/base.h"
#include "util/state.h"

#include <agate/kernels.h>

/* Replaces `*found` if the byte is not the host's. */
static agate_status_t probe(uint64_t address, struct pointer *found)
{
    struct pointer pointer;
    if (pointer_on_host(found)) {
        TRY(pointer_classify((const void *) address, &pointer));
        *found = pointer_on_host(&pointer) ? *found : pointer;
    }
    return AGATE_SUCCESS;
}

/* Looks for device memory without asking about every block. A loop that the caller wrote does not
 * step from host memory through an allocation and back, so its first and last rounds tell. */
static agate_status_t probe_corners(const struct side *side, uint32_t rank, uint64_t address,
                                    struct pointer *found)
{
    if (rank > 0) {
        int64_t reach = side->shape.stride[rank - 1] * (int64_t) (side->shape.count[rank - 1] - 1);
        TRY(probe_corners(side, rank - 1, address, found));
        return reach > -DEVICE_RANGE_SIZE && reach < DEVICE_RANGE_SIZE
                   ? AGATE_SUCCESS
                   : probe_corners(side, rank - 1, address + (uint64_t) reach, found);
    }
    if (side->list == NULL) {
        return probe(address, found);
    }
    for (size_t i = 0; i < side->list->edge_count; i++) {
        TRY(probe(address + (uint64_t) side->list->edges[i], found));
    }
    return AGATE_SUCCESS;
}

/* Separate allocations that touch, or are evenly spaced, look like one block or one loop. */
static agate_status_t probe_runs(struct side *side, uint64_t begin, uint64_t end)
{
    uint64_t probed = UINT64_MAX;
    for (uint64_t at = begin; at < end && pointer_on_host(&side->pointer);) {
        agate_kernel_run_t run = agate_kernel_locate(&side->shape, at);
        uint64_t address = run.origin + at;
        if (address / DEVICE_RANGE_SIZE != probed) {
            probed = address / DEVICE_RANGE_SIZE;
            TRY(probe(address, &side->pointer));
        }
        at += min_size(run.end - at, DEVICE_RANGE_SIZE - address % DEVICE_RANGE_SIZE);
    }
    return AGATE_SUCCESS;
}

agate_status_t side_of_layout(const void *base, const agate_layout_t *layout, uint64_t begin,
                              uint64_t end, struct side *side)
{
    const void *lowest = address_at(base, (uintptr_t) layout->lower);
    size_t span = (size_t) (layout->upper - layout->lower), extent;
    *side = (struct side){.shape = layout->shape, .list = layout->list};
    side->shape.base += (uintptr_t) base;
    TRY(pointer_classify(lowest, &side->pointer));
    TRY(pointer_extent(&side->pointer, lowest, span, &extent));
    if (side->pointer.device != NULL && extent == span) {
        return AGATE_SUCCESS;
    }
    if (pointer_on_host(&side->pointer)) {
        side->pointer = PAGEABLE_POINTER; /* at most a part of it is pinned */
    }
    if (!layout_is_contiguous(layout)) {
        TRY(probe((uintptr_t) lowest + span - 1, &side->pointer));
        if (span >= DEVICE_RANGE_SIZE) {
            TRY(probe_corners(side, side->shape.rank, side->shape.base, &side->pointer));
        }
    }
    if (base == NULL) {
        TRY(probe_runs(side, begin, end));
    }
    side->mixed = !pointer_on_host(&side->pointer);
    return AGATE_SUCCESS;
}

struct side side_of_buffer(const void *packed, uint64_t begin, const struct pointer *pointer)
{
    return (struct side){.shape = {.base = (uintptr_t) packed - begin, .element_size = UINT64_MAX},
                         .pointer = *pointer};
}

agate_status_t side_of_packed(const void *packed, uint64_t begin, uint64_t end, struct side *side)
{
    struct pointer pointer;
    size_t uniform = end - begin;
    TRY(pointer_classify_range(packed, &uniform, &pointer));
    *side = side_of_buffer(packed, begin, uniform == end - begin ? &pointer : &PAGEABLE_POINTER);
    return AGATE_SUCCESS;
}

agate_status_t side_reachable(const struct side *side, uint64_t begin, uint64_t end,
                              const struct context *context, bool *reachable)
{
    struct pointer pointer = side->pointer;
    *reachable = pointer_reachable(&pointer, context);
    for (uint64_t at = begin; side->mixed && *reachable && at < end;) {
        agate_kernel_run_t run = agate_kernel_locate(&side->shape, at);
        uintptr_t address = run.origin + at;
        if (address - (uintptr_t) pointer.facts.base >= pointer.facts.size) {
            TRY(pointer_classify((const void *) address, &pointer));
            *reachable = pointer_reachable(&pointer, context);
        }
        size_t left = pointer_end(&pointer) - address;
        /* Pins can meet in the middle of a word. */
        *reachable = *reachable && (run.end - at <= left || !pointer_on_host(&pointer));
        at += min_size(run.end - at, left);
    }
    return AGATE_SUCCESS;
}

agate_status_t side_fit_copy(const struct side *side, const void *ptr, size_t *size)
{
    struct pointer first, next;
    if (!side->mixed) {
        return AGATE_SUCCESS;
    }
    TRY(pointer_classify(ptr, &first));
    size_t extent = DEVICE_RANGE_SIZE - (uintptr_t) ptr % DEVICE_RANGE_SIZE;
    if (first.device != NULL) {
        TRY(pointer_extent(&first, ptr, *size, &extent));
    }
    for (; extent < *size; extent += DEVICE_RANGE_SIZE) {
        TRY(pointer_classify(address_at(ptr, extent), &next));
        if (next.device != NULL) {
            *size = extent;
        } else if (!pointer_on_host(&first)) {
            /* Unless host memory follows, it is an overrun, which the copy will report. */
            *size = pointer_is_readable(address_at(ptr, extent)) ? extent : *size;
            break;
        }
    }
    return AGATE_SUCCESS;
}

uint64_t side_low_bits(const struct side *side)
{
    uint64_t bits = side->shape.base | (side->list != NULL ? side->list->low_bits : 0);
    for (uint32_t loop = 0; loop < side->shape.rank; loop++) {
        bits |= (uint64_t) side->shape.stride[loop] | side->shape.element_size;
    }
    return bits;
}

agate_status_t agate_layout_query(const void *base, const agate_layout_t *layout,
                                  agate_pointer_info_t *info)
{
    REQUIRE_INIT();
    REQUIRE(layout);
    REQUIRE_SIZED(info, agate_pointer_info_t, context_id);
    struct side side = {.pointer = PAGEABLE_POINTER};
    if (layout->size > 0) {
        TRY(side_of_layout(base, layout, 0, layout->size, &side));
    }
    pointer_store(&side.pointer, info);
    return AGATE_SUCCESS;
}
