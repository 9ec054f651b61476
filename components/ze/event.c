/* SPDX-License-Identifier: BSD-3-Clause */
/* Events that can be recorded again. Each record is another signal, so work that waits for an
 * earlier one is not affected. */
#include "ze.h"

#include <stdlib.h>

struct event {
    struct ring *ring;    /* if processes share it; else: */
    pthread_mutex_t lock; /* for `latest` */
    struct signal *latest;
    LIST_ENTRY(event) link;
};

static struct event *event_of(agate_vendor_event_t event)
{
    return (struct event *) event.handle;
}

/* Takes over `ring`, which may be NULL. */
static agate_status_t event_new(agate_vendor_context_t *context, struct ring *ring,
                                agate_vendor_event_t *handle)
{
    struct event *event = malloc(sizeof *event);
    if (event == NULL) {
        ring_release(ring);
        return FAIL_NO_MEMORY();
    }
    *event = (struct event){.ring = ring, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_mutex_lock(&context->lock);
    LIST_INSERT_HEAD(&context->events, event, link);
    pthread_mutex_unlock(&context->lock);
    handle->handle = (uintptr_t) event;
    return AGATE_SUCCESS;
}

static void event_free(struct event *event)
{
    ring_release(event->ring);
    signal_release(event->latest);
    pthread_mutex_destroy(&event->lock);
    free(event);
}

agate_status_t event_create(agate_vendor_context_t *context, agate_vendor_event_t *event)
{
    return event_new(context, NULL, event);
}

agate_status_t event_create_shared(agate_vendor_context_t *context, agate_vendor_event_t *event)
{
    return event_import(context, NULL, event);
}

agate_status_t event_import(agate_vendor_context_t *context, const agate_share_token_t *token,
                            agate_vendor_event_t *event)
{
    struct ring *ring;
    TRY(ring_open(context, token, &ring));
    return event_new(context, ring, event);
}

agate_status_t event_export(agate_vendor_context_t *context, agate_vendor_event_t event,
                            agate_share_token_t *token)
{
    (void) context;
    return ring_export(event_of(event)->ring, token);
}

void event_destroy(agate_vendor_context_t *context, agate_vendor_event_t event)
{
    pthread_mutex_lock(&context->lock);
    LIST_REMOVE(event_of(event), link);
    pthread_mutex_unlock(&context->lock);
    event_free(event_of(event));
}

/* There are some only if the driver shut down first. */
void events_close(agate_vendor_context_t *context)
{
    for (struct event *event = LIST_FIRST(&context->events), *next; event != NULL; event = next) {
        next = LIST_NEXT(event, link);
        event_free(event);
    }
}

agate_status_t event_record(agate_vendor_context_t *context, agate_vendor_event_t handle,
                            agate_vendor_stream_t stream)
{
    (void) context;
    struct event *event = event_of(handle);
    if (event->ring != NULL) {
        return ring_record(event->ring, stream_of(stream));
    }
    struct signal *signal;
    TRY(queue_mark(stream_of(stream), &signal));
    pthread_mutex_lock(&event->lock);
    struct signal *earlier = event->latest;
    event->latest = signal;
    pthread_mutex_unlock(&event->lock);
    signal_release(earlier);
    return AGATE_SUCCESS;
}

static agate_status_t latest_record(struct event *event, struct signal **signal)
{
    if (event->ring != NULL) {
        return ring_latest(event->ring, signal);
    }
    pthread_mutex_lock(&event->lock);
    *signal = signal_retain(event->latest);
    pthread_mutex_unlock(&event->lock);
    return AGATE_SUCCESS;
}

static agate_status_t wait_on_host(const agate_vendor_context_t *context,
                                   agate_vendor_event_t event, uint64_t timeout_ns, bool *done)
{
    struct signal *signal;
    TRY(latest_record(event_of(event), &signal));
    agate_status_t status = signal_wait(signal, context->ordinal, timeout_ns, done);
    signal_release(signal);
    return status;
}

agate_status_t event_sync(agate_vendor_context_t *context, agate_vendor_event_t event)
{
    return wait_on_host(context, event, FOREVER, NULL);
}

agate_status_t event_query(agate_vendor_context_t *context, agate_vendor_event_t event, bool *done)
{
    return wait_on_host(context, event, 0, done);
}

agate_status_t stream_wait_event(agate_vendor_context_t *context, agate_vendor_stream_t stream,
                                 agate_vendor_event_t event)
{
    struct signal *signal;
    TRY(latest_record(event_of(event), &signal));
    /* A list may not wait for an event of another Level Zero context. */
    agate_status_t status = signal != NULL && signal->domain == context->domain
                                ? queue_await(stream_of(stream), signal)
                                : signal_wait(signal, context->ordinal, FOREVER, NULL);
    signal_release(signal);
    return status;
}
