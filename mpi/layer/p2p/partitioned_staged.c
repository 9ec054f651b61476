/* SPDX-License-Identifier: BSD-3-Clause */
/* Partitioned messages that the library carries, with host memory in place of the device buffer. */
#include "p2p/partitioned_request.h"
#include "sched/host.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Partitions of a send that the library is told of once they are on the host. */
struct load {
    struct deferred deferred;
    struct load *next;
    struct request *send;
    int first, last;
    struct fence fence;
    struct sched sched;
    struct step step;
};

struct staged {
    struct partitioned common;
    struct load *loads;
    atomic_int unloaded;     /* partitions, of a send that starts_late() */
    atomic_bool has_started; /* in the library */
    int storing_first, storing_end;
    bool is_stored[];
};

/* From its second round on, Open MPI 5 takes a partition for sent if it makes progress before that
 * is ready. So its request starts only when all of them are. */
static bool starts_late(const struct request *request)
{
    return LAYER_ABI == ABI_OPENMPI && request->is_send;
}

static struct request *start(struct request *base, struct call *call)
{
    struct staged *request = (struct staged *) base;
    struct staging *staging = request->common.net.staging;
    request_rewind(base);
    memset(request->is_stored, 0, request->common.partitions * sizeof *request->is_stored);
    if (!base->is_send) {
        staging_begin(staging, false);
    }
    if (!call_raise(call, &staging->sched.failure)) {
        call_refuse(call);
        return NULL;
    }
    staging_count(staging);
    request->unloaded = request->common.partitions;
    request->has_started = !starts_late(base);
    call->error = request->has_started ? REAL(MPI_Start)(&base->inner) : MPI_SUCCESS;
    return call->error == MPI_SUCCESS ? base : NULL;
}

static int mark_ready(struct request *base, int first, int last)
{
    struct staged *send = (struct staged *) base;
    if (!starts_late(base)) {
        return REAL(MPI_Pready_range)(first, last, base->inner);
    }
    int count = last - first + 1;
    if (atomic_fetch_sub(&send->unloaded, count) != count) {
        return MPI_SUCCESS;
    }
    int error = REAL(MPI_Start)(&base->inner);
    if (error == MPI_SUCCESS) {
        error = REAL(MPI_Pready_range)(0, send->common.partitions - 1, base->inner);
    }
    send->has_started = true;
    return error;
}

static bool try_post(struct deferred *deferred, bool is_next)
{
    struct load *load = (struct load *) deferred;
    bool is_loaded = sched_poll(&load->sched) && is_next;
    if (is_loaded && !failure_is_set(&load->sched.failure)) {
        failure_set_raised(&load->sched.failure, mark_ready(load->send, load->first, load->last));
    }
    return is_loaded;
}

static void end_load(struct load *load, struct failure *failure)
{
    fence_reset(&load->fence);
    failure_move(failure, &load->sched.failure);
    free(load);
}

static void ready(struct partitioned *send, int first, int last, struct failure *failure)
{
    const struct stage *stage = &send->net.staging->stages[0];
    struct range bytes = partition_range(send, first, last + 1);
    struct load *load = malloc(sizeof *load);
    if (!load) {
        failure_set_no_memory(failure);
        return;
    }
    *load =
        (struct load){{.comm = send->net.base.comm, .lane = LANE_UNORDERED, .try_post = try_post},
                      ((struct staged *) send)->loads,
                      &send->net.base,
                      first,
                      last,
                      .fence = {0}};
    sched_init(&load->sched, &load->step, 1, &load->fence);
    fence_record(&load->fence, &stage->user.context, &load->sched.failure);
    sched_add_copy(&load->sched, &stage->user.context, stage->host, stage->user.region, bytes);
    if (net_wait_briefly(&load->sched, bytes.size) && try_post(&load->deferred, true)) {
        end_load(load, failure);
    } else {
        ((struct staged *) send)->loads = load;
        deferred_add(&load->deferred);
    }
}

/* The library never hears of a partition that has failed, and so would wait for ever. */
static bool send_is_over(struct staged *send, bool is_library_done)
{
    struct failure *failure = &send->common.net.base.failure;
    for (struct load *load; (load = send->loads) && !load->deferred.is_queued;) {
        send->loads = load->next;
        end_load(load, failure);
    }
    return !send->loads && (is_library_done || failure_is_set(failure));
}

/* Returns whether no store is under way. */
static bool poll_store(struct staged *recv, struct failure *failure)
{
    struct sched *sched = &recv->common.net.staging->sched;
    if (!sched_poll(sched)) {
        return false;
    }
    for (; recv->storing_first < recv->storing_end; recv->storing_first++) {
        recv->is_stored[recv->storing_first] = !failure_is_set(&sched->failure);
    }
    failure_move(failure, &sched->failure);
    return true;
}

static void begin_store(struct staged *recv, int first, int end, size_t received)
{
    struct staging *staging = recv->common.net.staging;
    const struct stage *stage = &staging->stages[0];
    struct range range = partition_range(&recv->common, first, end);
    range_limit(&range, received > range.offset ? received - range.offset : 0);
    sched_add_copy(&staging->sched, &stage->user.context, stage->user.region, stage->host, range);
    recv->storing_first = first;
    recv->storing_end = end;
}

static bool arrived(struct partitioned *request, int partition, struct failure *failure)
{
    struct staged *recv = (struct staged *) request;
    int is_on_host = 1;
    if (!request_inner_is_done(&request->net.base)) {
        failure_set_raised(failure,
                           REAL(MPI_Parrived)(request->net.base.inner, partition, &is_on_host));
    }
    if (poll_store(recv, failure) && is_on_host && !failure_is_set(failure) &&
        !recv->is_stored[partition]) {
        begin_store(recv, partition, partition + 1, SIZE_MAX);
        poll_store(recv, failure);
    }
    return recv->is_stored[partition];
}

/* Skips the partitions that were stored before: the program may have written to them since. */
static bool store_rest(struct staged *recv)
{
    struct request *base = &recv->common.net.base;
    int partitions = recv->common.partitions;
    while (poll_store(recv, &base->failure)) {
        const bool *first = memchr(recv->is_stored, false, partitions);
        if (!first || failure_is_set(&base->failure)) {
            return true;
        }
        const bool *end = memchr(first, true, recv->is_stored + partitions - first);
        begin_store(recv, (int) (first - recv->is_stored),
                    end ? (int) (end - recv->is_stored) : partitions,
                    staging_bytes_received(recv->common.net.staging, false, &base->status));
    }
    return false;
}

static enum request_progress progress_staged(struct request *base, bool is_urgent)
{
    (void) is_urgent;
    struct staged *request = (struct staged *) base;
    bool is_over = request->has_started && request_test_inner(base);
    if (pthread_mutex_trylock(&request->common.lock) != 0) {
        return REQUEST_PENDING;
    }
    failure_set_raised(&base->failure, base->inner_error);
    is_over = base->is_send ? send_is_over(request, is_over) : is_over && store_rest(request);
    pthread_mutex_unlock(&request->common.lock);
    return is_over ? REQUEST_COMPLETE : REQUEST_PENDING;
}

#define BASE                                                                                       \
    {                                                                                              \
        .start = start, .progress = progress_staged, .destroy = net_destroy,                       \
        .is_partitioned = true                                                                     \
    }
static const struct partitioned_ops send_ops = {BASE, .ready = ready},
                                    recv_ops = {BASE, .arrived = arrived};

struct partitioned *partitioned_staged_create(struct call *call, MPI_Comm comm, int partitions,
                                              bool is_send)
{
    return partitioned_create(
        call, is_send ? &send_ops : &recv_ops, sizeof(struct staged) + partitions, comm_get(comm),
        partitions, call->error == MPI_SUCCESS ? call->staging->stages[0].user.region.size : 0);
}
