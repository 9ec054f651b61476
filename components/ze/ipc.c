/* SPDX-License-Identifier: BSD-3-Clause */
/* Sharing memory with other processes and with NICs. A token holds the whole IPC handle. */
#include "ze.h"

#include <string.h>
#include <unistd.h>

/* Where Intel's handle says how far into its file the memory lies, as the driver carves small
 * allocations out of large ones. Drivers from before that leave it 0. */
enum { POOL_OFFSET_AT = 8 };

_Static_assert(sizeof(ze_ipc_mem_handle_t) <= sizeof((agate_share_token_t){0}.data),
               "a token holds a handle");

agate_status_t share_ways(const agate_vendor_pointer_t *allocation, unsigned *ways)
{
    uint64_t capabilities = devices[allocation->ordinal].facts.capabilities;
    *ways = 0;
    if (allocation->kind == AGATE_MEMORY_DEVICE) {
        *ways |= capabilities & AGATE_CAP_SHARE_MEMORY ? AGATE_SHARE_WITH_PROCESS : 0;
        *ways |= capabilities & AGATE_CAP_DMABUF ? AGATE_SHARE_AS_DMABUF : 0;
    }
    return AGATE_SUCCESS;
}

/* Gives a descriptor of the caller's own; the one in the handle stays the driver's. */
static agate_status_t export_file(const agate_vendor_context_t *context, void *base,
                                  ze_ipc_mem_handle_t *handle, int *fd)
{
    int drivers;
    *handle = (ze_ipc_mem_handle_t){0};
    TRY(CALL(context->ordinal, zeMemGetIpcHandle, context->domain->handle, base, handle));
    agate_status_t status = descriptor_in_handle(handle->data, context->ordinal, &drivers);
    if (status == AGATE_SUCCESS) {
        status = descriptor_duplicate(drivers, fd);
    }
    if (driver.zeMemPutIpcHandle != NULL) {
        RELEASE(context->ordinal, zeMemPutIpcHandle, context->domain->handle, *handle);
    }
    return status;
}

agate_status_t mem_export(agate_vendor_context_t *context, const agate_vendor_pointer_t *allocation,
                          agate_share_token_t *token)
{
    ze_ipc_mem_handle_t handle;
    TRY(export_file(context, allocation->base, &handle, &token->fd));
    memcpy(token->data, &handle, sizeof handle);
    return AGATE_SUCCESS;
}

agate_status_t mem_import(agate_vendor_context_t *context, const agate_share_token_t *tokens,
                          size_t count, agate_vendor_import_t *import)
{
    if (count != 1) {
        return FAIL(AGATE_ERR_BAD_DESCRIPTOR, "ze device %d maps one allocation at a time, not %zu",
                    context->ordinal, count);
    }
    ze_ipc_mem_handle_t handle;
    struct loan loan;
    memcpy(&handle, tokens->data, sizeof handle);
    TRY(loan_begin(handle.data, tokens->fd, &loan));
    agate_status_t status = CALL(context->ordinal, zeMemOpenIpcHandle, context->domain->handle,
                                 devices[context->ordinal].handle, handle, 0, &import->base);
    loan_end(&loan);
    return status;
}

void mem_unimport(agate_vendor_context_t *context, const agate_vendor_import_t *import)
{
    if (context != NULL) {
        RELEASE(context->ordinal, zeMemCloseIpcHandle, context->domain->handle, import->base);
    }
}

/* The file in an IPC handle is the dma-buf. Asking for it as external memory gives the same one,
 * but not the offset. */
agate_status_t dmabuf_export(agate_vendor_context_t *context, void *base, size_t size, int *fd,
                             uint64_t *offset)
{
    ze_ipc_mem_handle_t handle;
    int file;
    TRY(export_file(context, base, &handle, &file));
    memcpy(offset, handle.data + POOL_OFFSET_AT, sizeof *offset);
    off_t file_size = lseek(file, 0, SEEK_END);
    if (file_size < 0 || *offset > (uint64_t) file_size || size > (uint64_t) file_size - *offset) {
        close(file);
        return FAIL(AGATE_ERR_UNSUPPORTED,
                    "the dma-buf that ze device %d gave for %p does not hold all its %zu bytes",
                    context->ordinal, base, size);
    }
    *fd = file;
    return AGATE_SUCCESS;
}
