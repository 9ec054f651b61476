/* SPDX-License-Identifier: BSD-3-Clause */
/* Streams, events, copies and fills. */
#include "ops.h"

static agate_status_t create_stream(int ordinal, unsigned flags, agate_vendor_stream_t *stream)
{
    hipStream_t created = NULL;
    agate_status_t status = HIP(ordinal, hipStreamCreateWithFlags, &created, flags);
    stream->handle = (uintptr_t) created;
    return status;
}

agate_status_t rocm_stream_create(agate_vendor_context_t *context, agate_vendor_stream_t *stream)
{
    return create_stream(context->ordinal, hipStreamNonBlocking, stream);
}

agate_status_t rocm_stream_create_following(agate_vendor_context_t *context,
                                            agate_vendor_stream_t *stream)
{
    return create_stream(context->ordinal, hipStreamDefault, stream);
}

void rocm_stream_destroy(agate_vendor_context_t *context, agate_vendor_stream_t stream)
{
    (void) context;
    HIP_QUIETLY(hipStreamDestroy, stream_of(stream));
}

/* The null stream: hipStreamLegacy exists only in late releases of ROCm 6. */
agate_status_t rocm_stream_default(agate_vendor_context_t *context, agate_vendor_stream_t *stream)
{
    (void) context;
    stream->handle = 0;
    return AGATE_SUCCESS;
}

agate_status_t rocm_stream_context(int ordinal, uintptr_t native, uintptr_t *context)
{
    *context = context_handle(ordinal);
    if (native <= (uintptr_t) hipStreamPerThread) {
        return AGATE_SUCCESS; /* these name a stream of whichever device is current */
    }
    TRY(require_not_exiting());
    /* hipStreamGetDevice() came only with ROCm 5.6. */
    int owner = runtime.hipGetStreamDeviceId((hipStream_t) native);
    if (owner < 0) {
        return services->fail(AGATE_ERR_INVALID_ARGUMENT, 0, "%p is not a live hipStream_t",
                              (void *) native);
    }
    if (owner != ordinal) {
        return services->fail(AGATE_ERR_INVALID_ARGUMENT, 0,
                              "the stream is on rocm device %d, not on rocm device %d", owner,
                              ordinal);
    }
    return AGATE_SUCCESS;
}

agate_status_t rocm_stream_sync(agate_vendor_context_t *context, agate_vendor_stream_t stream)
{
    return HIP(context->ordinal, hipStreamSynchronize, stream_of(stream));
}

/* "Not ready" too is kept as the last error. */
static hipError_t readiness(hipError_t result, bool *done)
{
    *done = result == hipSuccess;
    if (result != hipErrorNotReady) {
        return result;
    }
    (void) runtime.hipGetLastError();
    return hipSuccess;
}

agate_status_t rocm_stream_query(agate_vendor_context_t *context, agate_vendor_stream_t stream,
                                 bool *done)
{
    return runtime_outcome("hipStreamQuery", context->ordinal,
                           readiness(runtime.hipStreamQuery(stream_of(stream)), done));
}

agate_status_t rocm_stream_wait_event(agate_vendor_context_t *context, agate_vendor_stream_t stream,
                                      agate_vendor_event_t event)
{
    return HIP(context->ordinal, hipStreamWaitEvent, stream_of(stream), event_of(event), 0);
}

static agate_status_t create_event(int ordinal, unsigned flags, agate_vendor_event_t *event)
{
    hipEvent_t created = NULL;
    agate_status_t status = HIP(ordinal, hipEventCreateWithFlags, &created, flags);
    event->handle = (uintptr_t) created;
    return status;
}

/* Otherwise what the work wrote to registered host memory may still be in the GPU's cache. */
agate_status_t rocm_event_create(agate_vendor_context_t *context, agate_vendor_event_t *event)
{
    return create_event(context->ordinal, hipEventDisableTiming | hipEventReleaseToSystem, event);
}

agate_status_t rocm_event_create_shared(agate_vendor_context_t *context,
                                        agate_vendor_event_t *event)
{
    return create_event(context->ordinal, hipEventDisableTiming | hipEventInterprocess, event);
}

void rocm_event_destroy(agate_vendor_context_t *context, agate_vendor_event_t event)
{
    (void) context;
    HIP_QUIETLY(hipEventDestroy, event_of(event));
}

agate_status_t rocm_event_record(agate_vendor_context_t *context, agate_vendor_event_t event,
                                 agate_vendor_stream_t stream)
{
    return HIP(context->ordinal, hipEventRecord, event_of(event), stream_of(stream));
}

agate_status_t rocm_event_sync(agate_vendor_context_t *context, agate_vendor_event_t event)
{
    return HIP(context->ordinal, hipEventSynchronize, event_of(event));
}

agate_status_t rocm_event_query(agate_vendor_context_t *context, agate_vendor_event_t event,
                                bool *done)
{
    return runtime_outcome("hipEventQuery", context->ordinal,
                           readiness(runtime.hipEventQuery(event_of(event)), done));
}

agate_status_t rocm_copy(agate_vendor_context_t *context, void *dst, const void *src, size_t size,
                         agate_copy_hint_t hint, agate_vendor_stream_t stream)
{
    (void) hint;
    return HIP(context->ordinal, hipMemcpyAsync, dst, src, size, hipMemcpyDefault,
               stream_of(stream));
}

agate_status_t rocm_copy_2d(agate_vendor_context_t *context, const agate_copy_2d_t *copy,
                            agate_vendor_stream_t stream)
{
    return HIP(context->ordinal, hipMemcpy2DAsync, copy->dst, copy->dst_pitch, copy->src,
               copy->src_pitch, copy->width, copy->height, hipMemcpyDefault, stream_of(stream));
}

agate_status_t rocm_fill(agate_vendor_context_t *context, void *dst, uint8_t value, size_t size,
                         agate_vendor_stream_t stream)
{
    return HIP(context->ordinal, hipMemsetAsync, dst, value, size, stream_of(stream));
}
