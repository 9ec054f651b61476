/* SPDX-License-Identifier: BSD-3-Clause */
#include "rma/operation.h"

#include "base/report.h"
#include "rma/exposed.h"
#include "transport/gpu_support.h"

enum {
    /* One of this size is worth a launch of its own, which then overlaps what the program does. */
    LONG_OPERATION = 256 << 10,
    MOST_OPERATIONS = 4096, /* a call waits while its window has more */
};

/* Any device operand's, or else that of the window's own memory. */
static struct context context_for(const struct rma_window *window, const struct whole *whole)
{
    for (enum operand_role role = ORIGIN; role < ROLES; role++) {
        if (whole->operands[role].context.device) {
            return whole->operands[role].context;
        }
    }
    return window_is_dynamic(window) ? (struct context){0} : window->own[0].context;
}

static bool goes_direct(const struct rma_window *window, const struct whole *whole)
{
    const struct buffer *own = &whole->operands[whole->action.kind == RMA_PUT ? ORIGIN : RESULT];
    return window->direct != MPI_WIN_NULL && whole->action.kind <= RMA_GET &&
           !whole->region.layout && !own->region.layout &&
           (!own->context.device || library_takes_buffer(own->region.base, whole->size));
}

static enum rma_route map_target(struct operation *operation, const struct exposed *exposed)
{
    struct whole *whole = &operation->whole;
    struct peer *peer = &operation->window->peers[whole->target];
    if (!exposed->is_mappable || !whole->context.device) {
        return RMA_SERVED;
    }
    enum attach_result result =
        peer->unmappable == exposed->number
            ? ATTACH_FAILED
            : attachment_open(&operation->attachment, &exposed->key, peer->member, &whole->context);
    if (result == ATTACH_FAILED) {
        peer->unmappable = exposed->number;
        report_count_for(operation->base.account, ROUTE_UNMAPPED, whole->size);
    }
    whole->shift = (ptrdiff_t) ((uintptr_t) operation->attachment.memory - exposed->address);
    return result == ATTACH_DONE     ? RMA_MAPPED
           : result == ATTACH_FAILED ? RMA_SERVED
                                     : RMA_UNDECIDED;
}

/* It stays undecided while a mapping is being opened. */
static enum rma_route choose_route(struct operation *operation)
{
    struct rma_window *window = operation->window;
    struct whole *whole = &operation->whole;
    const struct peer *peer = &window->peers[whole->target];
    struct exposed exposed;
    struct context own = {0};
    if (!peer->control) {
        return goes_direct(window, whole) ? RMA_DIRECT : RMA_SERVED;
    }
    if (window->flavor == MPI_WIN_FLAVOR_SHARED) {
        whole->context = window->own[0].context;
        whole->shift = (ptrdiff_t) ((uintptr_t) peer->shared.memory - peer->base);
        return RMA_MAPPED;
    }
    if (!exposed_find(window, whole->target, whole->lower, &exposed, &own)) {
        return RMA_SERVED; /* which finds that it has been detached */
    }
    whole->context = own.device ? own : context_for(window, whole);
    return whole->target == window->rank ? RMA_MAPPED : map_target(operation, &exposed);
}

/* Atomic accesses keep their order only along one route. */
static bool decide(struct operation *operation)
{
    static const enum route rows[] = {[RMA_MAPPED] = ROUTE_RMA_PEER,
                                      [RMA_SERVED] = ROUTE_RMA_SERVED,
                                      [RMA_DIRECT] = ROUTE_DIRECT};
    struct rma_window *window = operation->window;
    struct whole *whole = &operation->whole;
    struct peer *peer = &window->peers[whole->target];
    if (whole->route == RMA_UNDECIDED) {
        if (!fence_poll(&operation->fence, &whole->failure) ||
            (whole->route = choose_route(operation)) == RMA_UNDECIDED) {
            return false;
        }
        report_count_for(operation->base.account, rows[whole->route], whole->size);
    }
    if (whole->action.kind >= RMA_ACCUMULATE && whole->route != peer->latest_route) {
        if (peer->latest_route != RMA_UNDECIDED && !TAILQ_EMPTY(&window->pieces)) {
            return false;
        }
        peer->latest_route = whole->route;
    }
    return true;
}

static void issue(struct rma_window *window)
{
    for (struct operation *operation; (operation = window->unissued) && decide(operation);) {
        struct whole *whole = &operation->whole;
        if (whole->issued == whole->size || failure_is_set(&whole->failure)) {
            window->unissued = TAILQ_NEXT(operation, link);
            window->unissued_count--;
        } else if (!piece_begin(window, whole)) {
            return;
        }
    }
}

static void release(struct operation *operation)
{
    for (enum operand_role role = ORIGIN; role < ROLES; role++) {
        region_release(&operation->whole.operands[role].region);
    }
    region_release(&operation->whole.region);
    fence_reset(&operation->fence);
    attachment_close(&operation->attachment);
}

static void end(struct rma_window *window, struct operation *operation)
{
    TAILQ_REMOVE(&window->operations, operation, link);
    window->pending_count--;
    if (layer.report && activity.blocks) {
        report_give_time(operation->base.account);
    }
    failure_move(operation->has_request ? &operation->base.failure : &window->failure,
                 &operation->whole.failure);
    if (operation->has_request) {
        release(operation);
        operation->is_over = true;
    } else {
        request_destroy(&operation->base);
    }
}

/* With the window's lock held. */
static void advance(struct rma_window *window, bool is_waiting)
{
    issue(window);
    pieces_poll(window, is_waiting);
    for (struct operation *each = TAILQ_FIRST(&window->operations), *next; each != window->unissued;
         each = next) {
        next = TAILQ_NEXT(each, link);
        if (each->whole.piece_count == 0) {
            end(window, each);
        }
    }
}

/* For a call that may be the program's last for a while. Gives up the lock. */
static void leave(struct rma_window *window)
{
    while (window->executor.held && !progress_thread_start()) {
        executor_poll(&window->executor);
    }
    bool wakes = window->executor.held && !window->is_left_running;
    window->is_left_running |= wakes;
    pthread_mutex_unlock(&window->lock);
    if (wakes) {
        progress_wake(NO_MEMBER);
    }
}

enum progress_need operations_poll(struct rma_window *window)
{
    if (window->is_left_running && pthread_mutex_trylock(&window->lock) == 0) {
        executor_poll(&window->executor);
        window->is_left_running = window->executor.held != NULL;
        pthread_mutex_unlock(&window->lock);
    }
    return window->is_left_running ? PROGRESS_SOON : PROGRESS_IDLE;
}

/* One that is over may have outlived its window. */
static enum request_progress progress_operation(struct request *request, bool is_urgent)
{
    (void) is_urgent;
    struct operation *operation = (struct operation *) request;
    if (!operation->is_over) {
        pthread_mutex_lock(&operation->window->lock);
        advance(operation->window, true);
        leave(operation->window);
    }
    return operation->is_over ? REQUEST_COMPLETE : REQUEST_PENDING;
}

static void destroy(struct request *request)
{
    release((struct operation *) request);
    failure_clear(&((struct operation *) request)->whole.failure);
    request_deinit(request);
    free(request);
}

static const struct request_ops ops = {.progress = progress_operation, .destroy = destroy};

struct operation *operation_create(struct rma_window *window, int target)
{
    struct operation *operation = calloc(1, sizeof *operation);
    if (operation) {
        request_init(&operation->base, &ops, NULL);
        operation->window = window;
        operation->whole.target = target;
    }
    return operation;
}

void operation_start(struct operation *operation)
{
    struct rma_window *window = operation->window;
    bool is_long = operation->whole.size >= LONG_OPERATION;
    operation->has_request = operation->base.handle != NULL;
    if (operation->whole.size == 0) {
        operation->is_over = true;
        request_destroy(operation->has_request ? NULL : &operation->base);
        return;
    }
    pthread_mutex_lock(&window->lock);
    operation->number = ++window->operation_count;
    TAILQ_INSERT_TAIL(&window->operations, operation, link);
    window->unissued = window->unissued ? window->unissued : operation;
    window->pending_count++;
    if (++window->unissued_count % LAUNCH_BATCH_SIZE == 0 || is_long) {
        advance(window, false);
    }
    for (struct backoff backoff = {0}; window->pending_count > MOST_OPERATIONS;) {
        pthread_mutex_unlock(&window->lock);
        progress_step(&backoff);
        pthread_mutex_lock(&window->lock);
        advance(window, true);
    }
    leave(window);
}

static bool any_is_pending(const struct rma_window *window, int target, uint64_t latest)
{
    const struct operation *each = TAILQ_FIRST(&window->operations);
    while (each && target != MPI_ANY_SOURCE && each->whole.target != target) {
        each = TAILQ_NEXT(each, link);
    }
    return each && each->number <= latest;
}

void operations_complete(struct rma_window *window, int target, struct failure *failure)
{
    pthread_mutex_lock(&window->lock);
    uint64_t latest = window->operation_count;
    for (struct backoff backoff = {0};
         advance(window, true), any_is_pending(window, target, latest);) {
        pthread_mutex_unlock(&window->lock);
        progress_step(&backoff);
        pthread_mutex_lock(&window->lock);
    }
    failure_move(failure, &window->failure);
    leave(window);
}
