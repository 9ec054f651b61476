/* SPDX-License-Identifier: BSD-3-Clause */
#include "green.h"

#include "capture.h"

atomic_bool green_seen;

CUresult green_owns_stream(CUstream stream, bool *is_green)
{
    struct CUgreenCtx_st *green = NULL;
    CUresult result = driver.cuStreamGetGreenCtx != NULL
                          ? driver.cuStreamGetGreenCtx(stream, &green)
                          : CUDA_SUCCESS;
    *is_green = result == CUDA_SUCCESS && green != NULL;
    return result;
}

agate_status_t green_is_current(int ordinal, bool *is_green)
{
    CUdevice handle;
    const char *function = "cuCtxGetDevice";
    CUresult result = driver.cuCtxGetDevice(&handle);
    *is_green = false;
    if (result == CUDA_SUCCESS && handle == devices[ordinal].handle) {
        function = "cuStreamGetGreenCtx";
        result = green_owns_stream(CU_STREAM_LEGACY, is_green);
    }
    if (*is_green && !green_seen) {
        green_seen = true;
    }
    return means_gone(result) ? AGATE_SUCCESS : driver_outcome(function, ordinal, result);
}

agate_status_t green_stands_in_for(const agate_vendor_context_t *context, bool *is_green)
{
    CUcontext current = context->handle;
    if (green_seen) {
        TRY(CU(context->ordinal, cuCtxGetCurrent, &current));
    }
    *is_green = current != context->handle;
    return AGATE_SUCCESS;
}

agate_status_t green_push_primary(const agate_vendor_context_t *context, uintptr_t *pushed)
{
    bool is_green;
    TRY(green_stands_in_for(context, &is_green));
    if (is_green) {
        TRY(CU(context->ordinal, cuCtxPushCurrent, context->handle));
    }
    *pushed = is_green;
    return AGATE_SUCCESS;
}

void green_pop_primary(const uintptr_t *pushed)
{
    cuda_context_leave(*pushed);
}

static agate_status_t wait_for_default(int ordinal, CUstream stream)
{
    CUevent event;
    CUresult result = driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
        BESIDE_ANY_CAPTURE;
        return CU(ordinal, cuStreamSynchronize, CU_STREAM_LEGACY);
    }
    TRY(driver_outcome("cuEventCreate", ordinal, result));
    agate_status_t status = CU(ordinal, cuEventRecord, event, CU_STREAM_LEGACY);
    if (status == AGATE_SUCCESS) {
        status = CU(ordinal, cuStreamWaitEvent, stream, event, 0);
    }
    CU_DESTROY(cuEventDestroy, event);
    return status;
}

agate_status_t green_order_stream(const agate_vendor_context_t *context, CUstream stream)
{
    int ordinal = context->ordinal;
    bool is_green;
    unsigned flags;
    TRY(green_stands_in_for(context, &is_green));
    if (!is_green || is_default_stream(stream)) {
        return AGATE_SUCCESS;
    }
    TRY(CU(ordinal, cuStreamGetFlags, stream, &flags));
    TRY(driver_outcome("cuStreamGetGreenCtx", ordinal, green_owns_stream(stream, &is_green)));
    return is_green || (flags & CU_STREAM_NON_BLOCKING) != 0 ? AGATE_SUCCESS
                                                             : wait_for_default(ordinal, stream);
}
