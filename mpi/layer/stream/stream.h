/* SPDX-License-Identifier: BSD-3-Clause */
/* What an MPIX_Stream stands for. docs/streams.md describes the routes.
 *
 * A call on a stream can block in the driver until the helper thread has released that stream. So
 * the helper takes no lock that is held across a driver call, and makes no such call itself. */
#ifndef AGATE_MPI_STREAM_STREAM_H
#define AGATE_MPI_STREAM_STREAM_H

#include "../call.h"
#include "../node/wait.h"

#include <agate/mpix.h>

#include <sys/queue.h>

STAILQ_HEAD(errands, errand);

struct stream {
    MPIX_Stream handle;
    agate_stream_t *agate; /* NULL if it stands for no device */
    agate_device_t *device;
    agate_stream_t *spare; /* for a copy beside it once the device is too full for a new stream */
    bool is_wrapped;
    bool is_time_sliced;
    struct cells *cells; /* NULL if the device has no flags */

    atomic_int references; /* its memory outlasts MPIX_Stream_free() while there are any */
    atomic_bool is_freed;
    atomic_bool is_broken; /* its work has failed, so it will reach nothing more */
    atomic_int unreleased; /* waits on it that the helper has yet to end */
    atomic_int error;      /* the first since the user was last told */
    pthread_mutex_t order; /* held while queueing, so the helper sees the stream's own order */
    struct errands spent;  /* under streams_lock */
    LIST_ENTRY(stream) link;

    /* The helper's own. */
    struct errands unposted, awaited;
    bool is_busy;
    LIST_ENTRY(stream) busy_link;
};

/* Shared with the helper, and taken in the library's callbacks: never held across a call of the
 * library's or a driver's. */
extern pthread_mutex_t streams_lock;

/* How many waits and channels there are on which a stream may be parked. */
extern atomic_int streams_parking;

/* While this is so, whatever waits for a whole context may wait for ever. */
static inline bool streams_may_be_parked(void)
{
    return atomic_load_explicit(&streams_parking, memory_order_relaxed) > 0;
}

/* Whether the handle is of the layer's making, rather than null or MPICH's. */
bool stream_is_ours(MPIX_Stream handle);

/* These raise their failures. stream_create() takes over a wrapped stream even then. */
struct stream *stream_create(struct call *call, agate_stream_t *agate, bool is_wrapped);
struct stream *stream_find(struct call *call, MPIX_Stream handle);
bool stream_accepts_work(struct call *call, const struct stream *stream);

/* Returns the error that the user has yet to be told of. */
int stream_free(struct stream *stream);

void stream_note_error(struct stream *stream, int error);

/* wait_pause() for the application's threads. They keep its ordinary messages moving, the node's
 * and the library's, since a peer may need one of those before it releases the stream. */
bool streams_pause(struct wait *wait);

/* Marks the stream broken if its work has failed. */
void stream_check(struct stream *stream);

/* streams_pause() in a wait for this stream, which it checks once that has gone on. */
void stream_pause(struct stream *stream, struct wait *wait);

/* Lets go of whatever is no longer in use, of any stream. Never waits for one. */
void streams_tidy(void);

/* Before the library's MPI_Finalize: sees the queued messages through, and ends the helper. */
void streams_conclude(void);

/* After it. */
void streams_stop(void);

#endif
