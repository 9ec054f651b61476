/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/enqueue.h"

#include "stream/persistent.h"
#include "stream/queued.h"
#include "stream/stream_comm.h"
#include "stream/teardown.h"
#include "transport/net.h"

#include <pthread.h>

/* The messages of channels on one stream, gathered so that they share launches. */
struct group {
    struct channel *channels[STREAM_BATCH_SIZE];
    struct stream *stream; /* NULL while it is empty */
    struct stream_executor executor;
};

/* One request's part in a call. It is done even if another's has failed. */
static struct call part_of(const struct call *call, const struct comm *comm)
{
    return (struct call){.name = call->name, .subject = comm_subject(comm)};
}

static void keep_first_error(struct call *call, const struct call *part)
{
    call->error = call->error == MPI_SUCCESS ? part->error : call->error;
}

static void group_flush(struct call *call, struct group *group)
{
    if (!group->stream) {
        return;
    }
    size_t count = group->executor.count;
    agate_status_t status = stream_executor_flush(&group->executor);
    stream_end_waits(group->stream);
    group->stream = NULL;
    if (status != AGATE_SUCCESS) {
        struct call part = part_of(call, group->channels[0]->comm);
        call_check(&part, status);
        keep_first_error(call, &part);
        for (size_t i = 0; i < count; i++) {
            channel_break(group->channels[i]);
        }
    }
}

static void group_add(struct call *call, struct group *group, struct channel *channel)
{
    if (group->stream &&
        (group->stream != channel->stream || group->executor.count == STREAM_BATCH_SIZE)) {
        group_flush(call, group);
    }
    if (!group->stream) {
        group->stream = channel->stream;
        group->executor.stream = channel->stream->agate;
        group->executor.count = 0;
        stream_begin_waits(group->stream);
    }
    struct call part = part_of(call, channel->comm);
    group->channels[group->executor.count] = channel;
    channel_enqueue(&part, channel, &group->executor);
    keep_first_error(call, &part);
}

void enqueue_operation(struct call *call, const struct queued_args *args, MPI_Request *request,
                       MPI_Status *status)
{
    struct comm *comm = comm_find(args->message.comm);
    struct stream *stream = stream_comm_of(comm) ? stream_comm_of(comm)->stream : NULL;
    if (!stream_accepts_work(call, stream) || !stream) {
        return;
    }
    pthread_mutex_lock(&stream->order);
    struct queued *queued = queued_create(call, comm, args);
    if (!queued || (request && !call_attach_handle(call, &queued->base)) ||
        !queued_post(call, queued)) {
        call_refuse(call);
    } else if (request) {
        *request = queued->base.handle->value;
        queued = NULL;
    } else {
        queued_await(call, queued, status);
    }
    request_destroy((struct request *) queued);
    pthread_mutex_unlock(&stream->order);
}

static void start_by_proxy(struct call *call, struct stream_persistent *persistent)
{
    struct comm *comm = persistent->base.comm;
    struct call part = part_of(call, comm);
    pthread_mutex_t *order = &stream_comm_of(comm)->stream->order;
    pthread_mutex_lock(order);
    struct queued *queued = queued_create(&part, comm, &persistent->args);
    if (queued) {
        queued->shown_tag = persistent->status.MPI_TAG;
        if (queued_post(&part, queued)) {
            persistent->queued = queued;
        } else {
            queued_release(queued);
        }
    }
    pthread_mutex_unlock(order);
    stream_persistent_set_queued(persistent, persistent->queued != NULL);
    keep_first_error(call, &part);
}

static struct stream_persistent *persistent_at(MPI_Request handle)
{
    return (struct stream_persistent *) handle_find(handle);
}

static bool activate_all(struct call *call, int count, const MPI_Request *requests)
{
    int taken = 0;
    for (; taken < count; taken++) {
        struct stream_persistent *persistent = stream_persistent_find(call, requests[taken]);
        bool is_active = persistent && (persistent->is_queued || persistent->base.active);
        if (!persistent || !persistent->is_matched || is_active) {
            call_fail(call, MPI_ERR_REQUEST,
                      is_active ? "a request is active already; call MPIX_Wait_enqueue first"
                                : "a request is not matched; call MPIX_Match first");
            break;
        }
        stream_persistent_set_queued(persistent, true);
    }
    for (int i = 0; taken < count && i < taken; i++) {
        stream_persistent_set_queued(persistent_at(requests[i]), false);
    }
    return taken == count;
}

/* On a channel, a send does all its work when it is started, and a receive when it is awaited. */
void enqueue_starts(struct call *call, int count, MPI_Request *requests)
{
    if (!activate_all(call, count, requests)) {
        return;
    }
    struct group group;
    group.stream = NULL;
    for (int i = 0; i < count; i++) {
        struct stream_persistent *persistent = persistent_at(requests[i]);
        if (persistent->channel && persistent->base.is_send) {
            group_add(call, &group, persistent->channel);
        } else if (!persistent->channel && persistent->args.message.peer != MPI_PROC_NULL) {
            start_by_proxy(call, persistent);
            if (count == 1 && !persistent->is_queued) {
                call_refuse(call);
            }
        }
    }
    group_flush(call, &group);
}

/* Uses up a reference. */
static void await_by_proxy(struct call *call, struct queued *queued, MPI_Status *status)
{
    struct call part = part_of(call, queued->base.comm);
    pthread_mutex_t *order = &queued->stream->order;
    pthread_mutex_lock(order);
    queued_await(&part, queued, status);
    request_destroy(&queued->base);
    pthread_mutex_unlock(order);
    keep_first_error(call, &part);
}

static bool may_await(struct call *call, MPI_Request handle)
{
    if (handle == MPI_REQUEST_NULL) {
        return true;
    }
    struct request *request = handle_find(handle);
    if (!queued_of(request) && !stream_persistent_of(request)) {
        return call_fail(call, MPI_ERR_REQUEST, "a request was not queued on a stream");
    }
    call->subject = comm_subject(request->comm);
    return stream_accepts_work(call, stream_comm_of(request->comm)->stream);
}

static void await_one(struct call *call, struct group *group, MPI_Request *handle,
                      MPI_Status *status)
{
    struct request *request = handle_find(*handle);
    if (queued_of(request)) {
        *handle = MPI_REQUEST_NULL;
        await_by_proxy(call, queued_of(request), status);
        return;
    }
    struct stream_persistent *persistent = stream_persistent_of(request);
    persistent = persistent && persistent->is_queued ? persistent : NULL;
    if (persistent && persistent->queued) {
        await_by_proxy(call, persistent->queued, status);
    } else if (status != MPI_STATUS_IGNORE) {
        *status = persistent ? persistent->status : EMPTY_STATUS;
    }
    if (persistent) {
        if (persistent->channel && !persistent->base.is_send) {
            group_add(call, group, persistent->channel);
        }
        persistent->queued = NULL;
        stream_persistent_set_queued(persistent, false);
    }
}

void enqueue_waits(struct call *call, int count, MPI_Request *requests, MPI_Status *statuses)
{
    for (int i = 0; i < count; i++) {
        if (!may_await(call, requests[i])) {
            return;
        }
    }
    struct group group;
    group.stream = NULL;
    for (int i = 0; i < count; i++) {
        await_one(call, &group, &requests[i],
                  statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[i]);
    }
    group_flush(call, &group);
}
