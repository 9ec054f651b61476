/* SPDX-License-Identifier: BSD-3-Clause */
/* Streams, events, copies and fills. */
#include "ops.h"

static agate_status_t create_stream(const agate_vendor_context_t *context, unsigned flags,
                                    agate_vendor_stream_t *stream)
{
    CUstream created;
    TRY(CU(context->ordinal, cuStreamCreate, &created, flags));
    stream->handle = (uintptr_t) created;
    return AGATE_SUCCESS;
}

agate_status_t cuda_stream_create(agate_vendor_context_t *context, agate_vendor_stream_t *stream)
{
    return create_stream(context, CU_STREAM_NON_BLOCKING, stream);
}

agate_status_t cuda_stream_create_following(agate_vendor_context_t *context,
                                            agate_vendor_stream_t *stream)
{
    return create_stream(context, CU_STREAM_DEFAULT, stream);
}

void cuda_stream_destroy(agate_vendor_context_t *context, agate_vendor_stream_t stream)
{
    (void) context;
    CU_RELEASE(cuStreamDestroy, stream_of(stream));
}

/* Not NULL, which means the per-thread stream to code that was compiled that way. */
agate_status_t cuda_stream_default(agate_vendor_context_t *context, agate_vendor_stream_t *stream)
{
    (void) context;
    stream->handle = (uintptr_t) CU_STREAM_LEGACY;
    return AGATE_SUCCESS;
}

agate_status_t cuda_stream_context(int ordinal, uintptr_t native, uintptr_t *context)
{
    CUstream stream = (CUstream) native;
    CUcontext owner;
    int owner_ordinal;
    if (stream == NULL || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD) {
        *context = 0; /* these name a stream of whichever context is current */
        return AGATE_SUCCESS;
    }
    TRY(CU(ordinal, cuStreamGetCtx, stream, &owner));
    TRY(CU(ordinal, cuCtxPushCurrent, owner));
    agate_status_t status = cuda_device_current(&owner_ordinal);
    cuda_context_leave(true);
    if (status == AGATE_SUCCESS && owner_ordinal != ordinal) {
        return services->fail(AGATE_ERR_INVALID_ARGUMENT, 0,
                              "the stream is on cuda device %d, not on cuda device %d",
                              owner_ordinal, ordinal);
    }
    *context = (uintptr_t) owner;
    return status;
}

agate_status_t cuda_stream_sync(agate_vendor_context_t *context, agate_vendor_stream_t stream)
{
    return CU(context->ordinal, cuStreamSynchronize, stream_of(stream));
}

static agate_status_t readiness(const char *function, int ordinal, CUresult result, bool *done)
{
    *done = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY ? AGATE_SUCCESS
                                          : driver_outcome(function, ordinal, result);
}

agate_status_t cuda_stream_query(agate_vendor_context_t *context, agate_vendor_stream_t stream,
                                 bool *done)
{
    return readiness("cuStreamQuery", context->ordinal, driver.cuStreamQuery(stream_of(stream)),
                     done);
}

agate_status_t cuda_stream_wait_event(agate_vendor_context_t *context, agate_vendor_stream_t stream,
                                      agate_vendor_event_t event)
{
    return CU(context->ordinal, cuStreamWaitEvent, stream_of(stream), event_of(event), 0);
}

agate_status_t refuse_capture(const agate_vendor_context_t *context, agate_vendor_stream_t stream)
{
    CUstreamCaptureStatus capture;
    TRY(CU(context->ordinal, cuStreamIsCapturing, stream_of(stream), &capture));
    return capture == CU_STREAM_CAPTURE_STATUS_NONE
               ? AGATE_SUCCESS
               : services->fail(AGATE_ERR_UNSUPPORTED, 0,
                                "the stream is being captured, and a graph would repeat the values "
                                "of its flags");
}

agate_status_t cuda_stream_write_value(agate_vendor_context_t *context,
                                       agate_vendor_stream_t stream, uint32_t *flag, uint32_t value)
{
    TRY(refuse_capture(context, stream));
    return CU(context->ordinal, cuStreamWriteValue32, stream_of(stream), device_pointer(flag),
              value, CU_STREAM_WRITE_VALUE_DEFAULT);
}

agate_status_t cuda_stream_wait_value(agate_vendor_context_t *context, agate_vendor_stream_t stream,
                                      const uint32_t *flag, uint32_t value)
{
    TRY(refuse_capture(context, stream));
    return CU(context->ordinal, cuStreamWaitValue32, stream_of(stream), device_pointer(flag), value,
              CU_STREAM_WAIT_VALUE_GEQ);
}

static agate_status_t create_event(const agate_vendor_context_t *context, unsigned flags,
                                   agate_vendor_event_t *event)
{
    CUevent created;
    TRY(CU(context->ordinal, cuEventCreate, &created, CU_EVENT_DISABLE_TIMING | flags));
    event->handle = (uintptr_t) created;
    return AGATE_SUCCESS;
}

agate_status_t cuda_event_create(agate_vendor_context_t *context, agate_vendor_event_t *event)
{
    return create_event(context, 0, event);
}

agate_status_t cuda_event_create_shared(agate_vendor_context_t *context,
                                        agate_vendor_event_t *event)
{
    return create_event(context, CU_EVENT_INTERPROCESS, event);
}

void cuda_event_destroy(agate_vendor_context_t *context, agate_vendor_event_t event)
{
    (void) context;
    CU_RELEASE(cuEventDestroy, event_of(event));
}

agate_status_t cuda_event_record(agate_vendor_context_t *context, agate_vendor_event_t event,
                                 agate_vendor_stream_t stream)
{
    return CU(context->ordinal, cuEventRecord, event_of(event), stream_of(stream));
}

agate_status_t cuda_event_sync(agate_vendor_context_t *context, agate_vendor_event_t event)
{
    return CU(context->ordinal, cuEventSynchronize, event_of(event));
}

agate_status_t cuda_event_query(agate_vendor_context_t *context, agate_vendor_event_t event,
                                bool *done)
{
    return readiness("cuEventQuery", context->ordinal, driver.cuEventQuery(event_of(event)), done);
}

agate_status_t cuda_copy_2d(agate_vendor_context_t *context, const agate_copy_2d_t *copy,
                            agate_vendor_stream_t stream)
{
    CUDA_MEMCPY2D rows = {
        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
        .dstDevice = device_pointer(copy->dst),
        .dstPitch = copy->dst_pitch,
        .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
        .srcDevice = device_pointer(copy->src),
        .srcPitch = copy->src_pitch,
        .WidthInBytes = copy->width,
        .Height = copy->height,
    };
    return CU(context->ordinal, cuMemcpy2DAsync, &rows, stream_of(stream));
}

/* When processes share a GPU by time slices, a small plain upload waits some 140 us for its turn,
 * and a 2D one does not. That is observed, not documented, so only speed depends on it.
 * Under MPS there are no turns, and the 2D copy is 2 us slower. */
static agate_status_t upload_as_two_rows(agate_vendor_context_t *context, char *dst,
                                         const char *src, size_t size, agate_vendor_stream_t stream)
{
    size_t half = size / 2;
    TRY(cuda_copy_2d(context, &(agate_copy_2d_t){dst, src, half, half, half, 2}, stream));
    return size % 2 == 0 ? AGATE_SUCCESS
                         : upload_as_two_rows(context, dst + size - 2, src + size - 2, 2, stream);
}

agate_status_t cuda_copy(agate_vendor_context_t *context, void *dst, const void *src, size_t size,
                         agate_copy_hint_t hint, agate_vendor_stream_t stream)
{
    if (hint == AGATE_COPY_PINNED_TO_DEVICE && size >= 2 && size < two_row_limit &&
        !devices[context->ordinal].under_mps) {
        return upload_as_two_rows(context, dst, src, size, stream);
    }
    return CU(context->ordinal, cuMemcpyAsync, device_pointer(dst), device_pointer(src), size,
              stream_of(stream));
}

agate_status_t cuda_fill(agate_vendor_context_t *context, void *dst, uint8_t value, size_t size,
                         agate_vendor_stream_t stream)
{
    return CU(context->ordinal, cuMemsetD8Async, device_pointer(dst), value, size,
              stream_of(stream));
}
