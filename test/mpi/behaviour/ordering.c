/* SPDX-License-Identifier: BSD-3-Clause */
/* The ordering contract. A stream that waits for a flag stands for a long kernel, so a call that
 * wrongly waits for it hangs its test. */
#include "behaviour.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SMALL = 100, LARGE = 1 << 20, TESTS = 50 }; /* ints */
enum operation { MESSAGE, PERSISTENT, REDUCTION, OPERATIONS };

struct gate {
    agate_stream_t *stream;
    uint32_t *flag;
};

/* On the default stream, or with `near` on another that follows it, as from cudaStreamCreate(). */
static struct gate gate_create(const void *near)
{
    struct gate gate;
    ASSERT_AGATE(agate_mem_alloc_pinned(device, sizeof *gate.flag, (void **) &gate.flag));
    ASSERT_AGATE(near ? agate_stream_create_for(near, &gate.stream)
                      : agate_stream_default(device, &gate.stream));
    *gate.flag = 0;
    return gate;
}

static void gate_close(struct gate gate)
{
    ASSERT_AGATE(agate_stream_wait_value(gate.stream, gate.flag, 1));
}

static void gate_open(struct gate gate)
{
    __atomic_store_n(gate.flag, 1, __ATOMIC_RELEASE);
}

static void gate_destroy(struct gate gate)
{
    gate_open(gate);
    ASSERT_AGATE(agate_stream_sync(gate.stream));
    ASSERT_AGATE(agate_stream_destroy(gate.stream));
    ASSERT_AGATE(agate_mem_free(gate.flag));
}

/* Leaves the peer's `out` in `in`, if that is the greater where they are reduced. */
static void begin(enum operation operation, const int *out, int *in, int count,
                  MPI_Request *requests)
{
    requests[1] = MPI_REQUEST_NULL;
    if (operation == MESSAGE) {
        ASSERT_MPI(MPI_Irecv(in, count, MPI_INT, peer, 0, WORLD, &requests[0]));
        ASSERT_MPI(MPI_Isend(out, count, MPI_INT, peer, 0, WORLD, &requests[1]));
    } else if (operation == PERSISTENT) {
        ASSERT_MPI(MPI_Recv_init(in, count, MPI_INT, peer, 0, WORLD, &requests[0]));
        ASSERT_MPI(MPI_Send_init(out, count, MPI_INT, peer, 0, WORLD, &requests[1]));
        ASSERT_MPI(MPI_Startall(2, requests));
    } else {
        ASSERT_MPI(MPI_Iallreduce(out, in, count, MPI_INT, MPI_MAX, WORLD, &requests[0]));
    }
}

static void complete(MPI_Request *requests)
{
    for (int i = 0; i < 2; i++) {
        ASSERT_MPI(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
        ASSERT_MPI(requests[i] != MPI_REQUEST_NULL ? MPI_Request_free(&requests[i]) : MPI_SUCCESS);
    }
}

static void assert_incomplete(MPI_Request *request)
{
    for (int i = 0, done = 0; i < TESTS; i++) {
        ASSERT_MPI(MPI_Test(request, &done, MPI_STATUS_IGNORE));
        ck_assert(!done);
        usleep(100);
    }
}

START_TEST(a_call_follows_earlier_work_and_its_test_does_not_wait_for_that)
{
    int count = _i % 2 ? LARGE : SMALL, *out = device_ramp(count, -1), *in = device_ramp(count, -1);
    const int *made = device_ramp(count, 7), *stale = device_ramp(count, -9);
    MPI_Request requests[2];
    struct gate gate = gate_create(NULL);
    gate_close(gate);
    ASSERT_AGATE(agate_copy_async(out, made, count * sizeof *out, gate.stream));
    ASSERT_AGATE(agate_copy_async(in, stale, count * sizeof *in, gate.stream));
    begin(_i / 2, out, in, count, requests);
    assert_incomplete(requests);
    gate_open(gate);
    complete(requests);
    gate_destroy(gate);
    assert_ramp(in, count, 7);
}
END_TEST

START_TEST(a_call_does_not_wait_for_later_work)
{
    int count = _i % 2 ? LARGE : SMALL, *out = device_ramp(count, 7), *in = device_ramp(count, -1);
    MPI_Request requests[2];
    struct gate gate = gate_create(NULL);
    begin(_i / 2, out, in, count, requests);
    gate_close(gate);
    complete(requests);
    gate_destroy(gate);
    assert_ramp(in, count, 7);
}
END_TEST

START_TEST(a_call_does_not_wait_for_another_stream)
{
    int count = _i % 2 ? LARGE : SMALL, *out = device_ramp(count, 7), *in = device_ramp(count, -1);
    int *sum = device_ramp(count, -1), *copy = device_ramp(count, -1);
    MPI_Request requests[2];
    struct gate gate = gate_create(out);
    gate_close(gate);
    begin(_i / 2, out, in, count, requests);
    complete(requests);
    ASSERT_MPI(MPI_Allreduce(in, sum, count, MPI_INT, MPI_MAX, WORLD));
    ASSERT_MPI(MPI_Sendrecv(sum, count, MPI_INT, peer, 0, copy, count, MPI_INT, peer, 0, WORLD,
                            MPI_STATUS_IGNORE));
    gate_destroy(gate);
    assert_ramp(copy, count, 7);
}
END_TEST

/* On the staged route the first send reaches the library late, after all its handles were freed. */
START_TEST(a_later_message_does_not_overtake_one_that_is_behind_a_kernel)
{
    int *out = device_ramp(2 * SMALL, 0), later = 5, in[SMALL], count;
    MPI_Comm comm;
    MPI_Datatype even;
    MPI_Request requests[4];
    MPI_Status statuses[4];
    struct gate gate = gate_create(NULL);
    ASSERT_MPI(MPI_Comm_dup(WORLD, &comm));
    ASSERT_MPI(MPI_Type_vector(SMALL, 1, 2, MPI_INT, &even));
    ASSERT_MPI(MPI_Type_commit(&even));
    gate_close(gate);
    ASSERT_MPI(MPI_Irecv(in, SMALL, MPI_INT, peer, 0, comm, &requests[0]));
    ASSERT_MPI(MPI_Irecv(&count, 1, MPI_INT, peer, 0, comm, &requests[1]));
    ASSERT_MPI(MPI_Isend(out, 1, even, peer, 0, comm, &requests[2]));
    ASSERT_MPI(MPI_Isend(&later, 1, MPI_INT, peer, 0, comm, &requests[3]));
    ASSERT_MPI(MPI_Type_free(&even));
    ASSERT_MPI(MPI_Comm_free(&comm));
    assert_incomplete(&requests[2]);
    gate_open(gate);
    ASSERT_MPI(MPI_Waitall(4, requests, statuses));
    gate_destroy(gate);
    ck_assert_int_eq(in[SMALL - 1], 2 * (SMALL - 1));
    ck_assert_int_eq(count, later);
}
END_TEST

/* Each rank opens its gate only once a message has come that its peer sent later. */
START_TEST(a_message_on_another_communicator_passes_one_that_is_behind_a_kernel)
{
    int *out = device_ramp(SMALL, 7), *in = device_ramp(SMALL, -1), word = -1;
    MPI_Comm other;
    MPI_Request requests[2], words[2];
    struct gate gate = gate_create(NULL);
    ASSERT_MPI(MPI_Comm_dup(WORLD, &other));
    gate_close(gate);
    begin(_i, out, in, SMALL, requests);
    ASSERT_MPI(MPI_Isend(&rank, 1, MPI_INT, peer, 0, other, &words[0]));
    ASSERT_MPI(MPI_Send_init(&rank, 1, MPI_INT, peer, 0, other, &words[1]));
    ASSERT_MPI(MPI_Start(&words[1]));
    ASSERT_MPI(MPI_Recv(&word, 1, MPI_INT, peer, 0, other, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_Recv(&word, 1, MPI_INT, peer, 0, other, MPI_STATUS_IGNORE));
    complete(words);
    gate_open(gate);
    complete(requests);
    gate_destroy(gate);
    ck_assert_int_eq(word, peer);
    assert_ramp(in, SMALL, 7);
    ASSERT_MPI(MPI_Comm_free(&other));
}
END_TEST

START_TEST(a_persistent_host_send_keeps_its_place_behind_a_device_one)
{
    int *out = device_ramp(1, 7), later = 5, in[2];
    MPI_Request sends[2];
    struct gate gate = gate_create(NULL);
    ASSERT_MPI(MPI_Send_init(&later, 1, MPI_INT, peer, 0, WORLD, &sends[1]));
    gate_close(gate);
    ASSERT_MPI(MPI_Isend(out, 1, MPI_INT, peer, 0, WORLD, &sends[0]));
    gate_open(gate);
    ASSERT_MPI(MPI_Start(&sends[1]));
    for (int i = 0; i < 2; i++) {
        ASSERT_MPI(MPI_Recv(&in[i], 1, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE));
    }
    complete(sends);
    gate_destroy(gate);
    ck_assert(in[0] == 7 && in[1] == later);
}
END_TEST

#ifdef HAS_PARTITIONS_AND_PERSISTENT_COLLECTIVES
START_TEST(each_round_of_a_partitioned_send_waits_for_its_kernel)
{
    enum { ROUNDS = 3, PARTITIONS = 4 };
    int *data = device_ramp(SMALL, -1);
    MPI_Request request;
    ASSERT_MPI(rank == 0 ? MPI_Psend_init(data, PARTITIONS, SMALL / PARTITIONS, MPI_INT, peer, 0,
                                          WORLD, MPI_INFO_NULL, &request)
                         : MPI_Precv_init(data, PARTITIONS, SMALL / PARTITIONS, MPI_INT, peer, 0,
                                          WORLD, MPI_INFO_NULL, &request));
    for (int round = 0; round < ROUNDS; round++) {
        const int *made = device_ramp(SMALL, round);
        struct gate gate = gate_create(NULL);
        ASSERT_MPI(MPI_Start(&request));
        if (rank == 0) {
            gate_close(gate);
            ASSERT_AGATE(agate_copy_async(data, made, SMALL * sizeof *data, gate.stream));
            ASSERT_MPI(MPI_Pready_range(0, PARTITIONS - 1, request));
            assert_incomplete(&request);
        }
        gate_destroy(gate);
        ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
        assert_ramp(data, SMALL, round);
    }
    ASSERT_MPI(MPI_Request_free(&request));
}
END_TEST

/* Only one rank's reduction reaches the library late. */
START_TEST(a_persistent_barrier_keeps_its_place_behind_a_reduction)
{
    int *out = device_ramp(SMALL, 7), *in = device_ramp(SMALL, -1);
    MPI_Request requests[2];
    struct gate gate = gate_create(NULL);
    if (rank == 0) {
        gate_close(gate);
    }
    begin(REDUCTION, out, in, SMALL, requests);
    gate_open(gate);
    ASSERT_MPI(MPI_Barrier_init(WORLD, MPI_INFO_NULL, &requests[1]));
    ASSERT_MPI(MPI_Start(&requests[1]));
    complete(requests);
    gate_destroy(gate);
    assert_ramp(in, SMALL, 7);
}
END_TEST
#endif

/* The Fortran bindings free their array of types when the call returns. */
START_TEST(a_collective_behind_a_kernel_keeps_its_own_types)
{
    int *out = device_ramp(2, 10 * rank), *in = device_ramp(2, -1);
    const int counts[] = {1, 1}, offsets[] = {0, sizeof(int)};
    MPI_Datatype types[] = {MPI_INT, MPI_INT};
    MPI_Request request;
    struct gate gate = gate_create(NULL);
    gate_close(gate);
    ASSERT_MPI(
        MPI_Ialltoallw(out, counts, offsets, types, in, counts, offsets, types, WORLD, &request));
    types[0] = types[1] = MPI_DATATYPE_NULL;
    gate_open(gate);
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    gate_destroy(gate);
    ck_assert_int_eq(int_at(in + 1), 10 + rank);
}
END_TEST

static bool is_stopped(int pid)
{
    char path[32], line[256] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "re");
    ck_assert(file && fgets(line, sizeof line, file));
    fclose(file);
    return strstr(line, ") T ") != NULL;
}

/* The script lets a mapping wait for its owner for longer than the test may take. */
START_TEST(a_test_does_not_wait_for_a_stopped_sender)
{
    int *data = device_ramp(LARGE, rank), pid = getpid();
    MPI_Request request;
    ASSERT_MPI(MPI_Bcast(&pid, 1, MPI_INT, 0, WORLD));
    if (rank == 0) {
        ASSERT_MPI(MPI_Isend(data, LARGE, MPI_INT, peer, 0, WORLD, &request));
        raise(SIGSTOP);
    } else {
        while (!is_stopped(pid)) {
            usleep(1000);
        }
        ASSERT_MPI(MPI_Irecv(data, LARGE, MPI_INT, peer, 0, WORLD, &request));
        assert_incomplete(&request);
        ck_assert_int_eq(kill(pid, SIGCONT), 0);
    }
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    assert_ramp(data, LARGE, 0);
}
END_TEST

struct receive {
    int *buffer, tag, is_done;
    MPI_Request request;
};

static void *post_receive(void *argument)
{
    struct receive *receive = argument;
    MPI_Irecv(receive->buffer, 1, MPI_INT, rank, receive->tag, WORLD, &receive->request);
    return NULL; /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker): another thread completes it */
}

/* The messages are from host memory, so that this thread has no device work of its own. */
static void *complete_second_and_test_first(void *argument)
{
    struct receive *receives = argument;
    for (int i = 1; i >= 0; i--) {
        MPI_Send(&(int){7}, 1, MPI_INT, rank, receives[i].tag, WORLD);
        for (int tests = 0; !receives[i].is_done && (i == 1 || tests < TESTS); tests++) {
            usleep(1000);
            MPI_Test(&receives[i].request, &receives[i].is_done, MPI_STATUS_IGNORE);
        }
    }
    return NULL;
}

static void on_new_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, function, argument), 0);
    pthread_join(thread, NULL);
}

/* Each thread gets the storage of the one that has just ended. */
START_TEST(an_idle_device_says_nothing_of_the_work_that_another_thread_follows)
{
    struct receive receives[] = {{device_ramp(1, 0), .tag = 0}, {.tag = 1}};
    agate_device_t *other;
    ASSERT_AGATE(agate_device_get(1, &other));
    ASSERT_AGATE(agate_mem_alloc(other, sizeof(int), (void **) &receives[1].buffer));
    struct gate gate = gate_create(NULL);
    gate_close(gate);
    on_new_thread(post_receive, &receives[0]);
    on_new_thread(post_receive, &receives[1]);
    on_new_thread(complete_second_and_test_first, receives);
    gate_destroy(gate);
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): another thread has posted it */
    ASSERT_MPI(MPI_Wait(&receives[0].request, MPI_STATUS_IGNORE));
    ck_assert(!receives[0].is_done);
    assert_ramp(receives[0].buffer, 1, 7);
    ASSERT_AGATE(agate_mem_free(receives[1].buffer));
}
END_TEST

void add_ordering_cases(Suite *suite)
{
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    TCase *tests = case_create(suite, "ordering");
    if (agate_device_get_info(device, &info) == AGATE_SUCCESS &&
        (info.capabilities & AGATE_CAP_STREAM_VALUES)) {
        tcase_add_loop_test(tests, a_call_follows_earlier_work_and_its_test_does_not_wait_for_that,
                            0, 2 * OPERATIONS);
        tcase_add_loop_test(tests, a_call_does_not_wait_for_later_work, 0, 2 * OPERATIONS);
        tcase_add_loop_test(tests, a_call_does_not_wait_for_another_stream, 0, 2 * OPERATIONS);
        tcase_add_test(tests, a_later_message_does_not_overtake_one_that_is_behind_a_kernel);
#ifdef HAS_PARTITIONS_AND_PERSISTENT_COLLECTIVES
        tcase_add_test(tests, each_round_of_a_partitioned_send_waits_for_its_kernel);
        tcase_add_test(tests, a_persistent_barrier_keeps_its_place_behind_a_reduction);
#endif
        tcase_add_test(tests, a_collective_behind_a_kernel_keeps_its_own_types);
        tcase_add_test(tests, a_persistent_host_send_keeps_its_place_behind_a_device_one);
        tcase_add_loop_test(tests,
                            a_message_on_another_communicator_passes_one_that_is_behind_a_kernel, 0,
                            OPERATIONS);
    }
    tcase_add_test(scripted_case(suite, "thread-order"),
                   an_idle_device_says_nothing_of_the_work_that_another_thread_follows);
    tcase_add_test(scripted_case(suite, "stopped"), a_test_does_not_wait_for_a_stopped_sender);
}
