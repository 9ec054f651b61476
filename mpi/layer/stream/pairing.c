/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/pairing.h"

#include "core/engine.h"
#include "core/progress.h"
#include "mem/contents.h"
#include "stream/persistent.h"
#include "stream/stream_comm.h"
#include "stream/teardown.h"

#include <stdlib.h>

struct offer {
    uint64_t size;
    int tag; /* on `inner`: of the answer, and one more for the pair's messages */
    int has_channel;
    struct channel_offer channel;
};

enum answer { ANSWER_TOO_LONG, ANSWER_PROXY, ANSWER_WAITING, ANSWER_POLLING };

struct pairing {
    struct stream_persistent *persistent; /* NULL once it is over */
    struct channel *channel;
    struct offer offer;
    int answer;
    MPI_Request incoming, outgoing;
};

static size_t size_of(const struct message *message)
{
    return (size_t) message->count * (size_t) type_size(message->type);
}

static int next_tag(struct stream_comm *stream_comm)
{
    return (int) (stream_comm->pairs++ % (unsigned) (engine.tag_bound / 2) * 2);
}

static int begin(struct pairing *pairing)
{
    struct stream_comm *stream_comm = stream_comm_of(pairing->persistent->base.comm);
    const struct message *message = &pairing->persistent->args.message;
    struct offer *offer = &pairing->offer;
    if (!pairing->persistent->base.is_send) {
        return REAL(MPI_Irecv)(offer, sizeof *offer, MPI_BYTE, message->peer, message->tag,
                               stream_comm->offers, &pairing->incoming);
    }
    offer->size = size_of(message);
    offer->tag = next_tag(stream_comm);
    pairing->channel =
        channel_offer(pairing->persistent->base.comm, message, offer->size, &offer->channel);
    offer->has_channel = pairing->channel != NULL;
    int error = REAL(MPI_Irecv)(&pairing->answer, 1, MPI_INT, message->peer, offer->tag,
                                stream_comm->inner, &pairing->incoming);
    return error != MPI_SUCCESS
               ? error
               : REAL(MPI_Isend)(offer, sizeof *offer, MPI_BYTE, message->peer, message->tag,
                                 stream_comm->offers, &pairing->outgoing);
}

static int answer(struct pairing *pairing, const MPI_Status *status)
{
    struct stream_persistent *persistent = pairing->persistent;
    const struct offer *offer = &pairing->offer;
    bool fits = offer->size <= size_of(&persistent->args.message);
    if (fits && offer->has_channel) {
        pairing->channel = channel_accept(persistent->base.comm, &persistent->args.message,
                                          status->MPI_SOURCE, offer->size, &offer->channel);
    }
    pairing->answer = !fits                     ? ANSWER_TOO_LONG
                      : !pairing->channel       ? ANSWER_PROXY
                      : pairing->channel->polls ? ANSWER_POLLING
                                                : ANSWER_WAITING;
    if (pairing->channel) {
        channel_enlist(pairing->channel);
    }
    if (fits) {
        persistent->args.message.peer = persistent->status.MPI_SOURCE = status->MPI_SOURCE;
        persistent->status.MPI_TAG = status->MPI_TAG;
        REAL(MPI_Status_set_elements_x)(&persistent->status, MPI_BYTE, (MPI_Count) offer->size);
    }
    return REAL(MPI_Isend)(&pairing->answer, 1, MPI_INT, status->MPI_SOURCE, offer->tag,
                           stream_comm_of(persistent->base.comm)->inner, &pairing->outgoing);
}

static void settle(struct call *call, struct pairing *pairing)
{
    struct stream_persistent *persistent = pairing->persistent;
    struct stream_comm *stream_comm = stream_comm_of(persistent->base.comm);
    if (pairing->answer < ANSWER_WAITING) {
        channel_destroy(pairing->channel);
    } else {
        persistent->channel = pairing->channel;
    }
    if (pairing->answer == ANSWER_TOO_LONG) {
        call_fail(call, MPI_ERR_TRUNCATE, "a send is longer than the receive that it matches");
        return;
    }
    if (!persistent->channel &&
        comm_route(persistent->base.comm, persistent->args.message.peer) != NO_MEMBER) {
        report_count(ROUTE_STREAM_NO_CHANNEL, pairing->offer.size);
    }
    persistent->is_matched = true;
    persistent->args.message.comm = stream_comm->inner;
    persistent->args.message.tag = pairing->offer.tag + 1;
    if (persistent->channel && persistent->base.is_send) {
        channel_enlist(persistent->channel);
        if (!call_check(call,
                        channel_confirm(persistent->channel, pairing->answer == ANSWER_POLLING))) {
            channel_close(persistent->channel);
        }
    }
}

/* The peer may have mapped the channel, so that is left alone. */
static void abandon(struct pairing *pairing)
{
    if (pairing->incoming != MPI_REQUEST_NULL) {
        REAL(MPI_Cancel)(&pairing->incoming);
        REAL(MPI_Wait)(&pairing->incoming, MPI_STATUS_IGNORE);
    }
    if (pairing->outgoing != MPI_REQUEST_NULL) {
        REAL(MPI_Request_free)(&pairing->outgoing);
    }
    pairing->persistent = NULL;
}

static void check(struct call *call, struct pairing *pairing, int error)
{
    if (error != MPI_SUCCESS) {
        if (call->error == MPI_SUCCESS) {
            call->error = stream_comm_raise(pairing->persistent->base.comm, call->name, error);
        }
        abandon(pairing);
    }
}

static void advance(struct call *call, struct pairing *pairing)
{
    const struct stream_persistent *persistent = pairing->persistent;
    call->subject = comm_subject(persistent->base.comm);
    bool is_lost = comm_has_lost(persistent->base.comm, persistent->args.message.peer);
    bool is_listening = pairing->incoming != MPI_REQUEST_NULL;
    int done = 0;
    MPI_Status status;
    int error =
        REAL(MPI_Test)(is_listening ? &pairing->incoming : &pairing->outgoing, &done, &status);
    if (error == MPI_SUCCESS && done && !is_listening) {
        settle(call, pairing);
        pairing->persistent = NULL;
    } else if (error == MPI_SUCCESS && done && !persistent->base.is_send) {
        error = answer(pairing, &status);
    } else if (error == MPI_SUCCESS && !done && is_lost) {
        call_fail(call, MPI_ERR_OTHER, node_death_reason);
        abandon(pairing);
    }
    check(call, pairing, error);
}

/* Marks each as active meanwhile, which finds one that is given twice. */
static bool gather(struct call *call, int count, const MPI_Request *requests,
                   struct pairing *pairings)
{
    int taken = 0;
    for (; taken < count; taken++) {
        struct stream_persistent *persistent = stream_persistent_find(call, requests[taken]);
        if (!persistent || persistent->is_matched || persistent->is_queued) {
            call_fail(call, MPI_ERR_REQUEST, "a request is matched already, or is given twice");
            break;
        }
        persistent->is_queued = true;
        pairings[taken].persistent = persistent;
        pairings[taken].incoming = pairings[taken].outgoing = MPI_REQUEST_NULL;
    }
    for (int i = 0; i < taken; i++) {
        pairings[i].persistent->is_queued = false;
    }
    return taken == count;
}

static void pair_all(struct call *call, int count, struct pairing *pairings)
{
    for (int i = 0; i < count; i++) {
        struct stream_persistent *persistent = pairings[i].persistent;
        if (persistent->args.message.peer == MPI_PROC_NULL) {
            persistent->is_matched = true;
            persistent->status.MPI_SOURCE = MPI_PROC_NULL;
            pairings[i].persistent = NULL;
        } else {
            check(call, &pairings[i], begin(&pairings[i]));
        }
    }
    struct backoff backoff = {0};
    for (bool is_open = true; is_open;) {
        progress_step(&backoff);
        is_open = false;
        for (int i = 0; i < count; i++) {
            if (pairings[i].persistent) {
                advance(call, &pairings[i]);
                is_open = true;
            }
        }
    }
}

void pair_requests(struct call *call, int count, const MPI_Request *requests)
{
    struct pairing *pairings = calloc((size_t) count + 1, sizeof *pairings);
    if (!pairings) {
        call_out_of_memory(call);
        call_refuse(call);
    } else if (gather(call, count, requests, pairings)) {
        pair_all(call, count, pairings);
    }
    free(pairings);
}
