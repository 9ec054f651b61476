/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/persistent.h"

#include "stream/graph.h"
#include "stream/proxy.h"

#include <stdlib.h>

static void destroy(struct request_part *part)
{
    struct stream_persistent *persistent = (struct stream_persistent *) part;
    if (persistent->repeating) {
        persistent->repeating->queued.owners--;
        queued_release(&persistent->repeating->queued);
        proxy_rouse();
    }
    if (persistent->staged) {
        queued_release(persistent->staged);
    }
    saved_args_release(&persistent->saved);
    agate_event_destroy(persistent->event);
    free(persistent);
}

static struct stream_persistent *create(struct call *call)
{
    struct stream_persistent *persistent = malloc(sizeof *persistent);
    if (persistent) {
        *persistent = (struct stream_persistent){.part = {destroy}, .status = EMPTY_STATUS};
    } else {
        call_out_of_memory(call);
    }
    return persistent;
}

void stream_persistent_attach(struct stream_persistent *persistent, struct request *request)
{
    if (request) {
        persistent->request = request;
        request->part = &persistent->part;
    } else {
        destroy(&persistent->part);
    }
}

bool stream_persistent_add_message(struct call *call, struct request *request,
                                   const struct message *message)
{
    struct stream_persistent *persistent = create(call);
    if (persistent) {
        persistent->message = *message;
        persistent->message.type = message->count > 0 ? message->type : MPI_BYTE;
        stream_persistent_attach(persistent, request);
    }
    return call_refuse(call) == MPI_SUCCESS;
}

struct stream_persistent *stream_persistent_create(struct call *call, const struct coll_args *args,
                                                   struct comm *comm)
{
    static _Atomic uint64_t count;
    struct stream_persistent *persistent = create(call);
    if (!persistent) {
        return NULL;
    }
    persistent->is_matched = true;
    persistent->number = ++count;
    persistent->args = *args;
    if (!args_save(call, &persistent->args, comm, &persistent->saved) ||
        !call_check(call, agate_event_create(&persistent->event))) {
        destroy(&persistent->part);
        return NULL;
    }
    return persistent;
}

/* A start whose capture has failed, and so never got its wait, is forgotten with the graph. */
struct stream_persistent *stream_persistent_find(struct call *call, MPI_Request handle,
                                                 struct submission *submission)
{
    struct request *request = handle_find(handle);
    struct stream_persistent *persistent = stream_persistent_of(request);
    if (!persistent) {
        call_fail(call, MPI_ERR_REQUEST,
                  "a request is not from MPI_Send_init, MPI_Recv_init or a persistent collective "
                  "on a stream's communicator");
        return NULL;
    }
    call->subject = comm_subject(request->comm);
    if (persistent->is_queued && persistent->capture != 0 && !graph_is_alive(persistent->capture)) {
        stream_persistent_set_queued(persistent, false);
    }
    return submission_check(call, request->comm, submission) ? persistent : NULL;
}

void stream_persistent_set_queued(struct stream_persistent *persistent, bool is_queued)
{
    persistent->is_queued = is_queued;
    persistent->request->refusal =
        is_queued ? "the request was started on a stream; call MPIX_Wait_enqueue first" : NULL;
    persistent->request->free_refusal =
        persistent->capture == 0 ? persistent->request->refusal : NULL;
}
