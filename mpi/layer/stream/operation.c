/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/operation.h"

#include "stream/stream_comm.h"
#include "transport/recv.h"
#include "transport/send.h"

#include <pthread.h>

void queued_release(struct queued *queued)
{
    if (atomic_fetch_sub(&queued->references, 1) == 1) {
        pthread_mutex_lock(&streams_lock);
        STAILQ_INSERT_TAIL(&queued->stream->spent, queued, link);
        pthread_mutex_unlock(&streams_lock);
    }
}

/* The stream copies only the buffers that are on a device. */
static agate_status_t load_host_buffers(const struct staging *staging)
{
    agate_status_t status = AGATE_SUCCESS;
    for (int i = 0; staging && i < staging->stage_count && status == AGATE_SUCCESS; i++) {
        const struct stage *stage = &staging->stages[i];
        if (!stage->user.context.device) {
            status = region_copy(&stage->host, &stage->user.region, stage->load, NULL);
        }
    }
    return status;
}

/* `error` has been raised. */
static void finish(struct queued *queued, int error)
{
    MPI_Status *status = &queued->base.status;
    bool has_no_peer = queued->args.message.peer == MPI_PROC_NULL;
    bool has_data = queued->args.kind == QUEUED_RECEIVE && !has_no_peer &&
                    (error == MPI_SUCCESS || error_class_of(error) == MPI_ERR_TRUNCATE);
    if (has_data) {
        *status = queued->carrier->status;
        status->MPI_TAG = queued->shown_tag == MPI_ANY_TAG ? status->MPI_TAG : queued->shown_tag;
    } else if (has_no_peer) {
        status->MPI_SOURCE = MPI_PROC_NULL;
    }

    const struct stage *output = staging_output(queued->staging);
    struct range arrived = {0, output ? output->store.size : 0};
    if (queued->args.kind != QUEUED_ALLREDUCE) {
        range_limit(&arrived,
                    has_data && output
                        ? staging_bytes_received(queued->staging, error != MPI_SUCCESS, status)
                        : 0);
    } else if (output && error == MPI_SUCCESS) {
        staging_round(queued->staging);
        if (!output->user.context.device) {
            region_copy(&output->user.region, &output->host, output->store, NULL);
        }
    }
    queued->signal->length = arrived.size;
    status->MPI_ERROR = error;
    failure_set_raised(&queued->base.failure, error);
    stream_note_error(queued->stream, error);
    queued->is_done = true;
}

/* The library raises the errors of a private copy on no handler. */
static void finish_with_outcome(struct queued *queued, int error, bool is_librarys)
{
    bool is_unseen = error != MPI_SUCCESS && is_librarys &&
                     queued->args.message.comm == stream_comm_of(queued->base.comm)->inner;
    finish(queued, is_unseen ? stream_comm_raise(queued->base.comm, queued->call, error) : error);
}

static void give_up(struct queued *queued, const char *reason)
{
    queued->is_lost = true;
    finish(queued,
           error_raise(comm_subject(queued->base.comm), queued->call, MPI_ERR_OTHER, reason));
}

static bool has_lost_peer(const struct queued *queued)
{
    return comm_has_lost(queued->base.comm, queued->args.message.peer);
}

void operation_test(struct queued *queued)
{
    struct request *carrier = queued->carrier;
    bool is_lost = has_lost_peer(queued);
    if (request_poll(carrier, true)) {
        bool is_librarys = carrier->failure.code != MPI_SUCCESS;
        finish_with_outcome(
            queued, failure_raise(&carrier->failure, comm_subject(queued->base.comm), queued->call),
            is_librarys);
    } else if (is_lost) {
        operation_cancel(queued);
        give_up(queued, node_death_reason);
    }
}

static void start(struct queued *queued)
{
    const struct queued_args *args = &queued->args;
    const struct message *message = &args->message;
    struct call call = {.name = queued->call, .subject = comm_subject(queued->base.comm)};
    if (!call_check(&call, load_host_buffers(queued->staging))) {
        finish_with_outcome(queued, call.error, true);
        return;
    }
    if (args->kind == QUEUED_ALLREDUCE) {
        if (queued->staging) {
            staging_widen(queued->staging);
        }
        call.error = CALL_WITH_COUNT(MPI_Iallreduce, (args->operand, (void *) message->address),
                                     message->count, message->type, args->op, message->comm,
                                     &queued->carrier->inner);
        queued->carrier->inner =
            call.error == MPI_SUCCESS ? queued->carrier->inner : MPI_REQUEST_NULL;
    } else if (args->kind == QUEUED_RECEIVE) {
        call.error = recv_post(recv_of(queued->carrier));
    } else if (!send_submit((struct send *) queued->carrier, &call)) {
        queued->carrier = NULL;
    }
    queued->is_carried = call.error == MPI_SUCCESS;
    if (queued->is_carried && queued->carrier) {
        operation_test(queued);
    } else {
        finish_with_outcome(queued, call.error, true);
    }
}

static bool has_passed(const struct queued *queued)
{
    return flag_load(&queued->signal->reached) == queued->signal->round;
}

bool operation_is_reached(const struct queued *queued)
{
    return has_passed(queued) || queued->stream->is_broken;
}

/* One that the stream got to before it failed has good data, and a peer that waits for it. */
void operation_post(struct queued *queued)
{
    queued->is_posted = true;
    if (!has_passed(queued)) {
        give_up(queued, "earlier work on the stream has failed");
    } else if (queued->args.kind != QUEUED_RECEIVE && has_lost_peer(queued)) {
        give_up(queued, node_death_reason);
    } else {
        start(queued);
    }
}

void operation_cancel(struct queued *queued)
{
    if (queued->args.kind == QUEUED_RECEIVE) {
        request_cancel_inner(queued->carrier);
    }
}

/* A send that has a copy of its data holds the stream only until its place in the order of messages
 * is taken. So sends that come first on both sides cannot deadlock. */
static bool may_release(struct queued *queued)
{
    if (!queued->is_posted || queued->is_done) {
        return queued->is_done;
    }
    if (queued->args.kind == QUEUED_SEND && queued->staging) {
        return true;
    }
    operation_test(queued);
    return queued->is_done;
}

bool operation_try_release(struct queued *queued)
{
    if (!may_release(queued)) {
        return false;
    }
    pthread_mutex_lock(&streams_lock);
    if (queued->user_status != MPI_STATUS_IGNORE) {
        *queued->user_status = queued->base.status;
    }
    pthread_mutex_unlock(&streams_lock);
    flag_store(&queued->signal->released, queued->signal->round);
    return true;
}
