/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/pair.h"

#include <stdlib.h>

/* The captured messages whose graphs have not been seen to run, in the order of their capture. */
static TAILQ_HEAD(, queued_message) unlaunched = TAILQ_HEAD_INITIALIZER(unlaunched);

static const char starvation[] = "the peer's request was freed, or failed, or its graph was "
                                 "destroyed, before as many messages had passed";

bool pair_add(struct call *call, struct queued_message *message)
{
    message->pairing = malloc(sizeof *message->pairing);
    if (!message->pairing) {
        return call_out_of_memory(call);
    }
    *message->pairing = (struct pairing){
        .comm = message->queued.base.comm,
        .message = message->given,
        .size = message->size,
        .is_send = message->queued.base.is_send,
        .endpoint = !message->is_in_place && !message->is_pageable ? message->endpoint : NULL,
        .gpu = message->buffer.context.device && !message->buffer.is_managed
                   ? message->queued.stream->gpu.name
                   : 0,
        .is_optional = !message->queued.is_persistent,
        .parks = message->parks,
        .is_captured = message->queued.capture != 0,
        .is_on_device = message->is_on_device,
        .has_rounds = true};
    return true;
}

static void take_envelope(struct queued_message *message)
{
    const struct pairing *pairing = message->pairing;
    struct comm *comm = message->queued.base.comm;
    message->message.comm = pairing->message.comm;
    message->message.peer = pairing->message.peer;
    message->message.tag = pairing->message.tag;
    message->member = comm_route(comm, pairing->message.peer);
    message->leader_comm = stream_comm_of(comm)->inner_comm;
    message->queued.base.status = pairing->status;
    message->pair_phase = PAIR_ADDRESSED;
}

void pair_settle(struct queued_message *message)
{
    take_envelope(message);
    pairing_bind(message->pairing);
    if (message_is_on_channel(message)) {
        message->parks = message->pairing->parks;
    }
    message->pair_phase = PAIR_SETTLED;
}

static void raise_error(struct queued_message *message, int error_class, const char *reason)
{
    queued_finish(&message->queued, message_raise(message, error_class, reason));
}

static void unlist(struct queued_message *message)
{
    TAILQ_REMOVE(&unlaunched, message, unlaunched_link);
    message->pair_phase = PAIR_BEGUN;
}

/* All of a graph's messages will follow its first, and must match in their order. */
static void begin_graph(uint64_t capture)
{
    for (struct queued_message *next = TAILQ_FIRST(&unlaunched), *message; (message = next);) {
        next = TAILQ_NEXT(message, unlaunched_link);
        if (message->queued.capture == capture) {
            unlist(message);
            pairing_begin(message->pairing);
            if (!message->queued.is_awaited) {
                raise_error(message, MPI_ERR_REQUEST,
                            "the graph lacks this request's MPIX_Wait_enqueue");
            }
        }
    }
}

static void watch_for_launch(struct queued_message *message, bool is_retired)
{
    if (message->pair_phase == PAIR_NEW) {
        TAILQ_INSERT_TAIL(&unlaunched, message, unlaunched_link);
        message->pair_phase = PAIR_UNLAUNCHED;
    }
    if (is_retired) {
        unlist(message);
    } else if (message_is_reached(message)) {
        begin_graph(message->queued.capture);
    }
}

/* A bound run asks only once its peer has closed, and one whose pair has failed always does. */
static enum step_result release_starved(struct queued_message *message)
{
    struct pairing *pairing = message->pairing;
    bool has_died = pairing->state == PAIRING_CHANNEL && channel_check_death(pairing->channel);
    if (!message_is_asking(message)) {
        bool is_well = pairing->state == PAIRING_CHANNEL && !has_died && !message->failure &&
                       !message->is_abandoned;
        return is_well ? STEP_ASLEEP : message_rest(message);
    }
    message->failure = pairing->state == PAIRING_FAILED ? failure_reason(&pairing->failure)
                       : has_died                       ? node_death_reason
                                                        : starvation;
    int error_class = pairing->failure.error_class;
    raise_error(message, error_class ? error_class : MPI_ERR_OTHER, message->failure);
    agate_endpoint_command(message->endpoint, NULL, 0, 0, true);
    return STEP_WORKED;
}

/* Returns whether a captured one's first round is due. A send knows its envelope with no answer. */
static bool address(struct queued_message *message)
{
    const struct pairing *pairing = message->pairing;
    if (message->pair_phase == PAIR_BEGUN &&
        (pairing->is_send || pairing->state != PAIRING_PENDING)) {
        take_envelope(message);
    }
    return message->pair_phase == PAIR_ADDRESSED && message->rounds == 0 &&
           pairing->state != PAIRING_FAILED;
}

static bool step_retired(struct queued_message *message, enum step_result *result)
{
    struct pairing *pairing = message->pairing;
    pairing_abandon(pairing);
    if (pairing_poll(pairing) == PAIRING_PENDING) {
        *result = streams_are_stopping ? STEP_QUIET : STEP_ASLEEP;
        return true;
    }
    address(message);
    if (pairing->state == PAIRING_CHANNEL) {
        channel_close(pairing->channel);
    }
    message->queued.is_released = pairing->state != PAIRING_PROXY;
    return false;
}

bool pair_step(struct queued_message *message, enum step_result *result)
{
    struct pairing *pairing = message->pairing;
    bool is_retired = queued_is_retired(&message->queued);
    if (message->pair_phase <= PAIR_UNLAUNCHED) {
        watch_for_launch(message, is_retired);
    }
    if (is_retired) {
        return step_retired(message, result);
    }
    *result = STEP_QUIET;
    pairing_poll(pairing);
    if (address(message)) {
        return false;
    }
    if (message->pair_phase != PAIR_SETTLED) {
        if (pairing->state == PAIRING_PENDING || message_is_busy(message)) {
            *result = message_is_reached(message) ? STEP_POLLING : STEP_QUIET;
            return true;
        }
        pair_settle(message);
        if (pairing->state == PAIRING_CHANNEL) {
            report_count(ROUTE_STREAM_NODE, pairing->size);
        }
    }
    if (pairing->state == PAIRING_PROXY && !message->failure) {
        return false;
    }
    if (pairing->state == PAIRING_CHANNEL && message_is_abandoned(message)) {
        channel_close(pairing->channel);
    }
    *result = release_starved(message);
    return true;
}

bool pair_is_starved(struct queued_message *message)
{
    uint64_t theirs;
    if (message->is_stalled && message->pairing && !message->failure &&
        pairing_peer_has_stopped(message->pairing, &theirs) && theirs < message->rounds) {
        message->failure = starvation;
    }
    return message->failure;
}

enum step_result pair_conclude(struct queued_message *message)
{
    struct queued *queued = &message->queued;
    if (message->is_abandoned) { /* the stream may have yet to get to where its run was to be */
        message_open_gate(message);
    }
    queued->is_over = !message->pairing || pairing_stop(message->pairing, message->rounds);
    return queued->is_over ? STEP_WORKED : streams_are_stopping ? STEP_POLLING : STEP_ASLEEP;
}
