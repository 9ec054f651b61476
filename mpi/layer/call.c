/* SPDX-License-Identifier: BSD-3-Clause */
#include "call.h"

#include "comm.h"
#include "datatype/typemap.h"
#include "deferred.h"
#include "live_comms.h"
#include "node/receive.h"
#include "reserve.h"

const struct call blank_call = {0};

bool call_fail(struct call *call, int error_class, const char *reason)
{
    if (call->error == MPI_SUCCESS) {
        call->error = error_raise(call->subject, call->name, error_class, reason);
    }
    return false;
}

bool call_check(struct call *call, agate_status_t status)
{
    if (status != AGATE_SUCCESS && call->error == MPI_SUCCESS) {
        call->error = error_raise_agate(call->subject, call->name, status);
    }
    return status == AGATE_SUCCESS;
}

/* A null handle is the library's to report, and has no handler for the layer to call. */
static bool is_null(struct subject subject)
{
    return (subject.kind == SUBJECT_COMM && (!subject.comm || subject.comm == MPI_COMM_NULL)) ||
           (subject.kind == SUBJECT_WINDOW && subject.window == MPI_WIN_NULL) ||
           (subject.kind == SUBJECT_FILE && subject.file == MPI_FILE_NULL);
}

bool call_may_have_device_buffers(const struct call *call)
{
    return layer.inspects_buffers && call->error == MPI_SUCCESS && !is_null(call->subject) &&
           !(call->subject.kind == SUBJECT_COMM && comm_is_host_only(call->subject.comm));
}

/* Flattened: with the pointer query, this is all that a host message pays. */
__attribute__((flatten)) struct place call_locate(struct call *call, const struct operand *operand)
{
    struct place place = {NULL, NULL};
    MPI_Datatype handle = *operand->type;
    if (!call_may_have_device_buffers(call) || operand->count <= 0 || !handle ||
        handle == MPI_DATATYPE_NULL) {
        return place;
    }
    struct datatype *type = datatype_of(handle);
    MPI_Count size;
    if (!type) {
        call_out_of_memory(call);
    } else if (!__builtin_mul_overflow(operand->count, type->size, &size) && size > 0 &&
               call_check(call,
                          region_locate(*operand->address, operand->count, type, &place.device))) {
        place.type = type;
        if (!place.device && !call->is_uncounted) {
            report_count(ROUTE_HOST, size);
        }
    }
    return place;
}

bool call_add_transfer(struct call *call)
{
    if (!call->transfer) {
        call->transfer = transfer_create();
    }
    if (!call->transfer) {
        return call_out_of_memory(call);
    }
    call->transfer->persistent = call->persistent;
    call->transfer->subject = call->subject;
    return true;
}

struct stage *call_add_stage(struct call *call)
{
    return call_add_transfer(call) ? &call->transfer->stages[call->transfer->stage_count++] : NULL;
}

bool call_accepts_type(struct call *call, struct datatype *type)
{
    if (!type->layout) {
        return call_fail(call, MPI_ERR_TYPE,
                         "the datatype has too many blocks for a device buffer, or was made by a "
                         "constructor that the layer does not know");
    }
    if (call->error == MPI_SUCCESS && call->subject.kind == SUBJECT_COMM) {
        call->error = datatype_check_committed(type, call->subject.comm);
    } else if (call->error == MPI_SUCCESS && datatype_is_known_uncommitted(type)) {
        call_fail(call, MPI_ERR_TYPE, "the datatype has not been committed");
    }
    return call->error == MPI_SUCCESS;
}

MPI_Datatype call_twin(struct call *call, struct datatype *type)
{
    MPI_Datatype twin = datatype_twin(type);
    if (twin == MPI_DATATYPE_NULL) {
        call_fail(call, MPI_ERR_NO_MEM, "out of host memory for the packed datatype");
    }
    return twin;
}

bool call_take_staging(struct call *call, struct stage *stage, agate_device_t *device, size_t size)
{
    if (!(call->transfer->may_go_unused && reserve_will_do()
              ? reserve_take(size, &stage->staging) || staging_take(NULL, size, &stage->staging)
              : staging_take(device, size, &stage->staging))) {
        return call_out_of_memory(call);
    }
    stage->staging_size = size;
    stage->device = device;
    stage->host.base = stage->staging.memory;
    stage->host.size = stage->user.size;
    stage->route = stage->user.layout ? ROUTE_PACKED : ROUTE_STAGED;
    return true;
}

static bool stage_packed(struct call *call, const struct operand *operand, struct place place,
                         struct stage *stage)
{
    *operand->type = call_twin(call, place.type);
    if (call->error != MPI_SUCCESS ||
        !call_take_staging(call, stage, place.device, stage->user.size)) {
        return false;
    }
    *operand->address = stage->host.base;
    return true;
}

static bool stage_mirrored(struct call *call, const struct operand *operand, struct place place,
                           struct stage *stage)
{
    ptrdiff_t lower = place.type->true_lower;
    size_t span = stage->user.size;
    if (!datatype_is_contiguous(place.type, operand->count)) {
        agate_layout_info_t info = layout_info(stage->user.layout);
        lower = info.lower;
        span = (size_t) info.upper - (size_t) info.lower;
    }
    /* An operator expects the user's alignment, and may touch the last element's padding. */
    size_t skew = (uintptr_t) address_plus(*operand->address, lower) % STAGING_ALIGNMENT;
    size_t padding = place.type->extent == place.type->size ? 0 : STAGING_ALIGNMENT;
    if (!call_take_staging(call, stage, place.device, skew + span + padding)) {
        return false;
    }
    *operand->address = address_plus(stage->staging.memory + skew, -lower);
    stage->route = stage->user.layout ? ROUTE_MIRRORED : ROUTE_STAGED;
    return call_check(call,
                      region_init(&stage->host, *operand->address, operand->count, place.type));
}

struct stage *call_stage_at(struct call *call, const struct operand *operand, struct place place,
                            unsigned how)
{
    struct stage *stage = call_accepts_type(call, place.type) ? call_add_stage(call) : NULL;
    if (!stage ||
        !call_check(call,
                    region_init(&stage->user, *operand->address, operand->count, place.type)) ||
        !(how & STAGE_MIRROR ? stage_mirrored : stage_packed)(call, operand, place, stage)) {
        return NULL;
    }
    stage->load.size = how & STAGE_READ ? stage->user.size : 0;
    stage->store.size = how & STAGE_WRITE ? stage->user.size : 0;
    return stage;
}

void call_watch_status(struct call *call, MPI_Status **status)
{
    if ((call->transfer || call->may_be_local) && *status == MPI_STATUS_IGNORE) {
        *status = &call->own_status;
    }
    call->status = *status;
}

void call_defer(struct call *call, int target)
{
    if (call->transfer && !deferred_create(call->transfer, call->subject, target)) {
        call_out_of_memory(call);
    }
}

/* Operations that complete at once may all get one and the same handle, which could not tell
 * their transfers apart. A receive or a read has a status to keep, and so a handle of its own. */
static bool is_complete_already(const struct transfer *transfer, MPI_Request request)
{
    int done = 0;
    return !transfer->persistent && !transfer->is_receive && !transfer->is_file_read &&
           REAL(MPI_Request_get_status)(request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done;
}

static void conclude_transfer(struct call *call, const MPI_Request *request)
{
    struct transfer *transfer = call->transfer;
    call->transfer = NULL;
    bool issued = call->error == MPI_SUCCESS;
    bool pending =
        issued && (request ? !is_complete_already(transfer, *request) : transfer->deferred != NULL);
    if (!pending) {
        /* A blocking receive that was truncated has data too. */
        if (issued || !request) {
            call_check(call, transfer_deliver(transfer, call->error, call->status));
        }
        transfer_destroy(transfer);
        return;
    }
    if (transfer->deferred) {
        deferred_list(transfer, request != NULL);
    }
    if (request) {
        /* One that a member may send on is watched already. */
        if (call->subject.kind == SUBJECT_COMM && !transfer->may_go_unused) {
            comm_watch(call->subject.comm);
        }
        requests_add(transfer, *request);
    }
}

void call_conclude(struct call *call, const MPI_Request *request)
{
    agate_device_t *device = NULL;
    if (call->transfer) {
        device = transfer_output_device(call->transfer);
        conclude_transfer(call, request);
    }
    if (call->operation) {
        operation_keep_persistent(call->operation, call->error == MPI_SUCCESS ? request : NULL);
    }
    if (call->may_be_local && call->error == MPI_SUCCESS) {
        receive_conclude(call, device);
    }
}
