/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/net.h"

#include "core/progress.h"
#include "sched/host.h"
#include "transport/epoch.h"

#include <stdlib.h>

void net_init(struct net_request *net, const struct request_ops *ops, struct comm *comm,
              struct call *call)
{
    request_init(&net->base, ops, comm);
    net->staging = call->staging;
    net->base.has_output = staging_output(net->staging) != NULL;
    net->deferred.is_queued = false;
    call->staging = NULL;
}

void net_destroy(struct request *request)
{
    struct net_request *net = (struct net_request *) request;
    /* The library may be using the host memory until its request is gone. */
    if (net->base.inner != MPI_REQUEST_NULL) {
        request_drop_inner(&net->base);
    }
    if (net->base.is_complete && net->staging && net->staging->epoch.is_used) {
        epoch_remove(net->staging);
    }
    staging_release(net->staging);
    request_deinit(request);
    free(net);
}

bool net_is_worth_waiting(struct backoff *backoff, const struct fence *fence, size_t size)
{
    enum { FENCE_NS = 50000, COPY_NS = 2000000, COPY_BYTES_PER_NS = 1 };
    return fence->state == FENCE_PENDING
               ? !deferred_any_held_up() && backoff_elapsed(backoff) <= FENCE_NS
               : backoff_elapsed(backoff) <= COPY_NS + size / COPY_BYTES_PER_NS;
}

bool net_wait_briefly(struct sched *sched, size_t size)
{
    for (struct backoff backoff = {0}; !sched_poll(sched); backoff_pause(&backoff)) {
        if (!net_is_worth_waiting(&backoff, sched->fence, size)) {
            return sched_poll(sched);
        }
    }
    return true;
}

static void post_loaded(struct net_request *net)
{
    struct request *request = &net->base;
    if (net->staging) {
        failure_copy(&request->failure, &net->staging->sched.failure);
    }
    if (!failure_is_set(&request->failure)) {
        net->post(net);
    }
    if (!failure_is_set(&request->failure)) {
        staging_count(net->staging);
        return;
    }
    request->failure.had_no_effect = true;
    if (!request->is_persistent) {
        request->inner = MPI_REQUEST_NULL;
    }
    request_set_inner_done(request, MPI_SUCCESS, NULL);
}

static bool try_post(struct deferred *deferred, bool is_next)
{
    struct net_request *net = CONTAINER_OF(deferred, struct net_request, deferred);
    if ((net->staging && !sched_poll(&net->staging->sched)) || !is_next) {
        return false;
    }
    struct account outer = report_enter(net->base.account);
    post_loaded(net);
    report_leave(outer);
    return true;
}

static bool load_in_call(struct staging *staging)
{
    if (staging->sched.is_blocking) {
        sched_wait(&staging->sched);
        return true;
    }
    size_t size = 0;
    for (int i = 0; i < staging->stage_count; i++) {
        size += staging->stages[i].load.size;
    }
    return net_wait_briefly(&staging->sched, size);
}

bool net_submit(struct net_request *net, struct call *call, int lane)
{
    bool is_loaded = !net->staging || load_in_call(net->staging);
    bool has_failed = is_loaded && net->staging && failure_is_set(&net->staging->sched.failure);
    if (has_failed || (is_loaded && !deferred_lane_is_busy(net->base.comm, lane))) {
        post_loaded(net);
        return call_raise(call, &net->base.failure);
    }
    if (net->hold && !net->hold(net, call)) {
        call_refuse(call);
        return false;
    }
    net->deferred = (struct deferred){.comm = net->base.comm, .lane = lane, .try_post = try_post};
    deferred_add(&net->deferred);
    return true;
}

enum request_progress net_progress(struct request *request, bool is_urgent)
{
    (void) is_urgent;
    struct net_request *net = (struct net_request *) request;
    if (net->deferred.is_queued) {
        return REQUEST_PENDING;
    }
    request->waits_for_library = true;
    if (!request_test_inner(request)) {
        return REQUEST_PENDING;
    }
    bool was_posted = !request->failure.had_no_effect;
    if (was_posted && request->has_output &&
        !staging_finish(net->staging, request->inner_error, &request->status, &request->failure)) {
        return REQUEST_FINISHING;
    }
    failure_set_raised(&request->failure, request->inner_error);
    return REQUEST_COMPLETE;
}

/* A cancel is allowed to fail, as it does for one that is not posted yet. */
void net_cancel(struct request *request)
{
    if (!((struct net_request *) request)->deferred.is_queued) {
        request_cancel_inner(request);
    }
}

static const struct request_ops ops = {.progress = net_progress, .destroy = net_destroy};

struct request *net_create(struct comm *comm, struct staging *staging)
{
    struct net_request *net = malloc(sizeof *net);
    if (net) {
        net_init(net, &ops, comm, &(struct call){.staging = staging});
    }
    if (net && staging) {
        staging->references++;
    }
    return (struct request *) net;
}

bool call_attach_handle(struct call *call, struct request *request)
{
    request->handle = handle_attach(request);
    return request->handle || call_out_of_memory(call);
}

bool call_begin_staged(struct call *call, bool makes_request)
{
    struct staging *staging = call->staging;
    staging_begin(staging, true);
    sched_wait(&staging->sched);
    staging->sched.is_blocking = !makes_request;
    if (!call_raise(call, &staging->sched.failure)) {
        return false;
    }
    if (makes_request) {
        call->request = net_create(
            call->subject.kind == SUBJECT_COMM ? comm_get(call->subject.comm) : NULL, staging);
        if (call->request ? !call_attach_handle(call, call->request) : !call_out_of_memory(call)) {
            return false;
        }
    }
    staging_count(staging);
    staging->has_begun = true;
    return true;
}

void call_end_staged(struct call *call, MPI_Request *request)
{
    struct staging *staging = call->staging;
    if (call->request && request && call->error == MPI_SUCCESS) {
        call->request->inner = *request;
        *request = call->request->handle->value;
    } else if (call->request) {
        request_destroy(call->request);
    } else if (staging->has_begun && !staging->epoch.is_used) {
        struct failure failure = {0};
        for (struct backoff backoff = {0};
             !staging_finish(staging, call->error, staging->status, &failure);) {
            progress_step(&backoff);
        }
        call_take_failure(call, &failure);
    }
    staging_release(staging);
    call->staging = NULL;
    call->request = NULL;
}
