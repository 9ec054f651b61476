/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/event.h"

#include "accelerator/pointer.h"
#include "util/state.h"

#include <stdlib.h>

#define EVENT_MAGIC UINT64_C(0x6167617465657674)

struct agate_event {
    struct handle handle;
    pthread_mutex_t lock;
    struct marker *latest; /* NULL until it is recorded */
    bool shared;           /* then `latest` never changes */
    uint64_t export_id;    /* 0 unless this process created it for sharing */
};

#define REQUIRE_EVENT(event) REQUIRE_LIVE(event, handle.magic, EVENT_MAGIC, "a live agate_event_t")

static struct handle_set events = HANDLE_SET(EVENT_MAGIC);
static _Atomic uint64_t last_export_id;

/* Takes over the reference to `shared`, which may be NULL. */
static agate_status_t event_new(struct marker *shared, bool exportable, agate_event_t **made)
{
    agate_event_t *event = malloc(sizeof *event);
    if (event == NULL) {
        marker_release(shared);
        return FAIL_NO_MEMORY();
    }
    *event = (agate_event_t){
        .latest = shared, .shared = shared != NULL, .export_id = exportable ? ++last_export_id : 0};
    pthread_mutex_init(&event->lock, NULL);
    handle_add(&events, &event->handle);
    *made = event;
    return AGATE_SUCCESS;
}

static void event_free(agate_event_t *event)
{
    handle_remove(&events, &event->handle);
    marker_release(event->latest);
    pthread_mutex_destroy(&event->lock);
    free(event);
}

void events_destroy_all(void)
{
    for (agate_event_t *event; (event = handle_any(&events)) != NULL;) {
        event_free(event);
    }
}

/* A reference of the caller's own, so that it can wait while another thread records. */
static struct marker *latest_record(agate_event_t *event)
{
    pthread_mutex_lock(&event->lock);
    struct marker *marker = marker_retain(event->latest);
    pthread_mutex_unlock(&event->lock);
    return marker;
}

agate_status_t event_create_shared(agate_device_t *device, const agate_share_token_t *token,
                                   agate_event_t **event)
{
    struct context *context;
    struct marker *marker;
    TRY(device_require(device, AGATE_CAP_SHARE_EVENTS));
    TRY(context_get(device, 0, &context));
    agate_status_t status = marker_create_shared(context, token, &marker);
    context_release(context);
    TRY(status);
    return event_new(marker, token == NULL, event);
}

static agate_status_t find_exported(uint64_t id, struct marker **marker)
{
    struct handle *handle;
    *marker = NULL;
    pthread_mutex_lock(&events.lock);
    LIST_FOREACH (handle, &events.held, link) {
        const agate_event_t *event = (const agate_event_t *) handle;
        if (id != 0 && event->export_id == id) {
            *marker = marker_retain(event->latest);
            break;
        }
    }
    pthread_mutex_unlock(&events.lock);
    return *marker != NULL ? AGATE_SUCCESS
                           : FAIL(AGATE_ERR_NOT_FOUND, "the event has been destroyed");
}

agate_status_t event_alias(uint64_t id, agate_event_t **event)
{
    struct marker *marker;
    TRY(find_exported(id, &marker));
    return event_new(marker, false, event);
}

agate_status_t event_identify(agate_event_t *event, uint64_t *id, agate_device_t **device)
{
    REQUIRE_EVENT(event);
    if (event->export_id == 0) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT,
                    "only an event from agate_event_create_shared can be exported");
    }
    *id = event->export_id;
    *device = event->latest->context->device;
    return AGATE_SUCCESS;
}

agate_status_t event_export_token(uint64_t id, agate_share_token_t *token)
{
    struct marker *marker;
    TRY(find_exported(id, &marker));
    agate_status_t status = IN_CONTEXT(marker->context, event_export, marker->vendor, token);
    marker_release(marker);
    return status;
}

agate_status_t agate_event_create(agate_event_t **event)
{
    REQUIRE_INIT();
    REQUIRE(event);
    return event_new(NULL, false, event);
}

agate_status_t agate_event_destroy(agate_event_t *event)
{
    REQUIRE_INIT();
    if (event != NULL) {
        REQUIRE_EVENT(event);
        event_free(event);
    }
    return AGATE_SUCCESS;
}

static void replace_record(agate_event_t *event, struct marker *marker)
{
    pthread_mutex_lock(&event->lock);
    struct marker *earlier = event->latest;
    event->latest = marker;
    pthread_mutex_unlock(&event->lock);
    marker_release(earlier);
}

agate_status_t agate_event_record(agate_event_t *event, agate_stream_t *stream)
{
    REQUIRE_INIT();
    REQUIRE_EVENT(event);
    REQUIRE_STREAM(stream);
    if (event->shared) {
        if (event->latest->context != stream->context) {
            return REFUSE("a shared event takes only streams of the context that made or opened "
                          "it, on %s",
                          event->latest->context->device->label);
        }
        return IN_CONTEXT(stream->context, event_record, event->latest->vendor, stream->vendor);
    }
    struct marker *marker;
    TRY(marker_record(stream, &marker));
    replace_record(event, marker);
    return AGATE_SUCCESS;
}

agate_status_t agate_event_record_default(agate_event_t *event, const void *ptr)
{
    REQUIRE_INIT();
    REQUIRE_EVENT(event);
    if (event->shared) {
        return REFUSE("a shared event takes only agate_event_record");
    }
    struct pointer pointer;
    struct marker *marker = NULL;
    TRY(pointer_classify(ptr, &pointer));
    if (pointer.device != NULL) {
        struct context *context;
        TRY(context_get(pointer.device, pointer.facts.context, &context));
        context_retry_kernels(context);
        agate_status_t status = marker_record_default(context, &marker);
        context_release(context);
        TRY(status);
    }
    replace_record(event, marker);
    return AGATE_SUCCESS;
}

agate_status_t agate_event_sync(agate_event_t *event)
{
    REQUIRE_INIT();
    REQUIRE_EVENT(event);
    struct marker *marker = latest_record(event);
    agate_status_t status = marker_sync(marker);
    marker_release(marker);
    return status;
}

agate_status_t agate_event_query(agate_event_t *event, bool *done)
{
    REQUIRE_INIT();
    REQUIRE_EVENT(event);
    REQUIRE(done);
    struct marker *marker = latest_record(event);
    agate_status_t status = marker_query(marker, done);
    marker_release(marker);
    return status;
}

agate_status_t agate_stream_wait_event(agate_stream_t *stream, agate_event_t *event)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(stream);
    REQUIRE_EVENT(event);
    struct marker *marker = latest_record(event);
    agate_status_t status = marker_hold_back(marker, stream);
    marker_release(marker);
    return status;
}
