/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/async.h"

#include "core/engine.h"
#include "core/progress.h"
#include "sched/host.h"
#include "transport/net.h"

#include <stdlib.h>

enum {
    LINGER_NS =
        20000000,     /* the thread stays awake this long, so that the next call need not wake it */
    SPIN_NS = 100000, /* and does not rest for this long after a barrier */
};

struct async_coll {
    struct request base;
    struct comm *comm; /* with a reference of its own, which lasts through MPI_Finalize */
    struct pattern pattern;
    atomic_bool is_active; /* once this is false, the queue will not touch it again */
    bool has_begun;
    struct async_coll *successor;
    TAILQ_ENTRY(async_coll) link;
    struct device_coll coll;
};

/* The first of each node communicator, under the engine's lock. Only the thread that is `poller`
 * takes any off. */
static TAILQ_HEAD(, async_coll) running = TAILQ_HEAD_INITIALIZER(running);
static atomic_size_t active_count;
static _Atomic uintptr_t poller;

static atomic_bool is_watched; /* the progress thread will look again by itself */
static atomic_bool was_polled; /* by a call, since it last looked */

static uint32_t barriers_of(const struct async_coll *async)
{
    return async->coll.node_comm ? async->coll.node_comm->barriers : 0;
}

static bool poll_one(struct async_coll *async)
{
    if (!async->has_begun) {
        async->has_begun = true;
        device_coll_begin(&async->coll);
    }
    if (!sched_poll(&async->coll.sched)) {
        return false;
    }
    device_coll_end(&async->coll);
    if (async->coll.pattern) { /* or else its call has returned the error */
        failure_move(&async->base.failure, &async->coll.sched.failure);
    }
    return true;
}

/* With the lock held. Returns the next to poll. */
static struct async_coll *take_off(struct async_coll *async)
{
    if (async->successor) {
        TAILQ_INSERT_AFTER(&running, async, async->successor, link);
    } else if (async->coll.node_comm) {
        async->coll.node_comm->last_queued = NULL;
    }
    struct async_coll *next = TAILQ_NEXT(async, link);
    TAILQ_REMOVE(&running, async, link);
    active_count--;
    async->is_active = false;
    return next;
}

/* Returns whether any has got further. */
static bool poll_all(void)
{
    bool has_advanced = false;
    if (!atomic_compare_exchange_strong(&poller, &(uintptr_t){0}, engine_thread())) {
        return false;
    }
    engine_lock();
    for (struct async_coll *each = TAILQ_FIRST(&running); each;) {
        engine_unlock();
        uint32_t barriers = barriers_of(each);
        bool is_over = poll_one(each);
        has_advanced |= is_over || barriers_of(each) != barriers;
        engine_lock();
        each = is_over ? take_off(each) : TAILQ_NEXT(each, link);
    }
    engine_unlock();
    poller = 0;
    return has_advanced;
}

/* It stands back while calls are polling, since it could lose its core in the middle of a step. */
static enum progress_need watch(void)
{
    static uint64_t used_at, advanced_at;
    uint64_t now = clock_ns();
    if (atomic_exchange(&was_polled, false)) {
        used_at = now;
        return PROGRESS_SHORTLY;
    }
    if (active_count > 0) {
        used_at = now;
        advanced_at = poll_all() ? now : advanced_at;
        return now - advanced_at < SPIN_NS ? PROGRESS_SOON : PROGRESS_SHORTLY;
    }
    if (now - used_at < LINGER_NS) {
        return PROGRESS_SHORTLY;
    }
    is_watched = false;
    return active_count > 0 ? PROGRESS_SOON : PROGRESS_IDLE;
}

static enum progress_need run(enum progress_caller caller)
{
    if (caller == PROGRESS_ON_THREAD) {
        return watch();
    }
    if (atomic_load_explicit(&active_count, memory_order_acquire) > 0) {
        atomic_store_explicit(&was_polled, true, memory_order_relaxed);
        poll_all();
    }
    return PROGRESS_IDLE;
}

/* Without the thread, a rank that blocks in the library would hold the others up for ever. */
static void submit(struct async_coll *async)
{
    struct node_comm *node_comm = async->coll.node_comm;
    device_coll_start(&async->coll, false);
    progress_register(run);
    if (!progress_thread_start()) {
        failure_set(&async->coll.sched.failure, MPI_ERR_OTHER,
                    "the progress thread could not be started");
    }
    if (!async->coll.pattern) {
        failure_set(&async->coll.sched.failure, MPI_ERR_OTHER, "the call has failed");
    }
    async->has_begun = false;
    async->successor = NULL;
    async->is_active = true;
    engine_lock();
    bool is_first = !node_comm || !node_comm->last_queued;
    if (is_first) {
        TAILQ_INSERT_TAIL(&running, async, link);
    } else {
        node_comm->last_queued->successor = async;
    }
    if (node_comm) {
        node_comm->last_queued = async;
    }
    active_count++;
    engine_unlock();
    if (!is_watched && !atomic_exchange(&is_watched, true)) {
        progress_wake(NO_MEMBER);
    }
    if (is_first) {
        run(PROGRESS_IN_CALL);
    }
}

static struct request *start(struct request *request, struct call *call)
{
    (void) call;
    request_rewind(request);
    submit((struct async_coll *) request);
    return request;
}

static enum request_progress progress_async(struct request *request, bool is_urgent)
{
    (void) is_urgent;
    return ((struct async_coll *) request)->is_active ? REQUEST_PENDING : REQUEST_COMPLETE;
}

static void release_parts(struct pattern *pattern, struct node_comm *node_comm)
{
    sides_release(pattern);
    if (pattern->is_persistent) {
        node_comm_destroy(node_comm);
    }
}

static void destroy(struct request *request)
{
    struct async_coll *async = (struct async_coll *) request;
    device_coll_deinit(&async->coll);
    release_parts(&async->pattern, async->coll.node_comm);
    request_deinit(request);
    comm_release(async->comm);
    free(async);
}

static const struct request_ops ops = {
    .start = start, .progress = progress_async, .destroy = destroy};

/* NULL if memory ran out. */
static struct async_coll *create(struct comm *comm, const struct pattern *pattern)
{
    struct async_coll *async = malloc(sizeof *async);
    if (async) {
        request_init(&async->base, &ops, comm);
        async->comm = comm_retain(comm);
        async->pattern = *pattern;
        async->is_active = false;
    }
    return async;
}

bool async_share_failure(struct comm *comm, struct node_comm *node_comm)
{
    struct async_coll *async = create(comm, &(struct pattern){0});
    if (async) {
        device_coll_init(&async->coll, node_comm, NULL);
        submit(async);
        orphan_add(&async->base);
    }
    return async != NULL;
}

void async_create(struct call *call, struct comm *comm, struct node_comm *node_comm,
                  struct pattern *pattern, MPI_Request *handle)
{
    struct async_coll *async = create(comm, pattern);
    if (!async) {
        call_out_of_memory(call);
        release_parts(pattern, node_comm);
        return;
    }
    if (device_coll_init(&async->coll, node_comm, &async->pattern)
            ? !call_attach_handle(call, &async->base)
            : !call_out_of_memory(call)) {
        request_destroy(&async->base);
        return;
    }
    *handle = async->base.handle->value;
    if (pattern->is_persistent) {
        request_make_persistent(&async->base);
    } else {
        submit(async);
    }
}

void asyncs_stop(void)
{
    struct async_coll *async;
    TAILQ_FOREACH (async, &running, link) {
        for (struct backoff backoff = {0}; !device_work_is_done(&async->coll.sched.work);) {
            backoff_pause(&backoff);
        }
        failure_clear(&async->coll.sched.work.failure);
        device_coll_end(&async->coll);
    }
    TAILQ_INIT(&running);
    active_count = 0;
    is_watched = false;
}
