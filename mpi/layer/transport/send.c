/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/send.h"

#include "core/engine.h"
#include "mem/hold.h"
#include "transport/fifo.h"
#include "transport/remote_header.h"
#include "transport/rndv_send.h"

#include <stdlib.h>

static atomic_size_t attached_to_process, most_attached_elsewhere;

void send_note_attached(size_t size, bool to_process)
{
    if (to_process) {
        attached_to_process = size;
    } else if (size > most_attached_elsewhere) {
        most_attached_elsewhere = size;
    }
}

/* One that could never fit is staged, so that the library reports it as it does a host one. */
static bool may_be_buffered(size_t size)
{
    size += MPI_BSEND_OVERHEAD;
    return size <= attached_to_process || size <= most_attached_elsewhere;
}

static bool is_empty(const struct message *message, const struct buffer *buffer)
{
    if (buffer->type || message->count <= 0) {
        return message->count == 0;
    }
    const struct datatype *type =
        message->type && message->type != MPI_DATATYPE_NULL ? datatype_of(message->type) : NULL;
    return type && type->size == 0;
}

bool send_has_header(const struct message *message, const struct buffer *buffer)
{
    return node.is_open && is_empty(message, buffer) &&
           comm_sender(comm_find(message->comm), message->peer) != NO_MEMBER;
}

bool send_needs_layer(const struct message *message, const struct buffer *buffer, bool is_blocking)
{
    if (buffer->context.device) {
        return true;
    }
    if (deferred_any() && message->peer != MPI_PROC_NULL &&
        ((is_blocking && deferred_need_polling()) ||
         deferred_lane_is_busy(comm_find(message->comm), message->peer))) {
        return true;
    }
    return send_has_header(message, buffer);
}

static int post_message(const struct message *message, MPI_Request *request)
{
    switch (message->mode) {
    case SEND_BUFFERED:
        return MESSAGE_CALL(MPI_Ibsend, message, request);
    case SEND_SYNCHRONOUS:
        return MESSAGE_CALL(MPI_Issend, message, request);
    case SEND_READY:
        return MESSAGE_CALL(MPI_Irsend, message, request);
    default:
        return MESSAGE_CALL(MPI_Isend, message, request);
    }
}

static bool is_announced_afar(const struct send *send)
{
    return send->header.comm != 0;
}

/* The header may come late in any case, so it goes second, and never has to be withdrawn. */
static void post_afar(struct send *send)
{
    struct request *request = &send->net.base;
    engine_lock();
    int peer = comm_world_rank(request->comm, send->message.peer);
    int error = post_message(&send->message, &request->inner);
    if (error == MPI_SUCCESS) {
        failure_set_from_library(&request->failure,
                                 remote_header_send(&send->header, peer, &send->header_request));
    }
    engine_unlock();
    failure_set_raised(&request->failure, error);
    if (send->chunked && !failure_is_set(&request->failure)) {
        chunked_send_start(send->chunked, peer, send->flags & SEND_IS_BLOCKING);
    }
}

/* To a member the header goes first, so that it is there by the time the message is. */
static void post(struct net_request *net)
{
    struct send *send = (struct send *) net;
    struct request *request = &net->base;
    if (is_announced_afar(send)) {
        post_afar(send);
        return;
    }
    if (send->member == NO_MEMBER) {
        failure_set_raised(&request->failure, post_message(&send->message, &request->inner));
        return;
    }
    struct header header = {request->comm->id, send->slot, send->message.tag};
    engine_lock();
    bool is_announced = fifo_push(send->member, header);
    int error = is_announced ? post_message(&send->message, &request->inner) : MPI_SUCCESS;
    if (error != MPI_SUCCESS) {
        header.slot = HEADER_WITHDRAWN;
        fifo_push(send->member, header);
    }
    engine_unlock();
    failure_set_raised(&request->failure, error);
    if (!is_announced) {
        failure_set_no_memory(&request->failure);
    }
}

static bool hold(struct net_request *net, struct call *call)
{
    struct send *send = (struct send *) net;
    send->holds_type = send->member == NO_MEMBER && hold_type(send->message.type);
    return send->holds_type || send->member != NO_MEMBER || call_out_of_memory(call);
}

static void let_go_of_rndv(struct send *send)
{
    if (!send->rndv || !send->is_submitted) {
        rndv_send_withdraw(send->rndv);
    } else {
        /* No receiver will hear of one whose RTS has failed. */
        for (struct backoff backoff = {0};
             send->net.base.failure.had_no_effect && !slot_drop(send->rndv->slot);) {
            progress_step(&backoff);
        }
        rndv_send_detach(send->rndv);
    }
    send->rndv = NULL;
}

static bool is_header_sent(struct send *send)
{
    int done = 0;
    int error = REAL(MPI_Test)(&send->header_request, &done, MPI_STATUS_IGNORE);
    failure_set_from_library(&send->net.base.failure, error);
    return done || error != MPI_SUCCESS;
}

static bool test_match(struct request *request)
{
    bool was_matched = request_inner_is_done(request), is_matched = request_test_inner(request);
    if (is_matched && !was_matched) {
        report_note_match();
    }
    return is_matched;
}

static enum request_progress progress_afar(struct send *send)
{
    struct request *request = &send->net.base;
    bool is_matched = test_match(request);
    if (!is_matched && send->needs_no_receiver) {
        request_drop_inner(request);
        is_matched = true;
    }
    bool is_eager = send->needs_no_receiver || (send->flags & SEND_FREES_BUFFER);
    if (send->chunked && chunked_send_poll(send->chunked, is_matched, is_eager)) {
        chunked_copy_failure(send->chunked, &request->failure);
        chunked_release(send->chunked);
        send->chunked = NULL;
    }
    if (!is_header_sent(send) || !is_matched || send->chunked) {
        return REQUEST_PENDING;
    }
    failure_set_raised(&request->failure, request->inner_error);
    return REQUEST_COMPLETE;
}

static enum request_progress progress_send(struct request *request, bool is_urgent)
{
    struct send *send = (struct send *) request;
    if (send->member == NO_MEMBER && !is_announced_afar(send)) {
        return net_progress(request, is_urgent);
    }
    if (send->net.deferred.is_queued) {
        return REQUEST_PENDING;
    }
    if (request->failure.had_no_effect) {
        return REQUEST_COMPLETE;
    }
    if (is_announced_afar(send)) {
        return progress_afar(send);
    }

    bool has_died = node_has_died(send->member);
    bool is_matched = test_match(request);
    if (!is_matched && (has_died || send->needs_no_receiver)) {
        request_drop_inner(request);
        is_matched = true;
        if (has_died) {
            failure_set(&request->failure, MPI_ERR_OTHER, node_death_reason);
        }
    }
    if (send->rndv && rndv_send_poll(send->rndv, is_urgent && is_matched)) {
        failure_copy(&request->failure, &send->rndv->failure);
        let_go_of_rndv(send);
    }
    if (send->rndv || !is_matched) {
        return REQUEST_PENDING;
    }
    failure_set_raised(&request->failure, request->inner_error);
    return REQUEST_COMPLETE;
}

bool send_has_freed_buffer(struct send *send)
{
    return request_poll(&send->net.base, true) ||
           (send->chunked   ? chunked_has_freed_buffer(send->chunked)
            : send->is_rndv ? !send->rndv
                            : !send->net.deferred.is_queued);
}

/* An RTS header cannot be taken back, so the send completes, as the standard allows. A wait after a
 * cancel must not depend on the receiver, unless the mode does. */
static void cancel(struct request *request)
{
    struct send *send = (struct send *) request;
    if (send->member == NO_MEMBER && !is_announced_afar(send)) {
        net_cancel(request);
    } else if (!send->is_synchronous) {
        send->needs_no_receiver = true;
    }
}

/* The program has ways to learn that a send is complete which the layer does not see, so the data
 * is moved out now if it can be. */
static void detach(struct request *request)
{
    enum { LONGEST_WAIT_NS = 100000000 };
    struct send *send = (struct send *) request;
    struct backoff backoff = {0};
    while (send->rndv && !send_has_freed_buffer(send) && !send->net.deferred.is_queued &&
           backoff_elapsed(&backoff) < LONGEST_WAIT_NS) {
        rndv_send_urge(send->rndv);
        progress_step(&backoff);
        if (send->rndv->slot->source == SOURCE_PENDING) {
            break;
        }
    }
    for (send->flags |= SEND_FREES_BUFFER; send->chunked && !send_has_freed_buffer(send) &&
                                           backoff_elapsed(&backoff) < LONGEST_WAIT_NS;) {
        progress_step(&backoff);
    }
    orphan_add(request);
}

static void destroy(struct request *request)
{
    struct send *send = (struct send *) request;
    let_go_of_rndv(send);
    chunked_release(send->chunked);
    region_release(&send->region);
    if (send->holds_type) {
        hold_release_type(send->message.type);
    }
    net_destroy(request);
}

static const struct request_ops ops = {
    .progress = progress_send, .cancel = cancel, .detach = detach, .destroy = destroy};

static void make_rts(struct send *send, enum send_mode mode)
{
    send->message = (struct message){
        NULL, 0, MPI_BYTE, send->message.peer, send->message.tag, send->message.comm, mode};
}

static enum send_mode mode_of_rts(enum send_mode mode, size_t size)
{
    return mode == SEND_SYNCHRONOUS || (mode != SEND_BUFFERED && choose_synchronous(size))
               ? SEND_SYNCHRONOUS
               : SEND_STANDARD;
}

/* Returns false if the message must be staged. */
static bool try_rndv(struct send *send, struct call *call, struct buffer *buffer, unsigned flags)
{
    enum send_mode mode = send->message.mode;
    size_t size = buffer_size(buffer);
    if (!call_describe(call, buffer) || !buffer->is_uniform ||
        (mode == SEND_BUFFERED && !may_be_buffered(size))) {
        return call->error != MPI_SUCCESS;
    }
    struct fence fence = {0};
    if (!fence_record(&fence, &buffer->context, &send->net.base.failure)) {
        call_raise(call, &send->net.base.failure);
        return true;
    }
    unsigned how = (flags & SEND_IS_BLOCKING ? RNDV_BLOCKING : 0) |
                   (mode == SEND_BUFFERED || (flags & SEND_FREES_BUFFER) ? RNDV_EAGER : 0);
    send->rndv = rndv_send_create(buffer, (struct range){0, size}, send->member,
                                  comm_node_route(send->net.base.comm), how, &fence);
    if (!send->rndv) {
        fence_reset(&fence);
        return false;
    }
    send->is_rndv = true;
    send->slot = send->rndv->slot_offset;
    send->region = buffer->region;
    buffer->region = (struct region){0};
    send->needs_no_receiver = mode == SEND_BUFFERED;
    make_rts(send, mode_of_rts(mode, size));
    return true;
}

/* For one whose peer expects a header. */
static void announce(struct send *send, enum send_mode mode)
{
    const struct comm *comm = send->net.base.comm;
    send->member = comm_route(comm, send->message.peer);
    if (send->member == NO_MEMBER) {
        send->header =
            (struct remote_header){.comm = comm->id, .rank = comm->rank, .tag = send->message.tag};
    }
    if (send->chunked) {
        chunked_describe(send->chunked, &send->header);
    }
    make_rts(send, mode);
}

/* Returns false if the message must be staged whole. */
static bool try_chunks(struct send *send, struct call *call, struct buffer *buffer)
{
    enum send_mode mode = send->message.mode;
    size_t size = buffer_size(buffer);
    struct fence fence = {0};
    if (!call_describe(call, buffer) || !buffer->is_uniform ||
        (mode == SEND_BUFFERED && !may_be_buffered(size))) {
        return call->error != MPI_SUCCESS;
    }
    if (!fence_record(&fence, &buffer->context, &send->net.base.failure)) {
        call_raise(call, &send->net.base.failure);
        return true;
    }
    if (!(send->chunked = chunked_send_create(buffer, &fence))) {
        fence_reset(&fence);
        return false;
    }
    send->needs_no_receiver = mode == SEND_BUFFERED;
    announce(send, mode_of_rts(mode, size));
    return true;
}

static void choose_route(struct send *send, struct call *call, struct buffer *buffer,
                         unsigned flags)
{
    struct message *message = &send->message;
    struct operand operand = message_operand(message);
    const struct comm *comm = send->net.base.comm;
    bool is_blocking = flags & SEND_IS_BLOCKING, frees_buffer = flags & SEND_FREES_BUFFER;
    send->flags = flags;
    if (is_empty(message, buffer) && comm_sender(comm, message->peer) != NO_MEMBER) {
        announce(send, message->mode == SEND_READY ? SEND_STANDARD : message->mode);
        return;
    }
    send->member = comm_route(comm, message->peer);
    if (buffer->context.device && chunked_suits(comm, message->peer, buffer_size(buffer)) &&
        try_chunks(send, call, buffer)) {
        return;
    }
    if (send->member != NO_MEMBER && buffer->context.device &&
        comm_node_route(comm) != NODE_ROUTE_OFF && try_rndv(send, call, buffer, flags)) {
        return;
    }
    send->member = NO_MEMBER;
    call->may_be_direct = comm_rank_is_remote(comm, message->peer);
    if ((buffer->context.device || (frees_buffer && message->peer != MPI_PROC_NULL &&
                                    call_find_type(call, &operand, buffer))) &&
        call_stage_buffer(call, &operand, buffer,
                          STAGE_READ | (frees_buffer ? STAGE_NEEDS_COPY : 0))) {
        staging_begin(call->staging, is_blocking);
    }
}

static struct send *init(struct send *send, const struct message *message, struct comm *comm)
{
    if (!send) {
        return NULL;
    }
    net_init(&send->net, &ops, comm, &(struct call){0});
    send->net.base.is_send = true;
    send->net.post = post;
    send->net.hold = hold;
    send->message = *message;
    send->region.layout = NULL;
    send->rndv = NULL;
    send->slot = HEADER_EMPTY;
    send->header.comm = 0;
    send->chunked = NULL;
    send->flags = 0;
    send->member = NO_MEMBER;
    send->is_rndv = send->is_submitted = send->holds_type = false;
    atomic_init(&send->needs_no_receiver, false);
    send->is_synchronous = message->mode == SEND_SYNCHRONOUS;
    return send;
}

struct send *send_allocate(void)
{
    return init(malloc(sizeof(struct send)), &(struct message){0}, NULL);
}

void send_reset(struct send *send, const struct message *message, struct comm *comm, bool is_empty,
                const struct rndv_send *slot, struct chunked *chunked)
{
    chunked_release(send->chunked);
    if (send->holds_type) {
        hold_release_type(send->message.type);
    }
    request_deinit(&send->net.base);
    init(send, message, comm);
    if ((is_empty || slot || chunked) && comm_sender(comm, message->peer) != NO_MEMBER) {
        send->slot = slot ? slot->slot_offset : HEADER_EMPTY;
        send->chunked = chunked;
        announce(send, message->mode);
    }
}

struct send *send_create(struct call *call, const struct message *message, struct buffer *buffer,
                         unsigned flags)
{
    struct comm *comm = call->error == MPI_SUCCESS ? comm_get(message->comm) : NULL;
    struct send *send = comm && message_check(call, message, comm, true)
                            ? init(malloc(sizeof *send), message, comm)
                            : NULL;
    if (!send) {
        if (call->error == MPI_SUCCESS && !comm) {
            message_validate(call, message, true);
        }
        call_out_of_memory(call);
        call_refuse(call);
        return NULL;
    }
    if (!(flags & SEND_NEEDS_HANDLE) || call_attach_handle(call, &send->net.base)) {
        choose_route(send, call, buffer, flags);
    }
    region_release(&buffer->region);
    send->net.staging = call->staging;
    call->staging = NULL;
    if (call_refuse(call) != MPI_SUCCESS) {
        request_destroy(&send->net.base);
        return NULL;
    }
    return send;
}

bool send_submit(struct send *send, struct call *call)
{
    struct rndv_send *rndv = send->rndv;
    bool starts = rndv && (rndv->is_blocking || send->needs_no_receiver),
         starts_late = starts && rndv_send_starts_after_rts(rndv);
    send->is_submitted = true;
    if (rndv) {
        rndv_send_submit(rndv);
    }
    if (starts && !starts_late) {
        rndv_send_start(rndv);
    }
    if (!net_submit(&send->net, call, send->message.peer)) {
        send->net.base.failure.had_no_effect = true;
        request_destroy(&send->net.base);
        return false;
    }
    if (starts_late) {
        rndv_send_start(rndv);
    }
    if (send->chunked && !(send->flags & SEND_IS_BLOCKING) && !send->net.deferred.is_queued &&
        deferred_need_polling()) {
        chunked_send_fill_ring(send->chunked);
    }
    return true;
}
