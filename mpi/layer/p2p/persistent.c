/* SPDX-License-Identifier: BSD-3-Clause */
#include "p2p/persistent.h"

#include "mem/hold.h"
#include "transport/recv.h"
#include "transport/send.h"

#include <stdlib.h>

struct persistent {
    struct request base;
    struct message message; /* its datatype is held */
};

static struct request *start(struct request *request, struct call *call)
{
    struct message message = ((struct persistent *) request)->message;
    struct buffer buffer;
    if (!request->comm || request->comm->handle == MPI_COMM_NULL) {
        call_fail(call, MPI_ERR_COMM, "the request's communicator has been disconnected");
        return NULL;
    }
    message_locate(call, &message, &buffer);
    if (request->is_send) {
        struct send *send = send_create(call, &message, &buffer, 0);
        return send && send_submit(send, call) ? &send->net.base : NULL;
    }
    struct recv *recv =
        recv_create(call, &message, request->comm, &buffer, RECV_IS_CHECKED | RECV_IS_PERSISTENT);
    if (recv && (call->error = recv_post(recv)) != MPI_SUCCESS) {
        request_destroy(&recv->base);
        return NULL;
    }
    if (recv) {
        recv_answer_if_matched(recv);
    }
    return (struct request *) recv;
}

static void destroy(struct request *request)
{
    hold_release_type(((struct persistent *) request)->message.type);
    request_deinit(request);
    free(request);
}

static const struct request_ops ops = {.start = start, .destroy = destroy};

bool persistent_needs_layer(struct call *call, struct message *message, bool is_send)
{
    struct buffer buffer;
    struct operand operand = message_operand(message);
    operand.count = message->peer == MPI_PROC_NULL ? 0 : operand.count;
    call_locate_quietly(call, &operand, &buffer);
    if (call->error != MPI_SUCCESS || buffer.context.device) {
        if (buffer.context.device) {
            call_accepts_type(call, buffer.type);
        }
        return true;
    }
    if (is_send ? send_has_header(message, &buffer) : message_is_watched(message)) {
        return true;
    }
    report_if_on_host(&buffer);
    return false;
}

struct request *persistent_create(struct call *call, const struct message *message, bool is_send)
{
    if (!message_validate(call, message, is_send)) {
        call_refuse(call);
        return NULL;
    }
    struct comm *comm = comm_get(message->comm);
    struct persistent *persistent = comm ? malloc(sizeof *persistent) : NULL;
    if (!persistent || !hold_type(message->type)) {
        free(persistent);
        call_out_of_memory(call);
        call_refuse(call);
        return NULL;
    }
    request_init(&persistent->base, &ops, comm);
    request_make_persistent(&persistent->base);
    persistent->base.is_send = is_send;
    persistent->message = *message;
    return &persistent->base;
}
