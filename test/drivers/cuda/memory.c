/* SPDX-License-Identifier: BSD-3-Clause */
/* Plain allocations, pinning, and what the driver says of a pointer. */
#include "standin.h"

#include "pool.h"

#include <string.h>

CUresult allocate(struct sim_region request, CUdeviceptr *address)
{
    CUcontext context;
    void *ptr;
    CHECK(live_current_context(&context));
    if (request.kind == AGATE_MEMORY_PINNED) {
        CHECK(limits_check_room(context->device, MAY_NEED_MEMORY));
    }
    request.device = context->device;
    request.context = request.origin == AGATE_ORIGIN_PLAIN ? context->engine : 0;
    CHECK(from_engine(sim_alloc(&request, &ptr)));
    return ANSWER(address, (uintptr_t) ptr);
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    return ENTRY(allocate((struct sim_region){.shareable = true, .size = bytesize}, dptr));
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned int flags)
{
    struct sim_region request = {.kind = AGATE_MEMORY_MANAGED, .size = bytesize};
    return ENTRY(flags == CU_MEM_ATTACH_GLOBAL ? allocate(request, dptr)
                                               : CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned int Flags)
{
    struct sim_region request = {.kind = AGATE_MEMORY_PINNED, .size = bytesize};
    CUdeviceptr address = 0;
    (void) Flags;
    CHECK(ENTRY(allocate(request, &address)));
    return ANSWER(pp, (void *) (uintptr_t) address);
}

enum { REGISTERED = 1 }; /* the tag of memory that was pinned in place */

static CUresult release(void *ptr, bool pinned, uintptr_t tag)
{
    struct sim_region region;
    CUcontext context;
    if (!sim_query(ptr, &region) || (region.kind == AGATE_MEMORY_PINNED) != pinned ||
        region.origin != AGATE_ORIGIN_PLAIN || region.tag != tag || region.imported) {
        sim_note_misuse();
        return CUDA_ERROR_INVALID_VALUE;
    }
    CHECK(live_current_context(&context));
    if (context->engine != region.context) {
        sim_note_misuse();
    }
    return from_engine(sim_release(ptr));
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    struct sim_region region;
    void *ptr = (void *) (uintptr_t) dptr;
    bool from_imported_pool =
        sim_query(ptr, &region) && region.origin == AGATE_ORIGIN_POOL && region.imported;
    return ENTRY(from_imported_pool ? pool_free_imported(&region) : release(ptr, false, 0));
}

CUresult cuMemFreeHost(void *p)
{
    return ENTRY(release(p, true, 0));
}

static CUresult pin(void *ptr, size_t size)
{
    CUcontext context;
    CHECK(context_with_room(MAY_NEED_MEMORY, &context));
    return from_engine(sim_pin(&(struct sim_region){.kind = AGATE_MEMORY_PINNED,
                                                    .device = context->device,
                                                    .context = context->engine,
                                                    .tag = REGISTERED,
                                                    .base = ptr,
                                                    .size = size}));
}

CUresult cuMemHostRegister(void *p, size_t bytesize, unsigned int Flags)
{
    (void) Flags;
    return ENTRY(pin(p, bytesize));
}

CUresult cuMemHostUnregister(void *p)
{
    return ENTRY(release(p, true, REGISTERED));
}

static bool is_aliased(const struct sim_region *region)
{
    return region->kind == AGATE_MEMORY_PINNED && region->tag == REGISTERED &&
           standin_setting("STANDIN_CUDA_ALIASES", 0) != 0;
}

bool has_alias(const void *ptr)
{
    struct sim_region region;
    return sim_query(ptr, &region) && is_aliased(&region);
}

/* Memory that is located on the host reports 0, whichever device has access to it. */
static int reported_ordinal(const struct sim_region *region)
{
    if (region->origin == AGATE_ORIGIN_VMM && (region->tag & VMM_ON_HOST) != 0) {
        return 0;
    }
    if (!region->imported || !standin_seed_is_odd()) {
        return region->device;
    }
    int ordinal = placement_ordinal(region->holder);
    return ordinal != PLACEMENT_HIDDEN ? ordinal : CU_DEVICE_INVALID;
}

#define STORE(type, expression) (memcpy(value, &(type){expression}, sizeof(type)), CUDA_SUCCESS)

/* `region` is zeroed for a pointer that is not known. */
static CUresult get_attribute(const struct sim_region *region, CUdeviceptr ptr,
                              CUpointer_attribute attribute, void *value)
{
    bool known = region->size != 0;
    bool plain = known && region->origin == AGATE_ORIGIN_PLAIN;
    bool vmm = region->origin == AGATE_ORIGIN_VMM;
    /* The driver's mapping is coarser than a plain allocation, and its range than a VMM one. */
    uintptr_t base = (uintptr_t) region->base;
    uintptr_t coarse_base = base - base % VMM_GRANULARITY;
    size_t coarse_size = region->size + 2 * (size_t) VMM_GRANULARITY;
    uintptr_t access = vmm ? region->tag : 0;
    bool on_host = region->kind == AGATE_MEMORY_PINNED || (access & VMM_ON_HOST) != 0;
    unsigned type = on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return STORE(unsigned, known ? type : 0);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return STORE(unsigned, region->kind == AGATE_MEMORY_MANAGED);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return STORE(int, known ? reported_ordinal(region) : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return STORE(CUdeviceptr, !known ? 0 : (is_aliased(region) ? ~ptr : ptr));
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return STORE(CUdeviceptr,
                     region->kind != AGATE_MEMORY_DEVICE || (access & VMM_OPEN_TO_CPU) != 0 ? ptr
                                                                                            : 0);
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return STORE(CUcontext, context_of_engine(region->context));
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return STORE(uintptr_t, region->origin == AGATE_ORIGIN_POOL ? region->tag : 0);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        return STORE(unsigned long long, region->id);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return known ? STORE(CUdeviceptr, vmm ? coarse_base : base) : CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return known ? STORE(size_t, vmm ? coarse_size : region->size) : CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        return STORE(CUdeviceptr, vmm ? base : coarse_base);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
        return STORE(size_t, vmm || !known ? region->size : coarse_size);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        return STORE(unsigned, plain && region->shareable);
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
        return STORE(unsigned long long,
                     !plain && region->shareable ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR : 0);
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

static CUresult get_attributes(unsigned count, const CUpointer_attribute *attributes, void **values,
                               CUdeviceptr ptr, bool must_be_known)
{
    struct sim_region region = {0};
    ptr = has_alias((void *) (uintptr_t) ~ptr) ? ~ptr : ptr;
    if (!sim_query((void *) (uintptr_t) ptr, &region) && must_be_known) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    for (unsigned i = 0; i < count; i++) {
        CHECK(get_attribute(&region, ptr, attributes[i], values[i]));
    }
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned int numAttributes, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr ptr)
{
    return ENTRY(get_attributes(numAttributes, attributes, data, ptr, false));
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    return ENTRY(get_attributes(1, &attribute, &data, ptr, true));
}

static CUresult get_info(size_t *left, size_t *total)
{
    CUcontext context;
    CHECK(live_current_context(&context));
    *total = STANDIN_DEVICE_MEMORY;
    return ANSWER(left, sim_memory_left(context->device));
}

CUresult cuMemGetInfo(size_t *free, size_t *total)
{
    return ENTRY(get_info(free, total));
}
