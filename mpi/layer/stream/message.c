/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/message.h"

#include "mem/hold.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A host buffer whose datatype has no layout is left to the library. */
bool message_suits_endpoint(struct call *call, const struct submission *submission,
                            struct message *given, bool is_send, struct buffer *buffer)
{
    struct operand operand = message_operand(given);
    call_locate_quietly(call, &operand, buffer);
    if (!message_check(call, given, submission->comm, is_send) ||
        !submission->stream->has_endpoints) {
        return false;
    }
    if (!call_find_type(call, &operand, buffer)) {
        return call->error == MPI_SUCCESS;
    }
    if ((!buffer->type->layout && !buffer->context.device) || !call_describe(call, buffer)) {
        return false;
    }
    if (buffer->context.device && !stream_reaches(submission->stream, &buffer->region)) {
        region_release(&buffer->region);
        return false;
    }
    return true;
}

/* The kernel of a pageable receive only brings device data to the ring. */
static agate_status_t create_endpoint(struct queued_message *message)
{
    const struct stream *stream = message->queued.stream;
    agate_endpoint_options_t options = AGATE_SIZED(agate_endpoint_options_t);
    options.unpack = !message->queued.base.is_send;
    options.mailbox = &message->signal->mailbox;
    options.state = message->signal->state;
    if (!message->is_pageable) {
        options.base = message->buffer.region.base;
        options.layout = message->buffer.region.layout;
        options.size = message->size;
    } else if (options.unpack) {
        options.base = stream->ring.memory;
        options.size = MIN(message->size, stream->ring.span.size);
    }
    return agate_endpoint_create(stream->agate, &options, &message->endpoint);
}

bool message_init(struct call *call, struct queued_message *message, const struct queued_ops *ops,
                  const struct submission *submission, const struct message *given,
                  struct buffer *buffer, bool is_send)
{
    struct stream *stream = submission->stream;
    queued_init(&message->queued, ops, call->name, submission->comm, submission->queue,
                submission->capture);
    message->queued.is_message = true;
    message->queued.base.is_send = is_send;
    message->buffer = *buffer;
    message->size = buffer->region.size;
    message->given = *given;
    message->given.type = message->size > 0 ? call_packed_type(call, buffer->type) : MPI_BYTE;
    message->given.count = message->size > 0 ? given->count : 0;
    message->message = message->given;
    message->leader_comm = submission->comm;
    message->member = comm_route(submission->comm, given->peer);
    message->is_pageable =
        message->size > 0 && !buffer->context.device && !stream_reaches(stream, &buffer->region);
    message->parks = submission->stream_comm->parks || message->size > LONGEST_POLLED;
    message->runs = 1;
    if (call->error != MPI_SUCCESS ||
        !((datatype_of(message->given.type) &&
           (message->holds_type = hold_type(message->given.type))) ||
          call_out_of_memory(call)) ||
        !(message->signal = signal_take(&stream->signals))) {
        return false;
    }
    agate_status_t status = create_endpoint(message);
    return status != AGATE_ERR_UNSUPPORTED && call_check(call, status);
}

bool message_take_pageable(struct call *call, const struct queued_message *message,
                           struct block *block)
{
    return message->size == 0 || pool_take(block, POOL_PAGEABLE, NULL, message->size, true) ||
           call_out_of_memory(call);
}

/* A launch that fails has queued at most a park, which does no harm twice. And the other ranks
 * cannot go on without it, so it gets a second try. */
bool messages_launch(struct call *call, struct queued_message *const *messages, size_t count,
                     agate_stream_t *stream)
{
    agate_endpoint_t *endpoints[MOST_IN_A_LAUNCH];
    bool parks = messages[0]->parks;
    const struct stream_comm *stream_comm = stream_comm_of(messages[0]->queued.base.comm);
    size_t lanes = parks ? stream_comm->lanes : stream_comm->polling_lanes;
    for (size_t i = 0; i < count; i++) {
        endpoints[i] = messages[i]->endpoint;
    }
    return agate_endpoints_async(endpoints, count, lanes, parks, stream) == AGATE_SUCCESS ||
           call_check(call, agate_endpoints_async(endpoints, count, lanes, parks, stream));
}

/* A send on a channel has no proxy to write its status. */
void message_note_wait(struct queued_message *message, MPI_Status *status)
{
    struct queued *queued = &message->queued;
    if (queued->base.is_send && status != MPI_STATUS_IGNORE) {
        *status = EMPTY_STATUS;
    }
    queued_set_status(queued,
                      queued->base.is_send && queued->is_repeating ? MPI_STATUS_IGNORE : status);
    if (queued->is_done) {
        queued_write_status(queued);
    }
    message->ignores_status = status == MPI_STATUS_IGNORE;
    queued->is_awaited = true;
}

void message_open_gate(struct queued_message *message)
{
    if (message->parks) {
        message->queued.is_lost = true;
        agate_endpoint_command(message->endpoint, NULL, 0, 0, true);
    }
}

static agate_endpoint_need_t need_of(const struct queued_message *message)
{
    agate_endpoint_need_t need = AGATE_ENDPOINT_BUSY;
    agate_endpoint_poll(message->endpoint, &need);
    return need;
}

int message_raise(const struct queued_message *message, int error_class, const char *reason)
{
    const struct queued *queued = &message->queued;
    char text[MPI_MAX_ERROR_STRING];
    snprintf(text, sizeof text, "%s (rank %d, tag %d)", reason, message->message.peer,
             message->given.tag);
    return error_raise(comm_subject(queued->base.comm), queued->call, error_class, text);
}

bool message_is_abandoned(const struct queued_message *message)
{
    return message->is_abandoned && message_is_passed(&message->queued);
}

bool message_is_asking(const struct queued_message *message)
{
    return need_of(message) == AGATE_ENDPOINT_ASKING;
}

bool message_is_busy(const struct queued_message *message)
{
    return need_of(message) == AGATE_ENDPOINT_BUSY;
}

bool message_is_reached(const struct queued_message *message)
{
    return message->has_mark ? flag_load(&message->signal->reached) : message_is_asking(message);
}

static void command(struct queued_message *message, char *memory, struct range range, bool is_last)
{
    agate_endpoint_command(message->endpoint, memory, range.offset, range.size, is_last);
    message->runs_left -= is_last;
}

static void copy_on_cpu(const struct queued_message *message, char *memory, struct range range)
{
    const struct region *user = &message->buffer.region, packed = region_at(memory, range.offset);
    bool is_send = message->queued.base.is_send;
    region_copy(is_send ? &packed : user, is_send ? user : &packed, range, NULL);
}

/* Only a run that is asking takes the ring, so it is never held for long. */
static bool copy_through_ring(struct queued_message *message, char *memory, struct range range,
                              bool is_asking)
{
    struct stream *stream = message->queued.stream;
    char *ring = stream->ring.memory;
    bool is_send = message->queued.base.is_send;
    struct range part = {range.offset + message->copied, message->in_flight};
    if (part.size > 0) {
        if (message->is_pageable) {
            copy_on_cpu(message, ring, part);
        } else if (is_send) {
            memcpy(memory + message->copied, ring, part.size);
        }
        message->copied += part.size;
        message->in_flight = 0;
        stream->ring_user = NULL;
    }
    if (message->copied == range.size || !is_asking || stream->ring_user) {
        return message->copied == range.size;
    }
    stream->ring_user = &message->queued;
    message->in_flight = MIN(range.size - message->copied, stream->ring.span.size);
    part = (struct range){range.offset + message->copied, message->in_flight};
    if (message->is_pageable) {
        command(message, memory + message->copied, (struct range){0, part.size}, false);
    } else {
        command(message, is_send ? ring : memcpy(ring, memory + message->copied, part.size), part,
                false);
    }
    return false;
}

bool message_copy(struct queued_message *message, char *memory, enum memory_kind kind,
                  struct range range, bool may_end_run)
{
    agate_endpoint_need_t need = need_of(message);
    bool is_asking = need == AGATE_ENDPOINT_ASKING, is_over;
    if (need == AGATE_ENDPOINT_BUSY) {
        return false;
    }
    if (range.size == 0 || (!message->is_pageable && kind != MEMORY_PAGEABLE)) {
        is_over = message->is_copying;
        if (!is_over) {
            command(message, memory, range, may_end_run);
        }
    } else if (message->is_pageable && kind != MEMORY_ON_DEVICE) {
        is_over = is_asking;
        if (is_over) {
            copy_on_cpu(message, memory, range);
        }
    } else {
        is_over = copy_through_ring(message, memory, range, is_asking);
    }
    message->is_copying = !is_over;
    message->copied = is_over ? 0 : message->copied;
    return is_over;
}

bool message_end_runs(struct queued_message *message, int left)
{
    if (message->runs_left > left && !message_is_busy(message)) {
        command(message, NULL, (struct range){0, 0}, true);
    }
    return message->runs_left <= left;
}

enum step_result message_rest(const struct queued_message *message)
{
    const struct queued *queued = &message->queued;
    return queued->is_repeating && queued->graphs == 0 && !message->is_started &&
                   message_is_passed(queued)
               ? STEP_ASLEEP
               : STEP_QUIET;
}

void message_give_up(struct queued_message *message)
{
    struct queued *queued = &message->queued;
    if (queued->stream->ring_user == queued) {
        queued->stream->ring_user = NULL;
    }
    if (!queued->is_done && queued->stream->is_broken) {
        queued_finish(queued, queued_raise(queued, "earlier work on the stream has failed"));
        queued_write_status(queued);
    }
    queued->is_lost = queued->is_posted = queued->is_released = true;
    message_end_runs(message, 0);
}

bool message_is_stalled(struct queued *queued, struct stall *stall)
{
    struct queued_message *message = (struct queued_message *) queued;
    agate_endpoint_is_stalled(message->endpoint, &message->is_stalled);
    *stall = (struct stall){queued->base.is_send ? "the receive of" : "a message from",
                            message->given.peer, message->given.tag, NULL};
    if (message->pairing && message->pairing->state == PAIRING_PENDING) {
        stall->cause = "that rank has not launched the matching call; a captured message meets "
                       "only a captured or a matched one";
    }
    return message->is_stalled;
}

struct queued_message *queued_message_of(struct queued *queued)
{
    return queued->is_message ? (struct queued_message *) queued : NULL;
}

enum request_progress message_progress(struct queued *queued)
{
    struct queued_message *message = (struct queued_message *) queued;
    message->is_awaited_by_host = true;
    if (message->wants_run && !message->has_host_run && !queued->is_done &&
        message_is_passed(queued)) {
        struct call call = {.name = queued->call, .subject = comm_subject(queued->base.comm)};
        message->has_host_run = true;
        queued->stream->has_waits = true;
        if (!messages_launch(&call, &message, 1, queued->stream->side)) {
            message->is_abandoned = true;
        }
    }
    return queued->is_done ? REQUEST_COMPLETE : REQUEST_PENDING;
}

bool message_is_passed(const struct queued *queued)
{
    const struct queued_message *message = (const struct queued_message *) queued;
    bool is_passed = true;
    if (message->endpoint) {
        agate_endpoint_query(message->endpoint, &is_passed);
    }
    return is_passed;
}

void message_release(struct queued *queued)
{
    struct queued_message *message = (struct queued_message *) queued;
    if (message->holds_type) {
        hold_release_type(message->given.type);
    }
    if (message->pairing && !queued->is_lost) {
        pairing_release(message->pairing);
    }
}

void message_destroy(struct queued *queued)
{
    struct queued_message *message = (struct queued_message *) queued;
    if (message->pairing) {
        pairing_release(message->pairing);
    }
    agate_endpoint_destroy(message->endpoint);
    if (message->signal) {
        signal_return(&queued->stream->signals, message->signal);
    }
    region_release(&message->buffer.region);
    free(message->pairing);
    free(message);
}
