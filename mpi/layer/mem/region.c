/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/region.h"

static char *start_of(const struct region *region, size_t offset)
{
    return region->layout ? region->base : address_plus(region->base, (MPI_Count) offset);
}

static agate_status_t queue_copy(const struct region *to, const struct region *from,
                                 struct range range, agate_stream_t *stream)
{
    size_t offset = range.offset, size = range.size;
    char *dst = start_of(to, offset), *src = start_of(from, offset);
    if (to->layout && from->layout) {
        return agate_layout_copy_async(dst, to->layout, src, from->layout, offset, size, stream);
    }
    if (to->layout) {
        return agate_unpack_async(dst, to->layout, src, offset, size, stream);
    }
    return from->layout ? agate_pack_async(dst, src, from->layout, offset, size, stream)
                        : agate_copy_async(dst, src, size, stream);
}

/* Blocks in allocations that touch have merged into one, which libagate takes for an overrun unless
 * it comes as a layout. */
__attribute__((cold)) static agate_status_t queue_as_layouts(const struct region *to,
                                                             const struct region *from,
                                                             struct range range,
                                                             agate_stream_t *stream)
{
    struct region ends[] = {*to, *from};
    agate_layout_t *made[] = {NULL, NULL};
    agate_status_t status = AGATE_SUCCESS;
    for (size_t i = 0; i < 2 && status == AGATE_SUCCESS; i++) {
        if (!ends[i].layout && ends[i].size >= range.offset + range.size) {
            status = agate_layout_contiguous(ends[i].size, &made[i]);
            ends[i].layout = made[i];
        }
    }
    if (status == AGATE_SUCCESS) {
        status = queue_copy(&ends[0], &ends[1], range, stream);
    }
    agate_layout_destroy(made[0]);
    agate_layout_destroy(made[1]);
    return status;
}

agate_status_t region_copy(const struct region *to, const struct region *from, struct range range,
                           agate_stream_t *stream)
{
    if (range.size == 0) {
        return AGATE_SUCCESS;
    }
    if (!stream) {
        return agate_layout_copy_host(start_of(to, range.offset), to->layout,
                                      start_of(from, range.offset), from->layout, range.offset,
                                      range.size);
    }
    agate_status_t status = queue_copy(to, from, range, stream);
    return status == AGATE_ERR_INVALID_ARGUMENT ? queue_as_layouts(to, from, range, stream)
                                                : status;
}
