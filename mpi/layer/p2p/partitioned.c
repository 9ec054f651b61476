/* SPDX-License-Identifier: BSD-3-Clause */
#include "p2p/partitioned.h"

#include "core/progress.h"
#include "p2p/partitioned_request.h"

#include <pthread.h>

void partitioned_init(struct call *call, partitioned_init_function *init, struct message *message,
                      int partitions, bool is_send, MPI_Info info, MPI_Request *handle)
{
    struct buffer buffer;
    struct message whole = *message;
    if (!handle) {
        call_fail(call, MPI_ERR_ARG, "a pointer argument is null");
        return;
    }
    if (partitions <= 0 || __builtin_mul_overflow(whole.count, partitions, &whole.count)) {
        whole.count = 0;
    }
    struct operand operand = message_operand(&whole);
    struct partitioned *request = NULL;
    message_locate(call, &whole, &buffer);

    /* Neither end knows what memory the other has, and MPICH wants their sizes to be equal. So the
     * library cannot be given an empty message here, and two members do without it. */
    if (comm_route(comm_find(whole.comm), whole.peer) != NO_MEMBER &&
        call_find_type(call, &operand, &buffer)) {
        request = partitioned_rndv_create(call, &whole, &buffer, partitions, is_send);
    } else {
        if (buffer.context.device) {
            call_stage_buffer(call, &operand, &buffer, is_send ? 0 : STAGE_WRITE);
            request = partitioned_staged_create(call, whole.comm, partitions, is_send);
        }
        if (call_refuse(call) == MPI_SUCCESS) {
            call->error = init((void *) whole.address, partitions, message->count, whole.type,
                               whole.peer, whole.tag, whole.comm, info, handle);
        }
        if (request && call->error == MPI_SUCCESS) {
            request->net.base.inner = *handle;
        }
    }
    if (request && call->error == MPI_SUCCESS) {
        *handle = request->net.base.handle->value;
    } else {
        call_refuse(call);
        request_destroy((struct request *) request);
    }
}

static const struct partitioned_ops *check(struct call *call, const struct request *request,
                                           bool is_send, int first, int last)
{
    call->subject = comm_subject(request->comm);
    if (!request->ops->is_partitioned || request->is_send != is_send) {
        call_fail(call, MPI_ERR_REQUEST,
                  "the request is not partitioned, or is for the other direction");
    } else if (first < 0 || first > last || last >= ((struct partitioned *) request)->partitions) {
        call_fail(call, MPI_ERR_ARG, "there is no such partition");
    } else if (is_send && !request->active) {
        call_fail(call, MPI_ERR_REQUEST, "the request has not been started");
    }
    return call->error == MPI_SUCCESS ? (const struct partitioned_ops *) request->ops : NULL;
}

void partitioned_ready(struct call *call, struct request *request, int first, int last)
{
    const struct partitioned_ops *ops = check(call, request, true, first, last);
    struct partitioned *send = (struct partitioned *) request;
    struct failure failure = {0};
    if (ops) {
        pthread_mutex_lock(&send->lock);
        ops->ready(send, first, last, &failure);
        pthread_mutex_unlock(&send->lock);
        call_take_failure(call, &failure);
        call_refuse(call);
    }
}

void partitioned_arrived(struct call *call, struct request *request, int partition, int *flag)
{
    const struct partitioned_ops *ops = check(call, request, false, partition, partition);
    struct partitioned *recv = (struct partitioned *) request;
    struct failure failure = {0};
    *flag = ops && !request->active;
    progress();
    if (ops && request->active && pthread_mutex_trylock(&recv->lock) == 0) {
        *flag = ops->arrived(recv, partition, &failure);
        pthread_mutex_unlock(&recv->lock);
        call_take_failure(call, &failure);
    }
}
