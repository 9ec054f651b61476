/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/recv.h"

#include "stream/bounce.h"
#include "stream/pair.h"
#include "transport/recv.h"

#include <stdlib.h>

struct queued_recv {
    struct queued_message message;
    struct block pageable; /* which costs nothing until a host message comes */

    /* The proxy's. */
    enum { RECV_IDLE, RECV_MATCHING, RECV_UNPACKING, RECV_ENDING } phase;
    struct bounce_part part;
    struct recv leader;
    struct rndv_copier copier;
    struct chunk_copier chunk_copier;
    struct mapping_use source;
    size_t length; /* of a host message */
    int error;
    bool has_lost_peer, has_used_pageable;
};

static struct queued_recv *recv_of_copier(struct rndv_copier *copier)
{
    return CONTAINER_OF(copier, struct queued_recv, copier);
}

/* No run will come for the data. */
static bool is_unwanted(const struct queued_recv *recv)
{
    const struct queued_message *message = &recv->message;
    const struct queued *queued = &message->queued;
    if (message_is_abandoned(message) || queued->stream->is_broken) {
        return true;
    }
    return !message->is_copying && !message_is_asking(message) &&
           (queued->is_repeating ? queued_is_retired(queued)
                                 : streams_are_stopping && !queued->is_awaited);
}

/* A rank's own memory has no key to map it by, but its pool is known to be in reach. */
static enum attach_result attach(struct rndv_copier *copier, const struct slot *slot, int sender,
                                 char **memory)
{
    struct queued_recv *recv = recv_of_copier(copier);
    const struct stream *stream = recv->message.queued.stream;
    const struct fragment *fragment = &slot->fragment;
    if (sender == node.self) {
        bool is_reached = fragment->protocol == PROTOCOL_POOL && slot->gpu == stream->gpu.name;
        *memory = is_reached ? (char *) (uintptr_t) fragment->key.ipc.address : NULL;
        return is_reached ? ATTACH_DONE : ATTACH_FAILED;
    }
    enum attach_result result =
        mapping_use(&recv->source, &fragment->key, fragment->key_offset + fragment->size, sender,
                    stream->device, MAPPING_PATIENCE_NS);
    *memory = result == ATTACH_DONE ? recv->source.memory : NULL;
    return result;
}

/* The stream may go on with the copy, unless a status or an error has to be there first. */
static bool may_end_with_copy(const struct queued_recv *recv)
{
    return recv->message.ignores_status || recv->message.queued.is_repeating;
}

static bool copy(struct rndv_copier *copier, char *from, bool is_on_host, struct range range)
{
    struct queued_recv *recv = recv_of_copier(copier);
    const struct rndv_recv *rndv = &recv->leader.rndv;
    bool is_final = range.offset + range.size == rndv->size && !rndv->is_truncated;
    return failure_is_set(&rndv->failure) ||
           message_copy(&recv->message, from, is_on_host ? MEMORY_PAGEABLE : MEMORY_ON_DEVICE,
                        range, is_final && may_end_with_copy(recv));
}

static char *landing(const struct queued_recv *recv)
{
    return recv->part.memory ? recv->part.memory : recv->pageable.memory;
}

/* A message that is too long for the landing has a pageable ring of its own. */
static bool store_chunk(struct chunk_copier *copier, struct chunk chunk, struct failure *failure)
{
    struct queued_recv *recv = CONTAINER_OF(copier, struct queued_recv, chunk_copier);
    struct queued_message *message = &recv->message;
    bool is_pinned = (uintptr_t) chunk.memory - (uintptr_t) recv->part.memory < message->size &&
                     recv->part.memory;
    if (is_unwanted(recv)) {
        failure_set(failure, MPI_ERR_OTHER, "the stream could not take the message");
        return true;
    }
    if (failure_is_set(failure) && !message->is_copying) {
        return true;
    }
    message->wants_run = true;
    recv->has_used_pageable |= !is_pinned;
    return (message->is_copying || message_is_asking(message)) &&
           message_copy(message, chunk.memory, is_pinned ? MEMORY_PINNED : MEMORY_PAGEABLE,
                        chunk.range, false);
}

static void conclude(struct queued_recv *recv)
{
    struct queued *queued = &recv->message.queued;
    mapping_end_use(&recv->source);
    recv->has_used_pageable |= recv->length > 0 && !recv->part.memory;
    bounce_return(&recv->part);
    queued_finish(queued, recv->error);
    queued_write_status(queued);
    queued->is_posted = true;
    recv->phase = RECV_ENDING;
}

static bool post(struct queued_recv *recv)
{
    struct queued_message *message = &recv->message;
    struct queued *queued = &message->queued;
    if (!message_is_reached(message)) {
        return false;
    }
    if (message->member == NO_MEMBER && !message->is_pageable && message->size > 0) {
        bounce_take(&recv->part, queued->stream, NO_MEMBER, message->size, &(uint64_t){0});
    }
    flag_store(&message->signal->reached, 0);
    message->runs_left = 1;
    message->rounds++;
    recv->length = 0;
    struct call call = {.name = queued->call, .subject = comm_subject(queued->base.comm)};
    message->message.address = landing(recv);
    recv_init(&recv->leader, &call, &message->message, message->leader_comm, &(struct buffer){0},
              RECV_ON_CPU | RECV_IS_CHECKED | RECV_IS_PERSISTENT);
    recv->chunk_copier = (struct chunk_copier){store_chunk, landing(recv), !recv->part.memory};
    recv->leader.rndv.copier = &recv->copier;
    recv->leader.match.copier = &recv->chunk_copier;
    recv->error = recv_post(&recv->leader);
    recv->phase = RECV_MATCHING;
    queued->is_posted = true;
    if (recv->error != MPI_SUCCESS) {
        recv->error = queued->is_repeating
                          ? stream_comm_raise(queued->base.comm, queued->call, recv->error)
                          : recv->error;
        recv_deinit(&recv->leader);
        conclude(recv);
    }
    return true;
}

/* A library may report a truncated receive as full and have written none of it, so none is used. */
static void take_outcome(struct queued_recv *recv)
{
    struct queued *queued = &recv->message.queued;
    struct request *leader = &recv->leader.base;
    int is_cancelled = 0;
    MPI_Count bytes = 0;
    REAL(MPI_Test_cancelled)(&leader->status, &is_cancelled);
    if (is_cancelled && recv->has_lost_peer) {
        failure_set(&leader->failure, MPI_ERR_OTHER, node_death_reason);
    }
    bool is_starved = is_cancelled && recv->message.failure && !failure_is_set(&leader->failure);
    recv->error = is_unwanted(recv) ? MPI_SUCCESS
                  : is_starved
                      ? message_raise(&recv->message, MPI_ERR_OTHER, recv->message.failure)
                      : queued_raise_failure(queued, &leader->failure, queued->is_repeating);
    if (!is_cancelled) {
        REAL(MPI_Get_elements_x)(&leader->status, MPI_BYTE, &bytes);
        report_count(recv->leader.match.has_rndv ? ROUTE_STREAM_DEVICE : ROUTE_STREAM_PROXY,
                     MAX(bytes, 0));
    }
    if (!is_cancelled && !queued->is_repeating) {
        queued->base.status = leader->status;
    }
    recv->length = recv->leader.match.has_rndv || recv->leader.match.chunked ||
                           failure_is_set(&leader->failure)
                       ? 0
                       : MIN((size_t) MAX(bytes, 0), recv->message.size);
}

static bool has_matched_rndv(const struct recv *leader)
{
    return leader->is_watched && leader->match.is_resolved && leader->match.has_rndv;
}

static bool match(struct queued_recv *recv)
{
    struct queued_message *message = &recv->message;
    struct queued *queued = &message->queued;
    struct recv *leader = &recv->leader;
    recv->has_lost_peer = comm_has_lost(queued->base.comm, message->message.peer);
    recv->copier.may_claim = message_is_asking(message);
    recv->copier.may_copy = recv->copier.may_claim || message->ignores_status;
    if (has_matched_rndv(leader) && is_unwanted(recv)) {
        failure_set(&leader->rndv.failure, MPI_ERR_OTHER, "the stream could not take the message");
    }
    if (request_poll(&leader->base, true)) {
        take_outcome(recv);
        recv_deinit(leader);
        recv->phase = RECV_UNPACKING;
        return true;
    }
    if (has_matched_rndv(leader)) {
        message->wants_run = message->wants_run || leader->rndv.slot->source == SOURCE_READY;
    } else if (recv->has_lost_peer || pair_is_starved(message) ||
               (is_unwanted(recv) &&
                (!message_is_abandoned(message) || queued->is_repeating || streams_are_stopping))) {
        request_cancel_inner(&leader->base);
    }
    return false;
}

static bool unpack(struct queued_recv *recv)
{
    struct queued_message *message = &recv->message;
    struct queued *queued = &message->queued;
    bool is_dropped = is_unwanted(recv);
    if (recv->length > 0 && !is_dropped) {
        message->wants_run = true;
        if ((!message->is_copying && !message->ignores_status && !message_is_asking(message)) ||
            !message_copy(message, landing(recv),
                          recv->part.memory ? MEMORY_PINNED : MEMORY_PAGEABLE,
                          (struct range){0, recv->length}, may_end_with_copy(recv))) {
            return false;
        }
    }
    if (is_dropped && message->is_copying) { /* the stream may yet read these */
        recv->part.bounce = NULL;
        recv->source.mapping = NULL;
    }
    if (is_dropped && recv->error == MPI_SUCCESS && !queued->is_repeating &&
        (message_is_abandoned(message) || queued->stream->is_broken)) {
        recv->error = queued_raise(queued, "earlier work on the stream has failed");
    }
    conclude(recv);
    return true;
}

static bool end(struct queued_recv *recv)
{
    struct queued_message *message = &recv->message;
    struct queued *queued = &message->queued;
    if (message_is_abandoned(message) || queued->stream->is_broken) {
        message_give_up(message);
        return false;
    }
    if (!message_end_runs(message, 0)) {
        return false;
    }
    queued->is_released = !queued->is_repeating;
    recv->error = MPI_SUCCESS;
    recv->phase = RECV_IDLE;
    return true;
}

static bool advance(struct queued_recv *recv)
{
    static bool (*const phases[])(struct queued_recv *) = {[RECV_IDLE] = post,
                                                           [RECV_MATCHING] = match,
                                                           [RECV_UNPACKING] = unpack,
                                                           [RECV_ENDING] = end};
    return !recv->message.queued.is_released && phases[recv->phase](recv);
}

static enum step_result step(struct queued *queued)
{
    struct queued_recv *recv = (struct queued_recv *) queued;
    enum step_result result = STEP_ASLEEP, of_pair;
    if (queued->is_repeating && recv->phase == RECV_IDLE && !queued->is_released &&
        pair_step(&recv->message, &of_pair)) {
        return of_pair;
    }
    while (advance(recv)) {
        result = STEP_WORKED;
        if (queued->is_repeating && recv->phase == RECV_IDLE) {
            return result; /* the next round may take another route */
        }
    }
    if (recv->phase == RECV_IDLE && !queued->is_released && queued->stream->is_broken) {
        message_give_up(&recv->message);
    }
    queued->is_released |=
        recv->phase == RECV_IDLE && queued->is_repeating && queued_is_retired(queued);
    if (queued->is_released) {
        return pair_conclude(&recv->message);
    }
    return MAX(result, recv->phase == RECV_IDLE       ? message_rest(&recv->message)
                       : recv->phase == RECV_MATCHING ? STEP_POLLING
                                                      : STEP_QUIET);
}

static void destroy(struct queued *queued)
{
    struct queued_recv *recv = (struct queued_recv *) queued;
    if (recv->has_used_pageable) {
        pool_discard(&recv->pageable);
    }
    pool_return(&recv->pageable);
    message_destroy(queued);
}

static const struct queued_ops ops = {
    step, NULL, message_is_stalled, message_progress, message_is_passed, message_release, destroy};

struct queued_message *queued_recv_create(struct call *call, const struct submission *submission,
                                          const struct message *given, struct buffer *buffer)
{
    struct queued_recv *recv = calloc(1, sizeof *recv);
    if (!recv) {
        region_release(&buffer->region);
        call_out_of_memory(call);
        return NULL;
    }
    recv->copier = (struct rndv_copier){.attach = attach, .copy = copy};
    if (!message_init(call, &recv->message, &ops, submission, given, buffer, false) ||
        !message_take_pageable(call, &recv->message, &recv->pageable)) {
        queued_release(&recv->message.queued);
        return NULL;
    }
    return &recv->message;
}

void queued_recv_reserve(const struct queued_message *message, struct queue *queue)
{
    if (comm_route(message->queued.base.comm, message->given.peer) == NO_MEMBER &&
        !message->is_pageable && message->size > 0 &&
        (message->given.peer != MPI_ANY_SOURCE ||
         !comm_is_within_node(message->queued.base.comm))) {
        bounce_reserve(queue, NO_MEMBER, message->size);
    }
}
