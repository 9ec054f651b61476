/* SPDX-License-Identifier: BSD-3-Clause */
#include "exchange.h"

#include "completion.h"
#include "node/receive.h"
#include "node/send.h"

static bool replaces(const struct exchange *exchange)
{
    return exchange->send.operand.address == exchange->receive.operand.address;
}

static bool is_rank(int rank, int size)
{
    return rank == MPI_PROC_NULL || (rank >= 0 && rank < size);
}

/* Nothing may be sent if either half is wrong. A wrong rank is left for the real call to report. */
static bool is_valid(struct call *call, const struct exchange *exchange)
{
    const struct half *send = &exchange->send, *receive = &exchange->receive;
    MPI_Comm comm = call->subject.comm;
    int inter = 0, size = 0;
    REAL(MPI_Comm_test_inter)(comm, &inter);
    (inter ? REAL(MPI_Comm_remote_size) : REAL(MPI_Comm_size))(comm, &size);
    if (!is_rank(send->peer, size) ||
        !(is_rank(receive->peer, size) || receive->peer == MPI_ANY_SOURCE)) {
        return false;
    }
    call->error = WIDEST(MPI_Sendrecv)(
        *send->operand.address, (widest_count) send->operand.count, *send->operand.type,
        MPI_PROC_NULL, send->tag, (void *) *receive->operand.address,
        (widest_count) receive->operand.count, *receive->operand.type, MPI_PROC_NULL, receive->tag,
        comm, MPI_STATUS_IGNORE);
    return true;
}

/* The layer does not look at a buffer that it knows to be on the host, but may have to copy it. */
static struct datatype *type_to_copy(struct call *sending, const struct half *half)
{
    if (half->peer == MPI_PROC_NULL || half->operand.count == 0) {
        return NULL;
    }
    struct datatype *type = datatype_of(*half->operand.type);
    if (!type) {
        call_out_of_memory(sending);
    }
    return type && type->size > 0 ? type : NULL;
}

/* Leaves a staged send's transfer with `sending`. From a copy, even of host memory, if the buffer
 * is about to be received into, or if no call will wait for the send. */
static void post_send(struct call *sending, const struct half *half, struct place place,
                      bool from_copy, MPI_Request *request)
{
    if (send_locally(sending, half, place, SEND_STANDARD, request, from_copy)) {
        return;
    }
    if (from_copy && !place.type) {
        place.type = type_to_copy(sending, half);
    }
    if (place.type && (place.device || from_copy)) {
        call_stage_at(sending, &half->operand, place, STAGE_READ);
    }
    if (call_begin(sending)) {
        sending->error = HALF_CALL(MPI_Isend, half, sending->subject.comm, request);
    }
}

/* The program gets the receive's request, which has the status, and the send rides along. */
static void keep_as_companion(struct call *call, struct call *sending, MPI_Request sent)
{
    sending->transfer->request = sent;
    sending->transfer->is_companion = true;
    if (call->error == MPI_SUCCESS) {
        call->transfer->companion = sending->transfer;
    } else {
        abandoned_add(sending->transfer);
    }
}

static void wait_for_both(struct call *call, MPI_Request received, MPI_Status *status,
                          struct call *sending, MPI_Request sent)
{
    if (call->error == MPI_SUCCESS) {
        call->error = completion_wait(call->name, &received, status);
    }
    int error = completion_wait(call->name, &sent, MPI_STATUS_IGNORE);
    call->error = call->error == MPI_SUCCESS ? error : call->error;
    transfer_destroy(sending->transfer);
    abandoned_progress();
}

static void run_halves(struct call *call, const struct exchange *exchange, struct place sent_from,
                       struct peers *peers)
{
    /* Staging rewrites the arguments, which the halves may share. */
    const struct half *receive = &exchange->receive;
    const void *address = *exchange->send.operand.address;
    MPI_Datatype type = *exchange->send.operand.type;
    struct half send = exchange->send;
    send.operand = OPERAND(address, send.operand.count, type);

    struct operation *local = NULL;
    if (operation_may_be_local(peers, receive->peer)) {
        local = receive_create(call, receive, peers);
    } else if (receive->peer != MPI_PROC_NULL && call_stage(call, &receive->operand, STAGE_WRITE)) {
        call->transfer->is_receive = true;
        message_note_envelope(call, receive);
    }
    struct call sending = {.name = call->name, .subject = call->subject, .is_alone = true};
    MPI_Request sent = MPI_REQUEST_NULL, received = MPI_REQUEST_NULL;
    MPI_Request *request = exchange->request ? exchange->request : &received;
    bool is_prepared =
        call->error == MPI_SUCCESS &&
        (!exchange->request || (call_add_transfer(call) && call_add_transfer(&sending)));
    if (is_prepared) {
        post_send(&sending, &send, sent_from, exchange->request || replaces(exchange), &sent);
    }
    call->error = call->error == MPI_SUCCESS ? sending.error : call->error;
    if (!is_prepared || call->error != MPI_SUCCESS) {
        operation_destroy(local);
        transfer_destroy(sending.transfer);
        call_skip(call);
        call_end_with(call, request);
        return;
    }

    if (local) {
        receive_post(call, receive, local, request);
    } else if (call_begin(call)) {
        call->error = HALF_CALL(MPI_Irecv, receive, call->subject.comm, request);
    }
    if (exchange->request) {
        call->transfer->is_receive = true; /* so that it keeps its request, staged or not */
        keep_as_companion(call, &sending, sent);
        call_end_with(call, request);
    } else {
        call_end_with(call, request);
        wait_for_both(call, received, *exchange->status, &sending, sent);
    }
}

/* MPICH leaves the count out of the status of an MPI_Isendrecv, so a receive that needs it cannot
 * be made by that call. */
static bool needs_halves(struct call *call, const struct exchange *exchange, struct place sent_from,
                         struct peers *peers)
{
    const struct half *receive = &exchange->receive;
    if (send_is_local(call, &exchange->send, sent_from, SEND_STANDARD)) {
        return true;
    }
    if (operation_may_be_local(peers, receive->peer)) {
        return exchange->request || message_must_poll(call->subject.comm);
    }
    if (!exchange->request || receive->peer == MPI_PROC_NULL) {
        return false;
    }
    struct call quiet = *call;
    quiet.is_uncounted = true;
    bool is_staged = call_locate(&quiet, &receive->operand).device != NULL;
    call->error = quiet.error;
    return is_staged;
}

bool exchange_in_halves(struct call *call, const struct exchange *exchange)
{
    const struct half *send = &exchange->send, *receive = &exchange->receive;
    struct place sent_from = {NULL, NULL};
    if (send->peer != MPI_PROC_NULL) {
        sent_from = call_locate(call, &send->operand);
    }
    struct peers *peers = operation_peers(call->subject.comm);
    if (needs_halves(call, exchange, sent_from, peers) && call->error == MPI_SUCCESS &&
        is_valid(call, exchange)) {
        if (call->error == MPI_SUCCESS) {
            run_halves(call, exchange, sent_from, peers);
        }
        return true;
    }

    struct original original = original_of(&receive->operand);
    if (replaces(exchange)) {
        message_replace(call, &receive->operand, send->peer, receive->peer);
    } else {
        message_send_from(call, &send->operand, sent_from, send->peer);
        message_receive_from(call, &receive->operand, receive->peer, peers);
    }
    if (exchange->status) {
        message_watch(call, original, receive->peer, peers, exchange->status);
    }
    return false;
}
