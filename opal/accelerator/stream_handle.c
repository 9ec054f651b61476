/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/stream_handle.h"

#include "accelerator/blocking.h"
#include "accelerator/deferred_free.h"
#include "util/base.h"
#include "util/state.h"

static struct handle_set streams = HANDLE_SET(STREAM_MAGIC);

static agate_status_t hand_out(agate_device_t *device, uintptr_t context_handle,
                               enum stream_kind kind, uintptr_t native, agate_stream_t **out)
{
    struct context *context;
    agate_stream_t *stream;
    TRY(context_get(device, context_handle, &context));
    agate_status_t status = kind != STREAM_WRAPPED ? stream_borrow(context, kind, &stream)
                                                   : stream_new(context, kind, native, &stream);
    context_release(context);
    TRY(status);
    handle_add(&streams, &stream->handle);
    *out = stream;
    return AGATE_SUCCESS;
}

static agate_status_t take_back(agate_stream_t *stream, bool is_done)
{
    handle_remove(&streams, &stream->handle);
    if ((stream_is_ours(stream) || stream->kind == STREAM_SUBSTITUTE) &&
        (is_done || context_alive(stream->context))) {
        agate_status_t status = is_done ? AGATE_SUCCESS : stream_sync(stream);
        if (status == AGATE_SUCCESS) {
            context_retry_kernels(stream->context);
        }
        stream_give_back(stream, status);
        return status == AGATE_ERR_CONTEXT_GONE ? AGATE_SUCCESS : status;
    }
    stream_free(stream);
    return AGATE_SUCCESS;
}

void streams_destroy_all(void)
{
    for (agate_stream_t *stream; (stream = handle_any(&streams)) != NULL;) {
        /* The application may have destroyed a wrapped stream by now, so that is not asked. */
        if (!stream_is_ours(stream)) {
            context_quiesce(stream->context);
        }
        take_back(stream, false);
    }
}

agate_status_t agate_stream_create(agate_device_t *device, agate_stream_t **stream)
{
    REQUIRE_INIT();
    REQUIRE(device);
    REQUIRE(stream);
    return hand_out(device, 0, STREAM_INDEPENDENT, 0, stream);
}

agate_status_t agate_stream_create_like(const agate_stream_t *other, agate_stream_t **stream)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(other);
    REQUIRE(stream);
    TRY(stream_borrow(other->context, STREAM_INDEPENDENT, stream));
    handle_add(&streams, &(*stream)->handle);
    return AGATE_SUCCESS;
}

static agate_status_t hand_out_near(const char *function, const void *ptr, enum stream_kind kind,
                                    agate_stream_t **stream)
{
    struct pointer pointer;
    TRY(pointer_classify(ptr, &pointer));
    if (pointer.device == NULL) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT, "%s: %p is pageable memory, which no context owns",
                    function, ptr);
    }
    return hand_out(pointer.device, pointer.facts.context, kind, 0, stream);
}

agate_status_t agate_stream_create_for(const void *ptr, agate_stream_t **stream)
{
    REQUIRE_INIT();
    REQUIRE(stream);
    return hand_out_near(__func__, ptr, STREAM_FOLLOWING, stream);
}

agate_status_t agate_stream_create_beside(const void *ptr, agate_stream_t **stream)
{
    REQUIRE_INIT();
    REQUIRE(stream);
    return hand_out_near(__func__, ptr, STREAM_BESIDE, stream);
}

agate_status_t agate_stream_sync_default(const void *ptr)
{
    REQUIRE_INIT();
    struct pointer pointer;
    TRY(pointer_classify(ptr, &pointer));
    return blocking_wait_for_default_stream(&pointer, NULL);
}

agate_status_t agate_stream_default(agate_device_t *device, agate_stream_t **stream)
{
    REQUIRE_INIT();
    REQUIRE(device);
    REQUIRE(stream);
    return hand_out(device, 0, STREAM_DEFAULT, 0, stream);
}

agate_status_t agate_stream_wrap(agate_device_t *device, agate_native_t native,
                                 agate_stream_t **stream)
{
    REQUIRE_INIT();
    REQUIRE(device);
    REQUIRE(native.type);
    REQUIRE(stream);
    const struct component *component = device->component;
    if (strcmp(native.type, component->descriptor.native_stream_type) != 0) {
        return REFUSE("%s takes a %s, not a %s", device->label,
                      component->descriptor.native_stream_type, native.type);
    }
    uintptr_t context_handle = 0;
    TRY(component->ops.stream_context(device->ordinal, native.handle, &context_handle));
    return hand_out(device, context_handle, STREAM_WRAPPED, native.handle, stream);
}

agate_status_t agate_stream_destroy(agate_stream_t *stream)
{
    REQUIRE_INIT();
    if (stream == NULL) {
        return AGATE_SUCCESS;
    }
    REQUIRE_STREAM(stream);
    return take_back(stream, false);
}

agate_status_t agate_stream_get_device(const agate_stream_t *stream, agate_device_t **device)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(stream);
    REQUIRE(device);
    *device = stream->context->device;
    return AGATE_SUCCESS;
}

agate_status_t agate_stream_get_native(const agate_stream_t *stream, agate_native_t *native)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(stream);
    REQUIRE(native);
    const struct component *component = stream->context->device->component;
    native->type = component->descriptor.native_stream_type;
    native->handle = component->ops.stream_native != NULL
                         ? component->ops.stream_native(stream->vendor)
                         : stream->vendor.handle;
    return AGATE_SUCCESS;
}

agate_status_t agate_stream_sync(agate_stream_t *stream)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(stream);
    TRY(stream_sync(stream));
    deferred_frees_poll();
    return AGATE_SUCCESS;
}

agate_status_t agate_stream_sync_context(agate_stream_t *stream)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(stream);
    return IN_CONTEXT(stream->context, context_sync);
}

agate_status_t agate_stream_query(agate_stream_t *stream, bool *done)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(stream);
    REQUIRE(done);
    uint64_t waits = stream->parking.queued;
    TRY(IN_CONTEXT(stream->context, stream_query, stream->vendor, done));
    parking_note_passed(stream, *done ? waits : 0);
    return AGATE_SUCCESS;
}

agate_status_t agate_stream_try_destroy(agate_stream_t *stream, bool *destroyed)
{
    REQUIRE_INIT();
    REQUIRE(destroyed);
    *destroyed = false;
    TRY(agate_stream_query(stream, destroyed));
    return *destroyed ? take_back(stream, true) : AGATE_SUCCESS;
}

agate_status_t agate_stream_prepare(agate_stream_t *stream)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(stream);
    context_has_kernels(stream->context, LOAD_NOW);
    return AGATE_SUCCESS;
}
