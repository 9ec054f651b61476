/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/start.h"

#include "stream/bounce.h"
#include "stream/collective.h"
#include "stream/graph.h"
#include "stream/group.h"
#include "stream/pair.h"
#include "stream/persistent.h"
#include "stream/proxy.h"
#include "stream/recv.h"
#include "stream/runs.h"
#include "stream/send.h"
#include "stream/staged_message.h"
#include "transport/net.h"

#include <stdlib.h>

/* A message to or from MPI_PROC_NULL is over at once, and queues nothing. */
static enum request_progress progress_null(struct queued *queued)
{
    (void) queued;
    return REQUEST_COMPLETE;
}

static void destroy_null(struct queued *queued)
{
    free(queued);
}

static const struct queued_ops null_ops = {.progress = progress_null, .destroy = destroy_null};

static struct queued *create_null(struct call *call, const struct submission *submission)
{
    struct queued *queued = malloc(sizeof *queued);
    if (!queued) {
        call_out_of_memory(call);
        return NULL;
    }
    queued_init(queued, &null_ops, call->name, submission->comm, submission->queue, 0);
    queued->base.status.MPI_SOURCE = MPI_PROC_NULL;
    queued->is_done = true;
    return queued;
}

static bool mark(struct call *call, const struct queued_message *message, agate_stream_t *on)
{
    return call_check(call, agate_stream_write_value(on, &message->signal->reached, 1));
}

static void reserve(struct queued_message *message, struct queue *queue)
{
    message->queued.base.is_send ? queued_send_reserve(message, queue)
                                 : queued_recv_reserve(message, queue);
}

/* A captured receive from a member is most likely bound to a channel, and so needs no mark. */
static bool start_on_endpoint(struct call *call, const struct submission *submission,
                              struct queued_message *message, bool is_blocking, MPI_Status *status)
{
    struct queued *queued = &message->queued;
    bool is_send = queued->base.is_send, is_captured = submission->capture != 0;
    if (is_captured && (!pair_add(call, message) ||
                        !graph_hold(call, submission->capture, submission->stream, queued))) {
        return false;
    }
    reserve(message, submission->queue);
    message->has_mark = !is_send && !is_blocking && !(is_captured && message->member != NO_MEMBER);
    if ((is_send || is_blocking) && !messages_launch(call, &message, 1, submission->on)) {
        message_open_gate(message);
        return false;
    }
    if (message->has_mark && !mark(call, message, submission->on)) {
        return false;
    }
    if (is_blocking) {
        message_note_wait(message, status);
    }
    if (is_captured) {
        pairing_prepare(message->pairing);
    }
    proxy_post(queued);
    if (is_blocking && !is_captured) {
        proxy_await(queued);
    }
    return true;
}

static struct queued *start_one(struct call *call, const struct submission *submission,
                                struct message *given, bool is_send, bool is_blocking,
                                MPI_Status *status)
{
    struct buffer buffer;
    struct queued_message *message = NULL;
    if (given->peer == MPI_PROC_NULL) {
        struct queued *queued = message_check(call, given, submission->comm, is_send)
                                    ? create_null(call, submission)
                                    : NULL;
        if (queued && status != MPI_STATUS_IGNORE) {
            *status = queued->base.status;
        }
        return queued;
    }
    if (!is_send && (given->peer == MPI_ANY_SOURCE || given->tag == MPI_ANY_TAG) &&
        !submission_refuse_capture(call, submission,
                                   "a captured receive is matched once, so it takes no wildcard")) {
        return NULL;
    }
    if (message_suits_endpoint(call, submission, given, is_send, &buffer)) {
        message = is_send ? queued_send_create(call, submission, given, &buffer,
                                               is_blocking ? FORM_BLOCKING : FORM_NONBLOCKING)
                          : queued_recv_create(call, submission, given, &buffer);
    }
    if (message && !start_on_endpoint(call, submission, message, is_blocking, status)) {
        queued_release(&message->queued);
        return NULL;
    }
    if (message || call->error != MPI_SUCCESS) {
        return (struct queued *) message;
    }
    struct staged *staged = staged_message_start(call, submission, given, is_send, NULL);
    if (staged && is_blocking) {
        staged_await(call, staged, submission, status);
    }
    return (struct queued *) staged;
}

/* The handle is made first, since the start cannot be taken back. */
void start_message(struct call *call, struct message *message, bool is_send, MPI_Request *request,
                   MPI_Status *status)
{
    struct submission submission = {0};
    struct request placeholder = {0};
    if (!submission_begin(call, comm_find(message->comm), &submission)) {
        call_refuse(call);
        return;
    }
    struct queued *queued = !request || call_attach_handle(call, &placeholder)
                                ? start_one(call, &submission, message, is_send, !request, status)
                                : NULL;
    if (!queued) {
        handle_detach(placeholder.handle);
        call_refuse(call);
    } else if (request) {
        queued->base.free_refusal =
            queued->base.refusal || is_send || queued->ops == &null_ops
                ? queued->base.refusal
                : "a queued receive reaches its buffer only when it is waited for";
        handle_move(queued->base.handle = placeholder.handle, &queued->base);
        *request = placeholder.handle->value;
    } else {
        bounce_end_burst(submission.queue);
        queued_release(queued);
    }
    submission_end(&submission);
}

void start_collective(struct call *call, const struct coll_args *args)
{
    struct submission submission = {0};
    if (submission_begin(call, comm_find(args->comm), &submission)) {
        collective_enqueue(call, &submission, args);
        submission_end(&submission);
    } else {
        call_refuse(call);
    }
}

static bool may_start(struct call *call, struct stream_persistent *persistent,
                      const struct submission *submission)
{
    const struct queued_message *message = persistent->repeating;
    if (persistent->is_queued || persistent->request->active) {
        return call_fail(call, MPI_ERR_REQUEST,
                         "a request is active already; call MPIX_Wait_enqueue first");
    }
    if (!persistent->is_matched) {
        return call_fail(call, MPI_ERR_REQUEST, "a request is not matched; call MPIX_Match first");
    }
    if (message && (message->is_abandoned || message->failure)) {
        return message->failure ? call_fail(call, MPI_ERR_OTHER, message->failure)
                                : call_fail(call, MPI_ERR_REQUEST,
                                            "an earlier message of this request has failed");
    }
    if (!message && persistent->number == 0 && persistent->message.peer != MPI_PROC_NULL) {
        return submission_refuse_capture(call, submission,
                                         "no kernel on the stream can move the message's buffer");
    }
    return submission->capture == 0 || graph_hold(call, submission->capture, submission->stream,
                                                  message ? &persistent->repeating->queued : NULL);
}

/* Ranks may list their collectives in any order, but must run them in the same. */
static void insert_collective(struct stream_persistent **link, struct stream_persistent *added)
{
    while (*link && (*link)->number < added->number) {
        link = &(*link)->next_to_start;
    }
    added->next_to_start = *link;
    *link = added;
}

/* Returns them all as a list with the collectives first, or NULL if one may not be started. */
static struct stream_persistent *activate_all(struct call *call, int count,
                                              const MPI_Request *requests,
                                              struct submission *submission)
{
    struct stream_persistent *list = NULL, *messages = NULL, **end = &messages;
    int taken = 0;
    for (; taken < count; taken++) {
        struct stream_persistent *persistent =
            stream_persistent_find(call, requests[taken], submission);
        if (!persistent || !may_start(call, persistent, submission)) {
            break;
        }
        persistent->capture = submission->capture;
        stream_persistent_set_queued(persistent, true);
        if (persistent->number > 0) {
            insert_collective(&list, persistent);
        } else {
            *end = persistent;
            end = &persistent->next_to_start;
        }
    }
    *end = NULL;
    for (end = &list; *end;) {
        end = &(*end)->next_to_start;
    }
    *end = messages;
    for (struct stream_persistent *each = list; taken < count && each; each = each->next_to_start) {
        stream_persistent_set_queued(each, false);
    }
    return taken == count ? list : NULL;
}

/* It runs on a stream of its own, so that the program's goes on until the wait. */
static void fork_collective(struct call *call, struct stream_persistent *persistent,
                            struct submission submission)
{
    struct group *group = submission.stream_comm->group;
    if (!group_fork(call, group) ||
        !((submission.queue = stream_queue(submission.stream, group->side)) ||
          call_out_of_memory(call)) ||
        !call_check(call, agate_event_record(persistent->event, submission.on)) ||
        !call_check(call, agate_stream_wait_event(group->side, persistent->event))) {
        call_refuse(call);
        return;
    }
    agate_stream_t *origin = submission.on;
    submission.on = group->side;
    collective_enqueue(call, &submission, &persistent->args);
    agate_status_t status = agate_event_record(persistent->event, group->side);
    if (!call_check(call, status) && status == AGATE_SUCCESS) { /* a capture must end joined */
        agate_stream_wait_event(origin, persistent->event);
    }
}

static void begin_round(struct call *call, struct stream_persistent *persistent,
                        const struct submission *submission)
{
    struct queued_message *message = persistent->repeating;
    bool is_send = persistent->request->is_send;
    if (persistent->lacks_channel) {
        report_count(ROUTE_STREAM_NO_CHANNEL, persistent->size);
    }
    if (persistent->number > 0) {
        fork_collective(call, persistent, *submission);
    } else if (!message) {
        persistent->staged = (struct queued *) staged_message_start(
            call, submission, &persistent->message, is_send, &persistent->status);
    } else {
        report_expect(message->pairing->offer.is_on_device ? ROUTE_STREAM_DEVICE
                                                           : ROUTE_STREAM_PROXY,
                      persistent->size);
        reserve(message, submission->queue);
        message->is_started = is_send || mark(call, message, submission->on);
        proxy_rouse();
    }
}

/* On a channel, a send does all its work when it is started, and a receive when it is awaited. */
static void start_request(struct call *call, struct runs *runs,
                          struct stream_persistent *persistent)
{
    struct comm *comm = persistent->request->comm;
    struct call part = call_part(call, comm);
    struct submission submission = runs->submission;
    struct queued_message *message = persistent->repeating;
    bool is_null = persistent->number == 0 && persistent->message.peer == MPI_PROC_NULL;
    if (message && message_is_on_channel(message)) {
        report_count(ROUTE_STREAM_NODE, persistent->size);
    } else if (!is_null && submission_begin(&part, comm, &submission)) {
        begin_round(&part, persistent, &submission);
        submission_end(&submission);
    }
    stream_persistent_set_queued(persistent, part.error == MPI_SUCCESS);
    call_end_part(call, &part);
    if (persistent->is_queued && message && persistent->request->is_send) {
        runs_add(call, runs, message);
    }
}

/* The requests of one call may take different routes, so each but the last gets its own account. */
static void start_counted(struct call *call, struct runs *runs,
                          struct stream_persistent *persistent)
{
    struct account account = report_renew_account((struct account){report_account.call, 0});
    struct account outer = report_enter(account);
    start_request(call, runs, persistent);
    report_leave(outer);
    report_give_time(account);
}

static void note_start(struct queued_message *message, int error)
{
    if (error != MPI_SUCCESS) {
        message->is_started = false;
        stream_persistent_set_queued(message->owner, false);
    }
}

/* No collective is started after one that has failed, since that would change their order. */
void start_persistent(struct call *call, int count, const MPI_Request *requests)
{
    struct runs runs;
    runs.then = note_start;
    runs.submission = (struct submission){0};
    runs.count = 0;
    struct stream_persistent *first = activate_all(call, count, requests, &runs.submission);
    for (struct stream_persistent *each = first; each; each = each->next_to_start) {
        if (each->number == 0 || call->error == MPI_SUCCESS) {
            (layer.report && each->next_to_start ? start_counted : start_request)(call, &runs,
                                                                                  each);
        } else {
            stream_persistent_set_queued(each, false);
        }
    }
    runs_flush(call, &runs);
    if (count == 1 && first && !first->is_queued && first->number == 0) {
        call_refuse(call);
    }
}
