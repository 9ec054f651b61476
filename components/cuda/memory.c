/* SPDX-License-Identifier: BSD-3-Clause */
#include "capture.h"
#include "green.h"

agate_status_t cuda_mem_alloc(agate_vendor_context_t *context,
                              const agate_vendor_allocation_t *allocation, void **ptr)
{
    BESIDE_ANY_CAPTURE;
    CUdeviceptr address;
    if (allocation->kind == AGATE_MEMORY_PINNED) {
        return CU(context->ordinal, cuMemHostAlloc, ptr, allocation->size,
                  CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    }
    if (allocation->kind == AGATE_MEMORY_MANAGED) {
        TRY(CU(context->ordinal, cuMemAllocManaged, &address, allocation->size,
               CU_MEM_ATTACH_GLOBAL));
    } else {
        TRY(CU(context->ordinal, cuMemAlloc, &address, allocation->size));
    }
    *ptr = (void *) (uintptr_t) address;
    return AGATE_SUCCESS;
}

agate_status_t cuda_mem_free(agate_vendor_context_t *context, void *ptr, agate_memory_kind_t kind)
{
    BESIDE_ANY_CAPTURE;
    return kind == AGATE_MEMORY_PINNED ? CU(context->ordinal, cuMemFreeHost, ptr)
                                       : CU(context->ordinal, cuMemFree, device_pointer(ptr));
}

agate_status_t cuda_pool_alloc(agate_vendor_context_t *context, size_t size,
                               agate_vendor_stream_t stream, void **ptr)
{
    CUdeviceptr address;
    TRY(CU(context->ordinal, cuMemAllocAsync, &address, size, stream_of(stream)));
    *ptr = (void *) (uintptr_t) address;
    return AGATE_SUCCESS;
}

agate_status_t cuda_pool_free(agate_vendor_context_t *context, void *ptr,
                              agate_vendor_stream_t stream)
{
    TRY(green_follow_default(context, stream));
    return CU(context->ordinal, cuMemFreeAsync, device_pointer(ptr), stream_of(stream));
}

agate_status_t cuda_host_register(agate_vendor_context_t *context, void *ptr, size_t size)
{
    BESIDE_ANY_CAPTURE;
    const unsigned flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
    CUresult result = driver.cuMemHostRegister(ptr, size, flags);
    /* A send buffer may be a constant, and nothing short of trying tells. */
    if (result == CUDA_ERROR_INVALID_VALUE &&
        driver.cuMemHostRegister(ptr, size, flags | CU_MEMHOSTREGISTER_READ_ONLY) == CUDA_SUCCESS) {
        return AGATE_SUCCESS;
    }
    return driver_outcome("cuMemHostRegister", context->ordinal, result);
}

void cuda_host_unregister(agate_vendor_context_t *context, void *ptr)
{
    BESIDE_ANY_CAPTURE;
    (void) context;
    CU_RELEASE(cuMemHostUnregister, ptr);
}

agate_status_t cuda_mem_available(agate_vendor_context_t *context, size_t *bytes)
{
    BESIDE_ANY_CAPTURE;
    size_t total;
    return CU(context->ordinal, cuMemGetInfo, bytes, &total);
}
