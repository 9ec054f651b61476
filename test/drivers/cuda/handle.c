/* SPDX-License-Identifier: BSD-3-Clause */
/* The legacy IPC calls, and the handles that pools use too. */
#include "handle.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

CUresult duplicate_fd(int fd, int *copy)
{
    *copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return *copy >= 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult write_handle(int fd, uint64_t size, uint64_t id, void *out)
{
    struct stat file;
    if (fstat(fd, &file) != 0) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    memset(out, 0, CU_IPC_HANDLE_SIZE);
    memcpy(out, &(struct handle){getpid(), fd, file.st_ino, size, id}, sizeof(struct handle));
    return CUDA_SUCCESS;
}

CUresult handle_of_file(int fd, void *out)
{
    return write_handle(fd, 0, 0, out);
}

CUresult handle_of_memory(CUdeviceptr base, agate_memory_origin_t origin, void *out)
{
    struct sim_region region;
    int fd;
    if (!sim_query((void *) (uintptr_t) base, &region) || region.origin != origin ||
        !region.shareable) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    CHECK(from_engine(sim_lend_file(region.base, &fd)));
    return write_handle(fd, region.size, region.id, out);
}

CUresult handle_open_file(const struct handle *handle, int *fd)
{
    char path[64];
    struct stat file;
    if (handle->pid == getpid()) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    snprintf(path, sizeof path, "/proc/%d/fd/%d", handle->pid, handle->fd);
    if (stat(path, &file) != 0 || file.st_ino != handle->inode) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    *fd = open(path, O_RDWR | O_CLOEXEC);
    return *fd >= 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult handle_open_memory(const struct handle *handle, agate_memory_origin_t origin,
                            uintptr_t tag, CUdeviceptr *address)
{
    CUcontext context;
    int fd;
    void *ptr;
    CHECK(live_current_context(&context));
    CHECK(handle_open_file(handle, &fd));
    struct sim_region request = {.origin = origin,
                                 .device = context->device,
                                 .context = origin == AGATE_ORIGIN_PLAIN ? context->engine : 0,
                                 .imported = true,
                                 .tag = tag,
                                 .size = handle->size};
    CUresult result = from_engine(sim_import(&request, fd, &ptr));
    close(fd);
    return result == CUDA_SUCCESS ? ANSWER(address, (uintptr_t) ptr) : result;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *pHandle, CUdeviceptr dptr)
{
    return ENTRY(handle_of_memory(dptr, AGATE_ORIGIN_PLAIN, pHandle));
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *pdptr, CUipcMemHandle handle, unsigned int Flags)
{
    struct handle ours;
    memcpy(&ours, &handle, sizeof ours);
    return ENTRY(Flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS
                     ? handle_open_memory(&ours, AGATE_ORIGIN_PLAIN, 0, pdptr)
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
    return from_engine(sim_release(ptr));
}

CUresult cuIpcCloseMemHandle(CUdeviceptr dptr)
{
    return ENTRY(close_memory((void *) (uintptr_t) dptr));
}

static CUresult export_event(CUipcEventHandle *handle, CUevent event)
{
    int fd;
    CHECK(from_engine(sim_event_lend_file((sim_event_t) event, &fd)));
    return handle_of_file(fd, handle);
}

CUresult cuIpcGetEventHandle(CUipcEventHandle *pHandle, CUevent event)
{
    return ENTRY(export_event(pHandle, event));
}

static CUresult import_event(CUevent *event, const struct handle *handle)
{
    CUcontext context;
    sim_event_t engine;
    int fd;
    CHECK(live_current_context(&context));
    CHECK(handle_open_file(handle, &fd));
    CUresult result = from_engine(sim_event_import(context->engine, fd, &engine));
    close(fd);
    return result == CUDA_SUCCESS ? ANSWER(event, (CUevent) engine) : result;
}

CUresult cuIpcOpenEventHandle(CUevent *phEvent, CUipcEventHandle handle)
{
    struct handle ours;
    memcpy(&ours, &handle, sizeof ours);
    return ENTRY(import_event(phEvent, &ours));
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
