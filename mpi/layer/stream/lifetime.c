/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/lifetime.h"

#include "core/progress.h"
#include "stream/proxy.h"
#include "stream/queued.h"
#include "stream/stream_comm.h"
#include "stream/teardown.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* The proxy never takes this. Channels are destroyed only under it. It is recursive, since letting
 * go of a communicator may run the program's attribute callbacks. */
static pthread_mutex_t list_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static LIST_HEAD(, stream) streams = LIST_HEAD_INITIALIZER(streams);
static atomic_int last_number;
static bool is_tidying;

static struct stream *listed(MPIX_Stream handle)
{
    struct stream *stream = LIST_FIRST(&streams);
    while (stream && stream->handle != handle) {
        stream = LIST_NEXT(stream, link);
    }
    return stream;
}

static void destroy(struct stream *stream)
{
    if (stream->error != MPI_SUCCESS) {
        fprintf(stderr,
                "agate: an operation on a stream failed with MPI error %d, and no call was "
                "left to return that\n",
                stream->error);
    }
    if (stream->is_wrapped) {
        agate_stream_destroy(stream->agate);
    }
    pthread_mutex_destroy(&stream->order);
    pthread_rwlock_destroy(&stream->queueing);
    free(stream);
}

/* The program may make no further call once its stream has passed its waits. */
static enum progress_need watch_waits(enum progress_caller caller)
{
    enum { INTERVAL_NS = 20000000 };
    static uint64_t looked_at;
    if (caller != PROGRESS_ON_THREAD) {
        return PROGRESS_IDLE;
    }
    if (clock_ns() - looked_at < INTERVAL_NS || pthread_mutex_trylock(&list_lock) != 0) {
        return PROGRESS_LATER;
    }
    looked_at = clock_ns();
    enum progress_need need = PROGRESS_IDLE;
    struct stream *stream;
    LIST_FOREACH (stream, &streams, link) {
        if (stream->has_waits && stream->unreleased == 0) {
            channels_read_counts(stream);
            stream_note_if_unparked(stream, channels_are_passed);
        }
        need = stream->has_waits ? PROGRESS_LATER : need;
    }
    pthread_mutex_unlock(&list_lock);
    return need;
}

/* libagate keeps the stream that this makes, for a copy beside the program's once the device is too
 * full for a new one. */
static void reserve_own_stream(struct signal_pool *signals)
{
    struct signal *signal = signal_take(signals);
    agate_stream_t *spare = NULL;
    if (signal) {
        agate_stream_destroy(agate_stream_create_beside(signal, &spare) == AGATE_SUCCESS ? spare
                                                                                         : NULL);
        signal_return(signals, signal);
    }
}

/* Does now what could later wait behind the stream. */
static bool prepare(struct call *call, struct stream *stream)
{
    int level;
    REAL(MPI_Query_thread)(&level);
    if (level != MPI_THREAD_MULTIPLE) {
        return call_fail(call, MPI_ERR_OTHER,
                         "a device's stream needs MPI_THREAD_MULTIPLE; ask MPI_Init_thread for it");
    }
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    if (!call_check(call, agate_stream_get_device(stream->agate, &stream->device)) ||
        !call_check(call, agate_device_get_info(stream->device, &info)) ||
        !call_check(call, agate_stream_prepare(stream->agate))) {
        return false;
    }
    stream->is_time_sliced = info.time_sliced;
    stream->signals =
        info.capabilities & AGATE_CAP_STREAM_VALUES ? signal_pool_of(stream->device) : NULL;
    if (stream->signals) {
        reserve_own_stream(stream->signals);
    }
    if (stream->is_wrapped) {
        progress_register(watch_waits);
    }
    return (proxy_start() && (!stream->is_wrapped || progress_thread_start())) ||
           call_fail(call, MPI_ERR_OTHER, "cannot start a thread");
}

struct stream *stream_create(struct call *call, agate_stream_t *agate, bool is_wrapped)
{
    streams_tidy();
    struct stream *stream = malloc(sizeof *stream);
    if (!stream) {
        agate_stream_destroy(is_wrapped ? agate : NULL);
        call_out_of_memory(call);
        return NULL;
    }
    *stream = (struct stream){.agate = agate, .is_wrapped = is_wrapped};
    pthread_mutex_init(&stream->order, NULL);
    pthread_rwlock_init(&stream->queueing, NULL);
    STAILQ_INIT(&stream->spent);
    STAILQ_INIT(&stream->unposted);
    STAILQ_INIT(&stream->awaited);
    if (agate && (!stream_accepts_work(call, stream) || !prepare(call, stream))) {
        destroy(stream);
        return NULL;
    }
    pthread_mutex_lock(&list_lock);
    do {
        last_number = last_number % (MOST_STREAM_HANDLES - 1) + 1;
        stream->handle = MPIX_STREAM_NULL + last_number;
    } while (listed(stream->handle));
    LIST_INSERT_HEAD(&streams, stream, link);
    pthread_mutex_unlock(&list_lock);
    return stream;
}

struct stream *stream_find(struct call *call, MPIX_Stream handle)
{
    pthread_mutex_lock(&list_lock);
    struct stream *stream = listed(handle);
    stream = stream && !stream->is_freed ? stream : NULL;
    pthread_mutex_unlock(&list_lock);
    if (!stream) {
        call_fail(call, MPI_ERR_ARG, "the stream is not from MPIX_Stream_create, or was freed");
    }
    return stream;
}

static void await_releases(struct stream *stream)
{
    uint64_t since = 0;
    for (struct backoff backoff = {0}; stream->unreleased > 0;) {
        if (progress_step(&backoff)) {
            stream_watch(stream, &since);
        }
    }
}

int stream_free(struct stream *stream)
{
    channels_close_on(stream);
    await_releases(stream);
    channels_review();
    int error = atomic_exchange(&stream->error, MPI_SUCCESS);
    stream->is_freed = true;
    streams_tidy();
    return error;
}

void streams_drain(MPI_Comm comm)
{
    const struct stream_comm *stream_comm = stream_comm_of(comm_find(comm));
    uint64_t since = 0;
    for (struct backoff backoff = {0};
         stream_comm && stream_comm->queued_count > 0 && !stream_comm->stream->is_broken;) {
        streams_tidy();
        if (progress_step(&backoff)) {
            stream_watch(stream_comm->stream, &since);
        }
    }
}

static void tidy(void)
{
    struct stream *stream;
    LIST_FOREACH (stream, &streams, link) {
        if (pthread_mutex_trylock(&stream->order) == 0) {
            queued_reap(stream, false);
            pthread_mutex_unlock(&stream->order);
        }
    }
    channels_tidy();
    for (struct stream *next = LIST_FIRST(&streams); (stream = next);) {
        next = LIST_NEXT(stream, link);
        if (stream->is_freed && stream->references == 0) {
            LIST_REMOVE(stream, link);
            destroy(stream);
        }
    }
}

void streams_tidy(void)
{
    if (last_number == 0) {
        return;
    }
    pthread_mutex_lock(&list_lock);
    if (!is_tidying) {
        is_tidying = true;
        tidy();
        is_tidying = false;
    }
    pthread_mutex_unlock(&list_lock);
}

static void reap_all(void)
{
    struct stream *stream;
    LIST_FOREACH (stream, &streams, link) {
        queued_reap(stream, true);
    }
}

void streams_conclude(void)
{
    if (last_number == 0) {
        return;
    }
    streams_are_concluded = true;
    channels_conclude();
    struct stream *stream;
    LIST_FOREACH (stream, &streams, link) {
        await_releases(stream);
    }
    proxy_stop();
    reap_all();
    streams_tidy();
}

void streams_release_all(void)
{
    reap_all();
    channels_stop();
    queued_stop();
}

void streams_stop(void)
{
    while (!LIST_EMPTY(&streams)) {
        struct stream *stream = LIST_FIRST(&streams);
        LIST_REMOVE(stream, link);
        destroy(stream);
    }
    signal_pools_stop();
}
