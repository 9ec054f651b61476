/* SPDX-License-Identifier: BSD-3-Clause */
#include "handles.h"

#include "helper.h"
#include "persistent.h"

#include <search.h>

static void *tree; /* under streams_lock */

static int by_request(const void *a, const void *b)
{
    uintptr_t first = (uintptr_t) ((const struct handle *) a)->request;
    uintptr_t second = (uintptr_t) ((const struct handle *) b)->request;
    return (first > second) - (first < second);
}

/* Open MPI frees a persistent request that fails, unseen, so one with this handle may be listed. */
bool handle_add(struct handle *handle)
{
    pthread_mutex_lock(&streams_lock);
    struct handle **slot = tsearch(handle, &tree, by_request);
    if (slot) {
        *slot = handle;
    }
    pthread_mutex_unlock(&streams_lock);
    return slot != NULL;
}

void handle_remove(struct handle *handle)
{
    pthread_mutex_lock(&streams_lock);
    struct handle **slot = tfind(handle, &tree, by_request);
    if (slot && *slot == handle) {
        tdelete(handle, &tree, by_request);
    }
    pthread_mutex_unlock(&streams_lock);
}

struct handle *handle_find(MPI_Request request)
{
    pthread_mutex_lock(&streams_lock);
    struct handle **slot = tfind(&(struct handle){.request = request}, &tree, by_request);
    struct handle *handle = slot ? *slot : NULL;
    pthread_mutex_unlock(&streams_lock);
    return handle;
}

static int on_query(void *state, MPI_Status *status)
{
    struct errand *errand = state;
    *status = errand->status;
    if (!errand->is_awaited && errand_deliver(errand) != AGATE_SUCCESS) {
        status->MPI_ERROR = MPI_ERR_OTHER;
    }
    return status->MPI_ERROR;
}

static int on_free(void *state)
{
    struct errand *errand = state;
    handle_remove(&errand->handle);
    errand_release(errand);
    return MPI_SUCCESS;
}

/* A cancel is allowed to fail, and the status then says so. */
static int on_cancel(void *state, int is_complete)
{
    (void) state, (void) is_complete;
    return MPI_SUCCESS;
}

bool handle_create(struct call *call, struct errand *errand)
{
    struct handle *handle = &errand->handle;
    handle->errand = errand;
    call->error = REAL(MPI_Grequest_start)(on_query, on_free, on_cancel, errand, &handle->request);
    if (call->error != MPI_SUCCESS) {
        return false;
    }
    errand->references++;
    if (!handle_add(handle)) {
        handle_withdraw(errand);
        return call_out_of_memory(call);
    }
    return true;
}

void handle_withdraw(struct errand *errand)
{
    MPI_Request request = errand->handle.request;
    REAL(MPI_Grequest_complete)(request);
    REAL(MPI_Request_free)(&request);
}

static bool free_own(struct call *call, MPI_Request *request)
{
    struct handle *handle = handle_find(*request);
    if (!handle) {
        return false;
    }
    if (handle->persistent) {
        return !persistent_free(call, handle->persistent);
    }
    struct errand *errand = handle->errand;
    if (errand->arguments.kind == ERRAND_RECEIVE) {
        call->subject = binding_subject(errand->binding);
        call_fail(call, MPI_ERR_REQUEST,
                  "a queued receive reaches its buffer only when it is waited for");
        return true;
    }
    handle_remove(handle);
    errand->user_status = MPI_STATUS_IGNORE;
    helper_await(errand);
    *request = MPI_REQUEST_NULL;
    return true;
}

bool handle_free(MPI_Request *request, int *error)
{
    struct call call = CALL(MPI_Request_free, ON_NOTHING);
    bool is_over = free_own(&call, request);
    *error = call.error;
    return is_over;
}

void handles_wait(int count, const MPI_Request *requests)
{
    struct wait wait = {0};
    for (int i = 0; requests && i < count; i++) {
        const struct handle *handle = handle_find(requests[i]);
        while (handle && handle->errand && !handle->errand->is_handle_complete) {
            streams_pause(&wait);
        }
    }
}

void handles_conclude(void)
{
    while (tree) {
        struct handle *handle = *(struct handle **) tree;
        handle_remove(handle);
        if (handle->persistent) {
            persistent_destroy(handle->persistent);
        } else {
            REAL(MPI_Request_free)(&(MPI_Request){handle->request});
        }
    }
}
