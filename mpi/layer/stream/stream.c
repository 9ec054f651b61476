/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/stream.h"

#include "base/backoff.h"
#include "core/engine.h"

/* The vendor's stream is left alone if it can be, since programs destroy it early. */
enum { PATIENCE_NS = 1000000000 };

pthread_mutex_t streams_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t stream_list_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
struct stream_list stream_list = LIST_HEAD_INITIALIZER(stream_list);
bool streams_are_concluded;
atomic_bool streams_are_stopping;

bool stream_accepts_work(struct call *call, const struct stream *stream)
{
    if (!stream || !stream->agate) {
        call_fail(call, MPI_ERR_COMM,
                  "the communicator has no device's stream; see MPIX_Stream_comm_create");
        return false;
    }
    if (stream->is_freed) {
        return call_fail(call, MPI_ERR_COMM, "the communicator's stream was freed");
    }
    return (layer.has_world && !streams_are_concluded) ||
           call_fail(call, MPI_ERR_OTHER,
                     "a device's stream works only between MPI_Init and MPI_Finalize");
}

void stream_note_error(struct stream *stream, int error)
{
    atomic_compare_exchange_strong(&stream->error, &(int){MPI_SUCCESS}, error);
}

struct queue *stream_queue(struct stream *stream, const agate_stream_t *forked)
{
    uintptr_t key = stream->is_per_thread && !forked ? engine_thread() : (uintptr_t) forked;
    struct queue *queue = stream->queues;
    while (queue && queue->key != key) {
        queue = queue->next;
    }
    if (!queue && (queue = malloc(sizeof *queue))) {
        *queue = (struct queue){.next = stream->queues, .stream = stream, .key = key};
        pthread_mutex_init(&queue->order, NULL);
        STAILQ_INIT(&queue->unposted);
        STAILQ_INIT(&queue->awaited);
        while (!atomic_compare_exchange_weak(&stream->queues, &queue->next, queue)) {
        }
    }
    return queue;
}

bool stream_reaches(const struct stream *stream, const struct region *region)
{
    bool reaches = false;
    return agate_stream_reaches(stream->agate, region->base, region->layout, region->size,
                                &reaches) == AGATE_SUCCESS &&
           reaches;
}

/* Failed work fails every query, and a query may also fail by itself. */
void stream_watch(struct stream *stream, uint64_t *since)
{
    uint64_t now = clock_ns();
    if (*since != 0 && now - *since > PATIENCE_NS && !stream->is_freed) {
        bool done;
        for (int tries = 0;
             agate_stream_query(stream->agate, &done) != AGATE_SUCCESS && !stream->is_broken;
             tries++) {
            stream->is_broken = tries > 0;
        }
        *since = now;
    }
    *since = *since ? *since : now;
}
