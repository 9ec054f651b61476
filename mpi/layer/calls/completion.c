/* SPDX-License-Identifier: BSD-3-Clause */
/* Every call that can tell the user that a request is complete: the data must be there by then. */
#include "interpose.h"

#include "../batch.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists. */
/* clang-format off */

/* `requests` is the count and the array; `outputs` is what batch_close_`form` takes. */
#define COMPLETION(name, flags, requests, form, outputs, parameters, arguments)                    \
    INTERPOSE(name, parameters, arguments)                                                         \
    {                                                                                              \
        REQUIRE(name, ON_NOTHING);                                                                 \
        struct batch batch;                                                                        \
        if (!batch_open(&batch, #name, flags, LIST requests, status)) {                            \
            return batch.error;                                                                    \
        }                                                                                          \
        status = batch.statuses;                                                                   \
        return batch_close_##form(&batch, REAL(name) arguments, LIST outputs);                     \
    }

COMPLETION(MPI_Wait, BATCH_ONE_STATUS | BATCH_WAITS, (1, request), any, (NULL, NULL),
           (MPI_Request *request, MPI_Status *status), (request, status))

COMPLETION(MPI_Test, BATCH_ONE_STATUS, (1, request), any, (NULL, flag),
           (MPI_Request *request, int *flag, MPI_Status *status), (request, flag, status))

COMPLETION(MPI_Waitany, BATCH_ONE_STATUS, (count, requests), any, (index, NULL),
           (int count, MPI_Request requests[], int *index, MPI_Status *status),
           (count, requests, index, status))

COMPLETION(MPI_Testany, BATCH_ONE_STATUS, (count, requests), any, (index, flag),
           (int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status),
           (count, requests, index, flag, status))

COMPLETION(MPI_Waitall, BATCH_WAITS, (count, requests), all, (NULL),
           (int count, MPI_Request requests[], MPI_Status *status), (count, requests, status))

COMPLETION(MPI_Testall, 0, (count, requests), all, (flag),
           (int count, MPI_Request requests[], int *flag, MPI_Status *status),
           (count, requests, flag, status))

COMPLETION(MPI_Waitsome, 0, (count, requests), some, (done, indices),
           (int count, MPI_Request requests[], int *done, int indices[], MPI_Status *status),
           (count, requests, done, indices, status))

COMPLETION(MPI_Testsome, 0, (count, requests), some, (done, indices),
           (int count, MPI_Request requests[], int *done, int indices[], MPI_Status *status),
           (count, requests, done, indices, status))

COMPLETION(MPI_Request_get_status, BATCH_ONE_STATUS | BATCH_PEEKS, (1, &request), any, (NULL, flag),
           (MPI_Request request, int *flag, MPI_Status *status), (request, flag, status))

COMPLETION(MPI_Request_get_status_any, BATCH_ONE_STATUS | BATCH_PEEKS, (count, requests), any,
           (index, flag),
           (int count, const MPI_Request requests[], int *index, int *flag, MPI_Status *status),
           (count, requests, index, flag, status))

COMPLETION(MPI_Request_get_status_all, BATCH_PEEKS, (count, requests), all, (flag),
           (int count, const MPI_Request requests[], int *flag, MPI_Status *status),
           (count, requests, flag, status))

COMPLETION(MPI_Request_get_status_some, BATCH_PEEKS, (count, requests), some, (done, indices),
           (int count, const MPI_Request requests[], int *done, int indices[], MPI_Status *status),
           (count, requests, done, indices, status))

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

INTERPOSE(MPI_Request_free, (MPI_Request * request), (request))
{
    struct transfer *transfer = request ? requests_find(*request) : NULL;
    if (!transfer) {
        return REAL(MPI_Request_free)(request);
    }
    requests_remove(transfer);
    if (transfer->in_flight || transfer->companion) {
        *request = MPI_REQUEST_NULL;
        abandoned_add(transfer);
        abandoned_progress();
        return MPI_SUCCESS;
    }
    int error = REAL(MPI_Request_free)(request);
    if (error == MPI_SUCCESS) {
        transfer_destroy(transfer);
    } else {
        requests_add(transfer, *request);
    }
    return error;
}

#ifdef MPICH_ABI
INTERPOSE(MPIX_Request_is_complete, (MPI_Request request), (request))
{
    int complete = REAL(MPIX_Request_is_complete) && REAL(MPIX_Request_is_complete)(request);
    if (complete && requests_find(request)) {
        PMPI_Request_get_status(request, &complete, MPI_STATUS_IGNORE);
    }
    return complete;
}
#endif
