/* SPDX-License-Identifier: BSD-3-Clause */
/* Sharing memory and events. Each of CUDA's three allocators has a way of its own. */
#include "capture.h"
#include "green.h"
#include "pool_ipc.h"
#include "vmm.h"

#include <assert.h>
#include <string.h>
#include <unistd.h>

struct memory_token {
    agate_memory_origin_t origin;
    union {
        CUipcMemHandle plain;
        struct pool_token pool;
    };
};

static_assert(sizeof(struct memory_token) <= sizeof((agate_share_token_t *) 0)->data,
              "a token holds ours");

agate_status_t cuda_share_ways(const agate_vendor_pointer_t *allocation, unsigned *ways)
{
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
                                        CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES};
    unsigned legacy = 0;
    unsigned long long handle_types = 0;
    void *values[] = {&legacy, &handle_types};
    TRY(CU(allocation->ordinal, cuPointerGetAttributes, COUNT_OF(values), attributes, values,
           device_pointer(allocation->base)));
    bool plain = allocation->origin == AGATE_ORIGIN_PLAIN;
    *ways = (plain ? legacy != 0 : (handle_types & BY_FD) != 0) ? AGATE_SHARE_WITH_PROCESS : 0;
    /* Only memory from cuMemAlloc(), as that attribute shows, or from cuMemMap(). */
    if (plain ? legacy != 0 : allocation->origin == AGATE_ORIGIN_VMM) {
        *ways |= AGATE_SHARE_AS_DMABUF;
    }
    return AGATE_SUCCESS;
}

agate_status_t cuda_mem_export(agate_vendor_context_t *context,
                               const agate_vendor_pointer_t *allocation, agate_share_token_t *token)
{
    BESIDE_ANY_CAPTURE;
    struct memory_token ours;
    memset(&ours, 0, sizeof ours);
    ours.origin = allocation->origin;
    if (ours.origin == AGATE_ORIGIN_VMM) {
        TRY(vmm_export(allocation->ordinal, allocation->base, &token->fd));
    } else if (ours.origin == AGATE_ORIGIN_POOL) {
        TRY(pool_export(context->ordinal, allocation, &ours.pool, &token->fd));
    } else {
        TRY(CU(context->ordinal, cuIpcGetMemHandle, &ours.plain, device_pointer(allocation->base)));
    }
    memcpy(token->data, &ours, sizeof ours);
    return AGATE_SUCCESS;
}

agate_status_t cuda_mem_import(agate_vendor_context_t *context, const agate_share_token_t *tokens,
                               size_t count, agate_vendor_import_t *import)
{
    BESIDE_ANY_CAPTURE;
    OUTSIDE_GREEN(context);
    struct memory_token theirs;
    CUdeviceptr address;
    memcpy(&theirs, tokens[0].data, sizeof theirs);
    if (theirs.origin == AGATE_ORIGIN_VMM) {
        TRY(vmm_import(context->ordinal, tokens, count, import->size, &address));
        import->closes_at_once = true;
    } else if (theirs.origin == AGATE_ORIGIN_POOL) {
        TRY(pool_import(context->ordinal, &theirs.pool, tokens[0].fd, &address));
        import->close_early = true; /* cuda.h: the importer frees before the exporter does */
    } else {
        /* cuda.h wants this too closed before the owner frees it. But opening is slow, so it is
         * cached unless rcache_max_mappings is 0; the driver is observed to keep the memory. */
        TRY(CU(context->ordinal, cuIpcOpenMemHandle, &address, theirs.plain,
               CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    }
    import->base = (void *) (uintptr_t) address;
    import->handle = theirs.origin;
    return AGATE_SUCCESS;
}

/* Only a plain mapping goes with its context. */
void cuda_mem_unimport(agate_vendor_context_t *context, const agate_vendor_import_t *import)
{
    BESIDE_ANY_CAPTURE;
    CUdeviceptr address = device_pointer(import->base);
    if (import->handle == AGATE_ORIGIN_VMM) {
        vmm_unmap(address, import->size, import->size);
    } else if (import->handle == AGATE_ORIGIN_POOL) {
        pool_unimport(address);
    } else if (context != NULL) {
        CU_RELEASE(cuIpcCloseMemHandle, address);
    }
}

/* The driver wants whole host pages. A small allocation's page is always mapped in full. */
agate_status_t cuda_dmabuf_export(agate_vendor_context_t *context, void *base, size_t size, int *fd,
                                  uint64_t *offset)
{
    size_t page = (size_t) sysconf(_SC_PAGESIZE);
    *offset = (uintptr_t) base % page;
    return CU(context->ordinal, cuMemGetHandleForAddressRange, fd, device_pointer(base) - *offset,
              (*offset + size + page - 1) / page * page, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0);
}

agate_status_t cuda_event_export(agate_vendor_context_t *context, agate_vendor_event_t event,
                                 agate_share_token_t *token)
{
    CUipcEventHandle handle;
    TRY(CU(context->ordinal, cuIpcGetEventHandle, &handle, event_of(event)));
    memcpy(token->data, &handle, sizeof handle);
    return AGATE_SUCCESS;
}

agate_status_t cuda_event_import(agate_vendor_context_t *context, const agate_share_token_t *token,
                                 agate_vendor_event_t *event)
{
    BESIDE_ANY_CAPTURE;
    OUTSIDE_GREEN(context);
    CUipcEventHandle handle;
    CUevent opened;
    memcpy(&handle, token->data, sizeof handle);
    TRY(CU(context->ordinal, cuIpcOpenEventHandle, &opened, handle));
    event->handle = (uintptr_t) opened;
    return AGATE_SUCCESS;
}
