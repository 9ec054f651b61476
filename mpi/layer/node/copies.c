/* SPDX-License-Identifier: BSD-3-Clause */
#include "copies.h"

#include "../datatype/typemap.h"

agate_status_t site_locate(struct site *site, bool is_scattered)
{
    site->anchor = NULL;
    if (!site->device) {
        return AGATE_SUCCESS;
    }
    const struct region *region = &site->region;
    const char *first = region->base, *end = region->base + region->size;
    if (region->layout) {
        agate_layout_info_t layout = layout_info(region->layout);
        first = address_plus(region->base, layout.lower);
        end = address_plus(region->base, layout.upper);
    }
    agate_pointer_info_t near = AGATE_SIZED(agate_pointer_info_t), far = near;
    agate_status_t status = agate_pointer_query(first, &near);
    if (status != AGATE_SUCCESS || !is_on_device(&near)) {
        return status;
    }
    if (end > (const char *) near.base + near.size) {
        /* An allocator that grows a range maps one allocation after another. */
        status = agate_pointer_query(end - 1, &far);
        if (status != AGATE_SUCCESS || is_scattered || near.origin != AGATE_ORIGIN_VMM ||
            far.origin != AGATE_ORIGIN_VMM || far.device != near.device) {
            return status;
        }
    }
    site->anchor = first;
    site->is_managed = near.kind == AGATE_MEMORY_MANAGED;
    site->is_worth_mapping = near.kind == AGATE_MEMORY_DEVICE && near.origin != AGATE_ORIGIN_POOL;
    site->reach = gpu_reach_for(near.origin);
    site->buffer_id = near.buffer_id;
    site->context_id = near.context_id;
    return AGATE_SUCCESS;
}

void copies_begin(struct copies *copies, enum copies_order order)
{
    copies->order = order;
    copies->status = AGATE_SUCCESS;
    copies->stream = NULL;
    copies->count = 0;
}

static bool has_stream(struct copies *copies, const struct site *site)
{
    if (!copies->stream && copies->status == AGATE_SUCCESS) {
        copies->status = copies->order == COPIES_FOLLOW_DEFAULT
                             ? agate_stream_create_for(site->anchor, &copies->stream)
                             : gpu_stream_beside(site->anchor, &copies->stream);
    }
    return copies->status == AGATE_SUCCESS;
}

void copies_expect(struct copies *copies, const struct site *site)
{
    if (site->anchor) {
        has_stream(copies, site);
    }
}

static void add_block(struct copies *copies, agate_copy_item_t item, bool avoid_kernels)
{
    if (avoid_kernels || copies->count == COPIES_AT_ONCE) {
        copies->status = agate_copy_async(item.dst, item.src, item.size, copies->stream);
    } else {
        copies->items[copies->count++] = item;
    }
}

void copies_read(struct copies *copies, const struct site *from, struct range range, void *other,
                 bool avoid_kernels)
{
    const struct region *region = &from->region;
    if (!has_stream(copies, from)) {
        return;
    }
    if (region->layout) {
        copies->status = agate_pack_async(other, region->base, region->layout, range.offset,
                                          range.size, copies->stream);
    } else {
        add_block(copies, (agate_copy_item_t){other, region->base + range.offset, range.size},
                  avoid_kernels);
    }
}

void copies_write(struct copies *copies, const struct site *to, struct range range,
                  const void *other, bool avoid_kernels)
{
    const struct region *region = &to->region;
    if (!to->anchor && copies->status == AGATE_SUCCESS) {
        struct region packed = {.base = address_plus(other, -(MPI_Count) range.offset)};
        copies->status = region_copy(region, &packed, range);
    } else if (!has_stream(copies, to)) {
        return;
    } else if (region->layout) {
        copies->status = agate_unpack_async(region->base, region->layout, other, range.offset,
                                            range.size, copies->stream);
    } else {
        add_block(copies, (agate_copy_item_t){region->base + range.offset, other, range.size},
                  avoid_kernels);
    }
}

agate_status_t copies_end(struct copies *copies)
{
    const agate_copy_item_t *items = copies->items;
    if (copies->status == AGATE_SUCCESS && copies->count > 0) {
        copies->status = copies->count == 1
                             ? agate_copy_async(items->dst, items->src, items->size, copies->stream)
                             : agate_copy_batch_async(items, copies->count, copies->stream);
    }
    agate_status_t awaited = agate_stream_destroy(copies->stream);
    return copies->status != AGATE_SUCCESS ? copies->status : awaited;
}
