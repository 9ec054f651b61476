/* SPDX-License-Identifier: BSD-3-Clause */
#include "p2p/point.h"

#include "core/engine.h"
#include "mem/contents.h"
#include "transport/send.h"

__attribute__((noinline)) static void send_by_layer(struct call *call,
                                                    const struct message *message,
                                                    struct buffer *buffer, MPI_Request *request)
{
    struct send *send =
        send_create(call, message, buffer, request ? SEND_NEEDS_HANDLE : SEND_IS_BLOCKING);
    if (!send || !send_submit(send, call)) {
        return;
    }
    if (request) {
        *request = send->net.base.handle->value;
        return;
    }
    request_finish(&send->net.base, call, MPI_STATUS_IGNORE);
    request_destroy(&send->net.base);
}

bool p2p_send(struct call *call, struct message *message, MPI_Request *request)
{
    struct buffer buffer;
    message_locate(call, message, &buffer);
    if (call->error == MPI_SUCCESS && !send_needs_layer(message, &buffer, !request)) {
        return false;
    }
    send_by_layer(call, message, &buffer, request);
    return true;
}

struct comm *p2p_comm_of(struct call *call, const struct message *message)
{
    struct comm *comm = comm_get(message->comm);
    if (!comm && message_validate(call, message, false)) {
        call_out_of_memory(call);
    }
    return comm;
}

bool p2p_irecv(struct call *call, struct message *message, MPI_Request *request)
{
    struct buffer buffer;
    message_locate(call, message, &buffer);
    if (call->error == MPI_SUCCESS && !buffer.context.device && !message_is_watched(message)) {
        return false;
    }
    struct recv *recv = recv_create(call, message, p2p_comm_of(call, message), &buffer, 0);
    if (recv && call_attach_handle(call, &recv->base) &&
        (call->error = recv_post(recv)) == MPI_SUCCESS) {
        recv_answer_if_matched(recv);
        *request = recv->base.handle->value;
    } else if (recv) {
        call_refuse(call);
        request_destroy(&recv->base);
    }
    return true;
}

/* Matching needs the order in which receives were posted, which with threads is known only if each
 * is posted under the engine's lock. With one thread, polling lets other receives move meanwhile.
 */
bool p2p_recv_must_poll(const struct message *message)
{
    return ((engine.is_threaded || match_posted_count() > 0) && message_is_watched(message)) ||
           (deferred_any() && deferred_need_polling());
}

void p2p_recv_now(struct call *call, struct recv *recv, bool must_poll, MPI_Status *status)
{
    /* MPICH 4.0 gives a nonblocking receive from no rank the wrong status. */
    if (must_poll && recv->message.peer != MPI_PROC_NULL) {
        int error = recv_post(recv);
        if (error != MPI_SUCCESS) {
            call->error = error;
            return;
        }
    } else {
        MPI_Status received = EMPTY_STATUS;
        if (recv->staging) {
            fence_poll(&recv->staging->fence, NULL); /* while the message travels */
        }
        int error = MESSAGE_CALL(MPI_Recv, &recv->message, &received);
        recv_set_received(recv, error, &received);
    }
    request_finish(&recv->base, call, status);
}

__attribute__((noinline)) static void recv_by_layer(struct call *call,
                                                    const struct message *message,
                                                    struct buffer *buffer, bool must_poll,
                                                    MPI_Status *status)
{
    struct recv recv;
    if (recv_init(&recv, call, message, p2p_comm_of(call, message), buffer, RECV_IS_BLOCKING)) {
        p2p_recv_now(call, &recv, must_poll, status);
    }
    recv_deinit(&recv);
    orphans_progress();
}

bool p2p_recv(struct call *call, struct message *message, MPI_Status *status)
{
    struct buffer buffer;
    message_locate(call, message, &buffer);
    bool must_poll = p2p_recv_must_poll(message);
    if (call->error == MPI_SUCCESS && !buffer.context.device && !must_poll) {
        return false;
    }
    recv_by_layer(call, message, &buffer, must_poll, status);
    return true;
}

__attribute__((noinline)) static void
conclude_empty(struct call *call, const struct message *message, MPI_Status *status)
{
    struct comm *comm = comm_find(message->comm);
    if (!recv_is_watched(comm, status->MPI_SOURCE)) {
        return;
    }
    struct recv recv;
    recv_init(&recv, call, message, comm, &(struct buffer){0}, RECV_IS_BLOCKING | RECV_IS_CHECKED);
    recv_set_received(&recv, MPI_SUCCESS, status);
    request_finish(&recv.base, call, status);
    recv_deinit(&recv);
}

int p2p_recv_conclude(struct call *call, const struct message *message, MPI_Status *status)
{
    int bytes = 1;
    if (layer.report && call->error == MPI_SUCCESS && message->count > 0 &&
        message->peer != MPI_PROC_NULL) {
        recv_report_on_host((size_t) message->count * type_size(message->type), status);
    }
    if (call->error == MPI_SUCCESS && node.is_open &&
        REAL(MPI_Get_count)(status, MPI_BYTE, &bytes) == MPI_SUCCESS && bytes == 0) {
        conclude_empty(call, message, status);
    }
    orphans_progress();
    return call->error;
}
