/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine's lifetime, its handles and its contexts. */
#include "internal.h"

#include <search.h>
#include <stdlib.h>

struct engine engine = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void *objects;
static uintptr_t last_handle = 0x10000;
static LIST_HEAD(, context) contexts = LIST_HEAD_INITIALIZER(contexts);

static int by_handle(const void *a, const void *b)
{
    uintptr_t left = ((const struct object *) a)->handle;
    uintptr_t right = ((const struct object *) b)->handle;
    return (left > right) - (left < right);
}

sim_result_t object_add(struct object *object, enum object_type type)
{
    last_handle += 16;
    *object = (struct object){last_handle, type};
    return tsearch(object, &objects, by_handle) != NULL ? SIM_OK : SIM_NO_MEMORY;
}

void object_remove(struct object *object)
{
    tdelete(object, &objects, by_handle);
}

void *object_find(uintptr_t handle, enum object_type type)
{
    struct object **found = tfind(&(struct object){.handle = handle}, &objects, by_handle);
    return found != NULL && (*found)->type == type ? *found : NULL;
}

void *object_expect(uintptr_t handle, enum object_type type)
{
    void *object = object_find(handle, type);
    engine.stats.misuses += object == NULL;
    return object;
}

static void context_free(struct context *context)
{
    while (!LIST_EMPTY(&context->streams)) {
        stream_free(LIST_FIRST(&context->streams));
    }
    while (!LIST_EMPTY(&context->events)) {
        event_free(LIST_FIRST(&context->events));
    }
    memory_release_all(context->object.handle);
    object_remove(&context->object);
    LIST_REMOVE(context, link);
    engine.stats.contexts--;
    free(context);
}

sim_result_t sim_start(const struct sim_config *config)
{
    ENGINE_LOCKED;
    engine.config = *config;
    scheduler_start();
    return space_start();
}

void sim_stop(void)
{
    scheduler_stop();
    ENGINE_LOCKED;
    for (struct context *context = LIST_FIRST(&contexts), *next; context != NULL; context = next) {
        next = LIST_NEXT(context, link);
        context_free(context);
    }
    memory_release_all(0);
    space_stop();
}

sim_result_t sim_context_create(int device, sim_context_t *handle)
{
    ENGINE_LOCKED;
    if (device < 0 || device >= engine.config.device_count) {
        return SIM_INVALID;
    }
    struct context *context = calloc(1, sizeof *context);
    if (context == NULL || object_add(&context->object, OBJECT_CONTEXT) != SIM_OK) {
        free(context);
        return SIM_NO_MEMORY;
    }
    context->device = device;
    LIST_INSERT_HEAD(&contexts, context, link);
    engine.stats.contexts++;
    if (stream_new(context, false, &context->default_stream) != SIM_OK) {
        context_free(context);
        return SIM_NO_MEMORY;
    }
    *handle = context->object.handle;
    return SIM_OK;
}

void sim_context_destroy(sim_context_t handle)
{
    ENGINE_LOCKED;
    struct context *context = object_expect(handle, OBJECT_CONTEXT);
    if (context != NULL) {
        context_free(context);
    }
}

bool sim_context_alive(sim_context_t handle)
{
    ENGINE_LOCKED;
    return object_find(handle, OBJECT_CONTEXT) != NULL;
}

/* Waits only for what is queued now, or other threads could keep it waiting for ever. */
sim_result_t sim_context_sync(sim_context_t handle)
{
    ENGINE_LOCKED;
    const struct context *context = object_find(handle, OBJECT_CONTEXT);
    if (context == NULL) {
        return SIM_CONTEXT_GONE;
    }
    const struct stream *stream;
    size_t count = 0;
    LIST_FOREACH (stream, &context->streams, in_context) {
        count++;
    }
    struct point *tails = calloc(count + 1, sizeof *tails);
    if (tails == NULL) {
        return SIM_NO_MEMORY;
    }
    count = 0;
    LIST_FOREACH (stream, &context->streams, in_context) {
        tails[count++] = point_retain(stream_tail(stream));
    }
    sim_result_t result = SIM_OK;
    for (size_t i = 0; i < count; i++) {
        result = scheduler_wait(tails[i], handle);
        timeline_release(tails[i].timeline);
    }
    free(tails);
    return result;
}

sim_result_t sim_context_busy(sim_context_t handle, bool *busy)
{
    ENGINE_LOCKED;
    scheduler_run_all();
    const struct context *context = object_find(handle, OBJECT_CONTEXT);
    if (context == NULL) {
        return SIM_CONTEXT_GONE;
    }
    const struct stream *stream;
    *busy = false;
    LIST_FOREACH (stream, &context->streams, in_context) {
        *busy = *busy || !STAILQ_EMPTY(&stream->works);
    }
    return SIM_OK;
}
