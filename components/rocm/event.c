/* SPDX-License-Identifier: BSD-3-Clause */
/* Events. Unlike CUDA, HIP leaves it undefined to record one whose last record is still pending. */
#include "ops.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

static_assert(sizeof(hipIpcEventHandle_t) <= sizeof((agate_share_token_t *) 0)->data,
              "a token holds HIP's handle");

/* Without the last, what the work wrote to registered memory may still be in the GPU's cache. */
#define PRIVATE_FLAGS (hipEventDisableTiming | hipEventReleaseToSystem)
#define SHARED_FLAGS (hipEventDisableTiming | hipEventInterprocess)

struct event {
    pthread_mutex_t lock; /* keeps `handle` from being replaced during another thread's query */
    hipEvent_t handle;
    bool shared;
    bool was_captured; /* its last record was part of a capture */
    atomic_bool is_in_graph;
    _Atomic(hipStream_t) stream; /* of its last record */
    LIST_ENTRY(event) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for the contexts' lists */

static struct event *event_of(agate_vendor_event_t event)
{
    return (struct event *) event.handle;
}

/* Takes over `handle`. */
static agate_status_t keep(agate_vendor_context_t *context, hipEvent_t handle, bool shared,
                           agate_vendor_event_t *kept)
{
    struct event *event = malloc(sizeof *event);
    if (event == NULL) {
        HIP_DESTROY(hipEventDestroy, handle);
        return FAIL_NO_MEMORY();
    }
    *event = (struct event){.lock = PTHREAD_MUTEX_INITIALIZER, .handle = handle, .shared = shared};
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&context->events, event, link);
    pthread_mutex_unlock(&lock);
    kept->handle = (uintptr_t) event;
    return AGATE_SUCCESS;
}

agate_status_t rocm_event_create(agate_vendor_context_t *context, agate_vendor_event_t *event)
{
    hipEvent_t created;
    TRY(HIP(context->ordinal, hipEventCreateWithFlags, &created, PRIVATE_FLAGS));
    return keep(context, created, false, event);
}

agate_status_t rocm_event_create_shared(agate_vendor_context_t *context,
                                        agate_vendor_event_t *event)
{
    hipEvent_t created;
    TRY(HIP(context->ordinal, hipEventCreateWithFlags, &created, SHARED_FLAGS));
    return keep(context, created, true, event);
}

agate_status_t rocm_event_export(agate_vendor_context_t *context, agate_vendor_event_t event,
                                 agate_share_token_t *token)
{
    return HIP(context->ordinal, hipIpcGetEventHandle, (hipIpcEventHandle_t *) token->data,
               event_of(event)->handle);
}

agate_status_t rocm_event_import(agate_vendor_context_t *context, const agate_share_token_t *token,
                                 agate_vendor_event_t *event)
{
    hipEvent_t opened;
    TRY(HIP(context->ordinal, hipIpcOpenEventHandle, &opened,
            *(const hipIpcEventHandle_t *) token->data));
    return keep(context, opened, true, event);
}

void rocm_event_destroy(agate_vendor_context_t *context, agate_vendor_event_t event)
{
    (void) context;
    HIP_DESTROY(hipEventDestroy, event_of(event)->handle);
    pthread_mutex_lock(&lock);
    LIST_REMOVE(event_of(event), link);
    pthread_mutex_unlock(&lock);
    free(event_of(event));
}

/* HIP keeps events through a reset, so the handles of those that are left here are leaked. */
void events_forget(agate_vendor_context_t *context)
{
    for (struct event *event = LIST_FIRST(&context->events), *next; event != NULL; event = next) {
        next = LIST_NEXT(event, link);
        free(event);
    }
}

hipEvent_t event_for_graph(agate_vendor_event_t event)
{
    event_of(event)->is_in_graph = true;
    return event_of(event)->handle;
}

/* A pending event may be destroyed, so a private one is replaced. So is one that was recorded in a
 * capture: it keeps that graph's nodes through a record at the start of another. One that a graph
 * names is recorded as it is, as every replay does. */
static agate_status_t needs_new_handle(agate_vendor_context_t *context, agate_vendor_event_t handle,
                                       bool is_captured, bool *is_needed)
{
    const struct event *event = event_of(handle);
    bool done = !event->was_captured;
    if (done && !is_captured && !event->is_in_graph) {
        TRY(rocm_event_query(context, handle, &done));
    }
    *is_needed = !done && !event->is_in_graph;
    return AGATE_SUCCESS;
}

/* Others know a shared event by its handle, so its last record has to be waited for. */
static agate_status_t record_shared(agate_vendor_context_t *context, agate_vendor_event_t handle,
                                    hipStream_t stream, bool is_captured)
{
    struct event *event = event_of(handle);
    TRY(is_captured ? AGATE_SUCCESS : rocm_event_sync(context, handle));
    event->stream = stream;
    return HIP(context->ordinal, hipEventRecord, event->handle, stream);
}

/* A new handle counts as complete until it is recorded, so only then does it become the event's. */
agate_status_t rocm_event_record(agate_vendor_context_t *context, agate_vendor_event_t handle,
                                 agate_vendor_stream_t stream)
{
    struct event *event = event_of(handle);
    hipEvent_t recorded = event->handle, earlier = event->handle;
    bool is_captured, is_new;
    TRY(stream_is_captured(context->ordinal, stream_of(stream), &is_captured));
    if (event->shared) {
        return record_shared(context, handle, stream_of(stream), is_captured);
    }
    TRY(needs_new_handle(context, handle, is_captured, &is_new));
    TRY(is_new ? HIP(context->ordinal, hipEventCreateWithFlags, &recorded, PRIVATE_FLAGS)
               : AGATE_SUCCESS);
    agate_status_t status = HIP(context->ordinal, hipEventRecord, recorded, stream_of(stream));
    if (status == AGATE_SUCCESS) {
        pthread_mutex_lock(&event->lock);
        event->handle = recorded;
        event->stream = stream_of(stream);
        event->was_captured = is_captured;
        pthread_mutex_unlock(&event->lock);
    }
    if (is_new) {
        HIP_DESTROY(hipEventDestroy, status == AGATE_SUCCESS ? earlier : recorded);
    }
    return status;
}

/* The per-thread stream follows the null stream, as every blocking stream does. */
agate_status_t rocm_event_record_default(agate_vendor_context_t *context,
                                         agate_vendor_event_t event)
{
    agate_vendor_stream_t stream = {(uintptr_t) hipStreamPerThread};
    bool is_captured;
    TRY(stream_is_captured(context->ordinal, hipStreamPerThread, &is_captured));
    TRY(is_captured ? rocm_stream_create_following(context, &stream) : AGATE_SUCCESS);
    agate_status_t status = rocm_event_record(context, event, stream);
    if (is_captured) {
        /* Until ROCm 7, no stream waits for an event of one that has been destroyed. */
        status = status == AGATE_SUCCESS ? rocm_stream_sync(context, stream) : status;
        rocm_stream_destroy(context, stream);
    }
    return status;
}

/* Until ROCm 7, a query spoils the capture of the stream that the event was last recorded on, even
 * if that began later. Those releases also tell a stream that has been destroyed. */
static bool query_would_spoil(const struct event *event)
{
    hipStream_t stream = event->stream;
    hipStreamCaptureStatus capture = hipStreamCaptureStatusNone;
    return runtime.version < HIP_RELEASE_NUMBER(7, 0) &&
           (uintptr_t) stream > (uintptr_t) hipStreamPerThread &&
           runtime.hipGetStreamDeviceId(stream) >= 0 &&
           RUN(hipStreamIsCapturing, stream, &capture) == hipSuccess &&
           capture != hipStreamCaptureStatusNone;
}

agate_status_t rocm_event_sync(agate_vendor_context_t *context, agate_vendor_event_t event)
{
    return HIP(context->ordinal, hipEventSynchronize, event_of(event)->handle);
}

agate_status_t rocm_event_query(agate_vendor_context_t *context, agate_vendor_event_t handle,
                                bool *done)
{
    struct event *event = event_of(handle);
    pthread_mutex_lock(&event->lock);
    hipError_t result =
        query_would_spoil(event) ? hipErrorNotReady : RUN(hipEventQuery, event->handle);
    pthread_mutex_unlock(&event->lock);
    return runtime_readiness("hipEventQuery", context->ordinal, result, done);
}

agate_status_t rocm_stream_wait_event(agate_vendor_context_t *context, agate_vendor_stream_t stream,
                                      agate_vendor_event_t event)
{
    return HIP(context->ordinal, hipStreamWaitEvent, stream_of(stream), event_of(event)->handle, 0);
}
