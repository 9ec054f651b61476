/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/wait.h"

#include "stream/bounce.h"
#include "stream/graph.h"
#include "stream/persistent.h"
#include "stream/proxy.h"
#include "stream/runs.h"
#include "stream/staged.h"

/* Its capture has failed, or has ended without the wait and been destroyed. */
static bool has_lost_graph(const struct queued *queued)
{
    return queued->capture != 0 && !graph_is_alive(queued->capture);
}

static bool may_await(struct call *call, MPI_Request handle, struct submission *submission)
{
    if (handle == MPI_REQUEST_NULL) {
        return true;
    }
    struct request *request = handle_find(handle);
    const struct queued *queued = queued_of(request);
    const struct stream_persistent *persistent = stream_persistent_of(request);
    if (!queued && !persistent) {
        return call_fail(call, MPI_ERR_REQUEST, "a request was not queued on a stream");
    }
    call->subject = comm_subject(request->comm);
    if (queued ? !submission_check(call, request->comm, submission)
               : !stream_persistent_find(call, handle, submission)) {
        return false;
    }
    bounce_end_burst(submission->queue);
    bool has_work = queued ? queued->ops->step && !has_lost_graph(queued) : persistent->is_queued;
    return !has_work || submission->capture == (queued ? queued->capture : persistent->capture) ||
           call_fail(call, MPI_ERR_UNSUPPORTED_OPERATION,
                     "a request's start and its wait must be captured into the same graph, or "
                     "neither");
}

static void note_run(struct queued_message *message, int error)
{
    struct queued *queued = &message->queued;
    if (error != MPI_SUCCESS) {
        /* The stream will not wait, so the program cannot tell how long the status must last. */
        queued_set_status(queued, MPI_STATUS_IGNORE);
        queued->is_lost = message->is_abandoned = true;
        proxy_rouse();
    }
    message->is_started = false;
    if (!queued->is_repeating) {
        proxy_await(queued);
    }
    if (!queued->is_persistent) {
        request_destroy(&queued->base);
    }
}

/* MPI_Test has queued its run on another stream already. */
static void follow_host_run(struct call *call, struct queued_message *message)
{
    struct call part = call_part(call, message->queued.base.comm);
    const struct stream *stream = message->queued.stream;
    agate_event_t *event = NULL;
    if (call_check(&part, agate_event_create(&event)) &&
        call_check(&part, agate_event_record(event, stream->side))) {
        call_check(&part, agate_stream_wait_event(stream->agate, event));
    }
    agate_event_destroy(event);
    note_run(message, part.error);
    call_end_part(call, &part);
}

static void await_message(struct call *call, struct runs *runs, struct queued_message *message)
{
    if (message->has_host_run) {
        follow_host_run(call, message);
    } else if (!message->queued.base.is_send || message->runs > 1) {
        runs_add(call, runs, message);
    } else {
        note_run(message, MPI_SUCCESS);
    }
}

/* Uses up a reference. */
static void await_staged(struct call *call, struct staged *staged, MPI_Status *status)
{
    struct call part = call_part(call, staged->queued.base.comm);
    struct submission submission = {0};
    if (submission_begin(&part, staged->queued.base.comm, &submission)) {
        staged_await(&part, staged, &submission, status);
        submission_end(&submission);
    }
    request_destroy(&staged->queued.base);
    call_end_part(call, &part);
}

static void await_queued(struct call *call, struct runs *runs, struct queued *queued,
                         MPI_Status *status)
{
    struct queued_message *message = queued_message_of(queued);
    if (has_lost_graph(queued)) {
        if (status != MPI_STATUS_IGNORE) {
            *status = EMPTY_STATUS;
        }
        request_destroy(&queued->base);
    } else if (message) {
        message_note_wait(message, status);
        await_message(call, runs, message);
    } else if (staged_of(queued)) {
        await_staged(call, staged_of(queued), status);
    } else {
        queued_set_status(queued, status);
        queued_write_status(queued);
        request_destroy(&queued->base);
    }
}

/* Its status has been known since it was matched. */
static void await_persistent(struct call *call, struct runs *runs,
                             struct stream_persistent *persistent, MPI_Status *status)
{
    bool is_queued = persistent && persistent->is_queued;
    if (status != MPI_STATUS_IGNORE) {
        *status = is_queued ? persistent->status : EMPTY_STATUS;
    }
    if (!is_queued) {
        return;
    }
    stream_persistent_set_queued(persistent, false);
    if (persistent->repeating) {
        await_message(call, runs, persistent->repeating);
    } else if (persistent->staged) {
        await_staged(call, staged_of(persistent->staged), MPI_STATUS_IGNORE);
        persistent->staged = NULL;
    } else if (persistent->number > 0) {
        struct comm *comm = persistent->request->comm;
        struct call part = call_part(call, comm);
        call_check(&part,
                   agate_stream_wait_event(stream_comm_of(comm)->stream->agate, persistent->event));
        call_end_part(call, &part);
    }
}

void enqueue_waits(struct call *call, int count, MPI_Request *requests, MPI_Status *statuses)
{
    struct submission submission = {0};
    for (int i = 0; i < count; i++) {
        if (!may_await(call, requests[i], &submission)) {
            call_refuse(call);
            return;
        }
    }
    struct runs runs;
    runs.then = note_run;
    runs.submission = submission;
    runs.count = 0;
    for (int i = 0; i < count; i++) {
        struct request *request = handle_find(requests[i]);
        MPI_Status *status = statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[i];
        if (queued_of(request)) {
            requests[i] = MPI_REQUEST_NULL;
            await_queued(call, &runs, queued_of(request), status);
        } else {
            await_persistent(call, &runs, stream_persistent_of(request), status);
        }
    }
    runs_flush(call, &runs);
}
