/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/buffer.h"

#include "mem/plain_memory.h"
#include "mem/typemap.h"

/* No device's allocation begins at a smaller multiple. */
enum { DEVICE_ALIGNMENT = 64 << 10 };

/* A block was seen to run from host memory into a device's, as a reserved range can. Until then,
 * only absolute addresses pay for the question in may_span_kinds(). */
static atomic_bool has_mixed_blocks;

/* Memory that is located on the host may be open to a device alone. The CPU can reach managed
 * memory, but by page faults, and a network card may not. */
static bool is_on_device(const agate_pointer_info_t *info)
{
    return !info->host_accessible || info->kind == AGATE_MEMORY_MANAGED;
}

static void note_allocation(struct buffer *buffer, const agate_pointer_info_t *info,
                            const void *anchor)
{
    if (is_on_device(info)) {
        buffer->context = (struct context){info->device, anchor, info->context_id, info->buffer_id};
        buffer->allocation_end = (const char *) info->base + info->size;

        buffer->origin = info->origin;
        buffer->is_managed = info->kind != AGATE_MEMORY_DEVICE;
    }
}

static agate_status_t query_region(const struct region *region, agate_pointer_info_t *info)
{
    return region->layout ? agate_layout_query(region->base, region->layout, info)
                          : agate_pointer_query(region->base, info);
}

static agate_status_t locate_byte(struct buffer *buffer, const void *address)
{
    if (is_plain_memory(address)) {
        return AGATE_SUCCESS;
    }
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    agate_status_t status = agate_pointer_query(address, &info);
    if (status == AGATE_SUCCESS) {
        note_allocation(buffer, &info, address);
    }
    return status;
}

static agate_status_t locate_scattered(struct buffer *buffer)
{
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    struct region region;
    agate_status_t status = region_init(&region, buffer->address, buffer->count, buffer->type);
    if (status == AGATE_SUCCESS && (status = query_region(&region, &info)) == AGATE_SUCCESS) {
        note_allocation(buffer, &info, info.base);
    }
    region_release(&region);
    return status;
}

/* For blocks of which the first is in host memory. Any stride may be the distance between two
 * allocations, but a loop does not pass through one and come back, so its far end tells. */
__attribute__((noinline)) static agate_status_t locate_rest(struct buffer *buffer)
{
    const struct datatype *type = buffer->type;
    if (type->scattered || buffer->address == MPI_BOTTOM) {
        return locate_scattered(buffer);
    }
    uintptr_t first = (uintptr_t) buffer->address + type->true_lower;
    uintptr_t last =
        (uintptr_t) buffer->address + (uintptr_t) (buffer->count - 1) * type->extent +
        (type->extent < 0 && buffer->count > 1 ? type->true_lower : type->true_upper - 1);
    return first / SMALLEST_PAGE == last / SMALLEST_PAGE ? AGATE_SUCCESS
                                                         : locate_byte(buffer, (const void *) last);
}

__attribute__((noinline)) static agate_status_t locate_end(struct buffer *buffer, const char *last)
{
    agate_status_t status = locate_byte(buffer, last);
    if (buffer->context.device) {
        has_mixed_blocks = true;
    }
    return status;
}

agate_status_t buffer_locate(struct buffer *buffer)
{
    const struct datatype *type = buffer->type;
    const char *first = address_plus(buffer->address, type->true_lower);
    buffer->is_managed = false;
    agate_status_t status = locate_byte(buffer, first);
    if (status != AGATE_SUCCESS || buffer->context.device || !type->layout) {
        return status;
    }
    if (!datatype_is_contiguous(type, buffer->count) || buffer->address == MPI_BOTTOM) {
        return locate_rest(buffer);
    }
    size_t size = buffer_size(buffer);
    return (uintptr_t) first % DEVICE_ALIGNMENT + size > DEVICE_ALIGNMENT
               ? locate_end(buffer, first + size - 1)
               : AGATE_SUCCESS;
}

/* Absolute addresses and reserved ranges may name allocations of any kinds that touch, and then
 * only an absolute layout has libagate look at each of them. */
static bool may_span_kinds(const void *address, const char *first, size_t size)
{
    if ((address != MPI_BOTTOM && !has_mixed_blocks) ||
        (uintptr_t) first % SMALLEST_PAGE + size <= SMALLEST_PAGE || is_plain_memory(first)) {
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

static agate_status_t check_uniform(struct buffer *buffer)
{
    const struct region *region = &buffer->region;
    const char *first = region->base, *end = region->base + region->size;
    if (region->layout) {
        agate_layout_info_t layout = layout_info(region->layout);
        first = address_plus(region->base, layout.lower);
        end = address_plus(region->base, layout.upper);
    }
    buffer->is_uniform = first == buffer->context.anchor && end <= buffer->allocation_end;
    if (buffer->is_uniform) {
        return AGATE_SUCCESS;
    }
    /* The stride may be negative, and an allocator that grows a range maps one allocation after
     * another. */
    agate_pointer_info_t near = AGATE_SIZED(agate_pointer_info_t), far = near;
    agate_status_t status = agate_pointer_query(first, &near);
    if (status != AGATE_SUCCESS || (status = agate_pointer_query(end - 1, &far)) != AGATE_SUCCESS) {
        return status;
    }
    bool is_grown = near.origin == AGATE_ORIGIN_VMM && far.origin == AGATE_ORIGIN_VMM &&
                    !buffer->type->scattered && buffer->address != MPI_BOTTOM;
    buffer->is_uniform = is_on_device(&near) && is_on_device(&far) && near.device == far.device &&
                         (near.base == far.base || is_grown);
    return AGATE_SUCCESS;
}

agate_status_t buffer_describe(struct buffer *buffer)
{
    agate_status_t status =
        region_init(&buffer->region, buffer->address, buffer->count, buffer->type);
    return status == AGATE_SUCCESS && buffer->context.device ? check_uniform(buffer) : status;
}

bool region_is_on_device(const struct region *region)
{
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    return query_region(region, &info) == AGATE_SUCCESS && is_on_device(&info);
}
