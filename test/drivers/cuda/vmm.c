/* SPDX-License-Identifier: BSD-3-Clause */
/* Virtual memory management. An allocation's handle holds a file descriptor of its own. */
#include "handle.h"

#include <unistd.h>

#define BY_FD CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

/* A handle is the descriptor, these flags and the number of the GPU. */
enum { SHAREABLE = 1 << 8, ON_HOST = 1 << 9, IMPORTED = 1 << 10, FD_SHIFT = 16, GPU_MASK = 0xff };

static CUmemGenericAllocationHandle make_handle(int fd, int gpu, unsigned flags)
{
    return (CUmemGenericAllocationHandle) fd << FD_SHIFT | flags | (unsigned) gpu;
}

static int fd_of(CUmemGenericAllocationHandle handle)
{
    return (int) (handle >> FD_SHIFT);
}

static bool is_on_host(CUmemLocation location)
{
    return location.type > CU_MEM_LOCATION_TYPE_DEVICE; /* cuda.h names these from 12.2 on */
}

static bool is_location(CUmemLocation location)
{
    return is_on_host(location) ||
           (location.type == CU_MEM_LOCATION_TYPE_DEVICE && is_device(location.id));
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                       CUmemAllocationGranularity_flags option)
{
    (void) option;
    return ENTRY(is_location(prop->location) ? ANSWER(granularity, VMM_GRANULARITY)
                                             : CUDA_ERROR_INVALID_VALUE);
}

static CUresult create(CUmemGenericAllocationHandle *handle, size_t size,
                       const CUmemAllocationProp *prop)
{
    int fd;
    bool on_host = is_on_host(prop->location);
    CHECK(on_host ? CUDA_SUCCESS : limits_check_room(prop->location.id, NEEDS_MEMORY));
    CHECK(from_engine(sim_create_backing(size, &fd)));
    unsigned flags =
        (prop->requestedHandleTypes == BY_FD ? SHAREABLE : 0) | (on_host ? ON_HOST : 0);
    return ANSWER(handle, make_handle(fd, placement_gpu(on_host ? 0 : prop->location.id), flags));
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long flags)
{
    bool valid = size % VMM_GRANULARITY == 0 && flags == 0 && is_location(prop->location);
    return ENTRY(valid ? create(handle, size, prop) : CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    return FINAL_ENTRY(close(fd_of(handle)) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
}

/* cuda.h does not say what the default alignment is, so it is not enough for a mapping. */
static CUresult reserve(CUdeviceptr *ptr, size_t size, size_t alignment)
{
    size_t skipped = alignment == VMM_GRANULARITY ? 0 : SIM_PAGE_SIZE;
    void *room;
    CHECK(from_engine(sim_reserve_aligned(skipped + size, VMM_GRANULARITY, &room)));
    if (skipped > 0) {
        sim_unreserve(room, skipped);
    }
    return ANSWER(ptr, (uintptr_t) room + skipped);
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags)
{
    bool valid = size % VMM_GRANULARITY == 0 && alignment <= VMM_GRANULARITY && (addr | flags) == 0;
    return ENTRY(valid ? reserve(ptr, size, alignment) : CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size)
{
    return ENTRY((sim_unreserve((void *) (uintptr_t) ptr, size), CUDA_SUCCESS));
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    int gpu = (int) (handle & GPU_MASK), ordinal = placement_ordinal(gpu);
    struct sim_region request = {.origin = AGATE_ORIGIN_VMM,
                                 .device = ordinal != PLACEMENT_HIDDEN ? ordinal : 0,
                                 .imported = (handle & IMPORTED) != 0,
                                 .holder = gpu,
                                 .tag = (handle & ON_HOST) != 0 ? VMM_ON_HOST : 0,
                                 .shareable = (handle & SHAREABLE) != 0,
                                 .base = (void *) (uintptr_t) ptr,
                                 .size = size};
    bool valid = (ptr | size) % VMM_GRANULARITY == 0 && (offset | flags) == 0;
    return ENTRY(valid ? from_engine(sim_map(&request, fd_of(handle))) : CUDA_ERROR_INVALID_VALUE);
}

static uintptr_t bit_of(CUmemLocation location)
{
    return is_on_host(location) ? VMM_OPEN_TO_CPU : (uintptr_t) VMM_OPEN_TO_DEVICE_0 << location.id;
}

/* A device's own memory stays in its reach. Any other is in that of the last to be given access. */
static CUresult grant(const struct sim_region *region, CUmemLocation location)
{
    bool on_host = (region->tag & VMM_ON_HOST) != 0;
    if (is_on_host(location)) {
        CHECK(on_host ? from_engine(sim_grant_to_host(region->base)) : CUDA_ERROR_NOT_SUPPORTED);
        return from_engine(sim_grant(region->base, region->device, region->tag | bit_of(location)));
    }
    if (!on_host && !placement_reaches(location.id, region->holder, PLACEMENT_BY_DESCRIPTOR)) {
        return CUDA_ERROR_INVALID_DEVICE;
    }
    int device = on_host || region->imported ? location.id : region->device;
    return from_engine(sim_grant(region->base, device, region->tag | bit_of(location)));
}

/* The range must be whole mappings, with no hole. Without `access` they are unmapped. */
static CUresult for_each_mapping(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *access)
{
    struct sim_region region;
    for (CUdeviceptr at = ptr; at < ptr + size; at += region.size) {
        if (!sim_query((void *) (uintptr_t) at, &region) || region.origin != AGATE_ORIGIN_VMM ||
            (uintptr_t) region.base != at || region.size > ptr + size - at) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        CHECK(access != NULL ? grant(&region, access->location)
                             : from_engine(sim_release(region.base)));
    }
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size)
{
    return ENTRY(for_each_mapping(ptr, size, NULL));
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count)
{
    return ENTRY(count == 1 && is_location(desc->location) ? for_each_mapping(ptr, size, desc)
                                                           : CUDA_ERROR_INVALID_VALUE);
}

static CUresult get_access(unsigned long long *flags, CUmemLocation location, const void *ptr)
{
    struct sim_region region;
    if (!is_location(location) || !sim_query(ptr, &region) || region.origin != AGATE_ORIGIN_VMM) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    bool granted = (region.tag & bit_of(location)) != 0;
    return ANSWER(flags, granted ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : 0);
}

CUresult cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location, CUdeviceptr ptr)
{
    return ENTRY(get_access(flags, *location, (const void *) (uintptr_t) ptr));
}

static CUresult retain_handle(CUmemGenericAllocationHandle *handle, const void *ptr)
{
    struct sim_region region;
    int fd;
    if (!sim_query(ptr, &region) || region.origin != AGATE_ORIGIN_VMM) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    CHECK(from_engine(sim_export(region.base, &fd)));
    return ANSWER(handle, make_handle(fd, region.holder, region.shareable ? SHAREABLE : 0));
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *addr)
{
    return ENTRY(retain_handle(handle, addr));
}

/* The file's offset, which travels with the descriptor, says which GPU holds it. */
static CUresult export_handle(int *fd, CUmemGenericAllocationHandle handle)
{
    lseek(fd_of(handle), (off_t) (handle & GPU_MASK), SEEK_SET);
    return duplicate_fd(fd_of(handle), fd);
}

CUresult cuMemExportToShareableHandle(void *shareableHandle, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType handleType,
                                      unsigned long long flags)
{
    bool valid = (handle & SHAREABLE) != 0 && handleType == BY_FD && flags == 0;
    return ENTRY(valid ? export_handle(shareableHandle, handle) : CUDA_ERROR_INVALID_VALUE);
}

static CUresult import_handle(CUmemGenericAllocationHandle *handle, int theirs)
{
    int fd;
    CHECK(duplicate_fd(theirs, &fd));
    return ANSWER(handle, make_handle(fd, (int) lseek(fd, 0, SEEK_CUR), IMPORTED));
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *osHandle,
                                        CUmemAllocationHandleType shHandleType)
{
    return ENTRY(shHandleType == BY_FD ? import_handle(handle, (int) (intptr_t) osHandle)
                                       : CUDA_ERROR_INVALID_VALUE);
}
