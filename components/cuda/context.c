/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing a context, making it current, and noticing that it has gone. */
#include "ops.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t retain_lock = PTHREAD_MUTEX_INITIALIZER;

/* False also once the driver has shut down. */
static bool primary_is_active(const struct device *device)
{
    unsigned flags;
    int active = 0;
    return driver.cuDevicePrimaryCtxGetState(device->handle, &flags, &active) == CUDA_SUCCESS &&
           active;
}

/* Retaining is also what brings a primary context back after a reset. */
static agate_status_t retain_primary(int ordinal)
{
    struct device *device = &devices[ordinal];
    agate_status_t status = AGATE_SUCCESS;
    pthread_mutex_lock(&retain_lock);
    if (!device->retained || !primary_is_active(device)) {
        CUcontext primary;
        status = CU(ordinal, cuDevicePrimaryCtxRetain, &primary, device->handle);
        if (status == AGATE_SUCCESS) {
            if (device->retained) {
                CU_RELEASE(cuDevicePrimaryCtxRelease, device->handle);
            }
            device->primary = primary;
            device->retained = true;
        }
    }
    pthread_mutex_unlock(&retain_lock);
    return status;
}

void primary_contexts_release(void)
{
    for (int ordinal = 0; ordinal < device_count; ordinal++) {
        if (devices[ordinal].retained) {
            CU_RELEASE(cuDevicePrimaryCtxRelease, devices[ordinal].handle);
        }
    }
}

/* The driver tells a primary context's handle only to one who retains it. */
static agate_status_t learn_primary(int ordinal)
{
    struct device *device = &devices[ordinal];
    CUcontext primary;
    if (device->primary == NULL && primary_is_active(device)) {
        TRY(CU(ordinal, cuDevicePrimaryCtxRetain, &primary, device->handle));
        CU_RELEASE(cuDevicePrimaryCtxRelease, device->handle);
        device->primary = primary;
    }
    return AGATE_SUCCESS;
}

/* The current context if it is on a device; `*ordinal` is NO_DEVICE otherwise. */
static agate_status_t get_current(CUcontext *current, int *ordinal)
{
    CUdevice handle;
    *ordinal = NO_DEVICE;
    TRY(CU(NO_DEVICE, cuCtxGetCurrent, current));
    if (*current == NULL || driver.cuCtxGetDevice(&handle) != CUDA_SUCCESS) {
        return AGATE_SUCCESS; /* none, or one that another thread has destroyed */
    }
    for (int i = 0; i < device_count; i++) {
        *ordinal = devices[i].handle == handle ? i : *ordinal;
    }
    return AGATE_SUCCESS;
}

agate_status_t cuda_device_current(int *ordinal)
{
    CUcontext current;
    return get_current(&current, ordinal);
}

agate_status_t cuda_context_resolve(int ordinal, uintptr_t handle, agate_context_key_t *key)
{
    const struct device *device = &devices[ordinal];
    CUcontext context = (CUcontext) handle;
    unsigned long long id;
    if (context == NULL) {
        int current_ordinal;
        TRY(get_current(&context, &current_ordinal));
        /* A primary context stays current through a reset. */
        bool usable = current_ordinal == ordinal &&
                      (context != device->primary || primary_is_active(device)) &&
                      driver.cuCtxGetId(context, &id) == CUDA_SUCCESS;
        if (!usable) {
            TRY(retain_primary(ordinal));
            context = device->primary;
        }
    }
    TRY(CU(ordinal, cuCtxGetId, context, &id));
    *key = (agate_context_key_t){(uintptr_t) context, id};
    return AGATE_SUCCESS;
}

/* Where memory cannot be pinned there is no canary, and only the context's id to go by. */
static void add_canary(agate_vendor_context_t *context)
{
    size_t page = (size_t) sysconf(_SC_PAGESIZE);
    CUcontext popped;
    void *canary = aligned_alloc(page, page);
    if (canary != NULL && driver.cuCtxPushCurrent(context->handle) == CUDA_SUCCESS) {
        if (driver.cuMemHostRegister(canary, page, 0) == CUDA_SUCCESS) {
            context->canary = canary;
        }
        CU_RELEASE(cuCtxPopCurrent, &popped);
    }
    if (context->canary == NULL) {
        free(canary);
    }
}

agate_status_t cuda_context_open(int ordinal, agate_context_key_t key,
                                 agate_vendor_context_t **opened)
{
    TRY(learn_primary(ordinal));
    agate_vendor_context_t *context = malloc(sizeof *context);
    if (context == NULL) {
        return services->fail(AGATE_ERR_NO_MEMORY, 0, "out of host memory");
    }
    CUcontext handle = (CUcontext) key.handle;
    *context = (agate_vendor_context_t){.handle = handle,
                                        .id = key.generation,
                                        .ordinal = ordinal,
                                        .primary = handle == devices[ordinal].primary};
    if (!context->primary) {
        add_canary(context);
    }
    *opened = context;
    return AGATE_SUCCESS;
}

void cuda_context_close(agate_vendor_context_t *context)
{
    uintptr_t saved = 0;
    if (cuda_context_alive(context) && cuda_context_enter(context, &saved) == AGATE_SUCCESS) {
        if (context->module != NULL) {
            CU_RELEASE(cuModuleUnload, context->module);
        }
        if (context->canary != NULL) {
            CU_RELEASE(cuMemHostUnregister, context->canary);
        }
        cuda_context_leave(saved);
    }
    free(context->canary);
    free(context);
}

static bool id_matches(const agate_vendor_context_t *context)
{
    unsigned long long id;
    return driver.cuCtxGetId(context->handle, &id) == CUDA_SUCCESS && id == context->id;
}

/* A destroyed context's handle dangles, so it may not even be asked for its id. Instead a page of
 * ours is pinned in it: the driver unpins that with the context, and any address may be queried. */
bool cuda_context_alive(agate_vendor_context_t *context)
{
    if (context->canary == NULL) {
        return (!context->primary || primary_is_active(&devices[context->ordinal])) &&
               id_matches(context);
    }
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_CONTEXT;
    CUcontext owner = NULL;
    void *value = &owner;
    return driver.cuPointerGetAttributes(1, &attribute, &value, device_pointer(context->canary)) ==
               CUDA_SUCCESS &&
           owner == context->handle;
}

agate_status_t cuda_context_enter(agate_vendor_context_t *context, uintptr_t *pushed)
{
    CUcontext current;
    TRY(CU(context->ordinal, cuCtxGetCurrent, &current));
    /* The handle of a current or a primary context is safe to use, and that is cheaper. */
    bool is_current = current == context->handle;
    if (!(is_current || context->primary ? id_matches(context) : cuda_context_alive(context))) {
        return services->fail(AGATE_ERR_CONTEXT_GONE, 0,
                              "its context on cuda device %d has been destroyed or reset; destroy "
                              "this stream or event and make a new one",
                              context->ordinal);
    }
    *pushed = !is_current;
    return is_current ? AGATE_SUCCESS : CU(context->ordinal, cuCtxPushCurrent, context->handle);
}

void cuda_context_leave(uintptr_t pushed)
{
    CUcontext popped;
    if (pushed) {
        CU_RELEASE(cuCtxPopCurrent, &popped);
    }
}

agate_status_t cuda_context_sync(agate_vendor_context_t *context)
{
    return driver_outcome("cuCtxSynchronize", context->ordinal, driver.cuCtxSynchronize());
}
