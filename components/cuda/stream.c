/* SPDX-License-Identifier: BSD-3-Clause */
/* Streams and events. */
#include "capture.h"
#include "green.h"

static agate_status_t create_stream(const agate_vendor_context_t *context, unsigned flags,
                                    agate_vendor_stream_t *stream)
{
    OUTSIDE_GREEN(context);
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

/* The driver clamps the priority to its highest. */
agate_status_t cuda_stream_create_urgent(agate_vendor_context_t *context,
                                         agate_vendor_stream_t *stream)
{
    enum { HIGHEST_PRIORITY = -100 };
    OUTSIDE_GREEN(context);
    CUstream created;
    TRY(CU(context->ordinal, cuStreamCreateWithPriority, &created, CU_STREAM_NON_BLOCKING,
           HIGHEST_PRIORITY));
    stream->handle = (uintptr_t) created;
    return AGATE_SUCCESS;
}

void cuda_stream_destroy(agate_vendor_context_t *context, agate_vendor_stream_t stream)
{
    (void) context;
    CU_DESTROY(cuStreamDestroy, stream_of(stream));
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
    bool is_green;
    if (is_default_stream(stream)) {
        *context = 0;
        return AGATE_SUCCESS;
    }
    TRY(CU(ordinal, cuStreamGetCtx, stream, &owner));
    TRY(context_ordinal(owner, &owner_ordinal));
    if (owner_ordinal != ordinal) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT,
                    "the stream is on cuda device %d, not on cuda device %d", owner_ordinal,
                    ordinal);
    }
    TRY(driver_outcome("cuStreamGetGreenCtx", ordinal, green_owns_stream(stream, &is_green)));
    if (is_green) {
        TRY(primary_context_of(ordinal, &owner));
    }
    *context = (uintptr_t) owner;
    return AGATE_SUCCESS;
}

agate_status_t cuda_stream_sync(agate_vendor_context_t *context, agate_vendor_stream_t stream)
{
    BESIDE_ANY_CAPTURE;
    TRY(CU(context->ordinal, cuStreamSynchronize, stream_of(stream)));
    if (stream_of(stream) != CU_STREAM_LEGACY) {
        return AGATE_SUCCESS;
    }
    /* Under a green context that was the green one's default stream, and the primary has its own.
     */
    uintptr_t pushed;
    TRY(green_push_primary(context, &pushed));
    agate_status_t status =
        pushed ? CU(context->ordinal, cuStreamSynchronize, CU_STREAM_LEGACY) : AGATE_SUCCESS;
    green_pop_primary(&pushed);
    return status;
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
    bool is_captured;
    *done = false;
    TRY(stream_is_captured(context->ordinal, stream_of(stream), &is_captured));
    if (is_captured) {
        return AGATE_SUCCESS; /* a query would spoil the graph */
    }
    BESIDE_ANY_CAPTURE;
    return readiness("cuStreamQuery", context->ordinal, driver.cuStreamQuery(stream_of(stream)),
                     done);
}

agate_status_t cuda_stream_wait_event(agate_vendor_context_t *context, agate_vendor_stream_t stream,
                                      agate_vendor_event_t event)
{
    return CU(context->ordinal, cuStreamWaitEvent, stream_of(stream), event_of(event), 0);
}

agate_status_t cuda_stream_write_value(agate_vendor_context_t *context,
                                       agate_vendor_stream_t stream, uint32_t *flag, uint32_t value)
{
    TRY(green_follow_default(context, stream));
    return CU(context->ordinal, cuStreamWriteValue32, stream_of(stream), device_pointer(flag),
              value, CU_STREAM_WRITE_VALUE_DEFAULT);
}

agate_status_t cuda_stream_wait_value(agate_vendor_context_t *context, agate_vendor_stream_t stream,
                                      const uint32_t *flag, uint32_t value)
{
    return CU(context->ordinal, cuStreamWaitValue32, stream_of(stream), device_pointer(flag), value,
              CU_STREAM_WAIT_VALUE_GEQ);
}

static agate_status_t create_event(const agate_vendor_context_t *context, unsigned flags,
                                   agate_vendor_event_t *event)
{
    OUTSIDE_GREEN(context);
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
    CU_DESTROY(cuEventDestroy, event_of(event));
}

agate_status_t cuda_event_record(agate_vendor_context_t *context, agate_vendor_event_t event,
                                 agate_vendor_stream_t stream)
{
    TRY(green_follow_default(context, stream));
    return CU(context->ordinal, cuEventRecord, event_of(event), stream_of(stream));
}

static agate_status_t record_after(int ordinal, CUevent event, CUstream stream, bool follows_event)
{
    TRY(follows_event ? CU(ordinal, cuStreamWaitEvent, stream, event, 0) : AGATE_SUCCESS);
    return CU(ordinal, cuEventRecord, event, stream);
}

/* The per-thread stream follows the legacy one, as every blocking stream does. A record on the
 * legacy stream would also mark all the other blocking streams, and spoil their captures. */
static agate_status_t record_in_current(int ordinal, CUevent event, bool follows_event)
{
    bool is_captured;
    TRY(stream_is_captured(ordinal, CU_STREAM_PER_THREAD, &is_captured));
    if (!is_captured) {
        return record_after(ordinal, event, CU_STREAM_PER_THREAD, follows_event);
    }
    CUstream blocking;
    TRY(CU(ordinal, cuStreamCreate, &blocking, CU_STREAM_DEFAULT));
    agate_status_t status = record_after(ordinal, event, blocking, follows_event);
    CU_DESTROY(cuStreamDestroy, blocking);
    return status;
}

agate_status_t cuda_event_record_default(agate_vendor_context_t *context,
                                         agate_vendor_event_t event)
{
    /* A green context has no per-thread stream, and its primary context has default streams too. */
    bool is_green;
    TRY(green_stands_in_for(context, &is_green));
    TRY(is_green ? record_after(context->ordinal, event_of(event), CU_STREAM_LEGACY, false)
                 : AGATE_SUCCESS);
    OUTSIDE_GREEN(context);
    return record_in_current(context->ordinal, event_of(event), is_green);
}

agate_status_t cuda_event_sync(agate_vendor_context_t *context, agate_vendor_event_t event)
{
    BESIDE_ANY_CAPTURE;
    return CU(context->ordinal, cuEventSynchronize, event_of(event));
}

agate_status_t cuda_event_query(agate_vendor_context_t *context, agate_vendor_event_t event,
                                bool *done)
{
    BESIDE_ANY_CAPTURE;
    return readiness("cuEventQuery", context->ordinal, driver.cuEventQuery(event_of(event)), done);
}
