/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing a context, making it current, and noticing that it has gone. */
#include "capture.h"
#include "green.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t retain_lock = PTHREAD_MUTEX_INITIALIZER;

/* CUDA_ERROR_CONTEXT_IS_DESTROYED unless it is active. */
static CUresult primary_state(const struct device *device)
{
    unsigned flags;
    int active = 0;
    CUresult result = driver.cuDevicePrimaryCtxGetState(device->handle, &flags, &active);
    return result == CUDA_SUCCESS && !active ? CUDA_ERROR_CONTEXT_IS_DESTROYED : result;
}

/* For the result of a question about a context. A failure of another kind is not an answer. */
static agate_status_t liveness(const char *function, int ordinal, CUresult result, bool *lives)
{
    *lives = result == CUDA_SUCCESS;
    return *lives || means_gone(result) ? AGATE_SUCCESS : driver_failure(function, ordinal, result);
}

static agate_status_t primary_is_active(int ordinal, bool *active)
{
    return liveness("cuDevicePrimaryCtxGetState", ordinal, primary_state(&devices[ordinal]),
                    active);
}

/* Retaining is also what brings a primary context back after a reset. */
agate_status_t primary_context_of(int ordinal, CUcontext *context)
{
    struct device *device = &devices[ordinal];
    agate_status_t status = AGATE_SUCCESS;
    pthread_mutex_lock(&retain_lock);
    if (!device->retained || primary_state(device) != CUDA_SUCCESS) {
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
    *context = device->primary;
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
    bool active = false;
    if (device->primary == NULL) {
        TRY(primary_is_active(ordinal, &active));
    }
    if (active) {
        TRY(CU(ordinal, cuDevicePrimaryCtxRetain, &primary, device->handle));
        CU_RELEASE(cuDevicePrimaryCtxRelease, device->handle);
        device->primary = primary;
    }
    return AGATE_SUCCESS;
}

/* The current context if it is on a device; `*ordinal` is NO_DEVICE otherwise. */
static agate_status_t get_current(CUcontext *current, int *ordinal)
{
    CUdevice handle = CU_DEVICE_INVALID;
    bool lives = false; /* another thread may have destroyed it */
    *ordinal = NO_DEVICE;
    TRY(CU(NO_DEVICE, cuCtxGetCurrent, current));
    if (*current != NULL) {
        TRY(liveness("cuCtxGetDevice", NO_DEVICE, driver.cuCtxGetDevice(&handle), &lives));
    }
    for (int i = 0; lives && i < device_count; i++) {
        *ordinal = devices[i].handle == handle ? i : *ordinal;
    }
    return AGATE_SUCCESS;
}

agate_status_t cuda_device_current(int *ordinal)
{
    CUcontext current;
    return get_current(&current, ordinal);
}

agate_status_t context_ordinal(CUcontext context, int *ordinal)
{
    TRY(CU(NO_DEVICE, cuCtxPushCurrent, context));
    agate_status_t status = cuda_device_current(ordinal);
    cuda_context_leave(true);
    return status;
}

agate_status_t context_exists(int ordinal, bool *exists)
{
    CUcontext other = NULL;
    TRY(primary_is_active(ordinal, exists));
    TRY(*exists ? AGATE_SUCCESS : witness_find_context(ordinal, &other));
    *exists = *exists || other != NULL;
    return AGATE_SUCCESS;
}

/* NULL unless the current context is on this device, alive and not green. */
static agate_status_t usable_current(int ordinal, CUcontext *context)
{
    int current_ordinal;
    unsigned long long id;
    bool is_green = false;
    TRY(get_current(context, &current_ordinal));
    bool usable = current_ordinal == ordinal;
    if (usable && *context == devices[ordinal].primary) {
        TRY(primary_is_active(ordinal, &usable)); /* it stays current through a reset */
    } else if (usable) {
        TRY(liveness("cuStreamGetGreenCtx", ordinal, green_owns_stream(CU_STREAM_LEGACY, &is_green),
                     &usable));
    }
    if (usable && !is_green) {
        TRY(liveness("cuCtxGetId", ordinal, driver.cuCtxGetId(*context, &id), &usable));
    }
    *context = usable && !is_green ? *context : NULL;
    return AGATE_SUCCESS;
}

/* A new primary context takes hundreds of megabytes, and an exclusive device refuses it. So on a
 * thread without a context, such as one of ours, any of the application's comes before that. */
static agate_status_t choose_context(int ordinal, CUcontext *context)
{
    bool has_primary = true;
    TRY(usable_current(ordinal, context));
    if (*context == NULL) {
        TRY(primary_is_active(ordinal, &has_primary));
    }
    if (!has_primary) {
        TRY(witness_find_context(ordinal, context));
    }
    return *context != NULL ? AGATE_SUCCESS : primary_context_of(ordinal, context);
}

agate_status_t cuda_context_resolve(int ordinal, uintptr_t handle, agate_context_key_t *key)
{
    CUcontext context = (CUcontext) handle;
    unsigned long long id;
    if (context == NULL) {
        TRY(choose_context(ordinal, &context));
    }
    TRY(CU(ordinal, cuCtxGetId, context, &id));
    *key = (agate_context_key_t){(uintptr_t) context, id};
    return AGATE_SUCCESS;
}

agate_status_t cuda_context_open(int ordinal, agate_context_key_t key,
                                 agate_vendor_context_t **opened)
{
    TRY(learn_primary(ordinal));
    agate_vendor_context_t *context = malloc(sizeof *context);
    if (context == NULL) {
        return FAIL_NO_MEMORY();
    }
    CUcontext handle = (CUcontext) key.handle;
    *context = (agate_vendor_context_t){.handle = handle,
                                        .id = key.generation,
                                        .ordinal = ordinal,
                                        .primary = handle == devices[ordinal].primary};
    agate_status_t status =
        context->primary ? AGATE_SUCCESS : witness_create(handle, ordinal, &context->witness);
    if (status != AGATE_SUCCESS) {
        free(context);
        return status;
    }
    *opened = context;
    return AGATE_SUCCESS;
}

/* Only for a primary or a current context, whose handle is safe to use. A reset gives it a new id,
 * which cuda.h implies and the conformance suite checks. */
static CUresult check_id(const agate_vendor_context_t *context)
{
    unsigned long long id;
    CUresult result = driver.cuCtxGetId(context->handle, &id);
    return result == CUDA_SUCCESS && id != context->id ? CUDA_ERROR_CONTEXT_IS_DESTROYED : result;
}

static CUresult check_alive(const agate_vendor_context_t *context)
{
    if (!context->primary) {
        return witness_check(&context->witness);
    }
    CUresult result = primary_state(&devices[context->ordinal]);
    return result == CUDA_SUCCESS ? check_id(context) : result;
}

/* A query that fails proves nothing, and memory wrongly taken for dead is unmapped while in use. */
bool cuda_context_alive(agate_vendor_context_t *context)
{
    return !means_gone(check_alive(context));
}

void cuda_context_close(agate_vendor_context_t *context)
{
    BESIDE_ANY_CAPTURE;
    bool entered = AGAIN_IF(was_refused, check_alive(context)) == CUDA_SUCCESS &&
                   AGAIN_IF(was_refused, driver.cuCtxPushCurrent(context->handle)) == CUDA_SUCCESS;
    if (entered && context->module != NULL) {
        CU_DESTROY(cuModuleUnload, context->module);
    }
    if (!context->primary) {
        witness_destroy(&context->witness, entered);
    }
    cuda_context_leave(entered);
    free(context);
}

static agate_status_t refuse_entry(const agate_vendor_context_t *context, const char *function,
                                   CUresult result)
{
    return means_gone(result)
               ? FAIL(AGATE_ERR_CONTEXT_GONE,
                      "its context on cuda device %d has been destroyed or reset; destroy this "
                      "stream or event and make a new one",
                      context->ordinal)
               : driver_failure(function, context->ordinal, result);
}

agate_status_t cuda_context_enter(agate_vendor_context_t *context, uintptr_t *pushed)
{
    CUcontext current;
    TRY(CU(context->ordinal, cuCtxGetCurrent, &current));
    bool is_current = current == context->handle;
    bool by_id = is_current || context->primary; /* which is cheaper */
    CUresult result = by_id ? check_id(context) : witness_check(&context->witness);
    if (result != CUDA_SUCCESS) {
        return refuse_entry(context, by_id ? "cuCtxGetId" : "cuPointerGetAttributes", result);
    }
    if (!is_current && context->primary && current != NULL) {
        TRY(green_is_current(context->ordinal, &is_current));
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
    OUTSIDE_GREEN(context); /* the primary context waits for its green ones too */
    return driver_outcome("cuCtxSynchronize", context->ordinal, driver.cuCtxSynchronize());
}
