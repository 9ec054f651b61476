/* SPDX-License-Identifier: BSD-3-Clause */
#include "behaviour.h"

#include <pthread.h>
#include <sched.h>

enum { THREADS = 4, ROUNDS = 150, COUNT = 500 };

struct worker {
    pthread_t thread;
    int *out, *in;
    MPI_Comm comm;
    int number;
    int failures;
};

/* Shared, so that the threads race to describe it. */
static MPI_Datatype shared_type;

/* Gives up the core, of which there may be fewer than threads. */
static int wait_politely(int count, MPI_Request *requests)
{
    MPI_Status statuses[2];
    for (int done = 0;; sched_yield()) {
        int error = MPI_Testall(count, requests, &done, statuses);
        if (error != MPI_SUCCESS || done) {
            return error;
        }
    }
}

/* Host and device requests alternate, so that freed handles pass between the two kinds. */
static bool exchange(struct worker *worker, int round)
{
    int sent[2 * COUNT], received[2 * COUNT] = {0};
    for (int i = 0; i < 2 * COUNT; i++) {
        sent[i] = (worker->number * ROUNDS + round) * COUNT + i;
    }
    bool on_device = (round + worker->number) % 3 != 0;
    int *in = on_device ? worker->in : received;
    MPI_Request requests[2];
    int error = (int) agate_copy(worker->out, sent, sizeof sent);
    if (round % 8 == 0) {
        error |=
            MPI_Iallreduce(worker->out, in, 2 * COUNT, MPI_INT, MPI_MAX, worker->comm, requests);
        error |= wait_politely(1, requests);
    } else {
        error |= MPI_Irecv(in, 1, shared_type, peer, worker->number, WORLD, &requests[0]);
        error |= MPI_Isend(worker->out, 1, shared_type, peer, worker->number, WORLD, &requests[1]);
        error |= wait_politely(2, requests);
    }
    error |= on_device ? (int) agate_copy(received, in, sizeof received) : 0;
    for (int i = 0; i < 2 * COUNT; i += 2) {
        error |= received[i] != sent[i];
    }
    return error == 0;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    for (int round = 0; round < ROUNDS; round++) {
        worker->failures += !exchange(worker, round);
    }
    return NULL;
}

START_TEST(threads_that_communicate_at_once_all_get_their_data)
{
    struct worker workers[THREADS];
    ASSERT_MPI(MPI_Type_vector(COUNT, 1, 2, MPI_INT, &shared_type));
    ASSERT_MPI(MPI_Type_commit(&shared_type));
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){
            .number = i, .out = device_ramp(2 * COUNT, 0), .in = device_ramp(2 * COUNT, 0)};
        ASSERT_MPI(MPI_Comm_dup(WORLD, &workers[i].comm));
    }
    for (int i = 0; i < THREADS; i++) {
        ck_assert_int_eq(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
    }
    for (int i = 0; i < THREADS; i++) {
        ck_assert_int_eq(workers[i].failures, 0);
        ASSERT_MPI(MPI_Comm_free(&workers[i].comm));
    }
    ASSERT_MPI(MPI_Type_free(&shared_type));
}
END_TEST

void add_thread_cases(Suite *suite)
{
    tcase_add_test(threaded_case(suite, "threads"),
                   threads_that_communicate_at_once_all_get_their_data);
}
