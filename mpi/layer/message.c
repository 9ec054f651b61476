/* SPDX-License-Identifier: BSD-3-Clause */
#include "message.h"

#include "comm.h"
#include "vendor.h"

/* A GPU-aware library may reach the network straight from the device, which staging cannot. */
__attribute__((noinline)) static bool
goes_direct(const struct call *call, const struct operand *operand, struct place place, int peer)
{
    if (layer.direct == SETTING_OFF || peer == PEER_MATCHED ||
        (layer.direct == SETTING_AUTO && !device_known_to_library(place.device)) ||
        !comm_peer_is_remote(call->subject.comm, peer)) {
        return false;
    }
    bool contiguous = datatype_is_contiguous(place.type, operand->count);
    report_count(contiguous ? ROUTE_DIRECT : ROUTE_NOT_DIRECT, operand->count * place.type->size);
    return contiguous;
}

/* A network card waits for no stream, and the route must not change what a program means. */
__attribute__((noinline)) static void order_direct(struct call *call, agate_device_t *device)
{
    if (!call->persistent) {
        call_check(call, follow_default_stream(device));
    } else if (call_add_transfer(call)) {
        call->transfer->direct_device = device;
    }
}

static inline struct stage *route(struct call *call, const struct operand *operand, int peer,
                                  unsigned how)
{
    if (peer == MPI_PROC_NULL) {
        return NULL;
    }
    struct place place = call_locate(call, operand);
    if (!place.device) {
        return NULL;
    }
    if (goes_direct(call, operand, place, peer)) {
        order_direct(call, place.device);
        return NULL;
    }
    return call_stage_at(call, operand, place, how);
}

void message_send(struct call *call, const struct operand *operand, int destination)
{
    route(call, operand, destination, STAGE_READ);
}

void message_receive(struct call *call, const struct operand *operand, int source)
{
    if (route(call, operand, source, STAGE_WRITE)) {
        call->transfer->is_receive = true;
    }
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
