/* SPDX-License-Identifier: BSD-3-Clause */
/* Streams and events. MPI_Init makes 802 of them, before the program has chosen a device, and most
 * are never used. So a stream is bound to a context by the first device buffer that it copies. */
#include "operations.h"
#include "report.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

struct stream {
    struct opal_stream head;
    pthread_mutex_t lock;
    agate_stream_t *bound; /* NULL while nothing has been queued */
};

struct event {
    struct opal_event head;
    agate_event_t *event;
    atomic_bool marks_work; /* false if its latest record, if any, was on an unbound stream */
};

/* Each object holds a count on libagate, so Open MPI may release it after finalizing us. */
static int object_new(const char *operation, const struct opal_class *class,
                      struct opal_object **object)
{
    *object = calloc(1, class->instance_size);
    if (*object == NULL) {
        return refuse(operation, OPAL_ERR_OUT_OF_RESOURCE, "out of host memory");
    }
    **object = (struct opal_object){.class = class, .references = 1};
    agate_status_t status = agate_init_with(AGATE_INIT_PASSIVE);
    if (status != AGATE_SUCCESS) {
        free(*object);
        *object = NULL;
    }
    return outcome(operation, status);
}

static void destruct_stream(struct opal_object *object)
{
    struct stream *stream = (struct stream *) object;
    outcome("OBJ_RELEASE", agate_stream_destroy(stream->bound));
    pthread_mutex_destroy(&stream->lock);
    agate_finalize();
}

static void destruct_event(struct opal_object *object)
{
    outcome("OBJ_RELEASE", agate_event_destroy(((struct event *) object)->event));
    agate_finalize();
}

/* Open MPI never constructs these objects, so it needs no more of a class than this. */
static const struct opal_class stream_class = {
    .name = "agate_stream",
    .destructors = (const opal_method_t[]){destruct_stream, NULL},
    .instance_size = sizeof(struct stream),
};

static const struct opal_class event_class = {
    .name = "agate_event",
    .destructors = (const opal_method_t[]){destruct_event, NULL},
    .instance_size = sizeof(struct event),
};

int create_stream(int device_id, struct opal_stream **stream)
{
    REQUIRE(stream);
    *stream = NULL;
    if (device_id != OPAL_NO_DEVICE) {
        agate_device_t *device;
        TRY(agate_device_get(device_id, &device));
    }
    struct opal_object *object;
    int code = object_new(__func__, &stream_class, &object);
    if (object != NULL) {
        struct stream *made = (struct stream *) object;
        pthread_mutex_init(&made->lock, NULL);
        *stream = &made->head;
    }
    return code;
}

int create_event(int device_id, struct opal_event **event)
{
    (void) device_id;
    REQUIRE(event);
    *event = NULL;
    agate_event_t *ours;
    TRY(agate_event_create(&ours));
    struct opal_object *object;
    int code = object_new(__func__, &event_class, &object);
    if (object != NULL) {
        struct event *made = (struct event *) object;
        made->event = ours;
        *event = &made->head;
    } else {
        agate_event_destroy(ours);
    }
    return code;
}

/* A device reset takes the stream and its work with it, and Open MPI never makes another. */
static bool unbind_if_gone(struct stream *stream, agate_status_t status)
{
    if (status != AGATE_ERR_CONTEXT_GONE || stream->bound == NULL) {
        return false;
    }
    agate_stream_destroy(stream->bound);
    stream->bound = NULL;
    return true;
}

int record_event(int device_id, struct opal_event *event, struct opal_stream *stream)
{
    (void) device_id;
    REQUIRE(event);
    REQUIRE(stream);
    struct event *marker = (struct event *) event;
    struct stream *queue = (struct stream *) stream;
    pthread_mutex_lock(&queue->lock);
    agate_status_t status =
        queue->bound != NULL ? agate_event_record(marker->event, queue->bound) : AGATE_SUCCESS;
    bool is_recorded = queue->bound != NULL && status == AGATE_SUCCESS;
    if (status == AGATE_ERR_NO_MEMORY) {
        status = agate_stream_sync(queue->bound); /* the device is too full for an event */
    }
    if (unbind_if_gone(queue, status) || status == AGATE_SUCCESS) {
        status = AGATE_SUCCESS;
        marker->marks_work = is_recorded;
    }
    pthread_mutex_unlock(&queue->lock);
    return outcome(__func__, status);
}

int query_event(int device_id, struct opal_event *event)
{
    (void) device_id;
    REQUIRE(event);
    struct event *marker = (struct event *) event;
    bool done = true;
    if (marker->marks_work) {
        TRY(agate_event_query(marker->event, &done));
    }
    return done ? OPAL_SUCCESS : OPAL_ERR_RESOURCE_BUSY;
}

/* Leaves the stream unbound if both buffers are the host's. */
static agate_status_t bind_to_buffers(struct stream *stream, const void *dst, const void *src)
{
    const void *buffers[] = {dst, src};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++) {
        agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
        agate_status_t status = agate_pointer_query(buffers[i], &info);
        if (status != AGATE_SUCCESS) {
            return status;
        }
        if (is_device_memory(&info)) {
            return agate_stream_create_for(buffers[i], &stream->bound);
        }
    }
    return AGATE_SUCCESS;
}

static agate_status_t queue_copy(struct stream *stream, void *dst, const void *src, size_t size)
{
    agate_status_t status =
        stream->bound == NULL ? bind_to_buffers(stream, dst, src) : AGATE_SUCCESS;
    if (status != AGATE_SUCCESS) {
        return status;
    }
    return stream->bound != NULL ? agate_copy_async(dst, src, size, stream->bound)
                                 : agate_copy(dst, src, size);
}

int mem_copy_async(int dst_id, int src_id, void *dst, const void *src, size_t size,
                   struct opal_stream *stream, enum opal_direction direction)
{
    (void) dst_id, (void) src_id, (void) direction;
    REQUIRE(stream);
    struct stream *queue = (struct stream *) stream;
    pthread_mutex_lock(&queue->lock);
    agate_status_t status = queue_copy(queue, dst, src, size);
    if (unbind_if_gone(queue, status)) {
        status = queue_copy(queue, dst, src, size);
    }
    pthread_mutex_unlock(&queue->lock);
    return outcome(__func__, status);
}
