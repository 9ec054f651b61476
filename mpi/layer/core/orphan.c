/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/orphan.h"

#include "core/engine.h"
#include "core/progress.h"

#include <stdio.h>
#include <stdlib.h>

/* Only the first kind has to be tested at every chance. */
enum kind { WITH_OUTPUT, HOST_RECEIVE, SEND, KINDS };

struct queue {
    struct requests requests;
    size_t length;
};

atomic_size_t orphan_count;
bool (*orphans_may_get_device_data)(void);

/* Under the engine's lock. Only the thread that is `tester` takes any off. */
static struct queue queues[KINDS] = {
    {TAILQ_HEAD_INITIALIZER(queues[WITH_OUTPUT].requests), 0},
    {TAILQ_HEAD_INITIALIZER(queues[HOST_RECEIVE].requests), 0},
    {TAILQ_HEAD_INITIALIZER(queues[SEND].requests), 0},
};
static _Atomic uintptr_t tester;
static atomic_size_t survivors; /* at most as many as the last test of all has left */

static void push(struct queue *queue, struct request *request)
{
    TAILQ_INSERT_TAIL(&queue->requests, request, link);
    queue->length++;
}

static void take_off(struct queue *queue, struct request *request)
{
    TAILQ_REMOVE(&queue->requests, request, link);
    queue->length--;
}

/* No thread may report a completion while another is still delivering. Fails on a thread that is
 * testing already, and was called back by the library. */
static bool become_tester(void)
{
    uintptr_t found = 0;
    for (struct backoff backoff = {0};
         !atomic_compare_exchange_strong(&tester, &found, engine_thread()); found = 0) {
        if (found == engine_thread()) {
            return false;
        }
        backoff_pause(&backoff);
    }
    return true;
}

/* Moves the first of a queue to `over` and returns true, or else to the back. */
static bool test_first(struct queue *queue, bool waits, struct requests *over)
{
    engine_lock();
    struct request *request = TAILQ_FIRST(&queue->requests);
    engine_unlock();
    if (!request) {
        return false;
    }
    enum request_progress state = REQUEST_COMPLETE;
    for (struct backoff backoff = {0};
         !request->is_complete && (state = request_progress(request, true)) == REQUEST_FINISHING &&
         waits;) {
        progress_step(&backoff);
    }
    engine_lock();
    take_off(queue, request);
    if (state == REQUEST_COMPLETE) {
        TAILQ_INSERT_TAIL(over, request, link);
        orphan_count--;
    } else {
        push(queue, request);
    }
    engine_unlock();
    return state == REQUEST_COMPLETE;
}

static void test_each(struct queue *queue, bool waits, struct requests *over)
{
    engine_lock();
    size_t length = queue->length;
    engine_unlock();
    for (; length > 0; length--) {
        test_first(queue, waits, over);
    }
}

void orphan_report_failure(struct request *request)
{
    char text[MPI_MAX_ERROR_STRING];
    int length;
    if (failure_is_set(&request->failure) && request->failure.error_class != MPI_ERR_TRUNCATE &&
        error_string(
            failure_raise(&request->failure, comm_subject(request->comm), "MPI_Request_free"), text,
            &length) == MPI_SUCCESS) {
        fprintf(stderr, "agate: an operation whose request was freed has failed: %s\n", text);
    }
}

void orphans_test(bool is_sweep)
{
    if (!become_tester()) {
        return;
    }
    struct requests over = TAILQ_HEAD_INITIALIZER(over);
    test_each(&queues[WITH_OUTPUT], !is_sweep, &over);
    while (test_first(&queues[HOST_RECEIVE], !is_sweep, &over) ||
           test_first(&queues[SEND], !is_sweep, &over)) {
    }
    if (is_sweep || (orphans_may_get_device_data && orphans_may_get_device_data())) {
        test_each(&queues[HOST_RECEIVE], !is_sweep, &over);
    }
    if (is_sweep) {
        test_each(&queues[SEND], !is_sweep, &over);
    }
    survivors = is_sweep || orphan_count < survivors ? orphan_count : survivors;
    tester = 0;

    /* These may run the program's callbacks. */
    for (struct request *request = TAILQ_FIRST(&over), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        orphan_report_failure(request);
        request_destroy(request);
    }
}

void orphan_add(struct request *request)
{
    /* A program that gets no news must not pile them up. They are swept only when they have
     * doubled, so that each costs two tests however many there are. */
    if (orphan_count >= 2 * survivors + 16) {
        orphans_test(true);
    }
    engine_lock();
    push(&queues[request->is_send || orphan_is_adopted(request) ? SEND
                 : request->has_output                          ? WITH_OUTPUT
                                                                : HOST_RECEIVE],
         request);
    orphan_count++;
    engine_unlock();
}

/* It is freed with the request, and not here, since that may run a callback of the program's. */
static enum request_progress progress_adopted(struct request *request, bool is_urgent)
{
    (void) is_urgent;
    int done = 0;
    return REAL(MPI_Request_get_status)(request->inner, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS ||
                   done
               ? REQUEST_COMPLETE
               : REQUEST_PENDING;
}

static void destroy_adopted(struct request *request)
{
    request_deinit(request);
    free(request);
}

static const struct request_ops adopted_ops = {.progress = progress_adopted,
                                               .destroy = destroy_adopted};

bool orphan_adopt(MPI_Request *request)
{
    bool is_pending =
        *request != MPI_REQUEST_NULL &&
        progress_adopted(&(struct request){.inner = *request}, false) == REQUEST_PENDING;
    struct request *adopted = is_pending ? malloc(sizeof *adopted) : NULL;
    if (adopted) {
        request_init(adopted, &adopted_ops, NULL);

        adopted->inner = *request;
        *request = MPI_REQUEST_NULL;
        orphan_add(adopted);
    }
    return adopted != NULL;
}

bool orphan_is_adopted(const struct request *request)
{
    return request->ops == &adopted_ops;
}

struct request *orphans_find(bool (*test)(const struct request *request, const void *argument),
                             const void *argument, bool take)
{
    if (!orphans_any() || !become_tester()) {
        return NULL;
    }
    struct request *found = NULL;
    engine_lock();
    for (struct queue *queue = queues; queue < queues + KINDS && !found; queue++) {
        for (found = TAILQ_FIRST(&queue->requests); found && !test(found, argument);) {
            found = TAILQ_NEXT(found, link);
        }
        if (found && take) {
            take_off(queue, found);
            orphan_count--;
        }
    }
    engine_unlock();
    tester = 0;
    return found;
}
