/* SPDX-License-Identifier: BSD-3-Clause */
#include "rma/sync.h"

#include "core/engine.h"
#include "rma/exposed.h"
#include "rma/operation.h"

static bool require(const struct rma_window *window, bool condition, const char *reason,
                    struct failure *failure)
{
    if (!condition && !window->library_locks) {
        failure_set(failure, MPI_ERR_RMA_SYNC, reason);
    }
    return condition;
}

static bool is_rank(const struct rma_window *window, int target, struct failure *failure)
{
    bool is_valid = target >= 0 && target < window->size;
    if (!is_valid && target != MPI_PROC_NULL && !window->library_locks) {
        failure_set(failure, MPI_ERR_RANK, "the target is no rank of the window");
    }
    return is_valid;
}

bool sync_is_in_epoch(struct rma_window *window)
{
    pthread_mutex_lock(&window->lock);
    bool is_in_epoch = window->lock_count > 0 || window->lock_on_all != LOCK_NONE ||
                       window->has_access_epoch || window->completions;
    pthread_mutex_unlock(&window->lock);
    return is_in_epoch;
}

/* Those on the host memory of a dynamic window too. `target` may be MPI_ANY_SOURCE. */
static void complete_accesses(struct rma_window *window, int target, enum completion where,
                              struct failure *failure)
{
    operations_complete(window, target, failure);
    if (!window_is_dynamic(window) || window->library_locks) {
        return;
    }
    engine_drive_library(); /* a target may poll its own memory with nothing but these calls */
    for (int rank = 0; rank < window->size; rank++) {
        if (window->peers[rank].is_accessed_by_library &&
            (target == MPI_ANY_SOURCE || target == rank)) {
            failure_set_raised(failure, where == AT_ORIGIN
                                            ? REAL(MPI_Win_flush_local)(rank, window->handle)
                                            : REAL(MPI_Win_flush)(rank, window->handle));
        }
    }
}

/* The library's barrier keeps it polled, which the host memory of a dynamic window may need. */
static void await_all_fences(struct rma_window *window, struct failure *failure)
{
    if (window_spans_nodes(window) || window_is_dynamic(window)) {
        window_barrier(window, failure);
        return;
    }
    struct barrier *own = &window_own_control(window)->fences;
    uint32_t number = own->reached + 1;
    struct backoff backoff = {0};
    barrier_arrive(own, number, 0);
    for (int rank = 0; rank < window->size; rank++) {
        activity_await(window->peers[rank].member);
        while (!barrier_test(&window->peers[rank].control->fences, number, &(unsigned){0}) &&
               window_pause(window, &backoff, failure)) {
        }
    }
}

/* It joins the barrier even after a failure, since the others wait for that. */
void sync_fence(struct rma_window *window, int assertions, struct failure *failure)
{
    if (!require(window, !sync_is_in_epoch(window), "another epoch is open", failure)) {
        return;
    }
    struct fence fence = {0};
    if (!(assertions & MPI_MODE_NOSUCCEED)) {
        exposed_record_fence(window, &fence, failure);
    }
    complete_accesses(window, MPI_ANY_SOURCE, AT_TARGET, failure);
    exposed_await_fence(&fence, failure);
    await_all_fences(window, failure);
    report_note_match();
    pthread_mutex_lock(&window->lock);
    window->is_fenced = !(assertions & MPI_MODE_NOSUCCEED);
    pthread_mutex_unlock(&window->lock);
}

/* A group's ranks in the window, and a request for each. */
struct members {
    int count;
    int *ranks;
    MPI_Request *requests;
};

static bool list_members(const struct rma_window *window, MPI_Group group, struct members *members,
                         struct failure *failure)
{
    MPI_Group all;
    *members = (struct members){0};
    bool is_valid = group && group != MPI_GROUP_NULL &&
                    REAL(MPI_Group_size)(group, &members->count) == MPI_SUCCESS;
    members->ranks = calloc(2 * members->count + 1, sizeof *members->ranks);
    members->requests = calloc(members->count + 1, sizeof(MPI_Request));
    if (!members->ranks || !members->requests) {
        failure_set_no_memory(failure);
        return false;
    }
    int *own = members->ranks + members->count;
    for (int i = 0; i < members->count; i++) {
        own[i] = i;
        members->requests[i] = MPI_REQUEST_NULL;
    }
    if (members->count > 0) {
        REAL(MPI_Comm_group)(window->comm, &all);
        REAL(MPI_Group_translate_ranks)(group, members->count, own, all, members->ranks);
        REAL(MPI_Group_free)(&all);
    }
    for (int i = 0; i < members->count; i++) {
        is_valid &= members->ranks[i] != MPI_UNDEFINED;
    }
    if (!is_valid && !window->library_locks) {
        failure_set(failure, MPI_ERR_GROUP, "the group is not part of the window's");
    }
    return is_valid;
}

static void notify(const struct rma_window *window, int rank, int tag, struct failure *failure)
{
    MPI_Request request;
    int error = REAL(MPI_Isend)(NULL, 0, MPI_BYTE, rank, tag, window->comm, &request);
    failure_set_from_library(failure, error);
    if (error == MPI_SUCCESS) {
        REAL(MPI_Request_free)(&request);
    }
}

static void expect_all(const struct rma_window *window, struct members *members, int tag,
                       struct failure *failure)
{
    for (int i = 0; i < members->count; i++) {
        failure_set_from_library(failure, REAL(MPI_Irecv)(NULL, 0, MPI_BYTE, members->ranks[i], tag,
                                                          window->comm, &members->requests[i]));
    }
}

void sync_post(struct rma_window *window, MPI_Group group, int assertions, struct failure *failure)
{
    struct members origins = {0};
    if (require(window, !window->completions, "an exposure epoch is open already", failure) &&
        list_members(window, group, &origins, failure)) {
        exposed_follow_default_streams(window, failure);
        expect_all(window, &origins, TAG_COMPLETE, failure);
        for (int i = 0; i < origins.count && !(assertions & MPI_MODE_NOCHECK); i++) {
            notify(window, origins.ranks[i], TAG_POST, failure);
        }
        pthread_mutex_lock(&window->lock);
        window->completions = origins.requests;
        window->completion_count = origins.count;
        pthread_mutex_unlock(&window->lock);
        origins.requests = NULL;
    }
    free(origins.ranks);
    free(origins.requests);
}

/* It waits for the targets to post, as the standard allows. */
void sync_start(struct rma_window *window, MPI_Group group, int assertions, struct failure *failure)
{
    struct members targets = {0};
    if (require(window,
                !window->has_access_epoch && window->lock_count == 0 &&
                    window->lock_on_all == LOCK_NONE,
                "an access epoch is open already", failure) &&
        list_members(window, group, &targets, failure)) {
        if (!(assertions & MPI_MODE_NOCHECK)) {
            expect_all(window, &targets, TAG_POST, failure);
            window_await(window, targets.count, targets.requests, failure);
            report_note_match();
        }
        pthread_mutex_lock(&window->lock);
        window->has_access_epoch = true;
        window->is_fenced = false;
        for (int i = 0; i < targets.count; i++) {
            window->peers[targets.ranks[i]].is_in_access_group = true;
        }
        pthread_mutex_unlock(&window->lock);
    }
    free(targets.ranks);
    free(targets.requests);
}

void sync_complete(struct rma_window *window, struct failure *failure)
{
    if (!require(window, window->has_access_epoch, "MPI_Win_start has not been called", failure)) {
        return;
    }
    complete_accesses(window, MPI_ANY_SOURCE, AT_TARGET, failure);
    pthread_mutex_lock(&window->lock);
    for (int rank = 0; rank < window->size; rank++) {
        if (window->peers[rank].is_in_access_group) {
            window->peers[rank].is_in_access_group = false;
            notify(window, rank, TAG_COMPLETE, failure);
        }
    }
    window->has_access_epoch = false;
    pthread_mutex_unlock(&window->lock);
}

bool sync_test(struct rma_window *window, struct failure *failure)
{
    int done = 1;
    if (require(window, window->completions, "MPI_Win_post has not been called", failure)) {
        progress();
        while (window->completion_count > 0 && done && !failure_is_set(failure)) {
            MPI_Request *last = &window->completions[window->completion_count - 1];
            failure_set_from_library(failure, REAL(MPI_Test)(last, &done, MPI_STATUS_IGNORE));
            window->completion_count -= done;
        }
    }
    if (!done && window_has_lost_rank(window)) {
        failure_set(failure, MPI_ERR_OTHER, node_death_reason);
    }
    return done || failure_is_set(failure);
}

void sync_wait(struct rma_window *window, struct failure *failure)
{
    for (struct backoff backoff = {0}; !sync_test(window, failure);) {
        backoff_pause(&backoff);
    }
    report_note_match();
    sync_end_exposure(window);
}

void sync_end_exposure(struct rma_window *window)
{
    pthread_mutex_lock(&window->lock);
    free(window->completions);
    window->completions = NULL;
    pthread_mutex_unlock(&window->lock);
}

static bool acquire(struct rma_window *window, int target, bool is_exclusive,
                    struct failure *failure)
{
    struct rma_control *control = window->peers[target].control;
    if (window->library_locks && target != window->rank) {
        /* A library may put off taking its lock until it has something to complete. */
        failure_set_raised(failure, REAL(MPI_Win_flush)(target, window->handle));
    }
    if (failure_is_set(failure)) {
        return false;
    }
    if (!control) {
        packet_ask(window, target, (struct packet){PACKET_LOCK, .is_exclusive = is_exclusive},
                   failure);
    }
    for (struct backoff backoff = {0}; control && !passive_lock_try(control, is_exclusive) &&
                                       window_pause(window, &backoff, failure);) {
    }
    report_note_match();
    return !failure_is_set(failure);
}

/* Both are called with the window's lock held, and give it up meanwhile. */
static void acquire_if_wanted(struct rma_window *window, int target, struct failure *failure)
{
    struct peer *peer = &window->peers[target];
    for (struct backoff backoff = {0}; peer->is_acquiring; pthread_mutex_lock(&window->lock)) {
        pthread_mutex_unlock(&window->lock);
        progress_step(&backoff);
    }
    enum lock_mode mode = peer->lock != LOCK_NONE ? peer->lock : window->lock_on_all;
    if (peer->held != LOCK_NONE || (mode != LOCK_SHARED && mode != LOCK_EXCLUSIVE) ||
        failure_is_set(failure)) {
        return;
    }
    peer->is_acquiring = true;
    pthread_mutex_unlock(&window->lock);
    bool is_held = acquire(window, target, mode == LOCK_EXCLUSIVE, failure);
    pthread_mutex_lock(&window->lock);
    peer->is_acquiring = false;
    peer->held = is_held ? mode : LOCK_NONE;
    window->held_count += is_held;
}

static void release_if_held(struct rma_window *window, int target, struct failure *failure)
{
    struct peer *peer = &window->peers[target];
    bool is_exclusive = peer->held == LOCK_EXCLUSIVE;
    if (peer->held == LOCK_NONE) {
        return;
    }
    peer->held = LOCK_NONE;
    window->held_count--;
    pthread_mutex_unlock(&window->lock);
    if (target == window->rank || window->flavor == MPI_WIN_FLAVOR_SHARED) {
        exposed_follow_default_streams(window, failure); /* its kernels may have used the memory */
    }
    if (peer->control) {
        passive_lock_release(peer->control, is_exclusive);
    } else {
        packet_ask(window, target, (struct packet){PACKET_UNLOCK, .is_exclusive = is_exclusive},
                   failure);
    }
    pthread_mutex_lock(&window->lock);
}

/* A lock on all ranks waits for each one's first access, unless the program may touch that memory
 * itself. */
static bool is_locked_at_once(const struct rma_window *window, int target, bool is_on_all)
{
    return !window->library_locks &&
           (!is_on_all || target == window->rank || window->flavor == MPI_WIN_FLAVOR_SHARED);
}

void sync_follow_lock_of_library(struct rma_window *window, struct failure *failure)
{
    pthread_mutex_lock(&window->lock);
    acquire_if_wanted(window, window->rank, failure);
    pthread_mutex_unlock(&window->lock);
}

void sync_lock(struct rma_window *window, int type, int target, int assertions,
               struct failure *failure)
{
    if (type != MPI_LOCK_SHARED && type != MPI_LOCK_EXCLUSIVE) {
        failure_set(failure, MPI_ERR_LOCKTYPE, "the lock is neither shared nor exclusive");
    }
    if (failure_is_set(failure) || !is_rank(window, target, failure)) {
        return;
    }
    struct peer *peer = &window->peers[target];
    pthread_mutex_lock(&window->lock);
    if (require(window,
                peer->lock == LOCK_NONE && window->lock_on_all == LOCK_NONE &&
                    !window->has_access_epoch,
                "an access epoch is open on that target already", failure)) {
        peer->lock = assertions & MPI_MODE_NOCHECK ? LOCK_UNCHECKED
                     : type == MPI_LOCK_SHARED     ? LOCK_SHARED
                                                   : LOCK_EXCLUSIVE;
        window->lock_count++;
        window->is_fenced = false;
        if (is_locked_at_once(window, target, false)) {
            acquire_if_wanted(window, target, failure);
        }
        if (failure_is_set(failure)) {
            peer->lock = LOCK_NONE;
            window->lock_count--;
        }
    }
    pthread_mutex_unlock(&window->lock);
}

void sync_lock_all(struct rma_window *window, int assertions, struct failure *failure)
{
    pthread_mutex_lock(&window->lock);
    if (require(window,
                window->lock_count == 0 && window->lock_on_all == LOCK_NONE &&
                    !window->has_access_epoch,
                "an access epoch is open already", failure)) {
        window->lock_on_all = assertions & MPI_MODE_NOCHECK ? LOCK_UNCHECKED : LOCK_SHARED;
        window->is_fenced = false;
        for (int rank = 0; rank < window->size && window->lock_on_all == LOCK_SHARED; rank++) {
            if (is_locked_at_once(window, rank, true)) {
                acquire_if_wanted(window, rank, failure);
            }
        }
        for (int rank = 0; rank < window->size && failure_is_set(failure); rank++) {
            window->lock_on_all = LOCK_NONE;
            release_if_held(window, rank, failure);
        }
    }
    pthread_mutex_unlock(&window->lock);
}

/* Completes the accesses of a passive epoch. `target` may be MPI_ANY_SOURCE. */
static bool flush(struct rma_window *window, int target, bool counts_lock, bool counts_lock_on_all,
                  enum completion where, struct failure *failure)
{
    pthread_mutex_lock(&window->lock);
    bool is_locked =
        (counts_lock_on_all && window->lock_on_all != LOCK_NONE) ||
        (counts_lock && (target == MPI_ANY_SOURCE ? window->lock_count > 0
                                                  : window->peers[target].lock != LOCK_NONE));
    pthread_mutex_unlock(&window->lock);
    if (require(window, is_locked, "the window is not locked in that way", failure)) {
        complete_accesses(window, target, where, failure);
    }
    return is_locked;
}

static bool has_only_used_library(const struct rma_window *window)
{
    return window->library_locks && window->operation_count == 0;
}

void sync_flush(struct rma_window *window, int target, enum completion where,
                struct failure *failure)
{
    if (!has_only_used_library(window) && is_rank(window, target, failure)) {
        flush(window, target, true, true, where, failure);
    }
}

void sync_flush_all(struct rma_window *window, enum completion where, struct failure *failure)
{
    if (!has_only_used_library(window)) {
        flush(window, MPI_ANY_SOURCE, true, true, where, failure);
    }
}

void sync_unlock(struct rma_window *window, int target, struct failure *failure)
{
    if (is_rank(window, target, failure) &&
        flush(window, target, true, false, AT_TARGET, failure)) {
        pthread_mutex_lock(&window->lock);
        window->peers[target].lock = LOCK_NONE;
        window->lock_count--;
        release_if_held(window, target, failure);
        pthread_mutex_unlock(&window->lock);
    }
}

void sync_unlock_all(struct rma_window *window, struct failure *failure)
{
    if (flush(window, MPI_ANY_SOURCE, false, true, AT_TARGET, failure)) {
        pthread_mutex_lock(&window->lock);
        window->lock_on_all = LOCK_NONE;
        for (int rank = 0; rank < window->size && window->held_count > 0; rank++) {
            release_if_held(window, rank, failure);
        }
        pthread_mutex_unlock(&window->lock);
    }
}

bool sync_admit(struct rma_window *window, int target, struct failure *failure)
{
    const struct peer *peer = &window->peers[target];
    pthread_mutex_lock(&window->lock);
    if (peer->lock == LOCK_NONE && window->lock_on_all == LOCK_NONE && !peer->is_in_access_group &&
        !window->is_fenced) {
        failure_set(failure, MPI_ERR_RMA_SYNC, "no epoch is open on that target");
    }
    acquire_if_wanted(window, target, failure);
    pthread_mutex_unlock(&window->lock);
    return !failure_is_set(failure);
}
