/* SPDX-License-Identifier: BSD-3-Clause */
/* IPC handles for memory. The descriptor in one belongs to the driver, and means nothing in another
 * process until that has put in its own. */
#include "standin.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

struct memory_handle {
    struct ipc_handle common;
    void *base; /* for zeMemPutIpcHandle */
    int gpu;    /* that holds it */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void ipc_handle_write(struct ipc_handle handle, char *data)
{
    handle.original_fd = handle.fd;
    memcpy(data, &handle, sizeof handle);
}

ze_result_t ipc_handle_read(const char *data, struct ipc_handle *handle)
{
    memcpy(handle, data, sizeof *handle);
    REQUIRE(handle->fd != handle->original_fd, "an IPC handle holds the owner's descriptor");
    return ZE_RESULT_SUCCESS;
}

ENTRY(zeMemGetIpcHandle, (ze_context_handle_t handle, const void *ptr, ze_ipc_mem_handle_t *ipc),
      (handle, ptr, ipc))
{
    FIND(context, context, handle, CONTEXT)
    struct sim_region region;
    struct allocation *allocation = memory_find(context, ptr, &region);
    REQUIRE(allocation != NULL && region.base == ptr, "only an allocation's base is exported");
    sim_result_t result = SIM_OK;
    pthread_mutex_lock(&lock);
    if (allocation->ipc_fd < 0) {
        result = sim_export((const char *) ptr - allocation->offset, &allocation->ipc_fd);
    } else if (fcntl(allocation->ipc_fd, F_GETFD) < 0) {
        misuse(ZE_RESULT_SUCCESS, "the driver's own descriptor was closed");
    }
    allocation->ipc_count += result == SIM_OK;
    ipc_handle_write((struct ipc_handle){.fd = (uint64_t) allocation->ipc_fd,
                                         .offset = allocation->offset,
                                         .size = region.size},
                     ipc->data);
    pthread_mutex_unlock(&lock);
    memcpy(ipc->data + offsetof(struct memory_handle, base), &ptr, sizeof ptr);
    int gpu = placement_gpu(region.device);
    memcpy(ipc->data + offsetof(struct memory_handle, gpu), &gpu, sizeof gpu);
    return from_engine(result);
}

ENTRY(zeMemPutIpcHandle, (ze_context_handle_t handle, ze_ipc_mem_handle_t ipc), (handle, ipc))
{
    FIND(context, context, handle, CONTEXT)
    struct memory_handle fields;
    struct sim_region region;
    memcpy(&fields, ipc.data, sizeof fields);
    struct allocation *allocation = memory_find(context, fields.base, &region);
    pthread_mutex_lock(&lock);
    bool held = allocation != NULL && allocation->ipc_count > 0;
    if (held && --allocation->ipc_count == 0) {
        held = close(allocation->ipc_fd) == 0;
        allocation->ipc_fd = -1;
    }
    pthread_mutex_unlock(&lock);
    REQUIRE(held, "an IPC handle is put back twice, or its descriptor was closed");
    return ZE_RESULT_SUCCESS;
}

ENTRY(zeMemOpenIpcHandle,
      (ze_context_handle_t handle, ze_device_handle_t device_handle, ze_ipc_mem_handle_t ipc,
       ze_ipc_memory_flags_t flags, void **ptr),
      (handle, device_handle, ipc, flags, ptr))
{
    (void) flags;
    FIND(context, context, handle, CONTEXT)
    FIND(device, device, device_handle, DEVICE)
    struct ipc_handle fields;
    CHECK(ipc_handle_read(ipc.data, &fields));
    int gpu;
    memcpy(&gpu, ipc.data + offsetof(struct memory_handle, gpu), sizeof gpu);
    if (!placement_reaches(device->index, gpu, PLACEMENT_LEGACY)) {
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    }
    struct allocation model = {.context = context, .device = device, .offset = fields.offset};
    struct sim_region request = {
        .kind = AGATE_MEMORY_DEVICE, .imported = true, .size = fields.size};
    return memory_add(model, request, (int) fields.fd, ptr);
}

ENTRY(zeMemCloseIpcHandle, (ze_context_handle_t handle, const void *ptr), (handle, ptr))
{
    FIND(context, context, handle, CONTEXT)
    return memory_remove(context, (void *) ptr, true);
}

void memory_offer_ipc(ze_api_version_t version, ze_mem_dditable_t *table)
{
    table->pfnGetIpcHandle = standin_zeMemGetIpcHandle;
    table->pfnOpenIpcHandle = standin_zeMemOpenIpcHandle;
    table->pfnCloseIpcHandle = standin_zeMemCloseIpcHandle;
    OFFER_NEWER(version, 6, table, 10, zeMemPutIpcHandle);
}
