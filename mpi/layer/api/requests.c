/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls that start, cancel and free requests. */
#include "api/interpose.h"

/* Open MPI hands back another request if the last send is still under way. */
static int start_in_library(MPI_Request *handle)
{
    MPI_Request given = handle ? *handle : MPI_REQUEST_NULL;
    deferred_before_start(given);
    int error = REAL(MPI_Start)(handle);
    if (handle && *handle != given) {
        deferred_move_persistent(given, *handle);
        if (layer.report) {
            traffic_move_request(given, *handle);
        }
    }
    return error;
}

static struct request *start_counted(struct request *request, struct call *call)
{
    request->account = report_renew_account(request->account);
    struct account outer = report_enter(request->account);
    struct request *round = request->ops->start(request, call);
    report_leave(outer);
    report_give_time(request->account);
    return round;
}

static int start(const char *name, MPI_Request *handle)
{
    struct request *request = handle ? handle_find(*handle) : NULL;
    if (handle && span_is_counted()) {
        traffic_list_start(*handle);
    }
    if (!request) {
        return start_in_library(handle);
    }
    struct call call = {.name = name, .subject = comm_subject(request->comm)};
    if (!request->is_persistent || request->active || request->refusal) {
        call_fail(&call, MPI_ERR_REQUEST,
                  !request->is_persistent ? "the request is not persistent"
                                          : "the request is active already");
    } else {
        request->active = (layer.report ? start_counted : request->ops->start)(request, &call);
    }
    return call.error;
}

INTERPOSE(MPI_Start, (MPI_Request * request), (request))
{
    return start("MPI_Start", request);
}

INTERPOSE(MPI_Startall, (int count, MPI_Request requests[]), (count, requests))
{
    if (count <= 0 || !requests || (!layer.inspects_buffers && !handles_any())) {
        return REAL(MPI_Startall)(count, requests);
    }

    /* One by one, so that the first message travels while the next is packed. */
    int error = MPI_SUCCESS;
    for (int i = 0; i < count && error == MPI_SUCCESS; i++) {
        error = start("MPI_Startall", &requests[i]);
    }
    return error;
}

INTERPOSE_FREE(MPI_Request_free, MPI_Request, handle, MPI_REQUEST_NULL)
{
    struct request *request = handle ? handle_find(*handle) : NULL;
    if (handle && layer.report && !(request && request->free_refusal)) {
        traffic_move_request(*handle, MPI_REQUEST_NULL);
    }
    if (!request) {
        deferred_move_persistent(handle ? *handle : MPI_REQUEST_NULL, MPI_REQUEST_NULL);
        return handle && (handles_any() || orphans_any()) && orphan_adopt(handle)
                   ? MPI_SUCCESS
                   : REAL(MPI_Request_free)(handle);
    }
    if (request->free_refusal) {
        return error_raise(comm_subject(request->comm), "MPI_Request_free", MPI_ERR_REQUEST,
                           request->free_refusal);
    }
    *handle = MPI_REQUEST_NULL;
    handle_detach(request->handle);
    request->handle = NULL;
    struct request *active = request->active;
    if (active != request) {
        request_destroy(request);
    }
    if (active) {
        request_detach(active);
    }
    return MPI_SUCCESS;
}

INTERPOSE(MPI_Cancel, (MPI_Request * handle), (handle))
{
    const struct request *request = handle ? handle_find(*handle) : NULL;
    if (!request) {
        return REAL(MPI_Cancel)(handle);
    }
    if (request->active) {
        (request->active->ops->cancel ? request->active->ops->cancel
                                      : request_cancel_inner)(request->active);
    }
    return MPI_SUCCESS;
}

static bool is_adopted_as(const struct request *request, const void *handle)
{
    return orphan_is_adopted(request) && request->inner == *(const MPI_Request *) handle;
}

/* If the program has freed the request already, its callback for that is due in this call. */
INTERPOSE(MPI_Grequest_complete, (MPI_Request handle), (handle))
{
    struct request *adopted = orphans_find(is_adopted_as, &handle, true);
    int error = REAL(MPI_Grequest_complete)(handle);
    request_destroy(adopted);
    return error;
}
