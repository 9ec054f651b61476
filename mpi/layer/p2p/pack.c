/* SPDX-License-Identifier: BSD-3-Clause */
#include "p2p/pack.h"

#include "sched/host.h"
#include "transport/net.h"

#include <limits.h>

/* The most that one element can take up, or 0 if the library will not say. */
static MPI_Count packed_size(const struct call *call, const struct packing *packing,
                             const struct datatype *type)
{
    if (packing->representation) {
        MPI_Aint size = 0;
        REAL(MPI_Pack_external_size)(packing->representation, 1, type->handle, &size);
        return size;
    }
    int size = 0;
    if (type->size <= INT_MAX) {
        REAL(MPI_Pack_size)(1, type->handle, call->subject.comm, &size);
    }
    return size;
}

static void copy_unstaged(struct call *call, struct packing *packing, struct buffer *data,
                          const struct buffer *packed)
{
    if (!call_describe(call, data)) {
        return;
    }
    struct region bytes = region_at(packed->address, 0);
    struct fence fence = {0};
    struct step step;
    struct sched sched;
    sched_init(&sched, &step, 1, &fence);
    sched.is_blocking = true;
    fence_record(&fence, &data->context, &sched.failure);
    if (!contexts_match(&data->context, &packed->context)) {
        fence_record(&fence, &packed->context, &sched.failure);
    }
    sched_add_copy(&sched, data->context.device ? &data->context : &packed->context,
                   packing->unpack ? data->region : bytes, packing->unpack ? bytes : data->region,
                   (struct range){0, data->region.size});
    sched_wait(&sched);
    if (call_raise(call, &sched.failure)) {
        packing->position += (MPI_Count) data->region.size;
        report_count(ROUTE_DEVICE_PACK, data->region.size);
    }
    failure_clear(&sched.failure);
    fence_reset(&fence);
    region_release(&data->region);
}

bool packing_prepare(struct call *call, struct packing *packing)
{
    struct buffer data, packed;
    call_locate(call, &packing->data, &data);
    MPI_Count room = packing->capacity - packing->position;
    if (!data.type || packing->position < 0 || room < 0) {
        return false;
    }
    const void *window = address_plus(*packing->packed, packing->position);
    struct operand bytes = OPERAND(window, room, (MPI_Datatype){MPI_BYTE});
    call_locate(call, &bytes, &packed);
    if (call->error != MPI_SUCCESS || (!data.context.device && !packed.context.device)) {
        return false;
    }

    /* Before the library is asked for the size, which Open MPI does not survive if it is
     * uncommitted. */
    if (data.type->layout && !call_accepts_type(call, data.type)) {
        return false;
    }

    /* Unless the library adds a header or converts, its packed form is the same as libagate's. */
    MPI_Count each = packed_size(call, packing, data.type);
    bool fits = each > 0 && packing->data.count <= room / each;
    if (fits && each == data.type->size && !packing->representation) {
        copy_unstaged(call, packing, &data, &packed);
        return true;
    }

    /* What does not fit is an error, or with some libraries a shorter copy: read all that may be
     * written, so that either way the program gets back what the library left there. */
    unsigned written = STAGE_WRITE | (fits ? 0 : STAGE_READ);
    if (data.context.device) {
        call_stage_buffer(call, &packing->data, &data, packing->unpack ? written : STAGE_READ);
    }
    if (packed.context.device) {
        /* As much as the data needs even if the program has less room: MPICH 4.0 does not check. */
        if (each == 0 || __builtin_mul_overflow(packing->data.count, each, &bytes.count)) {
            bytes.count = room;
        }
        packed.count = bytes.count;
        struct stage *stage =
            call_stage_buffer(call, &bytes, &packed, packing->unpack ? STAGE_READ : written);
        if (stage) {
            range_limit(&stage->load, room);
            range_limit(&stage->store, room);
        }
        packing->packed_stage = stage;
        *packing->packed = address_plus(window, -packing->position);
    }
    return false;
}

int packing_conclude(struct call *call, const struct packing *packing, MPI_Count position)
{
    if (packing->packed_stage) {
        range_limit(&packing->packed_stage->store, position - packing->position);
    }
    return call_end(call, NULL);
}
