/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/submission.h"

#include "core/progress.h"
#include "stream/channel.h"
#include "stream/graph.h"
#include "stream/proxy.h"

#include <stdio.h>

bool submission_check(struct call *call, struct comm *comm, struct submission *submission)
{
    if (comm && comm == submission->comm) {
        return true;
    }
    struct stream_comm *stream_comm = stream_comm_of(comm);
    struct stream *stream = stream_comm ? stream_comm->stream : NULL;
    if (!stream_accepts_work(call, stream) || !stream) {
        return false;
    }
    *submission = (struct submission){
        comm, stream_comm, stream, stream_queue(stream, NULL), stream->agate, 0};
    return submission->queue
               ? call_check(call, agate_stream_get_capture(stream->agate, &submission->capture))
               : call_out_of_memory(call);
}

bool submission_begin(struct call *call, struct comm *comm, struct submission *submission)
{
    if (!submission_check(call, comm, submission)) {
        return false;
    }
    struct stream *stream = submission->stream;
    if (graphs_review(false)) {
        proxy_rouse();
    }
    queued_reap(stream, false);
    channels_tidy();
    pthread_mutex_lock(&submission->queue->order);
    if (!stream->has_waits) {
        stream->has_waits = true;
        progress_wake(NO_MEMBER);
    }
    return true;
}

void submission_end(struct submission *submission)
{
    pthread_mutex_unlock(&submission->queue->order);
}

bool submission_refuse_capture(struct call *call, const struct submission *submission,
                               const char *reason)
{
    if (submission->capture != 0) {
        char text[MPI_MAX_ERROR_STRING];
        snprintf(text, sizeof text, "this cannot be captured into a graph: %s", reason);
        call_fail(call, MPI_ERR_UNSUPPORTED_OPERATION, text);
    }
    return submission->capture == 0;
}
