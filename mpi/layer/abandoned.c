/* SPDX-License-Identifier: BSD-3-Clause */
#include "abandoned.h"

#include "error.h"
#include "node/gate.h"
#include "node/receive.h"
#include "repost.h"

#include <stdio.h>

enum {
    /* How long finalize waits for the message of a freed receive. None may ever come, and a later
     * one depends on the library, as with host memory: MPICH receives nothing while it finalizes.
     */
    GRACE_NS = 1000000000,
    /* How much longer it waits for one that cannot be posted again; see repost.h. */
    LONGEST_WAIT_SECONDS = 60,
};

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
static size_t survivors; /* at most as many as the last collection left */
static struct queue receives = {.tail = &receives.head};
/* The library fills these itself, unless the message is a member's from device memory. */
static struct queue host_receives = {.tail = &host_receives.head};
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
    repost_prepare(transfer);
    push(transfer_has_output(transfer) ? &receives
         : transfer->is_receive        ? &host_receives
                                       : &sends,
         transfer);
    abandoned_count++;
    pthread_mutex_unlock(&lock);
}

static void say(const char *reason)
{
    fprintf(stderr, "agate: an operation whose request was freed has failed: %s\n", reason);
}

/* No call is left to return it from. */
static void say_failure(int error)
{
    char text[MPI_MAX_ERROR_STRING];
    int length;
    if (error != MPI_SUCCESS && error_class_of(error) != MPI_ERR_TRUNCATE &&
        error_string(error, text, &length) == MPI_SUCCESS) {
        say(text);
    }
}

static void free_request(struct transfer *transfer)
{
    if (transfer->request != MPI_REQUEST_NULL) {
        operation_destroy(operation_of(&transfer->request));
        REAL(MPI_Request_free)(&transfer->request);
    }
    abandoned_count--;
}

static void finish(struct transfer *transfer, int error, const MPI_Status *status)
{
    agate_status_t result = transfer_deliver(transfer, error, status);
    say_failure(result == AGATE_SUCCESS ? error
                                        : transfer_raise(transfer, "MPI_Request_free", result));
    free_request(transfer);
    repost_forget(transfer);
    transfer_destroy(transfer);
}

static bool is_over(struct transfer *transfer, int *error, MPI_Status *status)
{
    int done = 0;
    *error = gate_complete(&(struct completion){.call = "MPI_Request_free",
                                                .is_abandoned = true,
                                                .count = 1,
                                                .requests = &transfer->request,
                                                .statuses = status,
                                                .flag = &done});
    return done || *error != MPI_SUCCESS;
}

/* Finishes the first of a queue, or sends it to the back. */
static bool test_first(struct queue *queue)
{
    struct transfer *transfer = pop(queue);
    if (!transfer) {
        return false;
    }
    int error;
    MPI_Status status;
    if (!is_over(transfer, &error, &status)) {
        push(queue, transfer);
        return false;
    }
    finish(transfer, error, &status);
    return true;
}

static void test_each(struct queue *queue)
{
    for (size_t left = queue->length; left > 0; left--) {
        test_first(queue);
    }
}

static bool host_receives_may_need_data(void)
{
    return host_receives.head && receives_have_device_messages();
}

static void deliver_what_has_come(void)
{
    test_each(&receives);
    /* These only hold memory, unless a device message comes. */
    while (test_first(&host_receives) || test_first(&sends)) {
    }
    if (host_receives_may_need_data()) {
        test_each(&host_receives);
    }
    survivors = abandoned_count < survivors ? abandoned_count : survivors;
}

/* Only when they have doubled, so that each costs two tests however many there are. */
static void collect(void)
{
    if (abandoned_count > 2 * survivors) {
        test_each(&receives);
        test_each(&host_receives);
        test_each(&sends);
        survivors = abandoned_count;
    }
}

static void run_tests(void (*tests)(void))
{
    pthread_mutex_lock(&lock);
    if (!testing) {
        testing = true;
        tests();
        testing = false;
    }
    pthread_mutex_unlock(&lock);
}

void abandoned_test(void)
{
    run_tests(deliver_what_has_come);
}

void abandoned_collect(void)
{
    run_tests(collect);
}

/* A matched receive does not say which communicator it is on, but is sure to complete. */
static bool may_be_on(const struct transfer *transfer, MPI_Comm comm)
{
    return transfer->subject.kind == SUBJECT_NONE ||
           (transfer->subject.kind == SUBJECT_COMM && transfer->subject.comm == comm);
}

static bool has_any_on(const struct queue *queue, MPI_Comm comm)
{
    const struct transfer *each = queue->head;
    while (each && !may_be_on(each, comm)) {
        each = each->next;
    }
    return each != NULL;
}

static bool any_may_be_on(MPI_Comm comm)
{
    pthread_mutex_lock(&lock);
    bool found =
        has_any_on(&receives, comm) || has_any_on(&host_receives, comm) || has_any_on(&sends, comm);
    pthread_mutex_unlock(&lock);
    return found;
}

void abandoned_wait_on(MPI_Comm comm)
{
    repost_release_unknown();
    while (any_may_be_on(comm)) {
        abandoned_test();
    }
}

/* The library may use the staging memory until its finalize returns. */
static void give_back(struct transfer *transfer)
{
    operation_forget(operation_of(&transfer->request));
    REAL(MPI_Request_free)(&transfer->request);
    repost_forget(transfer);
    push(&concluded, transfer);
    abandoned_count--;
}

static void take_what_comes_in_time(void)
{
    struct wait wait = {0};
    while ((receives.head || host_receives_may_need_data()) && wait.now - wait.started < GRACE_NS) {
        wait_rest(&wait);
        wait_pause(&wait);
        abandoned_test();
    }
}

static bool may_take_same_message(const struct transfer *receive, const struct transfer *on_host)
{
    const struct operation *other = operation_of(&on_host->request);
    int source = receive->envelope.source, tag = receive->envelope.tag;
    return !other ||
           (other->peers->comm == receive->subject.comm &&
            (other->rank == source || other->rank == MPI_ANY_SOURCE || source == MPI_ANY_SOURCE) &&
            (other->tag == tag || other->tag == MPI_ANY_TAG || tag == MPI_ANY_TAG));
}

/* Posted again, a receive stands behind all that stay posted. */
static bool all_may_be_reposted(void)
{
    for (const struct transfer *each = receives.head; each; each = each->next) {
        if (!repost_is_possible(each)) {
            return false;
        }
        for (const struct transfer *other = host_receives.head; other; other = other->next) {
            if (may_take_same_message(each, other)) {
                return false;
            }
        }
    }
    return !receives.head || !repost_unknown_are_pending();
}

static bool all_are_receives(void)
{
    const struct transfer *each = receives.head;
    while (each && each->is_receive) {
        each = each->next;
    }
    return !each;
}

/* Whether the receives can be posted again by now. Any other operation is sure to complete,
 * and is waited for without limit. */
static bool await_those_that_must_stay(void)
{
    for (struct wait wait = {0}; !all_may_be_reposted(); wait_rest(&wait)) {
        if ((wait.now - wait.started) / 1000000000 >= LONGEST_WAIT_SECONDS && all_are_receives()) {
            return false;
        }
        abandoned_test();
        test_each(&host_receives);
        wait_pause(&wait);
    }
    return true;
}

/* They stay posted, as on host memory: cancelled, they would hang a late sender. */
static void give_up_receives(void)
{
    fprintf(stderr, "agate: MPI_Finalize: a receive whose request was freed is still pending; its "
                    "message will not reach the device buffer\n");
    for (struct transfer *transfer; (transfer = pop(&receives));) {
        give_back(transfer);
    }
}

static struct transfer *pop_latest(struct queue *queue)
{
    uint64_t latest = 0;
    for (const struct transfer *each = queue->head; each; each = each->next) {
        latest = each->envelope.order > latest ? each->envelope.order : latest;
    }
    while (queue->head && queue->head->envelope.order != latest) {
        push(queue, pop(queue));
    }
    return pop(queue);
}

/* The latest is cancelled first and posted last, so that a message finds the same one throughout.
 */
static void repost_all(void)
{
    struct transfer *cancelled = NULL;
    for (struct transfer *receive; (receive = pop_latest(&receives));) {
        int error, is_cancelled = 0;
        MPI_Status status;
        const struct operation *operation = operation_of(&receive->request);
        if (!operation || !operation->is_consumed) {
            REAL(MPI_Cancel)(&receive->request);
        }
        for (struct wait wait = {0}; !is_over(receive, &error, &status);) {
            wait_pause(&wait);
        }
        if (error == MPI_SUCCESS) {
            REAL(MPI_Test_cancelled)(&status, &is_cancelled);
        }
        if (is_cancelled) {
            free_request(receive);
            receive->next = cancelled;
            cancelled = receive;
        } else {
            finish(receive, error, &status);
        }
    }
    for (struct transfer *next; cancelled; cancelled = next) {
        next = cancelled->next;
        if (repost(cancelled) != AGATE_SUCCESS) {
            say(agate_error_detail());
        }
        push(&concluded, cancelled);
    }
}

void abandoned_conclude(void)
{
    pthread_mutex_lock(&lock);
    take_what_comes_in_time();
    if (await_those_that_must_stay()) {
        repost_all();
    } else {
        give_up_receives();
    }
    repost_release_unknown();
    for (struct transfer *transfer; (transfer = pop(&host_receives));) {
        give_back(transfer);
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
    struct queue *const queues[] = {&concluded, &sends, &receives, &host_receives};
    for (size_t i = 0; i < sizeof queues / sizeof(struct queue *); i++) {
        for (struct transfer *transfer; (transfer = pop(queues[i]));) {
            if (transfer_store_if_changed(transfer) != AGATE_SUCCESS) {
                say(agate_error_detail());
            }
            transfer_destroy(transfer);
        }
    }
    abandoned_count = survivors = 0;
}
