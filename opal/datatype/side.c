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

/* Looks for device memory without asking about every block. A loop cannot step from host memory
 * through an allocation and back at an even stride, so its first and last rounds tell. */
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

agate_status_t side_of_layout(const void *base, const agate_layout_t *layout, struct side *side)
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
        at += min_size(run.end - at, pointer_end(&pointer) - address);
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
    REQUIRE_SIZED(info, agate_pointer_info_t, buffer_id);
    struct side side = {.pointer = PAGEABLE_POINTER};
    if (layout->size > 0) {
        TRY(side_of_layout(base, layout, &side));
    }
    pointer_store(&side.pointer, info);
    return AGATE_SUCCESS;
}
