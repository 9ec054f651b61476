/* SPDX-License-Identifier: BSD-3-Clause */
#include "message.h"

#include "completion.h"
#include "node/gpu.h"
#include "node/match.h"
#include "node/probe.h"
#include "node/receive.h"
#include "node/send.h"
#include "pmpi/gpu_support.h"
#include "remote.h"

static const void *first_byte(const struct operand *operand, struct place place)
{
    return address_plus(*operand->address, place.type->true_lower);
}

/* A GPU-aware library may reach the network straight from the device, which staging cannot. */
__attribute__((noinline)) static bool
goes_direct(const struct call *call, const struct operand *operand, struct place place, int peer)
{
    if (layer.direct == SETTING_OFF || peer == PEER_MATCHED ||
        !rank_is_remote(call->subject.comm, peer) ||
        (layer.direct == SETTING_AUTO && !transport_takes_device(place.device))) {
        return false;
    }
    size_t size = operand->count * place.type->size;
    enum route route =
        !datatype_is_contiguous(place.type, operand->count) ? ROUTE_NOT_DIRECT
        : layer.direct == SETTING_ON || transport_takes_buffer(first_byte(operand, place), size)
            ? ROUTE_DIRECT
            : ROUTE_ALLOCATOR;
    report_count(route, size);
    return route == ROUTE_DIRECT;
}

/* A network card waits for no stream, and the route must not change what a program means. */
__attribute__((noinline)) static void order_direct(struct call *call, const void *buffer)
{
    if (!call->persistent) {
        call_check(call, agate_stream_sync_default(buffer));
    } else if (call_add_transfer(call)) {
        call->transfer->direct_buffer = buffer;
    }
}

static inline struct stage *route(struct call *call, const struct operand *operand,
                                  struct place place, int peer, unsigned how)
{
    if (!place.type || !place.device) {
        return NULL;
    }
    if (goes_direct(call, operand, place, peer)) {
        order_direct(call, first_byte(operand, place));
        return NULL;
    }
    return call_stage_at(call, operand, place, how);
}

static inline struct place locate(struct call *call, const struct operand *operand, int peer)
{
    return peer == MPI_PROC_NULL ? (struct place){NULL, NULL} : call_locate(call, operand);
}

void message_send_from(struct call *call, const struct operand *operand, struct place place,
                       int destination)
{
    route(call, operand, place, destination, STAGE_READ);
}

void message_send(struct call *call, const struct operand *operand, int destination)
{
    message_send_from(call, operand, locate(call, operand, destination), destination);
}

bool message_send_or_post(struct call *call, const struct half *half, enum send_mode mode,
                          MPI_Request *request)
{
    struct place place = locate(call, &half->operand, half->peer);
    if (place.type && !place.device) {
        return false;
    }
    call->is_alone = !request;
    if (send_locally(call, half, place, mode, request, false)) {
        call_end_as(call, NULL, !request && mode == SEND_SYNCHRONOUS);
        return true;
    }
    message_send_from(call, &half->operand, place, half->peer);
    return false;
}

void message_persistent_send(struct call *call, const struct half *half, enum send_mode mode)
{
    struct place place = locate(call, &half->operand, half->peer);
    call->operation = send_create_persistent(call, half, place, mode);
    message_send_from(call, &half->operand, place, half->peer);
}

void message_receive(struct call *call, const struct operand *operand, int source)
{
    if (route(call, operand, locate(call, operand, source), source, STAGE_WRITE)) {
        call->transfer->is_receive = true;
    }
}

void message_note_envelope(struct call *call, const struct half *half)
{
    if (call->transfer && call->transfer->stage_count > 0) {
        call->transfer->envelope.is_known = true;
        call->transfer->envelope.source = half->peer;
        call->transfer->envelope.tag = half->tag;
    }
}

/* Staged all the same, since the message may be a host one, or too much for the node's route. */
agate_device_t *message_receive_from_member(struct call *call, const struct operand *operand)
{
    struct place place = call_locate(call, operand);
    if (place.device && call_add_transfer(call)) {
        call->transfer->is_receive = call->transfer->may_go_unused = true;
        call_stage_at(call, operand, place, STAGE_WRITE);
        gpu_use(place.device);
    }
    return place.device;
}

void message_receive_from(struct call *call, const struct operand *operand, int source,
                          const struct peers *peers)
{
    if (operation_may_be_local(peers, source)) {
        message_receive_from_member(call, operand);
    } else {
        message_receive(call, operand, source);
    }
}

/* Another thread could not tell where among its own a blocking receive stands. With one thread,
 * polling only lets other requests move meanwhile, which is not worth a change of error handler:
 * MPICH may raise the errors of a request on MPI_COMM_WORLD. */
bool message_must_poll(MPI_Comm comm)
{
#ifdef OPEN_MPI
    comm = MPI_COMM_WORLD;
#endif
    return node.is_threaded || (match_posted_count() > 0 && comm == MPI_COMM_WORLD);
}

void message_watch(struct call *call, struct original original, int source,
                   const struct peers *peers, MPI_Status **status)
{
    if (operation_may_be_local(peers, source)) {
        call->original = original;
        call->may_be_local = true;
    }
    call_watch_status(call, status);
}

bool message_receive_now(struct call *call, const struct half *half, MPI_Status **status)
{
    struct peers *peers = operation_peers(call->subject.comm);
    if (operation_may_be_local(peers, half->peer) && message_must_poll(call->subject.comm)) {
        MPI_Request request;
        receive_post(call, half, receive_create(call, half, peers), &request);
        if (call_end_with(call, &request) == MPI_SUCCESS) {
            call->error = completion_wait(call->name, &request, *status);
            abandoned_progress();
        }
        return true;
    }
    struct original original = original_of(&half->operand);
    message_receive_from(call, &half->operand, half->peer, peers);
    message_watch(call, original, half->peer, peers, status);
    return false;
}

/* One that goes direct has a transfer too, an empty one, so that the layer keeps its request if the
 * program frees it. Open MPI's MPI_Comm_disconnect does not wait for UCX's copy to the device. */
static void prepare_remote_receive(struct call *call, const struct half *half)
{
    struct place place = locate(call, &half->operand, half->peer);
    route(call, &half->operand, place, half->peer, STAGE_WRITE);
    if (place.device && call->error == MPI_SUCCESS && call_add_transfer(call)) {
        call->transfer->is_receive = true;
        message_note_envelope(call, half);
    }
}

bool message_receive_later(struct call *call, const struct half *half, MPI_Request *request)
{
    struct peers *peers = operation_peers(call->subject.comm);
    if (!operation_may_be_local(peers, half->peer)) {
        prepare_remote_receive(call, half);
        return false;
    }
    receive_post(call, half, receive_create(call, half, peers), request);
    call_end_with(call, request);
    return true;
}

void message_persistent_receive(struct call *call, const struct half *half)
{
    struct peers *peers = operation_peers(call->subject.comm);
    if (operation_may_be_local(peers, half->peer)) {
        call->operation = receive_create(call, half, peers);
    } else {
        message_receive(call, &half->operand, half->peer);
        message_note_envelope(call, half);
    }
}

bool message_receive_matched(struct call *call, const struct operand *operand, MPI_Message *message,
                             MPI_Status *status, MPI_Request *request)
{
    struct operation *receive = probe_claim(message);
    if (!receive) {
        bool is_null = !message || *message == MPI_MESSAGE_NO_PROC;
        message_receive(call, operand, is_null ? MPI_PROC_NULL : PEER_MATCHED);
        return false;
    }
    MPI_Request own;
    probe_post(call, receive, operand, message, request ? request : &own);
    if (call->error == MPI_SUCCESS && !request) {
        call->error = completion_wait(call->name, &own, status);
    }
    call_end_as(call, NULL, !request);
    return true;
}

/* Never direct: a library copies the buffer aside, and not every one knows to do it on a device. */
void message_replace(struct call *call, const struct operand *operand, int destination, int source)
{
    unsigned how = (destination == MPI_PROC_NULL ? 0 : STAGE_READ) |
                   (source == MPI_PROC_NULL ? 0 : STAGE_WRITE);
    if (call_stage(call, operand, how)) {
        call->transfer->is_receive = how & STAGE_WRITE;
    }
}
