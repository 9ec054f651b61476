/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/wait.h"

#include "core/deferred.h"
#include "core/engine.h"
#include "core/orphan.h"
#include "core/pollset.h"
#include "core/progress.h"

#include <stdlib.h>

enum {
    INLINE_REQUESTS = 64,
    MOST_URGED = 256, /* sends, in one step */
    LONG_ARRAY = 256,
};

/* A call on all of an array. The library is shown null handles in place of the layer's. */
struct array {
    const struct completion *call;
    struct request **requests;
    MPI_Request *shown;
    bool library_has_any;
    bool is_piecemeal; /* the library's are completed one at a time, and leave `shown` then */
    int library_error;
};

static int test_until_done(const struct completion *call)
{
    int flag = 0;
    struct completion test = *call;
    test.waits = false;
    test.is_for_wait = true;
    test.flag = &flag;
    for (struct backoff backoff = {0};; progress_step(&backoff)) {
        int error = completion_call_library(&test);
        if (error != MPI_SUCCESS || !completion_says_none(&test)) {
            return error;
        }
    }
}

/* For requests that are all the library's. */
static int leave_to_library(const struct completion *call)
{
    progress();
    return call->waits && deferred_need_polling() ? test_until_done(call)
                                                  : completion_call_library(call);
}

/* After a poll that found it incomplete. The peer may need the library to move, too. */
static bool poll_again(struct request *request)
{
    progress();
    if (request->waits_for_library && !request_inner_is_done(request)) {
        return false;
    }
    engine_drive_library();
    return request_poll(request, true);
}

static int complete_one(const struct completion *call)
{
    struct request *request = handle_find(*call->requests);
    if (!request) {
        return leave_to_library(call);
    }
    if (request->refusal) {
        return completion_refuse(call, request);
    }
    if (call->waits && request->active) {
        request_wait(request->active);
    } else if (!call->waits) {
        *call->flag =
            !request->active || request_poll(request->active, true) || poll_again(request->active);
        if (!*call->flag) {
            return MPI_SUCCESS;
        }
    }
    return completion_deliver(call, MPI_SUCCESS, request, 0, 0, 1);
}

static struct request *pending_at(const struct array *array, int index)
{
    struct request *active = array->requests[index] ? array->requests[index]->active : NULL;
    return active && !active->is_complete ? active : NULL;
}

/* Moves `next` past the sends, or the others, that are complete. Returns whether all are. */
static bool poll_in_order(const struct array *array, bool sends, int *next)
{
    for (; *next < array->call->count; ++*next) {
        struct request *request = pending_at(array, *next);
        if (request && request->is_send == sends && !request_poll(request, true)) {
            return false;
        }
    }
    return true;
}

/* Polls up to `most` of the sends, and returns whether those were complete. */
static bool poll_sends(const struct array *array, int first, int most, bool is_urgent)
{
    bool are_complete = true;
    for (int i = first; i < array->call->count && most > 0; i++) {
        struct request *request = pending_at(array, i);
        if (request && request->is_send) {
            are_complete &= request_poll(request, is_urgent);
            most--;
        }
    }
    return are_complete;
}

/* MPICH advances file access and other polled requests only in a call that is given them. One that
 * never completes stands in for the layer's, so this test ends none unless one has failed. */
static int test_library_in_vain(const struct array *array)
{
    const struct completion *call = array->call;
    int stand_in = 0;
    if (LAYER_ABI == ABI_OPENMPI || !array->library_has_any || call->peeks) {
        return MPI_SUCCESS;
    }
    while (!array->requests[stand_in]) {
        stand_in++;
    }
    array->shown[stand_in] = engine_unmatched_request();
    int error = array->shown[stand_in] == MPI_REQUEST_NULL
                    ? MPI_SUCCESS
                    : REAL(MPI_Testall)(call->count, array->shown, &(int){0}, call->statuses);
    array->shown[stand_in] = MPI_REQUEST_NULL;
    for (int i = 0; error != MPI_SUCCESS && i < call->count; i++) {
        if (!array->requests[i]) {
            call->requests[i] = array->shown[i];
        } else if (call->statuses != MPI_STATUSES_IGNORE) {
            call->statuses[i].MPI_ERROR = MPI_ERR_PENDING;
        }
    }
    return error;
}

/* Not by MPI_Testall, in which MPICH 4.0 takes a complete partitioned request for an error. */
static bool poll_library(struct array *array, int index)
{
    const struct completion *call = array->call;
    bool has_statuses = call->statuses != MPI_STATUSES_IGNORE;
    if (index >= call->count || array->shown[index] == MPI_REQUEST_NULL) {
        return true;
    }
    for (int i = 0; !array->is_piecemeal && has_statuses && i < call->count; i++) {
        call->statuses[i] = EMPTY_STATUS;
    }
    array->is_piecemeal = true;
    int done = 0, error = REAL(MPI_Test)(&call->requests[index], &done,
                                         has_statuses ? &call->statuses[index] : MPI_STATUS_IGNORE);
    if (!done && error == MPI_SUCCESS) {
        return false;
    }
    if (has_statuses) {
        call->statuses[index].MPI_ERROR = error;
    }
    array->library_error = error == MPI_SUCCESS ? array->library_error : MPI_ERR_IN_STATUS;
    array->shown[index] = MPI_REQUEST_NULL;
    return true;
}

/* The library's are left to its own MPI_Waitall, if that is safe and none has been polled. With
 * threads, that of Open MPI 4.1 hangs for a request that has failed already. */
static bool poll_library_in_order(struct array *array, int *next)
{
    if (!array->is_piecemeal && !deferred_need_polling() &&
        !(LAYER_ABI == ABI_OPENMPI && engine.is_threaded)) {
        return true;
    }
    while (*next < array->call->count && poll_library(array, *next)) {
        ++*next;
    }
    return *next == array->call->count;
}

/* A send that waits for its receiver is worth a detour only once nothing else holds the call up.
 * One more request is polled in turn at each step, so that their copies overlap, and because MPICH
 * advances file access only in a call that is given its request. */
static void wait_for_all(struct array *array)
{
    int count = array->call->count, next_receive = 0, next_send = 0, next_of_library = 0;
    int turn = 0, library_turn = 0;
    poll_sends(array, 0, count, false);
    for (struct backoff backoff = {0};;) {
        bool has_received = poll_in_order(array, false, &next_receive);
        if (has_received && poll_in_order(array, true, &next_send) &&
            poll_library_in_order(array, &next_of_library)) {
            return;
        }
        bool is_slow_step = progress_step(&backoff);
        if (is_slow_step && LAYER_ABI != ABI_OPENMPI) {
            poll_library(array, library_turn);
            library_turn = library_turn + 1 < count ? library_turn + 1 : 0;
        }
        if (is_slow_step && has_received) {
            poll_sends(array, next_send, MOST_URGED, true);
        }
        turn = turn + 1 < count ? turn + 1 : 0;
        struct request *other = turn != next_receive ? pending_at(array, turn) : NULL;
        if (other) {
            request_poll(other, false);
        }
    }
}

/* Each poll of a receive on host memory drives the library, and one that is pending decides the
 * call. So after that one, only one more is polled, in turn. */
static bool poll_receives(const struct array *array)
{
    static THREAD_LOCAL unsigned calls;
    int turn = (int) (calls++ % (unsigned) array->call->count);
    bool are_complete = true;
    for (int i = 0; i < array->call->count; i++) {
        struct request *request = pending_at(array, i);
        if (request && !request->is_send &&
            (are_complete || i == turn || request->has_output || !request->waits_for_library)) {
            are_complete &= request_poll(request, true);
        }
    }
    return are_complete;
}

static bool test_all(const struct array *array)
{
    int count = array->call->count;
    bool has_received = poll_receives(array);
    if (poll_sends(array, 0, count, has_received) && has_received) {
        return true;
    }
    progress();
    engine_drive_library();
    return poll_in_order(array, false, &(int){0}) && poll_in_order(array, true, &(int){0});
}

static int ask_library_about_all(const struct array *array)
{
    struct completion shown = *array->call;
    shown.requests = array->shown;
    if (array->is_piecemeal) {
        return array->library_error;
    }
    if (!array->library_has_any) {
        if (!shown.waits) {
            *shown.flag = 1;
        }
        for (int i = 0; shown.statuses != MPI_STATUSES_IGNORE && i < shown.count; i++) {
            if (!array->requests[i]) {
                shown.statuses[i] = EMPTY_STATUS;
            }
        }
        return MPI_SUCCESS;
    }
    int error = completion_call_library(&shown);
    for (int i = 0; i < shown.count && !shown.peeks; i++) {
        if (!array->requests[i]) {
            array->call->requests[i] = array->shown[i];
        }
    }
    return error;
}

static int complete_array(struct array *array)
{
    const struct completion *call = array->call;

    for (int i = 0; i < call->count; i++) {
        const struct request *request = array->requests[i];
        if (request && request->refusal) {
            return completion_refuse(call, request);
        }
        array->shown[i] = request ? MPI_REQUEST_NULL : call->requests[i];
        array->library_has_any |= array->shown[i] != MPI_REQUEST_NULL;
    }
    if (!call->waits && !test_all(array)) {
        completion_say_none(call);
        return test_library_in_vain(array);
    }
    if (call->waits) {
        wait_for_all(array);
    }
    int error = ask_library_about_all(array);
    if (error == MPI_SUCCESS ? !call->waits && !*call->flag
                             : error_class_of(error) != MPI_ERR_IN_STATUS) {
        return error;
    }
    for (int i = 0; i < call->count; i++) {
        if (array->requests[i]) {
            error = completion_deliver(call, error, array->requests[i], i, i, call->count);
        }
    }
    return error;
}

static bool is_incomplete(MPI_Request handle)
{
    const struct request *request = handle_find(handle);
    return request && !request->refusal && request->active && !request_poll(request->active, true);
}

/* One incomplete request decides an MPI_Testall. Looking every request up would make a loop of such
 * calls quadratic, so each searches for that one from where the last found its own. */
static bool has_incomplete(const struct completion *call)
{
    static THREAD_LOCAL int resume_at;
    static THREAD_LOCAL unsigned turn;
    progress();
    is_incomplete(call->requests[turn++ % (unsigned) call->count]); /* see wait_for_all() */
    while (resume_at < call->count && !is_incomplete(call->requests[resume_at])) {
        resume_at++;
    }
    if (resume_at >= call->count) {
        resume_at = 0;
        return false;
    }
    engine_drive_library();
    return true;
}

static int complete_all(const struct completion *call)
{
    if (!call->waits && call->count > LONG_ARRAY && has_incomplete(call)) {
        completion_say_none(call);
        return MPI_SUCCESS;
    }
    struct request *requests[INLINE_REQUESTS];
    MPI_Request shown[INLINE_REQUESTS];
    struct array array = {.call = call, .requests = requests, .shown = shown};
    void *heap = NULL;
    if (call->count > INLINE_REQUESTS) {
        array.requests = heap =
            malloc(call->count * (sizeof(struct request *) + sizeof(MPI_Request)));
        if (!heap) {
            return error_raise(ON_NOTHING, call->call, MPI_ERR_NO_MEM, "out of host memory");
        }
        array.shown = (MPI_Request *) (array.requests + call->count);
    }
    int error = handles_find(call->count, call->requests, array.requests) > 0 ||
                        (call->waits && deferred_need_polling())
                    ? complete_array(&array)
                    : leave_to_library(call);
    free(heap);
    return error;
}

int wait_or_test(const struct completion *call)
{
    if ((!handles_any() && !deferred_any() && !orphans_any()) || !completion_is_well_formed(call)) {
        return completion_call_library(call);
    }
    int error = call->form == COMPLETE_ALL   ? complete_all(call)
                : !handles_any()             ? leave_to_library(call)
                : call->form == COMPLETE_ONE ? complete_one(call)
                                             : pollset_complete(call);
    if (call->waits || error != MPI_SUCCESS || !completion_says_none(call)) {
        orphans_progress();
    }
    return error;
}
