/* SPDX-License-Identifier: BSD-3-Clause */
#include "abandoned.h"

#include "error.h"
#include "node/gate.h"
#include "node/operation.h"

#include <stdio.h>

/* How long finalize waits for the message of a freed receive. None may ever come. */
static const double grace_seconds = 1;

struct queue {
    struct transfer *head;
    struct transfer **tail;
    size_t length;
};

atomic_size_t abandoned_count;

/* Held while testing, so that no thread reports a completion while another is still delivering.
 * Recursive, because testing runs the library's progress engine, which may call the layer. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static bool testing;
static struct queue receives = {.tail = &receives.head};
static struct queue sends = {.tail = &sends.head};
static struct queue concluded = {.tail = &concluded.head};

static void push(struct queue *queue, struct transfer *transfer)
{
    transfer->next = NULL;
    *queue->tail = transfer;
    queue->tail = &transfer->next;
    queue->length++;
}

static struct transfer *pop(struct queue *queue)
{
    struct transfer *transfer = queue->head;
    if (transfer) {
        queue->head = transfer->next;
        queue->tail = queue->head ? queue->tail : &queue->head;
        queue->length--;
    }
    return transfer;
}

void abandoned_add(struct transfer *transfer)
{
    pthread_mutex_lock(&lock);
    if (transfer->companion) {
        abandoned_add(transfer->companion);
        transfer->companion = NULL;
    }
    push(transfer->is_receive || transfer_has_output(transfer) ? &receives : &sends, transfer);
    abandoned_count++;
    pthread_mutex_unlock(&lock);
}

static void finish(struct transfer *transfer, int error, const MPI_Status *status)
{
    agate_status_t result = transfer_deliver(transfer, error, status);
    if (result != AGATE_SUCCESS) {
        error_raise_agate(ON_NOTHING, "MPI_Request_free", result);
    }
    if (transfer->request != MPI_REQUEST_NULL) {
        operation_destroy(operation_of(&transfer->request));
        REAL(MPI_Request_free)(&transfer->request);
    }
    transfer_destroy(transfer);
    abandoned_count--;
}

/* Finishes the first of a queue, or sends it to the back. */
static bool test_first(struct queue *queue)
{
    struct transfer *transfer = pop(queue);
    if (!transfer) {
        return false;
    }
    int done = 0;
    MPI_Status status;
    int error = gate_complete(&(struct completion){.call = "MPI_Request_free",
                                                   .is_abandoned = true,
                                                   .count = 1,
                                                   .requests = &transfer->request,
                                                   .statuses = &status,
                                                   .flag = &done});
    if (!done && error == MPI_SUCCESS) {
        push(queue, transfer);
        return false;
    }
    finish(transfer, error, &status);
    return true;
}

void abandoned_test(void)
{
    pthread_mutex_lock(&lock);
    if (!testing) {
        testing = true;
        for (size_t left = receives.length; left > 0; left--) {
            test_first(&receives);
        }
        /* A send only holds memory, so a long queue of them need not slow every call. */
        while (test_first(&sends)) {
        }
        testing = false;
    }
    pthread_mutex_unlock(&lock);
}

/* A matched receive does not say which communicator it is on, but is sure to complete. */
static bool may_be_on(const struct transfer *transfer, MPI_Comm comm)
{
    return transfer->subject.kind == SUBJECT_NONE ||
           (transfer->subject.kind == SUBJECT_COMM && transfer->subject.comm == comm);
}

static bool any_may_be_on(MPI_Comm comm)
{
    bool found = false;
    pthread_mutex_lock(&lock);
    for (const struct transfer *each = receives.head; each && !found; each = each->next) {
        found = may_be_on(each, comm);
    }
    for (const struct transfer *each = sends.head; each && !found; each = each->next) {
        found = may_be_on(each, comm);
    }
    pthread_mutex_unlock(&lock);
    return found;
}

void abandoned_wait_on(MPI_Comm comm)
{
    while (any_may_be_on(comm)) {
        abandoned_test();
    }
}

/* The library may use the staging memory until its finalize returns. */
static void give_back(struct transfer *transfer)
{
    operation_forget(operation_of(&transfer->request));
    REAL(MPI_Request_free)(&transfer->request);
    push(&concluded, transfer);
    abandoned_count--;
}

void abandoned_conclude(void)
{
    pthread_mutex_lock(&lock);
    if (receives.head) {
        double deadline = REAL(MPI_Wtime)() + grace_seconds;
        while (receives.head && REAL(MPI_Wtime)() < deadline) {
            abandoned_test();
        }
    }
    for (struct transfer *transfer; (transfer = pop(&receives));) {
        MPI_Status status;
        if (transfer->is_receive) {
            /* It stays posted, as on host memory: cancelled, it would hang a late sender. */
            if (transfer_has_output(transfer)) {
                fprintf(stderr, "agate: MPI_Finalize: a receive whose request was freed is still "
                                "pending; its message will not reach the device buffer\n");
            }
            give_back(transfer);
        } else {
            finish(transfer, REAL(MPI_Wait)(&transfer->request, &status), &status);
        }
    }
    for (struct transfer *transfer; (transfer = pop(&sends));) {
        if (transfer->is_companion) {
            finish(transfer, REAL(MPI_Wait)(&transfer->request, MPI_STATUS_IGNORE), NULL);
        } else {
            give_back(transfer);
        }
    }
    pthread_mutex_unlock(&lock);
}

void abandoned_stop(void)
{
    for (struct transfer *transfer;
         (transfer = pop(&concluded)) || (transfer = pop(&sends)) || (transfer = pop(&receives));) {
        transfer_destroy(transfer);
    }
    abandoned_count = 0;
}
