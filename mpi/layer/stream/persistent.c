/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/persistent.h"

#include "stream/stream_comm.h"
#include "stream/teardown.h"

#include <stdlib.h>

static struct request *start(struct request *request, struct call *call)
{
    struct request *ordinary = ((struct stream_persistent *) request)->ordinary;
    return ordinary->ops->start(ordinary, call);
}

static void destroy(struct request *request)
{
    struct stream_persistent *persistent = (struct stream_persistent *) request;
    if (persistent->channel) {
        channel_release(persistent->channel);
    }
    if (persistent->queued) {
        queued_release(persistent->queued);
    }
    request_destroy(persistent->ordinary);
    request_deinit(request);
    free(persistent);
}

static const struct request_ops ops = {.start = start, .destroy = destroy};

struct request *stream_persistent_create(struct call *call, struct request *ordinary,
                                         const struct message *message)
{
    struct stream_persistent *persistent = calloc(1, sizeof *persistent);
    if (!persistent) {
        request_destroy(ordinary);
        call_out_of_memory(call);
        return NULL;
    }
    request_init(&persistent->base, &ops, ordinary->comm);
    request_make_persistent(&persistent->base);
    persistent->base.is_send = ordinary->is_send;
    persistent->ordinary = ordinary;
    persistent->args = (struct queued_args){ordinary->is_send ? QUEUED_SEND : QUEUED_RECEIVE,
                                            *message, NULL, MPI_OP_NULL};
    persistent->status = EMPTY_STATUS;
    if (message->count == 0) {
        persistent->args.message.type = MPI_BYTE;
    }
    return &persistent->base;
}

struct stream_persistent *stream_persistent_of(struct request *request)
{
    return request && request->ops == &ops ? (struct stream_persistent *) request : NULL;
}

struct stream_persistent *stream_persistent_find(struct call *call, MPI_Request handle)
{
    struct stream_persistent *persistent = stream_persistent_of(handle_find(handle));
    if (!persistent) {
        call_fail(
            call, MPI_ERR_REQUEST,
            "a request is not from MPI_Send_init or MPI_Recv_init on a stream's communicator");
        return NULL;
    }
    call->subject = comm_subject(persistent->base.comm);
    return stream_accepts_work(call, stream_comm_of(persistent->base.comm)->stream) ? persistent
                                                                                    : NULL;
}

void stream_persistent_set_queued(struct stream_persistent *persistent, bool is_queued)
{
    persistent->is_queued = is_queued;
    persistent->base.refusal = persistent->base.free_refusal =
        is_queued ? "the request was started on a stream; call MPIX_Wait_enqueue first" : NULL;
}
