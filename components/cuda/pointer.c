/* SPDX-License-Identifier: BSD-3-Clause */
/* The pointer query. cuPointerGetAttributes succeeds for any address, unlike its singular twin. */
#include "ops.h"

enum { HINT_BITS = 6 };

/* The driver charges for each attribute, and programs ask about the same pointers again and again.
 * Buffer ids are never reused, so for a pointer seen before, the id alone confirms all the rest.
 * For one that was pageable, its type alone does. */
static _Thread_local struct hint {
    const void *ptr;
    agate_vendor_pointer_t facts;
} hints[1 << HINT_BITS];

/* The range of VMM memory is its whole reservation, holes included. cuda.h names these two
 * attributes without listing them for this call, so the answer is checked; cuMemGetAddressRange()
 * would need a current context. */
static agate_status_t narrow_to_mapping(const void *ptr, CUdeviceptr *base, size_t *size)
{
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR,
                                        CU_POINTER_ATTRIBUTE_MAPPING_SIZE};
    void *values[] = {base, size};
    *size = 0;
    TRY(CU(NO_DEVICE, cuPointerGetAttributes, COUNT_OF(values), attributes, values,
           device_pointer(ptr)));
    return device_pointer(ptr) - *base < *size
               ? AGATE_SUCCESS
               : FAIL(AGATE_ERR_DRIVER, "the CUDA driver does not say which mapping holds %p", ptr);
}

/* Registered and write-combined memory may have another address on the device. With no current
 * context the driver does not say; a device where it differs has no kernels or flags anyway. */
static agate_status_t compare_addresses(const void *ptr, agate_vendor_pointer_t *facts)
{
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_HOST_POINTER,
                                        CU_POINTER_ATTRIBUTE_DEVICE_POINTER};
    void *on_host = NULL;
    CUdeviceptr on_device = 0;
    void *values[] = {&on_host, &on_device};
    TRY(CU(NO_DEVICE, cuPointerGetAttributes, COUNT_OF(values), attributes, values,
           device_pointer(ptr)));
    facts->copies_only = on_device != 0 && on_device != device_pointer(ptr);
    return on_host == NULL || on_host == ptr ? AGATE_SUCCESS : refuse_alias(ptr, on_host);
}

/* Higher for a device that the caller is more likely to work on, and 0 for one without access. */
static agate_status_t rank_device(int ordinal, int current, const void *ptr, int *rank)
{
    CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = ordinal};
    unsigned long long flags = 0;
    bool in_use = true;
    *rank = 0;
    TRY(CU(ordinal, cuMemGetAccess, &flags, &location, device_pointer(ptr)));
    if (flags != CU_MEM_ACCESS_FLAGS_PROT_NONE) {
        TRY(ordinal == current ? AGATE_SUCCESS : context_exists(ordinal, &in_use));
        *rank = 1 + in_use + (ordinal == current);
    }
    return AGATE_SUCCESS;
}

/* Host memory from VMM or a pool is open only to those whom its owner has named, and its ordinal
 * says nothing of them. It is given to a device that has access. With none it is pageable, as far
 * as the CPU may touch it. The driver is observed to give it a host pointer only then;
 * cuMemGetAccess() would need its NUMA node. */
static agate_status_t find_access(const void *ptr, agate_vendor_pointer_t *facts)
{
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_HOST_POINTER;
    void *on_host = NULL, *value = (void *) &on_host;
    int current, best = 0;
    TRY(CU(NO_DEVICE, cuPointerGetAttributes, 1, &attribute, &value, device_pointer(ptr)));
    TRY(cuda_device_current(&current));
    facts->ordinal = current != NO_DEVICE ? current : 0;
    for (int ordinal = 0; ordinal < device_count; ordinal++) {
        int rank;
        TRY(rank_device(ordinal, current, ptr, &rank));
        facts->ordinal = rank > best ? ordinal : facts->ordinal;
        best = rank > best ? rank : best;
    }
    facts->host_accessible = on_host == ptr;
    facts->copies_only =
        facts->host_accessible; /* or the core would let any device's kernels at it */
    if (facts->host_accessible && best == 0) {
        *facts = (agate_vendor_pointer_t){.kind = AGATE_MEMORY_PAGEABLE};
    }
    return AGATE_SUCCESS;
}

/* Inlined, its tables would be set up for hinted pointers too. */
__attribute__((noinline)) static agate_status_t query_in_full(const void *ptr,
                                                              agate_vendor_pointer_t *facts)
{
    static const CUpointer_attribute attributes[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,   CU_POINTER_ATTRIBUTE_CONTEXT,
        CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,   CU_POINTER_ATTRIBUTE_BUFFER_ID,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
    };
    unsigned type = 0, managed = 0;
    int ordinal = 0;
    CUcontext context = NULL;
    CUmemoryPool pool = NULL;
    unsigned long long id = 0;
    CUdeviceptr base = 0;
    size_t size = 0;
    void *values[] = {&type, &managed, &ordinal, &context, &pool, &id, &base, &size};
    TRY(CU(NO_DEVICE, cuPointerGetAttributes, COUNT_OF(values), (CUpointer_attribute *) attributes,
           values, device_pointer(ptr)));
    if (type == 0) {
        *facts = (agate_vendor_pointer_t){.kind = AGATE_MEMORY_PAGEABLE};
        return AGATE_SUCCESS;
    }
    bool vmm = context == NULL && pool == NULL && !managed;
    if (vmm) {
        TRY(narrow_to_mapping(ptr, &base, &size));
    }
    agate_memory_kind_t unmanaged_kind =
        type == CU_MEMORYTYPE_HOST ? AGATE_MEMORY_PINNED : AGATE_MEMORY_DEVICE;
    agate_memory_origin_t other_origin = pool != NULL ? AGATE_ORIGIN_POOL : AGATE_ORIGIN_PLAIN;
    *facts = (agate_vendor_pointer_t){
        .kind = managed ? AGATE_MEMORY_MANAGED : unmanaged_kind,
        .origin = vmm ? AGATE_ORIGIN_VMM : other_origin,
        .host_accessible = managed || (type == CU_MEMORYTYPE_HOST && context != NULL),
        .ordinal = ordinal < 0 && (managed || type == CU_MEMORYTYPE_HOST) ? 0 : ordinal,
        .context = (uintptr_t) context,
        .base = (void *) (uintptr_t) base,
        .size = size,
        .buffer_id = id,
    };
    if (facts->kind != AGATE_MEMORY_PINNED) {
        witness_note(facts);
        return AGATE_SUCCESS;
    }
    return context != NULL ? compare_addresses(ptr, facts) : find_access(ptr, facts);
}

agate_status_t cuda_pointer_query(const void *ptr, agate_vendor_pointer_t *facts)
{
    struct hint *hint = &hints[(uintptr_t) ptr * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HINT_BITS)];
    __asm__("" : "+r"(hint)); /* or the compiler looks the thread's storage up again at each use */
    if (hint->ptr == ptr) {
        static const CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                                         CU_POINTER_ATTRIBUTE_BUFFER_ID};
        unsigned type = 0;
        unsigned long long id = 0;
        void *values[] = {&type, &id};
        unsigned count = hint->facts.kind == AGATE_MEMORY_PAGEABLE ? 1 : 2;
        TRY(CU(NO_DEVICE, cuPointerGetAttributes, count, (CUpointer_attribute *) attributes, values,
               device_pointer(ptr)));
        if (type == 0) {
            facts->kind = hint->facts.kind = AGATE_MEMORY_PAGEABLE;
            return AGATE_SUCCESS;
        }
        if (id == hint->facts.buffer_id && id != 0) {
            *facts = hint->facts;
            return AGATE_SUCCESS;
        }
    }
    TRY(query_in_full(ptr, facts));
    /* Access to host memory can be granted later, under the same id. */
    if (facts->kind != AGATE_MEMORY_PINNED || facts->context != 0) {
        *hint = (struct hint){ptr, *facts};
    }
    return AGATE_SUCCESS;
}
