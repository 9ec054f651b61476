/* SPDX-License-Identifier: BSD-3-Clause */
/* What an MPIX_Stream stands for. docs/streams.md describes the routes.
 *
 * A call on a stream can block in the driver until the proxy thread has released that stream. So
 * the proxy takes no lock that is held across a driver call, and makes no such call itself. */
#ifndef AGATE_MPI_STREAM_STREAM_H
#define AGATE_MPI_STREAM_STREAM_H

#include "base/call.h"

#include <agate/mpix.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/queue.h>

struct queued;
struct signal_pool;

STAILQ_HEAD(queued_list, queued);

struct stream {
    MPIX_Stream handle;
    agate_stream_t *agate; /* NULL if it stands for no device */
    agate_device_t *device;
    bool is_wrapped;
    bool is_time_sliced;
    struct signal_pool *signals; /* NULL if the device has no flags */

    atomic_int references; /* its memory outlasts MPIX_Stream_free() while there are any */
    atomic_bool is_freed;
    atomic_bool is_broken; /* its work has failed, so it will reach nothing more */
    atomic_int unreleased; /* waits on it that the proxy has yet to end */
    atomic_int channel_count;
    atomic_int error; /* the first since the program was last told */

    pthread_mutex_t order;     /* held while queueing, so the proxy sees the stream's own order */
    pthread_rwlock_t queueing; /* shared from counting a wait until that is queued */
    atomic_bool has_waits;     /* libagate may take it to be waiting for a flag */
    struct queued_list spent;  /* under streams_lock */
    LIST_ENTRY(stream) link;

    /* The proxy's own. */
    struct queued_list unposted, awaited;
    bool is_busy;
    LIST_ENTRY(stream) busy_link;
};

/* Shared with the proxy, and never held across a call of the library's or a driver's. */
extern pthread_mutex_t streams_lock;

/* MPI_Finalize has begun. */
extern bool streams_are_concluded;

enum { MOST_STREAM_HANDLES = 1 << 26 };

/* Whether the handle is of the layer's making. Those follow the null handle, where MPICH takes them
 * for invalid rather than for its own. */
static inline bool stream_is_ours(MPIX_Stream handle)
{
    return handle > MPIX_STREAM_NULL && handle < MPIX_STREAM_NULL + MOST_STREAM_HANDLES;
}

/* Raises the reason if it does not. `stream` may be NULL. */
bool stream_accepts_work(struct call *call, const struct stream *stream);

void stream_note_error(struct stream *stream, int error);

/* Around the counting and queueing of anything for which the stream will wait. */
void stream_begin_waits(struct stream *stream);
void stream_end_waits(struct stream *stream);

/* While a stream may be waiting for a flag, libagate frees no mapping and no slab. It cannot see
 * when a vendor's stream has passed its waits, so this tells it, and returns true, if it has.
 * `are_passed` says, without waiting, whether the stream has passed its channels' messages. If it
 * is NULL, a stream with channels counts as waiting. */
bool stream_note_if_unparked(struct stream *stream, bool (*are_passed)(const struct stream *));

/* For a wait on the host that has gone on since `*since`, which starts as 0: now and then asks the
 * stream whether its work has failed, and then marks it broken. */
void stream_watch(struct stream *stream, uint64_t *since);

#endif
