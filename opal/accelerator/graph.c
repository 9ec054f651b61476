/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/graph.h"

#include "accelerator/stream.h"
#include "util/state.h"

#include <agate/graph.h>

#include <stdlib.h>

#define SEQUENCE_MAGIC UINT64_C(0x6167617465736571)

struct agate_sequence {
    struct handle handle;
    struct context *context;
    agate_vendor_event_t latest; /* behind the latest piece that was queued or launched */
    agate_vendor_event_t inner;  /* behind the latest piece of `capture`, within its graph */
    uint64_t capture;            /* the latest that a piece was in, or 0 */
    uintptr_t record;            /* of `latest`, in that graph */
    bool is_captured;            /* the piece that has been entered */

    /* Where the latest piece was queued. A handle may mean another stream on another thread. */
    agate_vendor_stream_t stream;
    uint64_t thread;
};

#define REQUIRE_SEQUENCE(sequence)                                                                 \
    REQUIRE_LIVE(sequence, handle.magic, SEQUENCE_MAGIC, "a live agate_sequence_t")

static struct handle_set sequences = HANDLE_SET(SEQUENCE_MAGIC);

agate_status_t stream_find_capture(const agate_stream_t *stream, uint64_t *capture)
{
    *capture = 0;
    return stream->context->ops->capture_query != NULL
               ? IN_CONTEXT(stream->context, capture_query, stream->vendor, capture)
               : AGATE_SUCCESS;
}

agate_status_t agate_stream_get_capture(agate_stream_t *stream, uint64_t *capture)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(stream);
    REQUIRE(capture);
    return stream_find_capture(stream, capture);
}

/* The graph and the call that makes it each have a reference. */
struct retainer {
    atomic_int references;
    void (*release)(void *); /* NULL if the call has failed */
    void *argument;
};

static void drop_retainer(void *argument)
{
    struct retainer *retainer = argument;
    if (--retainer->references == 0) {
        parking_end(NULL, false);
        if (retainer->release != NULL) {
            retainer->release(retainer->argument);
        }
        free(retainer);
    }
}

/* In the stream's context. */
static agate_status_t retain(const agate_stream_t *stream, void (*release)(void *), void *argument)
{
    const struct context *context = stream->context;
    struct retainer *retainer = malloc(sizeof *retainer);
    if (retainer == NULL) {
        return FAIL_NO_MEMORY();
    }
    *retainer = (struct retainer){.references = 2, .argument = argument};
    parking_begin();
    agate_status_t status =
        context->ops->capture_retain(context->vendor, stream->vendor, drop_retainer, retainer);
    retainer->release = status == AGATE_SUCCESS ? release : NULL;
    drop_retainer(retainer);
    return status;
}

agate_status_t agate_capture_retain(agate_stream_t *stream, void (*release)(void *), void *argument)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(stream);
    REQUIRE(release);
    uint64_t capture;
    TRY(stream_find_capture(stream, &capture));
    if (capture == 0) {
        return REFUSE("the stream is not being captured");
    }
    uintptr_t saved;
    struct context *context = stream->context;
    TRY(context_enter(context, &saved));
    agate_status_t status = retain(stream, release, argument);
    context_leave(context, saved);
    return status;
}

agate_status_t agate_sequence_create(agate_stream_t *stream, agate_sequence_t **sequence)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(stream);
    REQUIRE(sequence);
    agate_sequence_t *made = calloc(1, sizeof *made);
    if (made == NULL) {
        return FAIL_NO_MEMORY();
    }
    agate_status_t status = IN_CONTEXT(stream->context, event_create, &made->latest);
    if (status == AGATE_SUCCESS &&
        (status = IN_CONTEXT(stream->context, event_create, &made->inner)) != AGATE_SUCCESS) {
        RELEASE_IN_CONTEXT(stream->context, event_destroy, made->latest);
    }
    if (status != AGATE_SUCCESS) {
        free(made);
        return status;
    }
    made->context = context_retain(stream->context);
    handle_add(&sequences, &made->handle);
    *sequence = made;
    return AGATE_SUCCESS;
}

static void sequence_free(agate_sequence_t *sequence)
{
    handle_remove(&sequences, &sequence->handle);
    RELEASE_IN_CONTEXT(sequence->context, event_destroy, sequence->latest);
    RELEASE_IN_CONTEXT(sequence->context, event_destroy, sequence->inner);
    context_release(sequence->context);
    free(sequence);
}

void sequences_destroy_all(void)
{
    for (agate_sequence_t *sequence; (sequence = handle_any(&sequences)) != NULL;) {
        sequence_free(sequence);
    }
}

agate_status_t agate_sequence_destroy(agate_sequence_t *sequence)
{
    REQUIRE_INIT();
    if (sequence != NULL) {
        REQUIRE_SEQUENCE(sequence);
        sequence_free(sequence);
    }
    return AGATE_SUCCESS;
}

/* Unlike a pthread_t, it is never used again. */
static uint64_t thread_number(void)
{
    static _Atomic uint64_t latest;
    static _Thread_local uint64_t number;
    return number = number != 0 ? number : ++latest;
}

agate_status_t agate_sequence_enter(agate_sequence_t *sequence, agate_stream_t *stream)
{
    REQUIRE_INIT();
    REQUIRE_SEQUENCE(sequence);
    REQUIRE_STREAM(stream);
    if (stream->context != sequence->context) {
        return REFUSE("the stream is not in the sequence's context");
    }
    uint64_t capture;
    TRY(stream_find_capture(stream, &capture));
    sequence->is_captured = capture != 0;
    if (capture == 0) {
        bool is_in_order = sequence->capture == 0 && sequence->thread == thread_number() &&
                           sequence->stream.handle == stream->vendor.handle;
        return is_in_order ? AGATE_SUCCESS
                           : IN_CONTEXT(stream->context, stream_wait_event, stream->vendor,
                                        sequence->latest);
    }
    if (capture == sequence->capture && sequence->record != 0) {
        return IN_CONTEXT(stream->context, stream_wait_event, stream->vendor, sequence->inner);
    }
    sequence->capture = capture;
    sequence->record = 0;
    return IN_CONTEXT(stream->context, capture_wait_event, stream->vendor, sequence->latest);
}

agate_status_t agate_sequence_leave(agate_sequence_t *sequence, agate_stream_t *stream)
{
    REQUIRE_INIT();
    REQUIRE_SEQUENCE(sequence);
    REQUIRE_STREAM(stream);
    if (sequence->is_captured) {
        TRY(IN_CONTEXT(stream->context, event_record, sequence->inner, stream->vendor));
        return IN_CONTEXT(stream->context, capture_record_event, stream->vendor, sequence->latest,
                          &sequence->record);
    }
    sequence->stream = stream->vendor;
    sequence->thread = thread_number();
    return IN_CONTEXT(stream->context, event_record, sequence->latest, stream->vendor);
}

agate_status_t agate_sequence_query(agate_sequence_t *sequence, bool *done)
{
    REQUIRE_INIT();
    REQUIRE_SEQUENCE(sequence);
    REQUIRE(done);
    return IN_CONTEXT(sequence->context, event_query, sequence->latest, done);
}
