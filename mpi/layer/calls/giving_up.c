/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls by which a program gives a request up, and does not wait for it. */
#include "interpose.h"

#include "../node/send.h"
#include "../repost.h"
#include "../stream/request.h"

static int abandon(struct transfer *transfer, MPI_Request *request)
{
    transfer->request = *request;
    *request = MPI_REQUEST_NULL;
    abandoned_add(transfer);
    abandoned_collect();
    return MPI_SUCCESS;
}

/* Even one on host memory may yet be sent a device message, which the layer must fetch. */
static int free_active_receive(MPI_Request *request)
{
    struct transfer *transfer = requests_find(*request);
    if (transfer) {
        requests_remove(transfer);
    } else if (!(transfer = transfer_create())) {
        return error_raise(ON_NOTHING, "MPI_Request_free", MPI_ERR_NO_MEM, "out of host memory");
    }
    transfer->is_receive = true;
    transfer->subject = ON_COMM(operation_of(request)->peers->comm);
    return abandon(transfer, request);
}

static int free_in_library(MPI_Request *request)
{
    struct transfer *transfer = requests_find(*request);
    if (!transfer) {
        bool is_held = (requests_any() || abandoned_count > 0) && repost_hold_unknown(request);
        return is_held ? MPI_SUCCESS : REAL(MPI_Request_free)(request);
    }
    requests_remove(transfer);
    if (transfer->in_flight || transfer->companion) {
        return abandon(transfer, request);
    }
    int error = REAL(MPI_Request_free)(request);
    if (error == MPI_SUCCESS) {
        transfer_destroy(transfer);
    } else {
        requests_add(transfer, *request);
    }
    return error;
}

INTERPOSE_FREE(MPI_Request_free, MPI_Request, request, MPI_REQUEST_NULL)
{
    int error = MPI_SUCCESS;
    if (!request) {
        return REAL(MPI_Request_free)(request);
    }
    if (bindings_exist && stream_request_free(request, &error)) {
        return error;
    }
    struct operation *operation = operation_of(request);
    if (operation && operation->phase != PHASE_INACTIVE) {
        if (!operation->is_send) {
            return free_active_receive(request);
        }
        send_abandon(operation);
        error = operation_raise(operation, "MPI_Request_free");
        if (!operation->is_persistent) {
            send_destroy(operation);
            *request = MPI_REQUEST_NULL;
            return error;
        }
    }
    operation_destroy(operation);
    int library_error = free_in_library(request);
    return error == MPI_SUCCESS ? library_error : error;
}

/* A send's record cannot be taken back, so the send completes, as the standard allows. */
INTERPOSE(MPI_Cancel, (MPI_Request * request), (request))
{
    struct operation *operation = operation_of(request);
    if (operation && operation->is_send && send_has_record(operation)) {
        operation->is_cancelled = true;
        return MPI_SUCCESS;
    }
    if (!operation || operation->phase == PHASE_INACTIVE) {
        return REAL(MPI_Cancel)(request);
    }
    operations_lock(); /* or another thread might consume the request meanwhile */
    int error = operation->is_consumed ? MPI_SUCCESS : REAL(MPI_Cancel)(request);
    operations_unlock();
    return error;
}

/* If the program has freed the request already, its callback for that is due in this call. */
INTERPOSE(MPI_Grequest_complete, (MPI_Request request), (request))
{
    bool was_held = repost_take_unknown(request);
    int error = REAL(MPI_Grequest_complete)(request);
    return was_held && error == MPI_SUCCESS ? REAL(MPI_Request_free)(&request) : error;
}
