/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/request.h"

#include "core/engine.h"
#include "core/progress.h"

void request_init(struct request *request, const struct request_ops *ops, struct comm *comm)
{
    *request = (struct request){.ops = ops,
                                .comm = comm_retain(comm),
                                .active = request,
                                .account = report_keep_account(),
                                .with = activity.with,
                                .inner = MPI_REQUEST_NULL,
                                .status = EMPTY_STATUS};
}

void request_deinit(struct request *request)
{
    if (request->inner != MPI_REQUEST_NULL) {
        request_drop_inner(request);
    }
    if (request->part) {
        request->part->destroy(request->part);
    }
    failure_clear(&request->failure);
    comm_release(request->comm);
}

void request_rewind(struct request *request)
{
    request->is_complete = request->waits_for_library = request->is_cancelled = false;
    request->inner_state = INNER_IDLE;
    request->inner_error = MPI_SUCCESS;
    request->status = EMPTY_STATUS;
    failure_clear(&request->failure);
}

void request_destroy(struct request *request)
{
    if (request) {
        handle_detach(request->handle);
        request->handle = NULL;
        request->ops->destroy(request);
    }
}

enum request_progress request_progress_counted(struct request *request, bool is_urgent)
{
    struct account account = request->account, outer = report_enter(account);
    enum request_progress state = request->ops->progress(request, is_urgent);
    report_leave(outer);
    if (state == REQUEST_COMPLETE && activity.with.role == ROLE_WAIT) {
        report_give_time(account);
    }
    return state;
}

void request_wait(struct request *request)
{
    for (struct backoff backoff = {0}; !request_poll(request, true);) {
        progress_step(&backoff);
    }
}

void request_copy_status(const struct request *request, MPI_Status *status)
{
    if (status != MPI_STATUS_IGNORE) {
        int error = status->MPI_ERROR;
        *status = request->status;
        status->MPI_ERROR = error;
    }
}

void request_finish(struct request *request, struct call *call, MPI_Status *status)
{
    request_wait(request);
    request_copy_status(request, status);
    call_raise(call, &request->failure);
}

void request_leave_poll_array(struct request *request)
{
    struct poll_array *array = request->poll_array;
    array->handles[request->poll_index] = POLL_UNKNOWN;
    array->inner[request->poll_index] = MPI_REQUEST_NULL;
    array->requests[request->poll_index] = NULL;
    array->was_changed = true;
    request->poll_array = NULL;
    request->inner_state = INNER_IDLE;
}

void request_try_to_leave_poll_array(struct request *request)
{
    if (request->inner_state == INNER_IN_POLL_ARRAY) {
        engine_lock();
        if (request->poll_array && !request->poll_array->is_testing) {
            request_leave_poll_array(request);
        }
        engine_unlock();
    }
}

bool request_claim_inner(struct request *request)
{
    request_try_to_leave_poll_array(request);
    return atomic_compare_exchange_strong(&request->inner_state, &(uintptr_t){INNER_IDLE},
                                          engine_thread());
}

/* Fails if the request is done, or this very thread is in the middle of testing it. */
static bool wait_for_claim(struct request *request)
{
    for (struct backoff backoff = {0}; !request_claim_inner(request); backoff_pause(&backoff)) {
        uintptr_t state = request->inner_state;
        if (state == INNER_DONE || state == engine_thread()) {
            return false;
        }
    }
    return true;
}

static void give_up_claim(struct request *request)
{
    atomic_store_explicit(&request->inner_state, INNER_IDLE, memory_order_release);
}

void request_set_inner_done(struct request *request, int error, const MPI_Status *status)
{
    if (status) {
        request->status = *status;
    }
    request->inner_error = error;
    /* MPICH 5 may leave a request that has failed. */
    if (request->inner != MPI_REQUEST_NULL && !request->is_persistent) {
        REAL(MPI_Request_free)(&request->inner);
    }
    atomic_store_explicit(&request->inner_state, INNER_DONE, memory_order_release);
}

bool request_test_claimed(struct request *request)
{
    MPI_Status status = EMPTY_STATUS;
    int done = 0;
    int error = request->only_peeks ? REAL(MPI_Request_get_status)(request->inner, &done, &status)
                                    : REAL(MPI_Test)(&request->inner, &done, &status);
    if (!done && error == MPI_SUCCESS) {
        give_up_claim(request);
        return false;
    }
    request_set_inner_done(request, error, &status);
    return true;
}

/* Another thread's peek is short, and the answer must not miss what that has found. */
bool request_test_inner(struct request *request)
{
    if (request_inner_is_done(request)) {
        return true;
    }
    bool is_claimed = request->only_peeks ? wait_for_claim(request) : request_claim_inner(request);
    return is_claimed ? request_test_claimed(request) : request_inner_is_done(request);
}

void request_cancel_inner(struct request *request)
{
    if (wait_for_claim(request)) {
        if (request->inner != MPI_REQUEST_NULL && !request->is_cancelled) {
            request->is_cancelled = true;
            REAL(MPI_Cancel)(&request->inner);
        }
        give_up_claim(request);
    }
}

void request_drop_inner(struct request *request)
{
    bool is_claimed = wait_for_claim(request);
    if (request->inner != MPI_REQUEST_NULL && layer.active) {
        REAL(MPI_Request_free)(&request->inner);
    }
    request->inner = MPI_REQUEST_NULL;
    if (is_claimed) {
        atomic_store_explicit(&request->inner_state, INNER_DONE, memory_order_release);
    }
}
