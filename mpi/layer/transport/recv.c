/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/recv.h"

#include "core/engine.h"
#include "sched/host.h"
#include "transport/net.h"

#include <stdlib.h>

static enum request_progress complete_with(struct recv *recv, size_t size)
{
    REAL(MPI_Status_set_elements_x)(&recv->base.status, MPI_BYTE, (MPI_Count) size);
    if (recv->staging) {
        staging_note_unused(recv->staging);
    }
    return REQUEST_COMPLETE;
}

static enum request_progress progress_rndv(struct recv *recv)
{
    enum request_progress state = rndv_recv_poll(&recv->rndv);
    return state != REQUEST_COMPLETE
               ? state
               : complete_with(recv, rndv_recv_conclude(&recv->rndv, &recv->base.failure));
}

/* The sender may have completed at any time since its RTS was matched. */
static enum request_progress progress_chunked(struct recv *recv)
{
    struct chunked *chunked = recv->match.chunked;
    struct rndv_recv *outcome = &recv->rndv;
    if (!chunked_recv_poll(chunked)) {
        return REQUEST_FINISHING;
    }
    size_t room = outcome->buffer->region.size;
    chunked_copy_failure(chunked, &outcome->failure);
    outcome->size = MIN(chunked_size(chunked), room);
    outcome->is_truncated = chunked_size(chunked) > room;
    return complete_with(recv, rndv_recv_conclude(outcome, &recv->base.failure));
}

/* MPICH 5 reports success for a wildcard receive that truncates a message which came before it. */
static bool is_silently_truncated(const struct recv *recv)
{
    MPI_Count bytes = 0;
    if (LAYER_ABI != ABI_OPENMPI && (recv->flags & RECV_ON_CPU) &&
        recv->message.peer == MPI_ANY_SOURCE && recv->base.inner_error == MPI_SUCCESS &&
        !recv->base.is_cancelled) {
        REAL(MPI_Get_elements_x)(&recv->base.status, MPI_BYTE, &bytes);
    }
    return bytes > 0 && bytes > recv->message.count * (MPI_Count) type_size(recv->message.type);
}

void recv_report_on_host(size_t posted, const MPI_Status *status)
{
    MPI_Count bytes = 0;
    if (REAL(MPI_Get_elements_x)(status, MPI_BYTE, &bytes) == MPI_SUCCESS && bytes >= 0) {
        report_shorten(ROUTE_HOST, posted, (size_t) bytes);
    }
}

static enum request_progress progress_recv(struct request *request, bool is_urgent)
{
    (void) is_urgent;
    struct recv *recv = (struct recv *) request;

    /* Looked for first: the message of a rank that sent it and then died still counts. */
    bool has_died = node_has_died(recv->member);
    if (recv->is_watched ? !match_poll(&recv->match) : !request_test_inner(request)) {
        if (request_inner_is_done(request)) {
            return REQUEST_FINISHING;
        }
        if (recv->staging) {
            fence_poll(&recv->staging->fence, NULL); /* while the message travels */
        }
        if (has_died && !failure_is_set(&request->failure)) {
            failure_set(&request->failure, MPI_ERR_OTHER, node_death_reason);
            request_cancel_inner(request);
        }
        return REQUEST_PENDING;
    }
    if (recv->match.has_rndv || recv->match.chunked) {
        return recv->match.has_rndv ? progress_rndv(recv) : progress_chunked(recv);
    }
    if (recv->match.is_lost) {
        failure_set(&request->failure, MPI_ERR_NO_MEM, "out of host memory; the message is lost");
    } else if (is_silently_truncated(recv)) {
        failure_set(&request->failure, MPI_ERR_TRUNCATE,
                    "the message is longer than the receive's buffer");
    }
    failure_set_raised(&request->failure, request->inner_error);
    if (layer.report && !recv->staging && request->inner_error == MPI_SUCCESS) {
        recv_report_on_host(recv->own_buffer.region.size, &request->status);
    }
    return !recv->staging || staging_finish(recv->staging, request->inner_error, &request->status,
                                            &request->failure)
               ? REQUEST_COMPLETE
               : REQUEST_FINISHING;
}

/* A freed request has no error handler to run. */
static void detach(struct request *request)
{
    request->only_peeks = true;
    orphan_add(request);
}

void recv_deinit(struct recv *recv)
{
    chunked_release(recv->match.chunked);
    region_release(&recv->own_buffer.region);
    failure_clear(&recv->rndv.failure);
    staging_release(recv->staging);
    request_deinit(&recv->base);
}

static void destroy(struct request *request)
{
    recv_deinit((struct recv *) request);
    free(request);
}

static const struct request_ops ops = {
    .progress = progress_recv, .detach = detach, .destroy = destroy};

struct recv *recv_of(const struct request *request)
{
    return request->ops == &ops ? (struct recv *) request : NULL;
}

/* The datatype may be freed before a device message comes. What is wrong with the buffer is an
 * error only if one does. */
static void describe_host_buffer(struct recv *recv, struct buffer *buffer)
{
    const struct message *message = &recv->message;
    struct failure *failure = &recv->rndv.failure;
    if (message->count > 0 && message->type && message->type != MPI_DATATYPE_NULL) {
        const struct datatype *type = buffer->type ? buffer->type : datatype_of(message->type);
        if (type && type->size > 0 && !type->layout) {
            failure_set(failure, MPI_ERR_TYPE,
                        "the message comes from device memory, and the receive's datatype has too "
                        "many blocks, or was made by a constructor that the layer does not know");
        } else if (!type ||
                   (type->size > 0 && region_init(&recv->own_buffer.region, message->address,
                                                  message->count, type) != AGATE_SUCCESS)) {
            failure_set(failure, MPI_ERR_NO_MEM, "out of host memory; the message is lost");
        }
    }
}

/* A network card waits for no stream. A receive cannot wait to be posted, since later ones would
 * overtake it, so one whose buffer is not free yet gets a copy. */
static bool may_go_direct(struct call *call, struct buffer *buffer, bool is_blocking)
{
    if (!call->may_be_direct || !datatype_is_contiguous(buffer->type, buffer->count) ||
        !call_goes_direct(call, buffer, address_plus(buffer->address, buffer->type->true_lower),
                          buffer_size(buffer))) {
        return false;
    }
    struct fence fence = {0};
    struct step step;
    struct sched sched;
    sched_init(&sched, &step, 1, &fence);
    fence_record(&fence, &buffer->context, &sched.failure);
    sched_add_fence(&sched);
    bool is_free = net_wait_briefly(&sched, 0);
    for (struct backoff backoff = {0}; !is_free && is_blocking; is_free = sched_poll(&sched)) {
        progress_step(&backoff);
    }
    call_take_failure(call, &sched.failure);
    fence_reset(&fence);
    if (is_free) {
        report_count(ROUTE_DIRECT, buffer_size(buffer));
    }
    return is_free;
}

static void stage(struct recv *recv, struct call *call, struct buffer *buffer, unsigned flags)
{
    bool is_blocking = flags & RECV_IS_BLOCKING;
    bool may_be_rndv = (flags & RECV_EXPECTS_RTS) || recv->member != NO_MEMBER ||
                       (recv->is_watched && (recv->message.peer == MPI_ANY_SOURCE ||
                                             buffer_size(buffer) >= network.pipeline_size));
    call->may_be_direct = recv->base.comm
                              ? !(flags & RECV_EXPECTS_RTS) &&
                                    comm_rank_is_remote(recv->base.comm, recv->message.peer)
                              : network.is_direct;
    if (may_be_rndv) {
        gpu_use(buffer->context.device);
    }
    if (!(flags & RECV_NOT_DIRECT) && may_go_direct(call, buffer, is_blocking)) {
        if (recv->is_watched && call_describe(call, buffer)) { /* for a message from this node */
            recv->own_buffer = *buffer;
            buffer->region = (struct region){0};
        }
        return;
    }
    struct operand operand = message_operand(&recv->message);
    struct stage *stage =
        call_stage_buffer(call, &operand, buffer,
                          STAGE_WRITE | STAGE_NEEDS_COPY | (may_be_rndv ? STAGE_SPECULATIVE : 0));
    recv->staging = call->staging;
    call->staging = NULL;
    if (!stage) {
        return;
    }
    recv->base.has_output = recv->staging->is_receive = true;
    staging_begin(recv->staging, is_blocking);
    call_raise(call, &recv->staging->sched.failure);
    recv->rndv.buffer = &stage->user;
    recv->rndv.fence = &recv->staging->fence;
}

bool recv_init(struct recv *recv, struct call *call, const struct message *message,
               struct comm *comm, struct buffer *buffer, unsigned flags)
{
    request_init(&recv->base, &ops, comm);
    recv->message = *message;
    recv->staging = NULL;
    recv->flags = flags;
    recv->is_watched = !(flags & RECV_EXPECTS_RTS) && recv_is_watched(comm, message->peer);
    recv->member = recv->is_watched ? comm_member(comm, message->peer) : NO_MEMBER;
    recv->own_buffer.context = (struct context){0};
    recv->own_buffer.is_uniform = false;
    recv->own_buffer.region = (struct region){0};
    recv->match.request = &recv->base;
    recv->match.rndv = &recv->rndv;
    recv->match.copier = NULL;
    recv->match.chunked = NULL;
    recv->match.is_blocking = flags & RECV_IS_BLOCKING;
    recv->match.has_rndv = recv->match.is_lost = false;
    recv->rndv.buffer = &recv->own_buffer;
    recv->rndv.fence = NULL;
    recv->rndv.copier = NULL;
    recv->rndv.is_on_cpu = flags & RECV_ON_CPU;
    recv->rndv.failure = (struct failure){0};

    if (call->error == MPI_SUCCESS && (!recv->is_watched || (flags & RECV_IS_CHECKED) ||
                                       message_check(call, message, comm, false))) {
        if (buffer->context.device) {
            stage(recv, call, buffer, flags);
        } else if (recv->is_watched || (flags & RECV_EXPECTS_RTS)) {
            describe_host_buffer(recv, buffer);
        }
    }
    recv->may_be_pipelined = network.pipelines && recv->is_watched && recv->member == NO_MEMBER &&
                             recv->rndv.buffer->region.size >= network.pipeline_size;
    return call_refuse(call) == MPI_SUCCESS;
}

struct recv *recv_create(struct call *call, const struct message *message, struct comm *comm,
                         struct buffer *buffer, unsigned flags)
{
    struct recv *recv = malloc(sizeof *recv);
    if (!recv) {
        call_out_of_memory(call);
        call_refuse(call);
    } else if (!recv_init(recv, call, message, comm, buffer, flags)) {
        request_destroy(&recv->base);
        recv = NULL;
    }
    return recv;
}

static int note_posted(struct recv *recv, int error)
{
    static _Atomic uint64_t staged_count;
    if (error != MPI_SUCCESS) {
        recv->base.inner = MPI_REQUEST_NULL;
        return error;
    }
    recv->base.waits_for_library = true;
    if (recv->staging) {
        recv->order = atomic_fetch_add_explicit(&staged_count, 1, memory_order_relaxed);
        staging_count(recv->staging);
    }
    return error;
}

/* MPICH 4 raises the error of a nonblocking receive on MPI_COMM_WORLD, but that of a blocking or a
 * persistent one on its own communicator. */
static int post_to_library(struct recv *recv)
{
    MPI_Request *inner = &recv->base.inner;
    if (LAYER_ABI == ABI_OPENMPI || recv->message.comm == MPI_COMM_WORLD ||
        recv->message.peer == MPI_PROC_NULL ||
        !(recv->flags & (RECV_IS_BLOCKING | RECV_IS_PERSISTENT))) {
        return MESSAGE_CALL(MPI_Irecv, &recv->message, inner);
    }
    int error = MESSAGE_CALL(MPI_Recv_init, &recv->message, inner);
    if (error == MPI_SUCCESS && (error = REAL(MPI_Start)(inner)) != MPI_SUCCESS) {
        REAL(MPI_Request_free)(inner);
    }
    return error;
}

static void post_match(struct recv *recv)
{
    int sender =
        recv->member != NO_MEMBER ? recv->member : comm_sender(recv->base.comm, recv->message.peer);
    match_post(&recv->match, sender, recv->message.tag);
}

int recv_post(struct recv *recv)
{
    if (!recv->is_watched) {
        return note_posted(recv, post_to_library(recv));
    }
    engine_lock();
    int error = post_to_library(recv);
    if (error == MPI_SUCCESS) {
        post_match(recv);
    }
    engine_unlock();
    return note_posted(recv, error);
}

void recv_answer_if_matched(struct recv *recv)
{
    if (recv->may_be_pipelined) {
        match_answer_remote();
    }
}

int recv_post_matched(struct recv *recv, MPI_Message *message, int member, struct rts rts)
{
    const struct message *given = &recv->message;
    int error = CALL_WITH_COUNT(MPI_Imrecv, ((void *) given->address), given->count, given->type,
                                message, &recv->base.inner);
    if (error == MPI_SUCCESS && rts_has_data(rts)) {
        engine_lock();
        match_start(&recv->match, member, rts);
        engine_unlock();
    }
    return note_posted(recv, error);
}

void recv_set_received(struct recv *recv, int error, const MPI_Status *status)
{
    request_set_inner_done(&recv->base, error, status);
    if (recv->is_watched) {
        engine_lock();
        post_match(recv);
        engine_unlock();
    }
    note_posted(recv, MPI_SUCCESS);
}
