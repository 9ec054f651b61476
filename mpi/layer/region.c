/* SPDX-License-Identifier: BSD-3-Clause */
#include "region.h"

#include "plain_memory.h"

/* No device's allocation begins at a smaller multiple. */
enum { DEVICE_ALIGNMENT = 64 << 10 };

/* A block was seen to run from host memory into a device's, as a reserved range can. Until then,
 * only absolute addresses pay for the question in may_span_kinds(). */
static atomic_bool has_mixed_blocks;

static agate_status_t query_scattered(const void *address, MPI_Count count,
                                      const struct datatype *type, agate_pointer_info_t *info)
{
    struct region region;
    agate_status_t status = region_init(&region, address, count, type);
    if (status == AGATE_SUCCESS) {
        status = region.layout ? agate_layout_query(region.base, region.layout, info)
                               : agate_pointer_query(region.base, info);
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

__attribute__((noinline)) static agate_status_t locate_end(const char *last,
                                                           agate_device_t **device)
{
    agate_status_t status = locate_byte(last, device);
    if (*device) {
        has_mixed_blocks = true;
    }
    return status;
}

agate_status_t region_locate(const void *address, MPI_Count count, const struct datatype *type,
                             agate_device_t **device)
{
    const char *first = address_plus(address, type->true_lower);
    agate_status_t status = locate_byte(first, device);
    if (status != AGATE_SUCCESS || *device || !type->layout) {
        return status;
    }
    if (!datatype_is_contiguous(type, count) || address == MPI_BOTTOM) {
        return locate_rest(address, count, type, device);
    }
    MPI_Count size = count * type->size;
    return (uintptr_t) first % DEVICE_ALIGNMENT + size > DEVICE_ALIGNMENT
               ? locate_end(address_plus(first, size - 1), device)
               : AGATE_SUCCESS;
}

/* Absolute addresses and reserved ranges may name allocations of any kinds that touch, and then
 * only an absolute layout has libagate look at each of them. */
static bool may_span_kinds(const void *address, const char *first, size_t size)
{
    if ((address != MPI_BOTTOM && !has_mixed_blocks) ||
        (uintptr_t) first % SMALLEST_PAGE + size <= SMALLEST_PAGE) {
        return false;
    }
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    return agate_pointer_query(first, &info) != AGATE_SUCCESS ||
           (uintptr_t) first + size > (uintptr_t) info.base + info.size;
}

agate_status_t region_init(struct region *region, const void *address, MPI_Count count,
                           const struct datatype *type)
{
    *region = (struct region){.base = (char *) address, .size = (size_t) count * type->size};
    char *first = address_plus(address, type->true_lower);
    if (!datatype_is_contiguous(type, count)) {
        return agate_layout_repeat(type->layout, count, type->extent, &region->layout);
    }
    if (may_span_kinds(address, first, region->size)) {
        region->base = NULL;
        return agate_layout_blocks(&(agate_block_t){(ptrdiff_t) first, region->size}, 1,
                                   &region->layout);
    }
    region->base = first;
    return AGATE_SUCCESS;
}

void region_release(struct region *region)
{
    agate_layout_destroy(region->layout);
    region->layout = NULL;
}

static agate_status_t copy_now(const struct region *to, const struct region *from,
                               struct range range)
{
    size_t offset = range.offset, size = range.size;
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

static agate_status_t queue_copy(const struct region *to, const struct region *from, size_t size,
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

/* Blocks in allocations that touch have merged into one, which libagate takes for an overrun unless
 * it comes as a layout. Without a stream, blocking. */
__attribute__((cold)) static agate_status_t copy_as_layouts(const struct region *to,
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
        status = stream ? queue_copy(&ends[0], &ends[1], range.size, stream)
                        : copy_now(&ends[0], &ends[1], range);
    }
    agate_layout_destroy(made[0]);
    agate_layout_destroy(made[1]);
    return status;
}

agate_status_t region_copy(const struct region *to, const struct region *from, struct range range)
{
    agate_status_t status = range.size > 0 ? copy_now(to, from, range) : AGATE_SUCCESS;
    return status == AGATE_ERR_INVALID_ARGUMENT ? copy_as_layouts(to, from, range, NULL) : status;
}

agate_status_t region_copy_async(const struct region *to, const struct region *from, size_t size,
                                 agate_stream_t *stream)
{
    agate_status_t status = queue_copy(to, from, size, stream);
    return status == AGATE_ERR_INVALID_ARGUMENT
               ? copy_as_layouts(to, from, (struct range){0, size}, stream)
               : status;
}
