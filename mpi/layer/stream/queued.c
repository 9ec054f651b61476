/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/queued.h"

#include "stream/bounce.h"
#include "stream/stream_comm.h"

/* Under streams_lock. */
static struct queued_list lost = STAILQ_HEAD_INITIALIZER(lost);

static enum request_progress progress_queued(struct request *request, bool is_urgent)
{
    (void) is_urgent;
    struct queued *queued = (struct queued *) request;
    enum request_progress state = queued->ops->progress(queued);
    if (state == REQUEST_PENDING) {
        stream_watch(queued->stream, &queued->waiting_since);
    }
    return state;
}

/* A cancel is allowed to fail. */
static void cancel(struct request *request)
{
    (void) request;
}

static void release(struct request *request)
{
    bounce_end_burst(((struct queued *) request)->queue);
    queued_release((struct queued *) request);
}

static const struct request_ops request_ops = {
    .progress = progress_queued, .cancel = cancel, .detach = release, .destroy = release};

void queued_init(struct queued *queued, const struct queued_ops *ops, const char *call,
                 struct comm *comm, struct queue *queue, uint64_t capture)
{
    *queued = (struct queued){.ops = ops,
                              .call = call,
                              .stream = queue->stream,
                              .queue = queue,
                              .capture = capture,
                              .is_repeating = capture != 0,
                              .references = 1,
                              .user_status = MPI_STATUS_IGNORE};
    request_init(&queued->base, &request_ops, comm);
    if (capture != 0) {
        queued->base.refusal = "the request was captured into a graph; use MPIX_Wait_enqueue";
    }
    queued->stream->references++;
    stream_comm_of(comm)->queued_count += !queued->is_repeating;
}

void queued_make_persistent(struct queued *queued)
{
    stream_comm_of(queued->base.comm)->queued_count -= !queued->is_repeating;
    queued->is_repeating = queued->is_persistent = true;
    queued->capture = 0;
    queued->owners = 1;
    pthread_mutex_lock(&streams_lock);
    LIST_INSERT_HEAD(&queued->stream->persistent, queued, persistent_link);
    pthread_mutex_unlock(&streams_lock);
}

struct queued *queued_of(struct request *request)
{
    return request && request->ops == &request_ops ? (struct queued *) request : NULL;
}

void queued_release(struct queued *queued)
{
    if (atomic_fetch_sub(&queued->references, 1) == 1) {
        pthread_mutex_lock(&streams_lock);
        if (queued->is_persistent) {
            LIST_REMOVE(queued, persistent_link);
        }
        STAILQ_INSERT_TAIL(&queued->stream->spent, queued, link);
        pthread_mutex_unlock(&streams_lock);
    }
}

bool queued_is_retired(const struct queued *queued)
{
    const struct stream *stream = queued->stream;
    return stream->is_broken || ((queued->owners == 0 || streams_are_stopping ||
                                  (stream->is_freed && queued->graphs == 0)) &&
                                 (!queued->is_persistent || queued->ops->is_passed(queued)));
}

int queued_raise(struct queued *queued, const char *reason)
{
    return error_raise(comm_subject(queued->base.comm), queued->call, MPI_ERR_OTHER, reason);
}

int queued_raise_failure(struct queued *queued, struct failure *failure, bool is_private)
{
    return is_private && failure->code != MPI_SUCCESS
               ? stream_comm_raise(queued->base.comm, queued->call, failure->code)
               : failure_raise(failure, comm_subject(queued->base.comm), queued->call);
}

void queued_finish(struct queued *queued, int error)
{
    stream_note_error(queued->stream, error);
    if (!queued->is_repeating) {
        queued->base.status.MPI_ERROR = error;
        failure_set_raised(&queued->base.failure, error);
        queued->is_done = true;
    }
}

void queued_set_status(struct queued *queued, MPI_Status *status)
{
    if (status != queued->user_status) {
        pthread_mutex_lock(&streams_lock);
        queued->user_status = status;
        pthread_mutex_unlock(&streams_lock);
    }
}

void queued_write_status(struct queued *queued)
{
    pthread_mutex_lock(&streams_lock);
    if (queued->user_status != MPI_STATUS_IGNORE) {
        *queued->user_status = queued->base.status;
        queued->user_status = MPI_STATUS_IGNORE;
    }
    pthread_mutex_unlock(&streams_lock);
}

static void destroy(struct queued *queued)
{
    struct stream *stream = queued->stream;
    queued->ops->destroy(queued);
    stream->references--;
}

static void retire(struct queued *queued)
{
    if (queued->ops->release) {
        queued->ops->release(queued);
    }
    stream_comm_of(queued->base.comm)->queued_count -= !queued->is_repeating;
    request_deinit(&queued->base);
    if (!queued->is_lost) {
        destroy(queued);
        return;
    }
    pthread_mutex_lock(&streams_lock);
    STAILQ_INSERT_TAIL(&lost, queued, link);
    pthread_mutex_unlock(&streams_lock);
}

void queued_reap(struct stream *stream, bool all)
{
    for (;;) {
        pthread_mutex_lock(&streams_lock);
        struct queued *queued = STAILQ_FIRST(&stream->spent);
        bool is_passed = queued && !queued->is_lost &&
                         (!queued->ops->is_passed || queued->ops->is_passed(queued));
        bool is_ripe = queued && (all || queued->is_lost || is_passed);
        if (is_ripe) {
            STAILQ_REMOVE_HEAD(&stream->spent, link);
        }
        pthread_mutex_unlock(&streams_lock);
        if (!is_ripe) {
            return;
        }
        queued->is_lost = !is_passed;
        retire(queued);
    }
}

bool queued_persistent_are_passed(struct stream *stream, const struct comm *comm)
{
    pthread_mutex_lock(&streams_lock);
    const struct queued *queued = LIST_FIRST(&stream->persistent);
    while (queued && ((comm && queued->base.comm != comm) || queued->ops->is_passed(queued))) {
        queued = LIST_NEXT(queued, persistent_link);
    }
    pthread_mutex_unlock(&streams_lock);
    return !queued;
}

void queued_stop(void)
{
    for (struct queued *queued; (queued = STAILQ_FIRST(&lost));) {
        STAILQ_REMOVE_HEAD(&lost, link);
        destroy(queued);
    }
}
