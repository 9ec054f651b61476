/* SPDX-License-Identifier: BSD-3-Clause */
#include "carrier.h"

static bool someone_died;

/* Both steps are this thread's, since libraries let a free race with a completion. */
static void free_handle_if_over(const struct errand *errand)
{
    if (errand->is_done && errand->is_released && errand->handle.request != MPI_REQUEST_NULL) {
        REAL(MPI_Request_free)(&(MPI_Request){errand->handle.request});
    }
}

/* `error` has been raised. */
static void finish(struct errand *errand, int error)
{
    bool has_no_peer = errand->arguments.peer == MPI_PROC_NULL;
    bool has_data = errand->arguments.kind == ERRAND_RECEIVE && !has_no_peer &&
                    (error == MPI_SUCCESS || error_class_of(error) == MPI_ERR_TRUNCATE);
    if (!has_data) {
        /* MPICH gives MPI_ANY_SOURCE for a persistent receive from no rank. */
        errand->status = EMPTY_STATUS;
        errand->status.MPI_SOURCE = has_no_peer ? MPI_PROC_NULL : MPI_ANY_SOURCE;
    } else if (errand->shown_tag != MPI_ANY_TAG) {
        errand->status.MPI_TAG = errand->shown_tag;
    }
    struct range arrived = {0, errand->transfer ? errand->transfer->stages[0].store.size : 0};
    range_limit(&arrived, has_data && arrived.size > 0
                              ? transfer_bytes_received(errand->transfer, error, &errand->status)
                              : 0);
    errand->cell->length = arrived.size;
    errand->status.MPI_ERROR = error;
    stream_note_error(errand->binding->stream, error);
    errand->is_done = true;
    if (errand->handle.request != MPI_REQUEST_NULL) {
        REAL(MPI_Grequest_complete)(errand->handle.request);
        errand->is_handle_complete = true;
    }
    free_handle_if_over(errand);
}

static void finish_with_outcome(struct errand *errand, int error)
{
    bool is_unseen = error != MPI_SUCCESS && errand->arguments.comm == errand->binding->inner;
    finish(errand, is_unseen ? binding_raise(errand->binding, errand->call, error) : error);
}

static void give_up(struct errand *errand, const char *reason)
{
    errand->is_lost = true;
    finish(errand,
           error_raise(binding_subject(errand->binding), errand->call, MPI_ERR_OTHER, reason));
}

static bool has_lost_peer(const struct errand *errand)
{
    return someone_died && binding_has_lost(errand->binding, errand->arguments.peer);
}

void carrier_test(struct errand *errand)
{
    int done = 0;
    int error = REAL(MPI_Test)(&errand->request, &done, &errand->status);
    if (done || error != MPI_SUCCESS) {
        finish_with_outcome(errand, error);
    } else if (has_lost_peer(errand)) {
        if (errand->arguments.kind == ERRAND_RECEIVE) {
            REAL(MPI_Cancel)(&errand->request);
        } else {
            errand->request = MPI_REQUEST_NULL; /* it can be neither cancelled nor freed */
        }
        give_up(errand, wait_failure);
    }
}

/* For the private copy of the communicator, since the program may have freed its own. */
static int pack(const struct errand *errand)
{
    const struct arguments *given = &errand->arguments;
    return REAL(MPI_Pack)(given->buffer, (int) given->count, given->type, errand->copy,
                          errand->copy_size, &(int){0}, errand->binding->inner);
}

static void start(struct errand *errand)
{
    const struct arguments *given = &errand->arguments;
    int error = errand->copy ? pack(errand) : MPI_SUCCESS;
    if (error != MPI_SUCCESS) {
        finish(errand, binding_raise(errand->binding, errand->call, error));
        return;
    }
    if (given->kind == ERRAND_RECEIVE && errand->transfer &&
        transfer_set_canary(errand->transfer) != AGATE_SUCCESS) {
        give_up(errand, agate_error_detail());
        return;
    }
    error = given->kind == ERRAND_ALLREDUCE
                ? WIDEST(MPI_Iallreduce)(given->operand, (void *) given->buffer, given->count,
                                         given->type, given->op, given->comm, &errand->request)
                : REAL(MPI_Start)(&errand->request);
    if (error == MPI_SUCCESS) {
        carrier_test(errand);
    } else {
        finish_with_outcome(errand, error);
    }
}

void carrier_post(struct errand *errand)
{
    errand->is_posted = true;
    /* One that the stream got to before it failed has good data, and a peer that waits for it. */
    if (flag_load(&errand->cell->reached) != errand->cell->round) {
        give_up(errand, "earlier work on the stream has failed");
    } else if (errand->arguments.kind != ERRAND_RECEIVE && has_lost_peer(errand)) {
        give_up(errand, wait_failure);
    } else {
        start(errand);
    }
}

/* A send that has a copy of its data holds the stream only until its place in the order of
 * messages is taken. So sends that come first on both sides cannot deadlock. */
bool carrier_may_release(struct errand *errand)
{
    if (!errand->is_posted || errand->is_done) {
        return errand->is_done;
    }
    if (errand->arguments.kind == ERRAND_SEND && (errand->transfer || errand->copy)) {
        return true;
    }
    carrier_test(errand);
    return errand->is_done;
}

void carrier_release(struct errand *errand)
{
    struct stream *stream = errand->binding->stream;
    pthread_mutex_lock(&streams_lock);
    if (errand->user_status != MPI_STATUS_IGNORE) {
        *errand->user_status = errand->is_done ? errand->status : EMPTY_STATUS;
    }
    pthread_mutex_unlock(&streams_lock);
    flag_store(&errand->cell->released, errand->cell->round);
    errand->is_released = true;
    free_handle_if_over(errand);
    errand_release(errand);
    streams_parking--;
    stream->unreleased--;
}

void carrier_cancel(struct errand *errand)
{
    if (errand->arguments.kind == ERRAND_RECEIVE) {
        REAL(MPI_Cancel)(&errand->request);
    }
}

void carrier_watch_peers(void)
{
    for (int member = 0; member < node.size && !someone_died; member++) {
        someone_died = node_peer_died(member);
    }
}
