/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/match.h"

#include "mem/contents.h"
#include "stream/pair.h"
#include "stream/persistent.h"
#include "stream/proxy.h"
#include "stream/recv.h"
#include "stream/runs.h"
#include "stream/send.h"

#include <stdlib.h>

struct end {
    struct stream_persistent *persistent; /* NULL if it has no peer to wait for */
    struct queued_message *repeating;     /* NULL if its messages are staged */
    struct pairing *pairing, own_pairing;
};

/* A channel's second copy costs a pair less than the proxy would: up to this size, and at any size
 * where the proxy's round trip makes a time-sliced GPU switch again. */
enum { LONGEST_ON_POLLED_CHANNEL = 20 << 20 };

static void add_pairing(struct call *call, struct queued_message *message, bool always_parks)
{
    bool is_send = message->queued.base.is_send;
    bool prefers_channel = always_parks || message->size <= LONGEST_ON_POLLED_CHANNEL;
    if (is_send && !prefers_channel) {
        queued_send_try_in_place(message);
    }
    if (pair_add(call, message) && prefers_channel) {
        message->pairing->is_optional = is_send && queued_send_may_be_in_place(message);
        message->pairing->parks = always_parks;
    }
}

static void describe(struct call *call, struct end *end, struct submission *submission)
{
    struct message *given = &end->persistent->message;
    bool is_send = end->persistent->request->is_send;
    struct buffer buffer;
    submission->capture = 0; /* nothing is queued */
    if (message_suits_endpoint(call, submission, given, is_send, &buffer)) {
        end->repeating = is_send
                             ? queued_send_create(call, submission, given, &buffer, FORM_PERSISTENT)
                             : queued_recv_create(call, submission, given, &buffer);
    }
    if (end->repeating) {
        queued_make_persistent(&end->repeating->queued);
        end->repeating->queued.call = is_send ? "MPIX_Start_enqueue" : "MPIX_Wait_enqueue";
        end->repeating->queued.base.account.number = 0; /* each start is counted by itself */
        end->repeating->has_mark = true;
        end->repeating->owner = end->persistent;
        add_pairing(call, end->repeating, submission->stream_comm->parks);
    }
    end->own_pairing = (struct pairing){.comm = submission->comm,
                                        .message = *given,
                                        .size = (size_t) given->count * type_size(given->type),
                                        .is_send = is_send};
    end->pairing = end->repeating ? end->repeating->pairing : &end->own_pairing;
}

/* Marks each as active meanwhile, which finds one that is given twice. */
static bool gather(struct call *call, int count, const MPI_Request *requests, struct end *ends)
{
    int taken = 0;
    for (; taken < count && call->error == MPI_SUCCESS; taken++) {
        struct submission submission = {0};
        struct stream_persistent *persistent =
            stream_persistent_find(call, requests[taken], &submission);
        if (!persistent || persistent->is_queued ||
            (persistent->is_matched && persistent->number == 0)) {
            call_fail(call, MPI_ERR_REQUEST, "a request is matched already, or is given twice");
            break;
        }
        persistent->is_queued = true;
        ends[taken].persistent = persistent;
        if (!persistent->is_matched && persistent->message.peer != MPI_PROC_NULL) {
            describe(call, &ends[taken], &submission);
        }
    }
    for (int i = 0; i < taken; i++) {
        ends[i].persistent->is_queued = false;
        if (call->error != MPI_SUCCESS && ends[i].repeating) {
            queued_release(&ends[i].repeating->queued);
        }
    }
    return call_refuse(call) == MPI_SUCCESS;
}

static void settle(struct call *call, struct end *end)
{
    struct stream_persistent *persistent = end->persistent;
    struct pairing *pairing = end->pairing;
    if (end->repeating) {
        pair_settle(end->repeating);
    }
    if (end->repeating && pairing->is_send && pairing->state == PAIRING_PROXY) {
        queued_send_try_in_place(end->repeating);
    }
    if (pairing->state == PAIRING_FAILED) {
        struct call part = call_part(call, pairing->comm);
        if (call->error == MPI_SUCCESS) {
            call_fail(&part, pairing->failure.error_class, failure_reason(&pairing->failure));
        }
        call_end_part(call, &part);
        end->repeating ? queued_release(&end->repeating->queued) : pairing_release(pairing);
        return;
    }
    persistent->lacks_channel = pairing->state == PAIRING_PROXY && pairing->is_send &&
                                comm_route(pairing->comm, pairing->message.peer) != NO_MEMBER &&
                                !(end->repeating && end->repeating->is_in_place);
    persistent->size = pairing->size;
    persistent->is_matched = true;
    persistent->status = pairing->status;
    persistent->repeating = end->repeating;
    if (end->repeating) {
        proxy_post(&end->repeating->queued);
    } else {
        persistent->message = pairing->message;
    }
}

static void match_all(struct call *call, int count, struct end *ends)
{
    for (struct end *end = ends; end < ends + count; end++) {
        if (end->pairing) {
            pairing_prepare(end->pairing);
            pairing_begin(end->pairing);
        } else if (end->persistent && !end->persistent->is_matched) {
            end->persistent->is_matched = true;
            end->persistent->status.MPI_SOURCE = MPI_PROC_NULL;
        }
    }
    report_give_time(report_keep_account()); /* none of it was a wait for other ranks */
    struct backoff backoff = {0};
    for (bool is_open = true; is_open; progress_step(&backoff)) {
        is_open = false;
        for (struct end *end = ends; end < ends + count; end++) {
            if (end->pairing && pairing_poll(end->pairing) != PAIRING_PENDING) {
                settle(call, end);
                end->pairing = NULL;
            }
            if (end->pairing && !is_open) {
                const struct message *given = &end->persistent->message;
                activity_describe(
                    (struct counterpart){end->pairing->is_send ? ROLE_SEND : ROLE_RECEIVE,
                                         given->peer, given->tag, given->comm},
                    true, NULL);
                is_open = true;
            }
        }
    }
    report_note_match();
}

void match_requests(struct call *call, int count, const MPI_Request *requests)
{
    struct end *ends = calloc((size_t) count, sizeof *ends);
    if (!ends) {
        call_out_of_memory(call);
        call_refuse(call);
    } else if (gather(call, count, requests, ends)) {
        match_all(call, count, ends);
    }
    free(ends);
}
