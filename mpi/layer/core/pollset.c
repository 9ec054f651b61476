/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/pollset.h"

#include "core/engine.h"
#include "core/progress.h"

#include <stdlib.h>
#include <string.h>

enum { SETS_KEPT = 4, COMPARED_AT_ONCE = 32, ENTRIES_PER_POLL = 256 };

/* The arrays are under the engine's lock, unless they are being tested. */
struct pollset {
    struct poll_array array;
    TAILQ_ENTRY(pollset) link;
    const MPI_Request *address; /* of the program's array */
    int count, room;
    bool is_in_use;
    unsigned generation;

    /* For the call that uses it. */
    int *indices;
    MPI_Status *statuses;
    struct completed {
        int index;
        struct request *request;
    } * completed;
};

/* One round of a call. */
struct round {
    const struct completion *call;
    struct pollset *set;
    int completed;   /* of the layer's requests */
    int reported;    /* the library's own, which are in the program's outputs already */
    bool has_active; /* that the library was not shown */
    int error;
};

static TAILQ_HEAD(pollsets, pollset) sets = TAILQ_HEAD_INITIALIZER(sets); /* latest first */

static void forget(struct pollset *set, int first, int end)
{
    for (int i = first; i < end; i++) {
        if (set->array.requests[i]) {
            request_leave_poll_array(set->array.requests[i]);
        }
        set->array.handles[i] = POLL_UNKNOWN;
        set->array.inner[i] = MPI_REQUEST_NULL;
    }
}

static void destroy(struct pollset *set)
{
    forget(set, 0, set->count);
    TAILQ_REMOVE(&sets, set, link);
    free(set);
}

static struct pollset *create(int room)
{
    size_t each = sizeof(struct completed) + sizeof(struct request *) + 2 * sizeof(MPI_Request) +
                  sizeof(MPI_Status) + sizeof(int);
    struct pollset *set = calloc(1, sizeof *set + room * each);
    if (set) {
        set->room = room;
        set->completed = (struct completed *) (set + 1);
        set->array.requests = (struct request **) (set->completed + room);
        set->array.handles = (MPI_Request *) (set->array.requests + room);
        set->array.inner = set->array.handles + room;
        set->statuses = (MPI_Status *) (set->array.inner + room);
        set->indices = (int *) (set->statuses + room);
        TAILQ_INSERT_HEAD(&sets, set, link);
    }
    return set;
}

/* The set for this array, or else the one that was used longest ago. */
static struct pollset *find_or_create(const struct completion *call)
{
    struct pollset *set, *oldest = NULL;
    int idle = 0;
    TAILQ_FOREACH (set, &sets, link) {
        if (!set->is_in_use) {
            oldest = set;
            idle++;
            if (set->address == call->requests) {
                break;
            }
        }
    }
    set = set ? set : idle >= SETS_KEPT ? oldest : NULL;
    if (set && set->room < call->count) {
        destroy(set);
        set = NULL;
    }
    return set ? set : create(call->count + call->count / 2);
}

static struct pollset *acquire(const struct completion *call)
{
    engine_lock();
    struct pollset *set = find_or_create(call);
    if (set) {
        forget(set, call->count, set->count);
        forget(set, set->count, call->count);
        set->count = call->count;
        set->address = call->requests;
        set->is_in_use = true;
        TAILQ_REMOVE(&sets, set, link);
        TAILQ_INSERT_HEAD(&sets, set, link);
    }
    engine_unlock();
    return set;
}

static int first_change(const struct pollset *set, const MPI_Request *handles, int index)
{
    const MPI_Request *known = set->array.handles;
    if (index == 0 && memcmp(known, handles, set->count * sizeof(MPI_Request)) == 0) {
        return set->count;
    }
    while (index < set->count && known[index] == handles[index]) {
        bool is_same_run =
            index % COMPARED_AT_ONCE == 0 && index + COMPARED_AT_ONCE <= set->count &&
            memcmp(known + index, handles + index, COMPARED_AT_ONCE * sizeof(MPI_Request)) == 0;
        index += is_same_run ? COMPARED_AT_ONCE : 1;
    }
    return index;
}

/* After a death, any request may have to give up. */
static bool try_to_enter(struct pollset *set, int index, struct request *request)
{
    if (!request || !request->waits_for_library || request->is_complete || node.deaths > 0 ||
        !atomic_compare_exchange_strong(&request->inner_state, &(uintptr_t){INNER_IDLE},
                                        INNER_IN_POLL_ARRAY)) {
        return false;
    }
    request->poll_array = &set->array;
    request->poll_index = index;
    set->array.requests[index] = request;
    set->array.inner[index] = request->inner;
    return true;
}

/* Brings the set up to date from `*index` on, as far as the next request that the layer has to poll
 * itself. Returns that, or NULL at the end, and then the set is being tested. */
static struct request *next_to_poll(struct round *round, int *index)
{
    struct pollset *set = round->set;
    const MPI_Request *handles = round->call->requests;
    struct request *request = NULL;
    engine_lock();
    if (*index == 0) {
        unsigned generation = handles_generation + (unsigned) node.deaths;
        forget(set, 0, set->generation != generation || round->call->peeks ? set->count : 0);
        set->generation = generation;
        set->array.was_changed = false;
    }
    bool was_changed = set->array.was_changed;
    while (!request && (*index = first_change(set, handles, *index)) < set->count) {
        forget(set, *index, *index + 1);
        request = handle_find(handles[*index]);
        if (!request) {
            set->array.inner[*index] = handles[*index];
        } else if (request->refusal || round->call->peeks ||
                   !try_to_enter(set, *index, request->active)) {
            break;
        }
        set->array.handles[*index] = handles[*index];
        request = NULL;
    }
    /* Another thread may have taken a request out that this round has passed. */
    round->has_active |= was_changed;
    set->array.was_changed = false;
    set->array.is_testing = !request;
    engine_unlock();
    return request;
}

static void poll_entry(struct round *round, struct request *request, int index)
{
    round->has_active = true;
    if (request_poll(request->active, true)) {
        round->set->completed[round->completed++] = (struct completed){index, request};
    }
}

/* Takes what the library has said of the entry at `index`. */
static void take_result(struct round *round, int index, int error, const MPI_Status *status)
{
    const struct completion *call = round->call;
    struct poll_array *array = &round->set->array;
    struct request *request = array->requests[index];
    if (request) {
        request->inner = array->inner[index];
        request_leave_poll_array(request);
        request_set_inner_done(request, error, status);
        return;
    }
    if (call->form == COMPLETE_ANY) {
        *call->index = index;
    } else {
        call->indices[round->reported] = index;
    }
    if (call->statuses != MPI_STATUS_IGNORE) {
        int field = call->statuses[round->reported].MPI_ERROR;
        call->statuses[round->reported] = *status;
        call->statuses[round->reported].MPI_ERROR = call->form == COMPLETE_SOME ? error : field;
    }
    if (!call->peeks) {
        call->requests[index] = array->handles[index] = array->inner[index];
    }
    round->reported++;
    round->error = error == MPI_SUCCESS         ? round->error
                   : call->form == COMPLETE_ANY ? error
                                                : MPI_ERR_IN_STATUS;
}

/* Returns whether the library was shown any active request. */
static bool test_in_library(struct round *round)
{
    struct pollset *set = round->set;
    bool is_any = round->call->form == COMPLETE_ANY;
    int flag = 0, result = MPI_UNDEFINED;
    struct completion test = {.form = round->call->form,
                              .is_for_wait = round->call->waits,
                              .peeks = round->call->peeks,
                              .count = set->count,
                              .requests = set->array.inner,
                              .statuses = set->statuses,
                              .flag = &flag,
                              .index = &result,
                              .indices = set->indices};
    int error = completion_call_library(&test);
    bool is_in_status = !is_any && error_class_of(error) == MPI_ERR_IN_STATUS;
    int count = result < 0 || result > set->count - is_any ? 0
                : is_any                                   ? 1
                : error == MPI_SUCCESS || is_in_status     ? result
                                                           : 0;
    round->error = count == 0 ? error : MPI_SUCCESS;

    /* The layer's among them are kept after those that are complete, to be polled. */
    struct completed *arrived = set->completed + round->completed;
    int arrived_count = 0;
    engine_lock();
    for (int i = 0; i < count; i++) {
        int index = is_any ? result : set->indices[i];
        if (set->array.requests[index]) {
            arrived[arrived_count++] =
                (struct completed){index, handle_find(round->call->requests[index])};
        }
        take_result(round, index, is_in_status ? set->statuses[i].MPI_ERROR : error,
                    &set->statuses[i]);
    }
    set->array.is_testing = false;
    engine_unlock();
    for (int i = 0; i < arrived_count; i++) {
        poll_entry(round, arrived[i].request, arrived[i].index);
    }
    return is_any ? !flag || count > 0 : result != MPI_UNDEFINED;
}

static void deliver(struct round *round)
{
    const struct completion *call = round->call;
    int total = round->reported + round->completed;
    if (call->form == COMPLETE_SOME) {
        *call->index = total;
    } else if (call->flag) {
        *call->flag = 1;
    }
    for (int i = 0; i < round->completed; i++) {
        struct completed each = round->set->completed[i];
        int position = round->reported + i;
        *(call->form == COMPLETE_SOME ? &call->indices[position] : call->index) = each.index;
        round->error =
            completion_deliver(call, round->error, each.request, each.index, position, total);
    }
}

/* Returns whether the call is over. */
static bool run_round(struct round *round)
{
    const struct completion *call = round->call;
    bool is_any = call->form == COMPLETE_ANY;
    struct request *request;
    for (int index = 0;
         !(is_any && round->completed > 0) && (request = next_to_poll(round, &index)); index++) {
        if (request->refusal) {
            round->error = completion_refuse(call, request);
            return true;
        }
        if (request->active) {
            poll_entry(round, request, index);
        }
    }
    bool is_shown_active = (is_any && round->completed > 0) || test_in_library(round);
    if (round->reported + round->completed > 0) {
        deliver(round);
        return true;
    }
    if (round->error != MPI_SUCCESS) {
        return true;
    }
    if (is_shown_active || round->has_active) {
        if (!is_shown_active) {
            engine_drive_library();
        }
        return false;
    }
    *call->index = MPI_UNDEFINED;
    if (call->flag) {
        *call->flag = 1;
    }
    if (is_any && call->statuses != MPI_STATUS_IGNORE) {
        *call->statuses = EMPTY_STATUS;
    }
    return true;
}

/* A round takes time in proportion to the array, which makes a loop of MPI_Waitany quadratic. So
 * the request that is most likely the next is first polled alone, for about as long as a round. */
static struct request *poll_alone(const struct completion *call, int index)
{
    int polls = index < call->count ? call->count / ENTRIES_PER_POLL : 0;
    struct request *request = polls > 0 ? handle_find(call->requests[index]) : NULL;
    if (!request || request->refusal || !request->active) {
        return NULL;
    }
    for (struct backoff backoff = {0}; !request_poll(request->active, true);) {
        if (!call->waits || --polls == 0) {
            return NULL;
        }
        progress_step(&backoff);
    }
    return request;
}

static int run_rounds(const struct completion *call)
{
    struct pollset *set = acquire(call);
    if (!set) {
        return error_raise(ON_NOTHING, call->call, MPI_ERR_NO_MEM, "out of host memory");
    }
    struct round round = {.call = call, .set = set};
    for (struct backoff backoff = {0}; !run_round(&round); round.has_active = false) {
        progress_step(&backoff);
        if (!call->waits) {
            completion_say_none(call);
            break;
        }
    }
    engine_lock();
    set->is_in_use = false;
    engine_unlock();
    return round.error;
}

int pollset_complete(const struct completion *call)
{
    static THREAD_LOCAL int next; /* after the one that the latest call completed, or 0 */
    if (call->form != COMPLETE_ANY) {
        return run_rounds(call);
    }
    struct request *request = next > 0 ? poll_alone(call, next) : NULL;
    if (request && call->flag) {
        *call->flag = 1;
    }
    *call->index = request ? next : MPI_UNDEFINED;
    int error =
        request ? completion_deliver(call, MPI_SUCCESS, request, next, 0, 1) : run_rounds(call);
    next = *call->index >= 0 ? *call->index + 1 : 0;
    return error;
}

void pollsets_stop(void)
{
    for (struct pollset *set = TAILQ_FIRST(&sets), *next; set; set = next) {
        next = TAILQ_NEXT(set, link);
        destroy(set);
    }
}
