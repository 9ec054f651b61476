/* SPDX-License-Identifier: BSD-3-Clause */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

sim_result_t stream_new(struct context *context, bool following, struct stream **made)
{
    struct stream *stream = calloc(1, sizeof *stream);
    struct timeline *timeline = timeline_new();
    if (stream == NULL || timeline == NULL ||
        object_add(&stream->object, OBJECT_STREAM) != SIM_OK) {
        timeline_release(timeline);
        free(stream);
        return SIM_NO_MEMORY;
    }
    stream->context = context;
    stream->following = following;
    stream->timeline = timeline;
    STAILQ_INIT(&stream->works);
    LIST_INSERT_HEAD(&context->streams, stream, in_context);
    engine.stats.streams += context->default_stream != NULL;
    *made = stream;
    return SIM_OK;
}

static void invalidate(struct stream *stream)
{
    if (!stream->destroyed) {
        object_remove(&stream->object);
        engine.stats.streams -= stream != stream->context->default_stream && stream->thread == NULL;
    }
    stream->destroyed = true;
}

void stream_free(struct stream *stream)
{
    invalidate(stream);
    scheduler_drop_work(stream);
    frontier_clear(&stream->frontier);
    LIST_REMOVE(stream, in_context);
    timeline_release(stream->timeline);
    free(stream);
}

void stream_retire(struct stream *stream)
{
    invalidate(stream);
    if (STAILQ_EMPTY(&stream->works)) {
        stream_free(stream);
    }
}

struct point stream_tail(const struct stream *stream)
{
    return (struct point){stream->timeline, 0, stream->queued};
}

static sim_result_t append(struct stream *stream, const struct work *model, const void *args,
                           size_t size)
{
    struct work *work = malloc(sizeof *work + size);
    if (work == NULL) {
        return SIM_NO_MEMORY;
    }
    *work = *model;
    point_retain(work->after);
    point_retain(work->signal);
    if (size > 0) {
        memcpy(work->args, args, size);
    }
    scheduler_add(stream, work);
    return SIM_OK;
}

static sim_result_t follow(struct stream *stream, const struct stream *leader)
{
    struct work wait = {.after = stream_tail(leader)};
    return point_passed(wait.after) ? SIM_OK : append(stream, &wait, NULL, 0);
}

sim_result_t stream_push(struct stream *stream, const struct work *model, const void *args,
                         size_t size)
{
    const struct context *context = stream->context;
    const struct stream *other;
    if (stream->frontier.graph != NULL) {
        return capture_work(stream, model, args, size);
    }
    if (stream->following) {
        SIM_TRY(follow(stream, context->default_stream));
    } else if (stream == context->default_stream) {
        LIST_FOREACH (other, &context->streams, in_context) {
            SIM_TRY(other->following ? follow(stream, other) : SIM_OK);
        }
    }
    return append(stream, model, args, size);
}

sim_result_t sim_stream_create(sim_context_t handle, bool following, sim_stream_t *made)
{
    ENGINE_LOCKED;
    struct context *context = object_find(handle, OBJECT_CONTEXT);
    struct stream *stream;
    if (context == NULL) {
        return SIM_CONTEXT_GONE;
    }
    SIM_TRY(stream_new(context, following, &stream));
    *made = stream->object.handle;
    return SIM_OK;
}

sim_result_t sim_stream_default(sim_context_t handle, sim_stream_t *stream)
{
    ENGINE_LOCKED;
    const struct context *context = object_find(handle, OBJECT_CONTEXT);
    if (context == NULL) {
        return SIM_CONTEXT_GONE;
    }
    *stream = context->default_stream->object.handle;
    return SIM_OK;
}

sim_result_t sim_stream_per_thread(sim_context_t handle, sim_stream_t *found)
{
    static _Thread_local char this_thread;
    ENGINE_LOCKED;
    struct context *context = object_find(handle, OBJECT_CONTEXT);
    if (context == NULL) {
        return SIM_CONTEXT_GONE;
    }
    struct stream *stream = LIST_FIRST(&context->streams);
    while (stream != NULL && stream->thread != &this_thread) {
        stream = LIST_NEXT(stream, in_context);
    }
    if (stream == NULL) {
        SIM_TRY(stream_new(context, true, &stream));
        stream->thread = &this_thread;
        engine.stats.streams--;
    }
    *found = stream->object.handle;
    return SIM_OK;
}

sim_result_t sim_stream_owner(sim_stream_t handle, sim_context_t *context, int *device)
{
    ENGINE_LOCKED;
    const struct stream *stream = object_expect(handle, OBJECT_STREAM);
    if (stream == NULL) {
        return SIM_BAD_HANDLE;
    }
    *context = stream->context->object.handle;
    *device = stream->context->device;
    return SIM_OK;
}

sim_result_t sim_stream_follows(sim_stream_t handle, bool *following)
{
    ENGINE_LOCKED;
    const struct stream *stream = object_expect(handle, OBJECT_STREAM);
    *following = stream != NULL && stream->following;
    return stream != NULL ? SIM_OK : SIM_BAD_HANDLE;
}

sim_result_t sim_stream_destroy(sim_stream_t handle)
{
    ENGINE_LOCKED;
    struct stream *stream = object_expect(handle, OBJECT_STREAM);
    if (stream == NULL || stream == stream->context->default_stream) {
        return SIM_BAD_HANDLE;
    }
    stream_retire(stream);
    return SIM_OK;
}

sim_result_t sim_stream_sync(sim_stream_t handle)
{
    ENGINE_LOCKED;
    const struct stream *stream = object_expect(handle, OBJECT_STREAM);
    SIM_TRY(stream != NULL ? capture_refuse(&stream->frontier) : SIM_OK);
    return stream != NULL ? scheduler_wait(stream_tail(stream), stream->context->object.handle)
                          : SIM_BAD_HANDLE;
}

sim_result_t sim_stream_query(sim_stream_t handle, bool *done)
{
    ENGINE_LOCKED;
    const struct stream *stream = object_expect(handle, OBJECT_STREAM);
    SIM_TRY(stream != NULL ? capture_refuse(&stream->frontier) : SIM_OK);
    return stream != NULL
               ? scheduler_poll(stream_tail(stream), stream->context->object.handle, done)
               : SIM_BAD_HANDLE;
}

sim_result_t sim_enqueue(sim_stream_t handle, bool (*step)(void *args), const void *args,
                         size_t size)
{
    ENGINE_LOCKED;
    struct stream *stream = object_expect(handle, OBJECT_STREAM);
    return stream != NULL ? stream_push(stream, &(struct work){.step = step}, args, size)
                          : SIM_BAD_HANDLE;
}
