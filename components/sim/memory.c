/* SPDX-License-Identifier: BSD-3-Clause */
#include "sim.h"

agate_status_t pointer_query(const void *ptr, agate_vendor_pointer_t *pointer)
{
    struct sim_region region;
    pointer->kind = AGATE_MEMORY_PAGEABLE;
    if (sim_query(ptr, &region)) {
        *pointer = (agate_vendor_pointer_t){
            .kind = region.kind,
            .origin = region.origin,
            .host_accessible = region.kind != AGATE_MEMORY_DEVICE,
            .ordinal = region.imported && imports_name_their_holder ? region.holder : region.device,
            .context = region.context,
            .base = region.base,
            .size = region.size,
            .buffer_id = region.id,
        };
    }
    return simulated_outcome(__func__, -1, sim_call(__func__));
}

agate_status_t mem_alloc(agate_vendor_context_t *context,
                         const agate_vendor_allocation_t *allocation, void **ptr)
{
    struct sim_region request = {.kind = allocation->kind,
                                 .device = context->ordinal,
                                 .context = context->handle,
                                 .shareable = allocation->kind == AGATE_MEMORY_DEVICE,
                                 .size = allocation->size};
    return SIMULATE(context, sim_alloc(&request, ptr));
}

static bool was_made_as(const void *ptr, agate_memory_kind_t kind, agate_memory_origin_t origin)
{
    struct sim_region region;
    if (sim_query(ptr, &region) && region.kind == kind && region.origin == origin) {
        return true;
    }
    sim_note_misuse();
    return false;
}

agate_status_t mem_free(agate_vendor_context_t *context, void *ptr, agate_memory_kind_t kind)
{
    return SIMULATE(context,
                    was_made_as(ptr, kind, AGATE_ORIGIN_PLAIN) ? sim_release(ptr) : SIM_INVALID);
}

/* Like a vendor's default pool, it cannot be shared. */
agate_status_t pool_alloc(agate_vendor_context_t *context, size_t size,
                          agate_vendor_stream_t stream, void **ptr)
{
    sim_context_t owner;
    struct sim_region request = {.origin = AGATE_ORIGIN_POOL, .size = size};
    sim_result_t result = sim_stream_owner(stream.handle, &owner, &request.device);
    return SIMULATE(context, result == SIM_OK ? sim_alloc(&request, ptr) : result);
}

agate_status_t pool_free(agate_vendor_context_t *context, void *ptr, agate_vendor_stream_t stream)
{
    return SIMULATE(context, was_made_as(ptr, AGATE_MEMORY_DEVICE, AGATE_ORIGIN_POOL)
                                 ? sim_release_async(ptr, stream.handle)
                                 : SIM_INVALID);
}

agate_status_t durable_alloc(agate_vendor_context_t *context, size_t *size, void **ptr)
{
    *size = (*size + SIM_PAGE_SIZE - 1) / SIM_PAGE_SIZE * SIM_PAGE_SIZE;
    struct sim_region request = {
        .origin = AGATE_ORIGIN_VMM, .device = context->ordinal, .shareable = true, .size = *size};
    return SIMULATE(context, sim_alloc(&request, ptr));
}

void durable_free(void *ptr, size_t size)
{
    (void) size;
    if (was_made_as(ptr, AGATE_MEMORY_DEVICE, AGATE_ORIGIN_VMM)) {
        sim_release(ptr);
    }
}

agate_status_t host_register(agate_vendor_context_t *context, void *ptr, size_t size)
{
    struct sim_region request = {.kind = AGATE_MEMORY_PINNED,
                                 .device = context->ordinal,
                                 .context = context->handle,
                                 .base = ptr,
                                 .size = size};
    return SIMULATE(context, sim_pin(&request));
}

void host_unregister(agate_vendor_context_t *context, void *ptr)
{
    released(__func__, context, sim_release(ptr));
}

agate_status_t mem_available(agate_vendor_context_t *context, size_t *bytes)
{
    *bytes = sim_memory_left(context->ordinal);
    return SIMULATE(context, SIM_OK);
}
