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
    hipEvent_t handle;
    bool shared;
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
    *event = (struct event){.handle = handle, .shared = shared};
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

void events_forget(agate_vendor_context_t *context)
{
    for (struct event *event = LIST_FIRST(&context->events), *next; event != NULL; event = next) {
        next = LIST_NEXT(event, link);
        free(event);
    }
}

/* A pending event may be destroyed, so a private one is replaced. Others know a shared one by its
 * handle, so that has to be waited for. */
static agate_status_t make_recordable(agate_vendor_context_t *context, agate_vendor_event_t handle)
{
    struct event *event = event_of(handle);
    hipEvent_t fresh;
    bool done;
    if (event->shared) {
        return rocm_event_sync(context, handle);
    }
    TRY(rocm_event_query(context, handle, &done));
    if (!done) {
        TRY(HIP(context->ordinal, hipEventCreateWithFlags, &fresh, PRIVATE_FLAGS));
        HIP_DESTROY(hipEventDestroy, event->handle);
        event->handle = fresh;
    }
    return AGATE_SUCCESS;
}

agate_status_t rocm_event_record(agate_vendor_context_t *context, agate_vendor_event_t event,
                                 agate_vendor_stream_t stream)
{
    TRY(make_recordable(context, event));
    return HIP(context->ordinal, hipEventRecord, event_of(event)->handle, stream_of(stream));
}

/* The per-thread stream follows the null stream, as every blocking stream does. */
agate_status_t rocm_event_record_default(agate_vendor_context_t *context,
                                         agate_vendor_event_t event)
{
    return rocm_event_record(context, event,
                             (agate_vendor_stream_t){(uintptr_t) hipStreamPerThread});
}

agate_status_t rocm_event_sync(agate_vendor_context_t *context, agate_vendor_event_t event)
{
    return HIP(context->ordinal, hipEventSynchronize, event_of(event)->handle);
}

agate_status_t rocm_event_query(agate_vendor_context_t *context, agate_vendor_event_t event,
                                bool *done)
{
    return runtime_readiness("hipEventQuery", context->ordinal,
                             runtime.hipEventQuery(event_of(event)->handle), done);
}

agate_status_t rocm_stream_wait_event(agate_vendor_context_t *context, agate_vendor_stream_t stream,
                                      agate_vendor_event_t event)
{
    return HIP(context->ordinal, hipStreamWaitEvent, stream_of(stream), event_of(event)->handle, 0);
}
