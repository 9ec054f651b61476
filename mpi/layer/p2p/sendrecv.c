/* SPDX-License-Identifier: BSD-3-Clause */
#include "p2p/sendrecv.h"

#include "p2p/point.h"
#include "transport/send.h"

#include <stdlib.h>

/* MPI_Isendrecv. */
struct exchange {
    struct request base;
    struct send *send;
    struct recv *recv;
};

static enum request_progress progress_exchange(struct request *request, bool is_urgent)
{
    struct exchange *exchange = (struct exchange *) request;
    struct request *send = &exchange->send->net.base, *recv = &exchange->recv->base;
    struct staging *staging = exchange->recv->staging;
    if (staging && staging->fence.is_held && send_has_freed_buffer(exchange->send)) {
        staging->fence.is_held = false;
    }
    enum request_progress state =
        recv->is_complete ? REQUEST_COMPLETE : recv->ops->progress(recv, is_urgent);
    recv->is_complete = state == REQUEST_COMPLETE;
    if (!request_poll(send, is_urgent && recv->is_complete) || !recv->is_complete) {
        return state == REQUEST_FINISHING ? REQUEST_FINISHING : REQUEST_PENDING;
    }
    request->status = recv->status;
    failure_copy(&request->failure, &recv->failure);
    failure_copy(&request->failure, &send->failure);
    request->failure.had_no_effect = false;
    return REQUEST_COMPLETE;
}

static void cancel(struct request *request)
{
    request_cancel_inner(&((struct exchange *) request)->recv->base);
}

/* The halves go their own ways, unless the receive has to wait for the send. */
static void detach(struct request *request)
{
    struct exchange *exchange = (struct exchange *) request;
    if (exchange->recv->staging && exchange->recv->staging->fence.is_held) {
        orphan_add(request);
        return;
    }
    request_detach(&exchange->send->net.base);
    request_detach(&exchange->recv->base);
    exchange->send = NULL;
    exchange->recv = NULL;
    request_destroy(request);
}

static void destroy(struct request *request)
{
    struct exchange *exchange = (struct exchange *) request;
    request_destroy((struct request *) exchange->send);
    request_destroy((struct request *) exchange->recv);
    request_deinit(request);
    free(exchange);
}

static const struct request_ops ops = {
    .progress = progress_exchange, .cancel = cancel, .detach = detach, .destroy = destroy};

static unsigned send_flags(const struct sendrecv *sendrecv)
{
    return sendrecv->replaces && sendrecv->receive.peer != MPI_PROC_NULL ? SEND_FREES_BUFFER : 0;
}

/* Everything is readied before the send is posted, since a message cannot be taken back. */
static void start(struct call *call, struct comm *comm, const struct sendrecv *sendrecv,
                  struct buffer *buffers, MPI_Request *request)
{
    struct exchange *exchange = calloc(1, sizeof *exchange);
    if (!exchange) {
        call_out_of_memory(call);
        call_refuse(call);
        return;
    }
    request_init(&exchange->base, &ops, comm);
    call_attach_handle(call, &exchange->base);
    struct recv *recv = exchange->recv = recv_create(call, &sendrecv->receive, comm, &buffers[1],
                                                     sendrecv->replaces ? RECV_NOT_DIRECT : 0);
    struct send *send =
        recv ? send_create(call, &sendrecv->send, &buffers[0], send_flags(sendrecv)) : NULL;
    if (!send || !send_submit(send, call)) {
        request_destroy(&exchange->base);
        return;
    }
    exchange->send = send;
    exchange->base.has_output = recv->base.has_output;
    if (sendrecv->replaces && recv->staging) {
        recv->staging->fence.is_held = true;
    }
    call->error = recv_post(recv);
    if (call->error == MPI_SUCCESS) {
        *request = exchange->base.handle->value;
    } else {
        exchange->send = NULL;
        request_detach(&send->net.base);
        request_destroy(&exchange->base);
    }
}

static void run(struct call *call, struct comm *comm, const struct sendrecv *sendrecv,
                struct buffer *buffers, MPI_Status *status)
{
    struct recv recv;
    bool is_ready = recv_init(&recv, call, &sendrecv->receive, comm, &buffers[1], RECV_IS_BLOCKING);
    struct send *send = is_ready ? send_create(call, &sendrecv->send, &buffers[0],
                                               SEND_IS_BLOCKING | send_flags(sendrecv))
                                 : NULL;
    if (send && send_submit(send, call)) {
        struct request *sent = &send->net.base;
        for (struct backoff backoff = {0}; send_flags(sendrecv) && !send_has_freed_buffer(send);) {
            progress_step(&backoff);
        }
        p2p_recv_now(call, &recv,
                     send->rndv || send->chunked || p2p_recv_must_poll(&sendrecv->receive), status);
        request_finish(sent, call, MPI_STATUS_IGNORE);
        request_destroy(sent);
    }
    recv_deinit(&recv);
    orphans_progress();
}

bool p2p_sendrecv(struct call *call, struct sendrecv *sendrecv, MPI_Status *status,
                  MPI_Request *request)
{
    struct message *receive = &sendrecv->receive;
    struct buffer buffers[2];
    message_locate(call, &sendrecv->send, &buffers[0]);
    if (sendrecv->replaces && sendrecv->send.peer != MPI_PROC_NULL &&
        receive->peer != MPI_PROC_NULL) {
        buffers[1] = buffers[0];
        report_if_on_host(&buffers[1]);
    } else {
        message_locate(call, receive, &buffers[1]);
    }
    if (call->error == MPI_SUCCESS && !buffers[1].context.device &&
        !send_needs_layer(&sendrecv->send, &buffers[0], !request) &&
        !(request ? message_is_watched(receive) : p2p_recv_must_poll(receive))) {
        return false;
    }

    struct comm *comm = p2p_comm_of(call, receive);
    if (!comm || !message_check(call, receive, comm, false)) {
        call_refuse(call);
    } else if (request) {
        start(call, comm, sendrecv, buffers, request);
    } else {
        run(call, comm, sendrecv, buffers, status);
    }
    return true;
}
