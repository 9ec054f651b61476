/* SPDX-License-Identifier: BSD-3-Clause */
/* What an MPIX_Stream stands for. docs/streams.md describes the routes.
 *
 * A call on a stream can block in the driver until the proxy thread has released that stream. So
 * the proxy takes no lock that is held across a driver call, and makes no such call itself. */
#ifndef AGATE_MPI_STREAM_STREAM_H
#define AGATE_MPI_STREAM_STREAM_H

#include "base/call.h"
#include "stream/signal.h"
#include "transport/gpu.h"

#include <agate/mpix.h>

struct queued;

STAILQ_HEAD(queued_list, queued);

/* One order of operations. A per-thread default stream has one for each thread, and a stream that
 * is forked from this one has its own. */
struct queue {
    struct queue *next;
    struct stream *stream;
    uintptr_t key;
    pthread_mutex_t order;   /* held while queueing, so the proxy sees the stream's own order */
    atomic_size_t bursts[2]; /* the bytes started since the last wait; see bounce.h */

    /* The proxy's own. */
    struct queued_list unposted, awaited;
    bool is_busy;
    LIST_ENTRY(queue) busy_link;
};

struct stream {
    MPIX_Stream handle;
    agate_stream_t *agate; /* NULL if it stands for no device */
    agate_device_t *device;
    struct gpu gpu;
    int multiprocessors;
    size_t polling_lanes; /* that it has claimed, under stream_list_lock */
    bool is_wrapped, is_per_thread, has_watchdog;
    bool has_flags;       /* it can wait for a signal */
    bool has_endpoints;   /* and has kernels, the ring and `side` */
    agate_stream_t *side; /* in the same context, for what MPI_Wait needs of an endpoint */
    struct signal_pool signals;
    _Atomic(struct queue *) queues;

    /* Pinned memory, through which a running kernel's data passes to or from pageable memory. */
    struct block ring;
    const struct queued *ring_user; /* the proxy's own */

    atomic_int references; /* its memory outlasts MPIX_Stream_free() while there are any */
    atomic_bool is_freed;
    atomic_bool is_broken;  /* its work has failed, so it will reach nothing more */
    atomic_int pending;     /* the places in its queues that the proxy has yet to pass */
    atomic_int error;       /* the first since the program was last told */
    atomic_bool has_waits;  /* libagate may take it to be waiting for a flag */
    atomic_bool has_graphs; /* something was captured, whose launches the layer does not see */
    bool has_reported_stall;
    uint64_t answered_at; /* the latest activity_asked_at that it has printed a stall for */

    /* Under streams_lock. */
    struct queued_list spent;
    LIST_HEAD(, queued) persistent;

    LIST_ENTRY(stream) link;
};

/* Shared with the proxy, and never held across a call of the library's or a driver's. */
extern pthread_mutex_t streams_lock;

/* The proxy never takes this. It is recursive, since letting go of a communicator may run the
 * program's attribute callbacks. */
extern pthread_mutex_t stream_list_lock;
extern LIST_HEAD(stream_list, stream) stream_list;

/* MPI_Finalize has begun, and has gone on to end the proxy. */
extern bool streams_are_concluded;
extern atomic_bool streams_are_stopping;

enum { MOST_STREAM_HANDLES = 1 << 26 };

/* Whether the handle is of the layer's making. Those follow the null handle, where MPICH takes them
 * for invalid rather than for its own. */
static inline bool stream_is_ours(MPIX_Stream handle)
{
    return handle > MPIX_STREAM_NULL && handle < MPIX_STREAM_NULL + MOST_STREAM_HANDLES;
}

/* Raises the reason if it does not. `stream` may be NULL. */
bool stream_accepts_work(struct call *call, const struct stream *stream);

/* That of a forked stream, or with NULL the calling thread's. NULL if memory ran out. */
struct queue *stream_queue(struct stream *stream, const agate_stream_t *forked);

/* Whether a kernel on the stream may touch all of a region. */
bool stream_reaches(const struct stream *stream, const struct region *region);

void stream_note_error(struct stream *stream, int error);

/* For a wait on the host that has gone on since `*since`, which starts as 0: now and then asks the
 * stream whether its work has failed, and then marks it broken. */
void stream_watch(struct stream *stream, uint64_t *since);

#endif
