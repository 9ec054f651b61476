/* SPDX-License-Identifier: BSD-3-Clause */
#include "batch.h"

#include "abandoned.h"
#include "error.h"
#include "requests.h"

#include <stdlib.h>

bool batch_open(struct batch *batch, const char *call, unsigned flags, int count,
                const MPI_Request *requests, MPI_Status *statuses)
{
    batch->statuses = statuses;
    batch->transfers = NULL;
    batch->heap = NULL;
    batch->error = MPI_SUCCESS;
    if (!requests_any() || !requests || count <= 0) {
        return true;
    }
    batch->call = call;
    batch->flags = flags;
    batch->count = count;
    batch->requests = requests;

    struct transfer **transfers = batch->inline_transfers;
    MPI_Status *own_statuses = batch->inline_statuses;
    if (count > BATCH_INLINE) {
        transfers = batch->heap = malloc(count * (sizeof(struct transfer *) + sizeof(MPI_Status)));
        if (!transfers) {
            batch->error = error_raise(ON_NOTHING, call, MPI_ERR_NO_MEM, "out of host memory");
            return false;
        }
        own_statuses = (MPI_Status *) (transfers + count);
    }
    for (int i = 0; i < count; i++) {
        transfers[i] =
            flags & BATCH_PEEKS ? requests_find(requests[i]) : requests_claim(requests[i]);
        batch->transfers = transfers[i] ? transfers : batch->transfers;
    }
    /* MPI_STATUSES_IGNORE has the same value in every ABI. */
    if (batch->transfers && statuses == MPI_STATUS_IGNORE) {
        batch->statuses = own_statuses;
    }
    return true;
}

static void settle_companion(struct batch *batch, struct transfer *transfer)
{
    struct transfer *companion = transfer->companion;
    transfer->companion = NULL;
    if (batch->flags & BATCH_WAITS) {
        REAL(MPI_Wait)(&companion->request, MPI_STATUS_IGNORE);
        transfer_destroy(companion);
    } else {
        abandoned_add(companion);
    }
}

/* `error` is this request's own. */
static void deliver(struct batch *batch, int index, int error, const MPI_Status *status)
{
    struct transfer *transfer = index >= 0 && index < batch->count ? batch->transfers[index] : NULL;
    if (!transfer) {
        return;
    }
    agate_status_t result = transfer_deliver(transfer, error, status);
    if (result != AGATE_SUCCESS && batch->error == MPI_SUCCESS) {
        /* The request's communicator may be gone by now, and its error handler with it. */
        batch->error = error_raise_agate(ON_NOTHING, batch->call, result);
    }
}

/* Lists again the requests that live on, and lets go of those that the library has freed. */
static void return_transfers(struct batch *batch)
{
    for (int i = 0; i < batch->count; i++) {
        struct transfer *transfer = batch->transfers[i];
        if (!transfer) {
            continue;
        }
        if (batch->requests[i] != MPI_REQUEST_NULL) {
            if (!transfer->persistent) {
                requests_add(transfer, batch->requests[i]);
            }
            continue;
        }
        if (transfer->persistent) {
            requests_remove(transfer); /* Open MPI frees one that failed */
        }
        if (transfer->companion) {
            settle_companion(batch, transfer);
        }
        transfer_destroy(transfer);
    }
}

static int close_batch(struct batch *batch, int error)
{
    if (batch->transfers && !(batch->flags & BATCH_PEEKS)) {
        return_transfers(batch);
    }
    free(batch->heap);
    abandoned_progress();
    return error == MPI_SUCCESS ? batch->error : error;
}

/* After any other error the outputs mean nothing, and there is no data to deliver. */
static bool has_outputs(const struct batch *batch, int error)
{
    int expected = batch->flags & BATCH_ONE_STATUS ? MPI_ERR_TRUNCATE : MPI_ERR_IN_STATUS;
    return error == MPI_SUCCESS || error_class_of(error) == expected;
}

static void deliver_from_array(struct batch *batch, int index, int error, const MPI_Status *status)
{
    if (error == MPI_SUCCESS) {
        deliver(batch, index, error, status);
        return;
    }
    /* A request that a failing call has not freed will be reported again, whatever its status. */
    const struct transfer *transfer = batch->transfers[index];
    bool kept = transfer && !transfer->persistent && !(batch->flags & BATCH_PEEKS) &&
                batch->requests[index] != MPI_REQUEST_NULL;
    if (transfer && !kept && error_class_of(status->MPI_ERROR) != MPI_ERR_PENDING) {
        deliver(batch, index, status->MPI_ERROR, status);
    }
}

int batch_close_all(struct batch *batch, int error, const int *flag)
{
    if (batch->transfers && has_outputs(batch, error) && (error != MPI_SUCCESS || !flag || *flag)) {
        for (int i = 0; i < batch->count; i++) {
            deliver_from_array(batch, i, error, &batch->statuses[i]);
        }
    }
    return close_batch(batch, error);
}

int batch_close_any(struct batch *batch, int error, const int *index, const int *flag)
{
    if (batch->transfers && has_outputs(batch, error) && (error != MPI_SUCCESS || !flag || *flag)) {
        deliver(batch, index ? *index : 0, error, batch->statuses);
    }
    return close_batch(batch, error);
}

int batch_close_some(struct batch *batch, int error, const int *count, const int *indices)
{
    if (batch->transfers && has_outputs(batch, error) && *count != MPI_UNDEFINED) {
        for (int i = 0; i < *count; i++) {
            deliver_from_array(batch, indices[i], error, &batch->statuses[i]);
        }
    }
    return close_batch(batch, error);
}
