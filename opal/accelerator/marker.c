/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/marker.h"

#include "accelerator/route.h"

#include <stdlib.h>

enum { MAX_IDLE_MARKERS = 1024 };

static agate_status_t marker_new(struct context *context, bool shared,
                                 const agate_share_token_t *token, struct marker **made)
{
    struct marker *marker = malloc(sizeof *marker);
    if (marker == NULL) {
        return FAIL_NO_MEMORY();
    }
    *marker = (struct marker){.context = context, .references = 1, .shared = shared};
    agate_status_t status;
    if (token != NULL) {
        status = IN_CONTEXT(context, event_import, token, &marker->vendor);
    } else if (shared) {
        status = IN_CONTEXT(context, event_create_shared, &marker->vendor);
    } else {
        status = IN_CONTEXT(context, event_create, &marker->vendor);
    }
    if (status != AGATE_SUCCESS) {
        free(marker);
        return status;
    }
    context_retain(context);
    *made = marker;
    return AGATE_SUCCESS;
}

static void marker_free(struct marker *marker)
{
    RELEASE_IN_CONTEXT(marker->context, event_destroy, marker->vendor);
    context_release(marker->context);
    free(marker);
}

static struct marker *take_idle(struct context *context)
{
    pthread_mutex_lock(&context->lock);
    struct marker *marker = context->idle_markers;
    if (marker != NULL) {
        context->idle_markers = marker->next_idle;
        context->idle_marker_count--;
        marker->references = 1;
    }
    pthread_mutex_unlock(&context->lock);
    return marker;
}

static bool keep_idle(struct marker *marker)
{
    struct context *context = marker->context;
    pthread_mutex_lock(&context->lock);
    bool kept = !context->retired && context->idle_marker_count < MAX_IDLE_MARKERS;
    if (kept) {
        marker->next_idle = context->idle_markers;
        context->idle_markers = marker;
        context->idle_marker_count++;
    }
    pthread_mutex_unlock(&context->lock);
    return kept;
}

void marker_pool_drain(struct context *context)
{
    for (struct marker *marker; (marker = take_idle(context)) != NULL;) {
        marker_free(marker);
    }
}

static agate_status_t take(struct context *context, struct marker **marker)
{
    *marker = take_idle(context);
    return *marker != NULL ? AGATE_SUCCESS : marker_new(context, false, NULL, marker);
}

static agate_status_t hand_over(struct marker *marker, agate_status_t status, struct marker **out)
{
    if (status == AGATE_SUCCESS) {
        *out = marker;
    } else {
        marker_free(marker);
    }
    return status;
}

agate_status_t marker_record(agate_stream_t *stream, struct marker **recorded)
{
    struct marker *marker;
    TRY(take(stream->context, &marker));
    return hand_over(marker,
                     IN_CONTEXT(stream->context, event_record, marker->vendor, stream->vendor),
                     recorded);
}

/* A record on the default stream itself would also mark every stream that follows it. */
static agate_status_t record_by_stream(struct context *context, agate_vendor_event_t event)
{
    bool can_follow = context->ops->stream_create_following != NULL;
    agate_stream_t *stream;
    TRY(stream_borrow(context, can_follow ? STREAM_FOLLOWING : STREAM_DEFAULT, &stream));
    return stream_give_back(stream, IN_CONTEXT(context, event_record, event, stream->vendor));
}

agate_status_t marker_record_default(struct context *context, struct marker **recorded)
{
    struct marker *marker;
    *recorded = NULL;
    agate_status_t status = take(context, &marker);
    if (status == AGATE_SUCCESS) {
        status = context->ops->event_record_default != NULL
                     ? IN_CONTEXT(context, event_record_default, marker->vendor)
                     : record_by_stream(context, marker->vendor);
        hand_over(marker, status, recorded);
    }
    return status == AGATE_ERR_NO_MEMORY ? stream_sync_vendor_default(context) : status;
}

agate_status_t marker_create_shared(struct context *context, const agate_share_token_t *token,
                                    struct marker **marker)
{
    return marker_new(context, true, token, marker);
}

struct marker *marker_retain(struct marker *marker)
{
    if (marker != NULL) {
        atomic_fetch_add_explicit(&marker->references, 1, memory_order_relaxed);
    }
    return marker;
}

void marker_release(struct marker *marker)
{
    if (marker != NULL && atomic_fetch_sub(&marker->references, 1) == 1 &&
        (marker->shared || !keep_idle(marker))) {
        marker_free(marker);
    }
}

agate_status_t marker_sync(struct marker *marker)
{
    return marker != NULL ? IN_CONTEXT(marker->context, event_sync, marker->vendor) : AGATE_SUCCESS;
}

agate_status_t marker_query(struct marker *marker, bool *done)
{
    *done = true;
    return marker != NULL ? IN_CONTEXT(marker->context, event_query, marker->vendor, done)
                          : AGATE_SUCCESS;
}

bool marker_passed(struct marker *marker)
{
    if (marker == NULL || !context_alive(marker->context)) {
        return true;
    }
    /* A query that fails proves nothing about the work, so wait until it is certain. */
    bool done;
    if (AT_MOST_TWICE(marker_query(marker, &done)) != AGATE_SUCCESS) {
        context_quiesce(marker->context);
        return true;
    }
    return done;
}

agate_status_t marker_hold_back(struct marker *marker, agate_stream_t *stream)
{
    if (marker == NULL) {
        return AGATE_SUCCESS;
    }
    if (marker->context->ops != stream->context->ops) {
        route_count(ROUTE_WAIT_ON_HOST, 0);
        return marker_sync(marker);
    }
    if (marker->context != stream->context && !context_alive(marker->context)) {
        return FAIL(AGATE_ERR_CONTEXT_GONE,
                    "the event was recorded in a context of %s that has been destroyed or reset",
                    marker->context->device->label);
    }
    return IN_CONTEXT(stream->context, stream_wait_event, stream->vendor, marker->vendor);
}
