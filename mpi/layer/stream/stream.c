/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream.h"

#include "../node/traffic.h"
#include "board.h"
#include "held.h"
#include "helper.h"
#include "persistent.h"
#include "request.h"

#include <stdio.h>
#include <stdlib.h>

/* These follow the null handle, where MPICH takes them for invalid rather than for its own. */
enum { MOST_HANDLES = 1 << 26 };

/* After which a stream that keeps us waiting is asked whether it has failed. */
enum { PATIENCE_NS = 1000000000 };

/* A probe drives the library only if it finds nothing, and in MPICH not on MPI_COMM_SELF. */
enum { UNLIKELY_TAG = 32749 };

pthread_mutex_t streams_lock = PTHREAD_MUTEX_INITIALIZER;
atomic_int streams_parking;

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, stream) streams = LIST_HEAD_INITIALIZER(streams);
static int last_number;
static bool is_concluded;

bool stream_is_ours(MPIX_Stream handle)
{
    return handle > MPIX_STREAM_NULL && handle < MPIX_STREAM_NULL + MOST_HANDLES;
}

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
    agate_stream_destroy(stream->spare);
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
    free(stream);
}

/* Does now what could later wait behind a parked stream. */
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
    if (agate_stream_create(stream->device, &stream->spare) != AGATE_SUCCESS) {
        stream->spare = NULL;
    }
    stream->is_time_sliced = info.time_sliced;
    stream->cells = info.capabilities & AGATE_CAP_STREAM_VALUES ? cells_of(stream->device) : NULL;
    return helper_start() || call_fail(call, MPI_ERR_OTHER, "cannot start the helper thread");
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
    STAILQ_INIT(&stream->spent);
    STAILQ_INIT(&stream->unposted);
    STAILQ_INIT(&stream->awaited);
    if (agate && (!stream_accepts_work(call, stream) || !prepare(call, stream))) {
        destroy(stream);
        return NULL;
    }
    pthread_mutex_lock(&list_lock);
    do {
        last_number = last_number % (MOST_HANDLES - 1) + 1;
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

bool stream_accepts_work(struct call *call, const struct stream *stream)
{
    if (!stream || !stream->agate) {
        return call_fail(call, MPI_ERR_COMM,
                         "the communicator has no device's stream; see MPIX_Stream_comm_create");
    }
    if (stream->is_freed) {
        return call_fail(call, MPI_ERR_COMM, "the communicator's stream was freed");
    }
    return (layer.has_world && !is_concluded) ||
           call_fail(call, MPI_ERR_OTHER,
                     "a device's stream works only between MPI_Init and MPI_Finalize");
}

void stream_note_error(struct stream *stream, int error)
{
    atomic_compare_exchange_strong(&stream->error, &(int){MPI_SUCCESS}, error);
}

bool streams_pause(struct wait *wait)
{
    if (node.size > 0) {
        traffic_progress();
    }
    if (wait_is_long(wait)) {
        int found;
        REAL(MPI_Iprobe)(MPI_ANY_SOURCE, UNLIKELY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
    return wait_pause(wait);
}

/* Failed work fails every query, and a query may also fail by itself. */
void stream_check(struct stream *stream)
{
    bool done;
    for (int tries = 0; tries < 2; tries++) {
        if (agate_stream_query(stream->agate, &done) == AGATE_SUCCESS) {
            return;
        }
    }
    stream->is_broken = true;
}

/* The vendor's stream is left alone if it can be, since programs destroy it early. */
void stream_pause(struct stream *stream, struct wait *wait)
{
    if (streams_pause(wait) && wait->checked - wait->started > PATIENCE_NS && !stream->is_freed) {
        stream_check(stream);
    }
}

static void await_releases(struct stream *stream)
{
    struct wait wait = {0};
    while (stream->unreleased > 0) {
        stream_pause(stream, &wait);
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

void streams_tidy(void)
{
    pthread_mutex_lock(&list_lock);
    struct stream *stream;
    LIST_FOREACH (stream, &streams, link) {
        if (pthread_mutex_trylock(&stream->order) == 0) {
            errands_reap(stream, false);
            pthread_mutex_unlock(&stream->order);
        }
    }
    pthread_mutex_unlock(&list_lock);
    channels_tidy();
    bindings_tidy();
    pthread_mutex_lock(&list_lock);
    for (struct stream *next = LIST_FIRST(&streams); (stream = next);) {
        next = LIST_NEXT(stream, link);
        if (stream->is_freed && stream->references == 0) {
            LIST_REMOVE(stream, link);
            destroy(stream);
        }
    }
    pthread_mutex_unlock(&list_lock);
}

void streams_conclude(void)
{
    if (last_number == 0) {
        return;
    }
    is_concluded = true;
    channels_conclude();
    struct stream *stream;
    LIST_FOREACH (stream, &streams, link) {
        await_releases(stream);
    }
    helper_stop();
    stream_requests_conclude();
    LIST_FOREACH (stream, &streams, link) {
        errands_reap(stream, true);
    }
    streams_tidy();
}

void streams_stop(void)
{
    channels_stop();
    boards_stop();
    bindings_stop();
    errands_stop();
    held_stop();
    cells_stop();
    while (!LIST_EMPTY(&streams)) {
        struct stream *stream = LIST_FIRST(&streams);
        LIST_REMOVE(stream, link);
        destroy(stream);
    }
}
