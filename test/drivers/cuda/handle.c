/* SPDX-License-Identifier: BSD-3-Clause */
/* The legacy IPC calls, and the handles that pools use too. */
#include "handle.h"

#include <fcntl.h>
#include <unistd.h>

CUresult duplicate_fd(int fd, int *copy)
{
    *copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return *copy >= 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult handle_of_memory(CUdeviceptr base, agate_memory_origin_t origin, void *out)
{
    struct sim_region region;
    return sim_query((void *) (uintptr_t) base, &region) && region.origin == origin
               ? from_engine(file_handle_of_region(&region, out))
               : CUDA_ERROR_INVALID_VALUE;
}

CUresult handle_open_memory(struct lent_file handle, agate_memory_origin_t origin, uintptr_t tag,
                            CUdeviceptr *address)
{
    CUcontext context;
    void *ptr;
    CHECK(context_with_room(MAY_NEED_MEMORY, &context));
    if (!placement_reaches(context->device, handle.gpu,
                           origin == AGATE_ORIGIN_PLAIN ? PLACEMENT_LEGACY
                                                        : PLACEMENT_BY_DESCRIPTOR)) {
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    }
    struct sim_region request = {.origin = origin,
                                 .device = context->device,
                                 .context = origin == AGATE_ORIGIN_PLAIN ? context->engine : 0,
                                 .tag = tag};
    CHECK(from_engine(file_handle_open_region(handle, request, &ptr)));
    return ANSWER(address, (uintptr_t) ptr);
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *pHandle, CUdeviceptr dptr)
{
    return ENTRY(handle_of_memory(dptr, AGATE_ORIGIN_PLAIN, pHandle));
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *pdptr, CUipcMemHandle handle, unsigned int Flags)
{
    return ENTRY(Flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS
                     ? handle_open_memory(file_handle_read(&handle), AGATE_ORIGIN_PLAIN, 0, pdptr)
                     : CUDA_ERROR_INVALID_VALUE);
}

static CUresult close_memory(void *ptr)
{
    struct sim_region region;
    CUcontext context;
    CHECK(live_current_context(&context));
    if (!sim_query(ptr, &region) || !region.imported || region.context != context->engine) {
        sim_note_misuse();
        return CUDA_ERROR_INVALID_VALUE;
    }
    sim_context_sync(context->engine); /* as an H200 does */
    return from_engine(sim_release(ptr));
}

/* As if another thread were capturing a graph, since the library closes mappings unasked. */
CUresult cuIpcCloseMemHandle(CUdeviceptr dptr)
{
    return ENTRY(capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED
                     ? close_memory((void *) (uintptr_t) dptr)
                     : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

CUresult cuIpcGetEventHandle(CUipcEventHandle *pHandle, CUevent event)
{
    return ENTRY(from_engine(file_handle_of_event((sim_event_t) event, pHandle)));
}

static CUresult import_event(CUevent *event, struct lent_file handle)
{
    CUcontext context;
    sim_event_t engine;
    CHECK(live_current_context(&context));
    CHECK(from_engine(file_handle_open_event(handle, context->engine, &engine)));
    return ANSWER(event, (CUevent) engine);
}

CUresult cuIpcOpenEventHandle(CUevent *phEvent, CUipcEventHandle handle)
{
    return ENTRY(import_event(phEvent, file_handle_read(&handle)));
}

/* Not a dma-buf, but a file with the first allocation's bytes. */
static CUresult export_range(int *fd, CUdeviceptr address, size_t size)
{
    struct sim_region region;
    size_t page = (size_t) sysconf(_SC_PAGESIZE);
    if ((address | size) % page != 0 || !sim_query((void *) (uintptr_t) address, &region)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    return from_engine(sim_export(region.base, fd));
}

CUresult cuMemGetHandleForAddressRange(void *handle, CUdeviceptr dptr, size_t size,
                                       CUmemRangeHandleType handleType, unsigned long long flags)
{
    bool valid = handleType == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD && flags == 0;
    return ENTRY(valid ? export_range(handle, dptr, size) : CUDA_ERROR_INVALID_VALUE);
}
