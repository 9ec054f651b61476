/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/completion.h"

#include "pmpi/quirks.h"

int completion_call_library(const struct completion *c)
{
    int count = c->count;
    MPI_Request *requests = c->requests;
    MPI_Status *status = c->statuses;
    switch (c->form) {
    case COMPLETE_ONE:
        return c->waits   ? REAL(MPI_Wait)(requests, status)
               : c->peeks ? REAL(MPI_Request_get_status)(*requests, c->flag, status)
                          : REAL(MPI_Test)(requests, c->flag, status);
    case COMPLETE_ANY:
        return c->waits ? REAL(MPI_Waitany)(count, requests, c->index, status)
               : c->peeks
                   ? REAL(MPI_Request_get_status_any)(count, requests, c->index, c->flag, status)
               : c->is_for_wait
                   ? quirk_test_any_for_wait(count, requests, c->index, c->flag, status)
                   : REAL(MPI_Testany)(count, requests, c->index, c->flag, status);
    case COMPLETE_ALL:
        return c->waits   ? REAL(MPI_Waitall)(count, requests, status)
               : c->peeks ? REAL(MPI_Request_get_status_all)(count, requests, c->flag, status)
                          : REAL(MPI_Testall)(count, requests, c->flag, status);
    default:
        return c->waits   ? REAL(MPI_Waitsome)(count, requests, c->index, c->indices, status)
               : c->peeks ? REAL(MPI_Request_get_status_some)(count, requests, c->index, c->indices,
                                                              status)
                          : REAL(MPI_Testsome)(count, requests, c->index, c->indices, status);
    }
}

bool completion_is_well_formed(const struct completion *completion)
{
    enum completion_form form = completion->form;
    /* MPI_STATUSES_IGNORE has the same value as MPI_STATUS_IGNORE in every ABI. */
    return completion->count > 0 && completion->requests &&
           (completion->statuses || completion->statuses == MPI_STATUS_IGNORE) &&
           (form == COMPLETE_SOME ? completion->indices != NULL
                                  : completion->waits || completion->flag) &&
           (completion->index || form == COMPLETE_ONE || form == COMPLETE_ALL);
}

bool completion_says_none(const struct completion *completion)
{
    return completion->form == COMPLETE_SOME ? *completion->index == 0 : !*completion->flag;
}

void completion_say_none(const struct completion *completion)
{
    if (completion->form == COMPLETE_SOME) {
        *completion->index = 0;
        return;
    }
    *completion->flag = 0;
    if (completion->form == COMPLETE_ANY) {
        *completion->index = MPI_UNDEFINED;
    }
}

int completion_refuse(const struct completion *completion, const struct request *request)
{
    return error_raise(comm_subject(request->comm), completion->call, MPI_ERR_REQUEST,
                       request->refusal);
}

/* Only the first failure of a call goes to a handler. An array's statuses hold errors only when
 * there is one. */
static int add_failure(const struct completion *completion, int error, struct request *request,
                       int position, int reported)
{
    int code = error == MPI_SUCCESS
                   ? failure_raise(&request->failure, comm_subject(request->comm), completion->call)
                   : failure_code(&request->failure, completion->call);
    if (completion->form != COMPLETE_ALL && completion->form != COMPLETE_SOME) {
        return code;
    }
    if (completion->statuses != MPI_STATUSES_IGNORE) {
        for (int i = 0; i < reported && error == MPI_SUCCESS; i++) {
            completion->statuses[i].MPI_ERROR = MPI_SUCCESS;
        }
        completion->statuses[position].MPI_ERROR = code;
    }
    return error != MPI_SUCCESS ? error : MPI_ERR_IN_STATUS;
}

int completion_deliver(const struct completion *completion, int error, struct request *request,
                       int index, int position, int reported)
{
    struct request *active = request->active;
    MPI_Status *status = completion->statuses == MPI_STATUS_IGNORE
                             ? MPI_STATUS_IGNORE
                             : &completion->statuses[position];
    if (!active) {
        if (status != MPI_STATUS_IGNORE) {
            *status = EMPTY_STATUS;
        }
        return error;
    }
    request_copy_status(active, status);
    if (error != MPI_SUCCESS && status != MPI_STATUS_IGNORE) {
        status->MPI_ERROR = MPI_SUCCESS;
    }

    /* Libraries keep a truncation for the call that completes the request. */
    if (failure_is_set(&active->failure) &&
        !(completion->peeks && active->failure.error_class == MPI_ERR_TRUNCATE)) {
        error = add_failure(completion, error, active, position, reported);
    }
    if (completion->peeks) {
        return error;
    }
    if (!request->is_persistent) {
        completion->requests[index] = MPI_REQUEST_NULL;
        request_destroy(request);
    } else {
        request->active = NULL;
        request_destroy(active == request ? NULL : active);
    }
    return error;
}
