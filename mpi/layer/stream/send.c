/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/send.h"

#include "stream/bounce.h"
#include "stream/grant.h"
#include "stream/pair.h"
#include "transport/rndv_send.h"
#include "transport/send.h"

#include <stdlib.h>

enum {
    /* A repeating send's round waits for the transfer that was so many rounds before it. */
    DEPTH = 2,
    /* One in so many is synchronous, which bounds what the library buffers for a slow receiver. */
    ROUNDS_PER_SYNCHRONOUS = 64,
    /* A kernel copies about this many times as fast as choose_patience_to_move() assumes. */
    KERNEL_SPEEDUP = 8,
};

enum route_kind { BY_NONE, BY_HOST, BY_CHUNKS, BY_POOL, BY_PEER };

/* One round's message, which may outlast the round. The call allocates all that it could need of
 * the host's memory, so that the proxy cannot fail for lack of that. */
struct transfer {
    struct block pageable; /* which costs nothing unless it is used */
    struct send *leader;   /* NULL once the library has refused it */

    enum route_kind route;
    struct bounce_part part;
    struct rndv_send *rndv;
    struct chunked *chunked; /* until the leader takes it over */
    bool is_posted;
    bool is_carried;     /* by the library */
    bool is_handed_over; /* to the progress hook of rndv_send.h */
};

struct queued_send {
    struct queued_message message;
    enum admission admission; /* of its buffer, until that has been tried */
    struct exposure in_place;
    struct remote_key key;

    /* The proxy's. */
    enum {
        SEND_IDLE,
        SEND_PACKING,
        SEND_POSTING,
        SEND_LOADING,
        SEND_HOLDING,
        SEND_MOVING,
        SEND_ENDING
    } phase;
    struct chunk_copier copier;
    int error;
    enum route shortage; /* why the round could not stay on the device */
    bool has_used_pageable;
    uint64_t waiting_since;
    struct transfer transfers[DEPTH];
};

static struct transfer *current(struct queued_send *send)
{
    return &send->transfers[send->message.rounds % DEPTH];
}

static void begin_phase(struct queued_send *send, int phase)
{
    send->phase = phase;
    send->waiting_since = 0;
}

static void clear(struct transfer *transfer)
{
    if (transfer->is_handed_over) {
        rndv_send_detach(transfer->rndv);
        progress_wake(NO_MEMBER);
    } else {
        rndv_send_withdraw(transfer->rndv);
    }
    bounce_return(&transfer->part);
    chunked_release(transfer->chunked);
    transfer->chunked = NULL;
    transfer->route = BY_NONE;
    transfer->rndv = NULL;
    transfer->is_posted = transfer->is_handed_over = false;
}

/* A receiver that wants the data in host memory after all needs a driver call here. */
static void hand_over(const struct queued_send *send, struct transfer *transfer)
{
    struct rndv_send *rndv = transfer->rndv;
    const struct queued_message *message = &send->message;
    if (transfer->part.memory) {
        rndv->source = region_at(transfer->part.memory, 0);
        rndv->context = (struct context){.device = message->queued.stream->device,
                                         .anchor = transfer->part.memory};
    } else {
        rndv->source = message->buffer.region;
        rndv->context = message->buffer.context;
    }
    rndv->is_released = rndv->protocol != PROTOCOL_PEER;
    transfer->is_handed_over = true;
    rndv_send_submit(rndv);
    progress_wake(NO_MEMBER);
}

static void note_failure(struct queued_send *send, int error)
{
    send->error = send->error != MPI_SUCCESS ? send->error : error;
    stream_note_error(send->message.queued.stream, error);
}

static void poll_leader(struct queued_send *send, struct transfer *transfer)
{
    struct queued *queued = &send->message.queued;
    struct request *leader = &transfer->leader->net.base;
    bool is_lost = comm_has_lost(queued->base.comm, send->message.message.peer);
    if (request_poll(leader, true)) {
        note_failure(send, queued_raise_failure(queued, &leader->failure, queued->is_repeating));
        if (transfer->rndv && leader->failure.had_no_effect) {
            slot_set(transfer->rndv->slot, SLOT_DONE);
        }
    } else if (is_lost) {
        note_failure(send, queued_raise(queued, node_death_reason));
    } else if (send->message.failure) { /* the library may go on reading its memory */
        queued->is_lost = true;
        transfer->is_posted = transfer->rndv;
    } else {
        return;
    }
    request_drop_inner(leader);
    transfer->is_carried = false;
}

/* Returns whether the receiver needs the slot no more. At finalize that is left to the hook. */
static bool poll_slot(struct queued_send *send, struct transfer *transfer)
{
    struct queued *queued = &send->message.queued;
    struct slot *slot = transfer->rndv->slot;
    enum slot_state state = slot_state(slot);
    if (state == SLOT_DONE || state == SLOT_MOVING) {
        return state == SLOT_DONE;
    }
    if (!transfer->is_handed_over && node_has_died(send->message.member)) {
        slot_set(slot, SLOT_DONE);
        note_failure(send, queued_raise(queued, node_death_reason));
        return true;
    }
    bool is_left = (streams_are_stopping || send->message.failure) && !transfer->is_carried;
    if (!transfer->is_handed_over &&
        (is_left || (state == SLOT_CTS && slot->cts.needs_host_memory))) {
        hand_over(send, transfer);
    }
    if (is_left) { /* and its memory, which stays taken */
        rndv_send_detach(transfer->rndv);
        queued->is_lost = true;
        transfer->is_posted = false;
    }
    return false;
}

static enum step_result poll_transfers(struct queued_send *send)
{
    enum step_result result = STEP_ASLEEP;
    for (struct transfer *transfer = send->transfers; transfer < send->transfers + DEPTH;
         transfer++) {
        if (!transfer->is_posted) {
            continue;
        }
        if (transfer->is_carried) {
            poll_leader(send, transfer);
        }
        bool is_over = transfer->is_posted && (!transfer->rndv || poll_slot(send, transfer)) &&
                       !transfer->is_carried;
        result = MAX(result, is_over                ? STEP_WORKED
                             : transfer->is_carried ? STEP_POLLING
                                                    : STEP_QUIET);
        if (is_over) {
            clear(transfer);
        }
    }
    return result;
}

static enum attach_result take_slot(struct queued_send *send, enum route_kind route)
{
    const struct queued_message *message = &send->message;
    struct transfer *transfer = current(send);
    transfer->rndv =
        rndv_send_create_bare(message->size, message->member, message->queued.stream->gpu);
    if (transfer->rndv) {
        transfer->route = route;
        return ATTACH_DONE;
    }
    bounce_return(&transfer->part);
    send->shortage = ROUTE_NO_SLOT;
    return waited_ns(&send->waiting_since, clock_ns()) < choose_patience_to_spill(message->size)
               ? ATTACH_PENDING
               : ATTACH_FAILED;
}

static enum attach_result plan_on_device(struct queued_send *send)
{
    const struct queued_message *message = &send->message;
    enum attach_result result = send->in_place.memory
                                    ? grant_find(&send->key, message->size, message->member)
                                    : ATTACH_FAILED;
    if (result != ATTACH_FAILED) {
        return result == ATTACH_DONE ? take_slot(send, BY_PEER) : result;
    }
    struct bounce_part *part = &current(send)->part;
    result = bounce_take(part, message->queued.stream, message->member, message->size,
                         &send->waiting_since);
    send->shortage = part->is_unmapped ? ROUTE_UNMAPPED : ROUTE_POOL_FULL;
    return result == ATTACH_DONE ? take_slot(send, BY_POOL) : result;
}

static bool load_chunk(struct chunk_copier *copier, struct chunk chunk, struct failure *failure)
{
    struct queued_send *send = CONTAINER_OF(copier, struct queued_send, copier);
    if (send->message.queued.stream->is_broken || send->message.queued.is_released) {
        failure_set(failure, MPI_ERR_OTHER, "earlier work on the stream has failed");
        return true;
    }
    return message_copy(&send->message, chunk.memory,
                        copier->is_dear ? MEMORY_PAGEABLE : MEMORY_PINNED, chunk.range, false);
}

/* The RTS is posted before the data is read, so the stream has to be there. */
static void plan_chunks(struct queued_send *send)
{
    struct transfer *transfer = current(send);
    char *pinned = transfer->part.memory;
    send->copier =
        (struct chunk_copier){load_chunk, pinned ? pinned : transfer->pageable.memory, !pinned};
    send->has_used_pageable |= !pinned;
    transfer->chunked = chunked_send_create_with(&send->copier, send->message.size);
    transfer->route = transfer->chunked ? BY_CHUNKS : BY_HOST;
}

/* Until the stream is there, only the best route will do. */
static bool plan(struct queued_send *send)
{
    struct queued_message *message = &send->message;
    struct transfer *transfer = current(send);
    bool is_reached = message_is_asking(message);
    bool is_long = message->buffer.context.device &&
                   chunked_suits(message->leader_comm, message->message.peer, message->size);
    if (transfer->route != BY_NONE || (!is_reached && (message->queued.is_repeating || is_long))) {
        return false;
    }
    message->runs_left = message->runs;
    send->waiting_since = is_reached ? send->waiting_since : 0;
    enum attach_result result = message->is_on_device ? plan_on_device(send) : ATTACH_FAILED;
    if (result == ATTACH_FAILED && (is_reached || !message->is_on_device)) {
        bool is_pinned = !message->is_pageable && message->size > 0 &&
                         bounce_take(&transfer->part, message->queued.stream, NO_MEMBER,
                                     message->size, &(uint64_t){0}) == ATTACH_DONE;
        transfer->route = is_pinned || is_reached ? BY_HOST : BY_NONE;
    }
    if (message->is_on_device && transfer->route == BY_HOST) {
        report_count(send->shortage, message->size);
    }
    if (is_long) {
        plan_chunks(send);
    }
    if (transfer->route != BY_NONE) {
        begin_phase(send, transfer->route == BY_CHUNKS ? SEND_POSTING : SEND_PACKING);
    }
    return transfer->route != BY_NONE;
}

static bool pack(struct queued_send *send)
{
    struct queued_message *message = &send->message;
    const struct transfer *transfer = current(send);
    char *memory = transfer->part.memory ? transfer->part.memory : transfer->pageable.memory;
    enum memory_kind kind = transfer->route != BY_HOST ? MEMORY_ON_DEVICE
                            : transfer->part.memory    ? MEMORY_PINNED
                                                       : MEMORY_PAGEABLE;
    struct range range = {0, transfer->route == BY_PEER ? 0 : message->size};
    send->has_used_pageable |= kind == MEMORY_PAGEABLE;

    /* A kernel that had nothing to copy would only poll, in the receiver's time slice. */
    if (transfer->route == BY_PEER && message->runs == 1
            ? !message_is_asking(message)
            : !message_copy(message, memory, kind, range, message->runs > 1)) {
        return false;
    }
    begin_phase(send, SEND_POSTING);
    return true;
}

static void offer(struct transfer *transfer, enum protocol protocol, const struct remote_key *key)
{
    struct slot *slot = transfer->rndv->slot;
    transfer->rndv->protocol = slot->fragment.protocol = protocol;
    slot->fragment.key = *key;
    slot->fragment.key_offset = protocol == PROTOCOL_POOL ? transfer->part.span.offset : 0;
    slot_set(slot, protocol == PROTOCOL_PEER ? SLOT_OFFERED : SLOT_MOVED);
}

static bool post(struct queued_send *send)
{
    struct queued_message *message = &send->message;
    struct queued *queued = &message->queued;
    struct transfer *transfer = current(send);
    struct message *posted = &message->message;
    posted->address = transfer->part.memory ? transfer->part.memory : transfer->pageable.memory;
    posted->mode =
        (message->rounds + 1) % ROUNDS_PER_SYNCHRONOUS ? SEND_STANDARD : SEND_SYNCHRONOUS;
    if (!transfer->leader || comm_has_lost(queued->base.comm, posted->peer)) {
        note_failure(send,
                     queued_raise(queued, transfer->leader
                                              ? node_death_reason
                                              : "an earlier message of this request has failed"));
        clear(transfer);
        begin_phase(send, SEND_ENDING);
        return true;
    }
    send_reset(transfer->leader, posted, message->leader_comm, message->size == 0, transfer->rndv,
               transfer->chunked);
    transfer->chunked = NULL;
    if (transfer->route == BY_PEER) {
        offer(transfer, PROTOCOL_PEER, &send->key);
    } else if (transfer->route == BY_POOL) {
        offer(transfer, PROTOCOL_POOL, bounce_key(&transfer->part));
    }
    struct call call = {.name = queued->call, .subject = ON_COMM(posted->comm)};
    if (!send_submit(transfer->leader, &call)) {
        transfer->leader = NULL;
        note_failure(send, queued->is_repeating
                               ? stream_comm_raise(queued->base.comm, queued->call, call.error)
                               : call.error);
        clear(transfer);
    } else {
        report_count(transfer->rndv ? ROUTE_STREAM_DEVICE : ROUTE_STREAM_PROXY, message->size);
        transfer->is_posted = transfer->is_carried = true;
    }
    queued->is_posted = true;
    begin_phase(send, transfer->route == BY_PEER     ? SEND_HOLDING
                      : transfer->route == BY_CHUNKS ? SEND_LOADING
                                                     : SEND_ENDING);
    return true;
}

static bool await_chunks(struct queued_send *send)
{
    const struct transfer *transfer = current(send);
    bool is_loaded = !transfer->is_carried || !transfer->leader->chunked ||
                     chunked_has_freed_buffer(transfer->leader->chunked);
    if (is_loaded) {
        begin_phase(send, SEND_ENDING);
    }
    return is_loaded;
}

/* Finds room for the data of a send whose receiver is late. */
static bool make_room(struct queued_send *send, uint64_t waited)
{
    const struct queued_message *message = &send->message;
    struct transfer *transfer = current(send);
    struct rndv_send *rndv = transfer->rndv;
    return bounce_take(&transfer->part, message->queued.stream, message->member, message->size,
                       &(uint64_t){0}) == ATTACH_DONE ||
           (waited > choose_patience_to_spill(message->size) &&
            expose_block(&rndv->on_host, POOL_SPILL, NULL, message->size, false,
                         &rndv->fragment.key));
}

/* The buffer is the receiver's to read, until it has or the sender has waited long enough. */
static bool hold(struct queued_send *send)
{
    struct queued_message *message = &send->message;
    struct transfer *transfer = current(send);
    if (!message_end_runs(message, 1)) {
        return false;
    }
    if (!transfer->is_posted || transfer->rndv->is_released) {
        begin_phase(send, SEND_ENDING);
        return true;
    }
    struct slot *slot = transfer->rndv->slot;
    bool is_asking = message_is_asking(message);
    if (transfer->is_handed_over || slot_state(slot) != SLOT_OFFERED ||
        !(is_asking || message->is_awaited_by_host)) {
        send->waiting_since = 0;
        return false;
    }
    uint64_t waited = waited_ns(&send->waiting_since, clock_ns());
    if (waited < choose_patience_to_move(message->size / KERNEL_SPEEDUP)) {
        return false;
    }
    message->wants_run = true;
    bool has_room = is_asking && make_room(send, waited);
    if (!has_room && (!is_asking || waited < choose_patience_for_memory())) {
        return false;
    }
    if (!slot_take(slot, SLOT_OFFERED, SLOT_MOVING)) {
        bounce_return(&transfer->part);
        exposure_release(&transfer->rndv->on_host);
        return false;
    }
    if (!has_room) { /* the receiver may be waiting for this stream */
        slot_set(slot, SLOT_FAILED);
        note_failure(send, error_raise(comm_subject(message->queued.base.comm),
                                       message->queued.call, MPI_ERR_NO_MEM, "out of host memory"));
        begin_phase(send, SEND_ENDING);
        return true;
    }
    report_count(ROUTE_LATE, message->size);
    begin_phase(send, SEND_MOVING);
    return true;
}

static bool move(struct queued_send *send)
{
    struct transfer *transfer = current(send);
    struct rndv_send *rndv = transfer->rndv;
    char *memory = transfer->part.memory;
    if (!message_copy(&send->message, memory ? memory : rndv->on_host.memory,
                      memory ? MEMORY_ON_DEVICE : MEMORY_PAGEABLE,
                      (struct range){0, send->message.size}, false)) {
        return false;
    }
    offer(transfer, memory ? PROTOCOL_POOL : PROTOCOL_SPILL,
          memory ? bounce_key(&transfer->part) : &rndv->fragment.key);
    begin_phase(send, SEND_ENDING);
    return true;
}

static bool end(struct queued_send *send)
{
    struct queued_message *message = &send->message;
    struct queued *queued = &message->queued;
    queued->is_posted = true;
    if (!queued->is_done) {
        queued_finish(queued, send->error);
        queued_write_status(queued);
    }
    if (!message_end_runs(message, 0)) {
        return false;
    }
    queued->is_released = !queued->is_repeating;
    send->error = MPI_SUCCESS;
    message->rounds++;
    begin_phase(send, SEND_IDLE);
    return true;
}

static bool advance(struct queued_send *send)
{
    static bool (*const phases[])(struct queued_send *) = {
        [SEND_IDLE] = plan,    [SEND_PACKING] = pack,
        [SEND_POSTING] = post, [SEND_LOADING] = await_chunks,
        [SEND_HOLDING] = hold, [SEND_MOVING] = move,
        [SEND_ENDING] = end};
    return !send->message.queued.is_released && phases[send->phase](send);
}

/* One that the stream got to before it failed has good data, and a peer that waits for it. */
static void give_up(struct queued_send *send)
{
    struct transfer *transfer = current(send);
    if (send->phase == SEND_MOVING) {
        slot_set(transfer->rndv->slot, SLOT_FAILED);
    } else if (send->phase == SEND_LOADING) { /* the stream may yet write to its memory */
        transfer->part.bounce = NULL;
    } else if (send->phase == SEND_PACKING) { /* likewise */
        rndv_send_withdraw(transfer->rndv);
        transfer->rndv = NULL;
    }
    message_give_up(&send->message);
}

static enum step_result step(struct queued *queued)
{
    struct queued_send *send = (struct queued_send *) queued;
    pair_is_starved(&send->message);
    enum step_result result = poll_transfers(send), of_pair;
    if (queued->is_repeating && send->phase == SEND_IDLE && !queued->is_released &&
        pair_step(&send->message, &of_pair)) {
        return MAX(result, of_pair);
    }
    while (advance(send)) {
        result = STEP_WORKED;
        if (queued->is_repeating && send->phase == SEND_IDLE) {
            return result; /* the next round may take another route */
        }
    }
    bool is_retired = queued->is_repeating && queued_is_retired(queued);
    if (is_retired && send->phase == SEND_IDLE && !message_is_asking(&send->message)) {
        queued->is_released = true;
    } else if (!queued->is_released &&
               (queued->stream->is_broken || (is_retired && !streams_are_stopping))) {
        give_up(send);
    }
    if (queued->is_released && !send->transfers[0].is_posted && !send->transfers[1].is_posted) {
        return pair_conclude(&send->message);
    }
    return MAX(result, send->phase == SEND_IDLE ? message_rest(&send->message) : STEP_QUIET);
}

/* A kernel that finds its command waiting need not ask for it. */
static bool prepare(struct queued *queued)
{
    struct queued_send *send = (struct queued_send *) queued;
    if (send->phase == SEND_IDLE && plan(send) && send->phase == SEND_PACKING) {
        pack(send);
    }
    return send->phase != SEND_IDLE;
}

static void release(struct queued *queued)
{
    struct queued_send *send = (struct queued_send *) queued;
    for (int i = 0; i < DEPTH; i++) {
        request_destroy((struct request *) send->transfers[i].leader);
    }
    message_release(queued);
}

static void destroy(struct queued *queued)
{
    struct queued_send *send = (struct queued_send *) queued;
    for (int i = 0; i < DEPTH; i++) {
        if (send->has_used_pageable) {
            pool_discard(&send->transfers[i].pageable);
        }
        pool_return(&send->transfers[i].pageable);
    }
    exposure_release(&send->in_place);
    message_destroy(queued);
}

static const struct queued_ops ops = {
    step, prepare, message_is_stalled, message_progress, message_is_passed, release, destroy};

/* With a second run at the wait, which shares a launch with the receives there, the first need not
 * wait for the message to be posted. But the two must be on the same stream. */
struct queued_message *queued_send_create(struct call *call, const struct submission *submission,
                                          const struct message *given, struct buffer *buffer,
                                          enum send_form form)
{
    struct queued_send *send = calloc(1, sizeof *send);
    if (!send) {
        region_release(&buffer->region);
        call_out_of_memory(call);
        return NULL;
    }
    struct queued_message *message = &send->message;
    bool is_repeated = form == FORM_PERSISTENT || submission->capture != 0;
    bool is_ready = message_init(call, message, &ops, submission, given, buffer, true);
    for (int i = 0; is_ready && i < (is_repeated ? DEPTH : 1); i++) {
        is_ready = message_take_pageable(call, message, &send->transfers[i].pageable) &&
                   ((send->transfers[i].leader = send_allocate()) || call_out_of_memory(call));
    }
    if (!is_ready) {
        queued_release(&message->queued);
        return NULL;
    }
    enum node_route route = comm_node_route(submission->comm);
    bool may_run_twice = form != FORM_BLOCKING && !submission->stream->is_per_thread;
    message->is_on_device =
        message->member != NO_MEMBER && buffer->context.device && route < NODE_ROUTE_RING;
    bool may_be_in_place = message->is_on_device && message->size > LONGEST_POLLED &&
                           message->member != node.self && (may_run_twice || form == FORM_BLOCKING);
    send->admission = may_be_in_place
                          ? rndv_send_admission(buffer, message->member, route, is_repeated)
                          : ADMIT_NEVER;
    if (form != FORM_PERSISTENT) {
        queued_send_try_in_place(message);
        message->runs =
            1 + (may_run_twice && (message->is_in_place || (!is_repeated && !message->parks)));
    }
    return message;
}

bool queued_send_may_be_in_place(const struct queued_message *message)
{
    return ((const struct queued_send *) message)->admission != ADMIT_NEVER;
}

void queued_send_try_in_place(struct queued_message *message)
{
    struct queued_send *send = (struct queued_send *) message;
    if (send->admission != ADMIT_NEVER &&
        expose_buffer(&send->in_place, &message->buffer, (struct range){0, message->size},
                      send->admission, &send->key)) {
        message->is_in_place = true;
        message->runs = 2;
    }
    send->admission = ADMIT_NEVER;
}

void queued_send_reserve(struct queued_message *message, struct queue *queue)
{
    if (!message->is_pageable && message->size > 0 &&
        !(message->is_on_device && bounce_reserve(queue, message->member, message->size))) {
        bounce_reserve(queue, NO_MEMBER, message->size);
    }
}
