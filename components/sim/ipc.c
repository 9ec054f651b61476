/* SPDX-License-Identifier: BSD-3-Clause */
/* Sharing. Everything travels as a file descriptor; a token holds the rest of what is known. */
#include "sim.h"

enum { TOKEN_ORIGIN, TOKEN_ORDINAL }; /* its bytes */

agate_status_t share_ways(const agate_vendor_pointer_t *allocation, unsigned *ways)
{
    struct sim_region region;
    *ways = 0;
    if (sim_query(allocation->base, &region) && !region.imported) {
        *ways |= region.shareable ? AGATE_SHARE_WITH_PROCESS : 0;
        *ways |= region.origin == AGATE_ORIGIN_PLAIN ? AGATE_SHARE_AS_DMABUF : 0;
    }
    return simulated_outcome(__func__, allocation->ordinal, sim_call(__func__));
}

agate_status_t mem_export(agate_vendor_context_t *context, const agate_vendor_pointer_t *allocation,
                          agate_share_token_t *token)
{
    struct sim_region region;
    bool shareable = sim_query(allocation->base, &region) && region.shareable;
    token->data[TOKEN_ORIGIN] = (unsigned char) allocation->origin;
    token->data[TOKEN_ORDINAL] = (unsigned char) allocation->ordinal;
    sim_result_t result = context != NULL ? simulated_entry(__func__, context) : sim_call(__func__);
    if (result == SIM_OK) {
        result = shareable ? sim_export(region.base, &token->fd) : SIM_NOT_SHAREABLE;
    }
    return simulated_outcome(__func__, allocation->ordinal, result);
}

static void unmap_all(void *base, size_t size)
{
    struct sim_region region;
    for (char *at = base; at < (char *) base + size && sim_query(at, &region); at += region.size) {
        sim_release(at);
    }
    sim_unreserve(base, size);
}

static sim_result_t map_all(struct sim_region request, const agate_share_token_t *tokens,
                            size_t count, agate_vendor_import_t *import)
{
    sim_result_t result = sim_reserve(import->size, &import->base);
    if (result != SIM_OK) {
        return result;
    }
    request.base = import->base;
    for (size_t i = 0; result == SIM_OK && i < count; i++) {
        request.size = tokens[i].size;
        result = sim_map(&request, tokens[i].fd);
        request.base = (char *) request.base + request.size;
    }
    if (result != SIM_OK) {
        unmap_all(import->base, import->size);
    }
    return result;
}

agate_status_t mem_import(agate_vendor_context_t *context, const agate_share_token_t *tokens,
                          size_t count, agate_vendor_import_t *import)
{
    agate_memory_origin_t origin = tokens[0].data[TOKEN_ORIGIN];
    struct sim_region request = {.origin = origin,
                                 .device = context->ordinal,
                                 .context = origin == AGATE_ORIGIN_PLAIN ? context->handle : 0,
                                 .imported = true,
                                 .holder = tokens[0].data[TOKEN_ORDINAL],
                                 .size = import->size};
    import->handle = origin;
    import->close_early = origin == AGATE_ORIGIN_POOL;
    import->closes_at_once = origin == AGATE_ORIGIN_VMM;
    return SIMULATE(context, origin == AGATE_ORIGIN_VMM
                                 ? map_all(request, tokens, count, import)
                                 : sim_import(&request, tokens[0].fd, &import->base));
}

void mem_unimport(agate_vendor_context_t *context, const agate_vendor_import_t *import)
{
    if (import->handle == AGATE_ORIGIN_VMM) {
        unmap_all(import->base, import->size);
    } else if (context != NULL || import->handle == AGATE_ORIGIN_POOL) {
        if (import->handle == AGATE_ORIGIN_PLAIN) {
            sim_context_sync(context->handle); /* as CUDA does */
        }
        sim_release(import->base);
    }
}

/* Not a real dma-buf, but a file with the same bytes, which a test can map. */
agate_status_t dmabuf_export(agate_vendor_context_t *context, void *base, size_t size, int *fd,
                             uint64_t *offset)
{
    (void) size;
    *offset = 0;
    return SIMULATE(context, sim_export(base, fd));
}

agate_status_t event_create_shared(agate_vendor_context_t *context, agate_vendor_event_t *event)
{
    return SIMULATE(context, sim_event_create(context->handle, true, &event->handle));
}

agate_status_t event_export(agate_vendor_context_t *context, agate_vendor_event_t event,
                            agate_share_token_t *token)
{
    return SIMULATE(context, sim_event_export(event.handle, &token->fd));
}

agate_status_t event_import(agate_vendor_context_t *context, const agate_share_token_t *token,
                            agate_vendor_event_t *event)
{
    return SIMULATE(context, sim_event_import(context->handle, token->fd, &event->handle));
}
