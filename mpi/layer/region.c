/* SPDX-License-Identifier: BSD-3-Clause */
#include "region.h"

#include "plain_memory.h"

static agate_status_t query_scattered(const void *address, MPI_Count count,
                                      const struct datatype *type, agate_pointer_info_t *info)
{
    struct region region;
    agate_status_t status = region_init(&region, address, count, type);
    if (status == AGATE_SUCCESS) {
        status = agate_layout_query(address, region.layout, info);
    }
    region_release(&region);
    return status;
}

static agate_status_t locate_byte(const void *address, agate_device_t **device)
{
    *device = NULL;
    if (is_plain_memory(address)) {
        return AGATE_SUCCESS;
    }
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    agate_status_t status = agate_pointer_query(address, &info);
    *device = status == AGATE_SUCCESS && is_on_device(&info) ? info.device : NULL;
    return status;
}

/* For blocks of which the first is in host memory. Any stride may be the distance between two
 * allocations, but a loop does not pass through one and come back, so its far end tells. */
__attribute__((noinline)) static agate_status_t locate_rest(const void *address, MPI_Count count,
                                                            const struct datatype *type,
                                                            agate_device_t **device)
{
    if (type->scattered || address == MPI_BOTTOM) {
        agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
        agate_status_t status = query_scattered(address, count, type, &info);
        *device = status == AGATE_SUCCESS && is_on_device(&info) ? info.device : NULL;
        return status;
    }
    uintptr_t first = (uintptr_t) address + type->true_lower;
    uintptr_t last = (uintptr_t) address + (uintptr_t) (count - 1) * type->extent +
                     (type->extent < 0 && count > 1 ? type->true_lower : type->true_upper - 1);
    return first / SMALLEST_PAGE == last / SMALLEST_PAGE ? AGATE_SUCCESS
                                                         : locate_byte((const void *) last, device);
}

agate_status_t region_locate(const void *address, MPI_Count count, const struct datatype *type,
                             agate_device_t **device)
{
    agate_status_t status = locate_byte(address_plus(address, type->true_lower), device);
    if (status != AGATE_SUCCESS || *device || datatype_is_contiguous(type, count) ||
        !type->layout) {
        return status;
    }
    return locate_rest(address, count, type, device);
}

agate_status_t region_init(struct region *region, const void *address, MPI_Count count,
                           const struct datatype *type)
{
    *region = (struct region){.base = (char *) address, .size = (size_t) count * type->size};
    if (datatype_is_contiguous(type, count)) {
        region->base = address_plus(address, type->true_lower);
        return AGATE_SUCCESS;
    }
    return agate_layout_repeat(type->layout, count, type->extent, &region->layout);
}

void region_release(struct region *region)
{
    agate_layout_destroy(region->layout);
    region->layout = NULL;
}

agate_status_t region_copy(const struct region *to, const struct region *from, struct range range)
{
    size_t offset = range.offset, size = range.size;
    if (size == 0) {
        return AGATE_SUCCESS;
    }
    if (to->layout && from->layout) {
        return agate_layout_copy(to->base, to->layout, from->base, from->layout, offset, size);
    }
    if (to->layout) {
        return agate_unpack(to->base, to->layout, from->base + offset, offset, size);
    }
    if (from->layout) {
        return agate_pack(to->base + offset, from->base, from->layout, offset, size);
    }
    return agate_copy(to->base + offset, from->base + offset, size);
}

agate_status_t region_copy_async(const struct region *to, const struct region *from, size_t size,
                                 agate_stream_t *stream)
{
    if (to->layout && from->layout) {
        return agate_layout_copy_async(to->base, to->layout, from->base, from->layout, 0, size,
                                       stream);
    }
    if (to->layout) {
        return agate_unpack_async(to->base, to->layout, from->base, 0, size, stream);
    }
    return from->layout ? agate_pack_async(to->base, from->base, from->layout, 0, size, stream)
                        : agate_copy_async(to->base, from->base, size, stream);
}
