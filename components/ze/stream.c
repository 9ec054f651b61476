/* SPDX-License-Identifier: BSD-3-Clause */
/* The streams of a context: our own lists, and the application's. */
#include "ze.h"

#include <stdlib.h>

/* With the context locked. */
static agate_status_t add_stream(agate_vendor_context_t *context, ze_command_list_handle_t list,
                                 struct stream **stream)
{
    TRY(queue_open(context->domain, context->ordinal, list, stream));
    LIST_INSERT_HEAD(&context->streams, *stream, link);
    return AGATE_SUCCESS;
}

static agate_status_t hand_out(agate_vendor_context_t *context, ze_command_list_handle_t list,
                               agate_vendor_stream_t *handle)
{
    struct stream *stream = NULL;
    pthread_mutex_lock(&context->lock);
    agate_status_t status = add_stream(context, list, &stream);
    pthread_mutex_unlock(&context->lock);
    handle->handle = (uintptr_t) stream;
    return status;
}

agate_status_t stream_create(agate_vendor_context_t *context, agate_vendor_stream_t *stream)
{
    return hand_out(context, NULL, stream);
}

void stream_destroy(agate_vendor_context_t *context, agate_vendor_stream_t stream)
{
    pthread_mutex_lock(&context->lock);
    LIST_REMOVE(stream_of(stream), link);
    pthread_mutex_unlock(&context->lock);
    queue_close(stream_of(stream));
}

/* Level Zero has no default stream, so this is one more list of ours. */
agate_status_t stream_default(agate_vendor_context_t *context, agate_vendor_stream_t *stream)
{
    pthread_mutex_lock(&context->lock);
    agate_status_t status = context->default_stream == NULL
                                ? add_stream(context, NULL, &context->default_stream)
                                : AGATE_SUCCESS;
    stream->handle = (uintptr_t) context->default_stream;
    pthread_mutex_unlock(&context->lock);
    return status;
}

/* Before API 1.9 a list cannot be asked anything, and is taken to be of the default context. */
agate_status_t stream_context(int ordinal, uintptr_t native, uintptr_t *context)
{
    ze_command_list_handle_t list = (ze_command_list_handle_t) native;
    if (list == NULL) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT,
                    "ze device %d cannot wrap a NULL command list; use agate_stream_default",
                    ordinal);
    }
    *context = 0;
    if (driver.zeCommandListIsImmediate == NULL || driver.zeCommandListGetDeviceHandle == NULL ||
        driver.zeCommandListGetContextHandle == NULL) {
        return AGATE_SUCCESS;
    }
    ze_bool_t immediate;
    ze_device_handle_t device;
    ze_context_handle_t owner;
    TRY(CALL(ordinal, zeCommandListIsImmediate, list, &immediate));
    TRY(CALL(ordinal, zeCommandListGetDeviceHandle, list, &device));
    TRY(CALL(ordinal, zeCommandListGetContextHandle, list, &owner));
    if (!immediate) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT,
                    "ze device %d wraps only a list from zeCommandListCreateImmediate", ordinal);
    }
    if (device_ordinal(device) != ordinal) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT,
                    "the command list is on ze device %d, not on ze device %d",
                    device_ordinal(device), ordinal);
    }
    *context = (uintptr_t) owner;
    return AGATE_SUCCESS;
}

agate_status_t stream_wrap(agate_vendor_context_t *context, uintptr_t native,
                           agate_vendor_stream_t *stream)
{
    return hand_out(context, (ze_command_list_handle_t) native, stream);
}

/* With the context locked. */
static void close_unwrapped_streams(agate_vendor_context_t *context)
{
    for (struct stream *stream = LIST_FIRST(&context->streams), *next; stream != NULL;
         stream = next) {
        next = LIST_NEXT(stream, link);
        if (stream->list == NULL && queue_drained(stream)) {
            LIST_REMOVE(stream, link);
            queue_close(stream);
        }
    }
}

/* The list runs on, so we keep track of our commands on it until they have finished. */
void stream_unwrap(agate_vendor_context_t *context, agate_vendor_stream_t stream)
{
    pthread_mutex_lock(&context->lock);
    stream_of(stream)->list = NULL;
    close_unwrapped_streams(context);
    pthread_mutex_unlock(&context->lock);
}

uintptr_t stream_native(agate_vendor_stream_t stream)
{
    queue_expose(stream_of(stream));
    return (uintptr_t) stream_of(stream)->list;
}

agate_status_t stream_sync(agate_vendor_context_t *context, agate_vendor_stream_t stream)
{
    (void) context;
    return queue_sync(stream_of(stream));
}

agate_status_t stream_query(agate_vendor_context_t *context, agate_vendor_stream_t stream,
                            bool *done)
{
    (void) context;
    return queue_query(stream_of(stream), done);
}

static agate_status_t wait_and_release(int ordinal, struct signal *signal, agate_status_t so_far)
{
    agate_status_t status = signal_wait(signal, ordinal, FOREVER, NULL);
    signal_release(signal);
    return status != AGATE_SUCCESS ? status : so_far;
}

/* Covers our own commands only: another thread may be appending to a list that the application
 * holds. Memory is freed after this whatever it returns, so it waits for all that it can. */
agate_status_t context_sync(agate_vendor_context_t *context)
{
    agate_status_t status = AGATE_SUCCESS;
    struct stream *stream;
    size_t count = 0;
    pthread_mutex_lock(&context->lock);
    LIST_FOREACH (stream, &context->streams, link) {
        count++;
    }
    struct signal **tails = calloc(count + 1, sizeof(struct signal *));
    count = 0;
    LIST_FOREACH (stream, &context->streams, link) {
        if (tails != NULL) {
            tails[count++] = queue_tail(stream);
        } else {
            status = wait_and_release(context->ordinal, queue_tail(stream), status);
        }
    }
    pthread_mutex_unlock(&context->lock);
    for (size_t i = 0; i < count; i++) {
        status = wait_and_release(context->ordinal, tails[i], status);
    }
    free(tails);
    return status;
}

void streams_close(agate_vendor_context_t *context)
{
    for (struct stream *stream = LIST_FIRST(&context->streams), *next; stream != NULL;
         stream = next) {
        next = LIST_NEXT(stream, link);
        queue_close(stream);
    }
}
