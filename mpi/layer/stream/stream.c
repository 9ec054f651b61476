/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/stream.h"

#include "boot/node.h"
#include "core/progress.h"

/* The vendor's stream is left alone if it can be, since programs destroy it early. */
enum { PATIENCE_NS = 1000000000 };

pthread_mutex_t streams_lock = PTHREAD_MUTEX_INITIALIZER;
bool streams_are_concluded;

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

void stream_begin_waits(struct stream *stream)
{
    pthread_rwlock_rdlock(&stream->queueing);
    if (stream->is_wrapped && !stream->has_waits) {
        stream->has_waits = true;
        progress_wake(NO_MEMBER);
    }
}

void stream_end_waits(struct stream *stream)
{
    pthread_rwlock_unlock(&stream->queueing);
}

bool stream_note_if_unparked(struct stream *stream, bool (*are_passed)(const struct stream *))
{
    if (!stream->has_waits || stream->unreleased > 0 ||
        pthread_rwlock_trywrlock(&stream->queueing) != 0) {
        return false;
    }
    bool is_unparked =
        stream->unreleased == 0 && (are_passed ? are_passed(stream) : stream->channel_count == 0);
    if (is_unparked) {
        agate_stream_note_unparked(stream->agate);
        /* A caller without that function is about to queue the next wait. */
        stream->has_waits = !are_passed;
    }
    pthread_rwlock_unlock(&stream->queueing);
    return is_unparked;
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
