/* SPDX-License-Identifier: BSD-3-Clause */
/* How the lives of MPI and of a CUDA context may overlap. Each case starts and ends MPI itself, so
 * one run takes one, named by CK_RUN_CASE. Uses the driver as an application would. */
#include "one_case.h"

#include <check.h>
#include <cuda.h>
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define ASSERT_CU(call) ck_assert_int_eq(call, CUDA_SUCCESS)

static MPI_Comm comm;
static int rank;

static void start_mpi(void)
{
    MPI_Init(NULL, NULL);
    comm = MPI_COMM_WORLD;
    MPI_Comm_rank(comm, &rank);
}

static void use_primary_context(void)
{
    CUcontext context;
    ASSERT_CU(cuInit(0));
    ASSERT_CU(cuDevicePrimaryCtxRetain(&context, 0));
    ASSERT_CU(cuCtxSetCurrent(context));
}

static bool primary_context_exists(void)
{
    unsigned flags;
    int active;
    ASSERT_CU(cuDevicePrimaryCtxGetState(0, &flags, &active));
    return active;
}

/* Four ints on the device: first, first + 1, and so on. */
static int *device_ramp(int first)
{
    int host[] = {first, first + 1, first + 2, first + 3};
    CUdeviceptr memory;
    ASSERT_CU(cuMemAlloc(&memory, sizeof host));
    ASSERT_CU(cuMemcpy(memory, (CUdeviceptr) host, sizeof host));
    return (int *) memory;
}

static int int_at(const int *memory)
{
    int value;
    ASSERT_CU(cuMemcpy((CUdeviceptr) &value, (CUdeviceptr) memory, sizeof value));
    return value;
}

static void exchange_on_host(void)
{
    int sum = rank + 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
    ck_assert_int_eq(sum, 3);
}

/* The type outlives each context, and with it whatever the layer has cached. */
static void exchange_on_device(void)
{
    static MPI_Datatype type;
    if (!type) {
        MPI_Type_indexed(2, (int[]){1, 2}, (int[]){0, 2}, MPI_INT, &type);
        MPI_Type_commit(&type);
    }
    CUcontext before, after;
    int *data = device_ramp(10 * rank);
    ASSERT_CU(cuCtxGetCurrent(&before));
    MPI_Sendrecv_replace(data, 1, type, 1 - rank, 0, 1 - rank, 0, comm, MPI_STATUS_IGNORE);
    ASSERT_CU(cuCtxGetCurrent(&after));
    ck_assert_ptr_eq(before, after);
    ck_assert_int_eq(int_at(data + 1), 10 * rank + 1);
    ck_assert_int_eq(int_at(data + 3), 10 * (1 - rank) + 3);
}

/* On the ring, on the device, and through the pool. */
static void reduce_on_device(void)
{
    enum { COUNT = 1 << 20 };
    static int host[COUNT];
    for (int round = 0; round < 3; round++) {
        int count = round == 0 ? 1 : COUNT;
        CUdeviceptr data;
        host[count - 1] = rank + round;
        ASSERT_CU(round < 2 ? cuMemAlloc(&data, sizeof host)
                            : cuMemAllocManaged(&data, sizeof host, CU_MEM_ATTACH_GLOBAL));
        ASSERT_CU(cuMemcpy(data, (CUdeviceptr) host, sizeof host));
        MPI_Allreduce(MPI_IN_PLACE, (void *) data, count, MPI_INT, MPI_SUM, comm);
        for (int again = 0; round == 1 && again < 3; again++) { /* until it is mapped */
            MPI_Allreduce(MPI_IN_PLACE, (void *) data, count, MPI_INT, MPI_MAX, comm);
        }
        ck_assert_int_eq(int_at((int *) data + count - 1), 1 + 2 * round);
    }
}

START_TEST(a_host_rank_in_a_device_collective_starts_no_driver)
{
    CUcontext current;
    int on_host[4] = {0};
    start_mpi();
    if (rank == 0) {
        use_primary_context();
    }
    MPI_Allreduce(MPI_IN_PLACE, rank == 0 ? device_ramp(5) : on_host, 4, MPI_INT, MPI_SUM, comm);
    if (rank == 1) {
        ck_assert_int_eq(on_host[3], 8);
        ck_assert_int_eq(cuCtxGetCurrent(&current), CUDA_ERROR_NOT_INITIALIZED);
    }
    MPI_Finalize();
}
END_TEST

START_TEST(host_messages_start_no_driver_and_create_no_context)
{
    CUcontext current;
    start_mpi();
    exchange_on_host();
    ck_assert_int_eq(cuCtxGetCurrent(&current), CUDA_ERROR_NOT_INITIALIZED);
    ASSERT_CU(cuInit(0));
    exchange_on_host();
    ck_assert(!primary_context_exists());
    use_primary_context();
    exchange_on_device();
    MPI_Finalize();
}
END_TEST

START_TEST(the_device_may_be_reset_between_transfers_and_before_finalize)
{
    use_primary_context();
    start_mpi();
    for (int round = 0; round < 2; round++) {
        use_primary_context();
        exchange_on_device();
        reduce_on_device();
        ASSERT_CU(cuDevicePrimaryCtxReset(0));
        exchange_on_host();
    }
    MPI_Finalize();
    ck_assert(!primary_context_exists());
}
END_TEST

/* Large, so that it is offered in place, which the receiver could map only in a context. */
START_TEST(a_device_message_gives_a_host_receiver_no_context)
{
    enum { SIZE = 8 << 20 };
    CUdeviceptr memory;
    char *host = calloc(1, SIZE);
    start_mpi();
    ASSERT_CU(cuInit(0));
    if (rank == 0) {
        use_primary_context();
        ASSERT_CU(cuMemAlloc(&memory, SIZE));
    }
    for (char round = 1; round <= 2; round++) {
        if (rank == 0) {
            ASSERT_CU(cuMemcpy(memory, (CUdeviceptr) memset(host, round, SIZE), SIZE));
            MPI_Send((void *) memory, SIZE, MPI_BYTE, 1, 0, comm);
        } else {
            MPI_Recv(host, SIZE, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
        }
        ck_assert(host[0] == round && host[SIZE - 1] == round);
    }
    ck_assert(rank == 0 || !primary_context_exists());
    MPI_Finalize();
    free(host);
}
END_TEST

/* The send is complete, with its data in the pool, before the receiver has mapped anything. */
START_TEST(a_message_outlives_the_reset_of_its_senders_device)
{
    enum { COUNT = 2 << 20 };
    CUdeviceptr memory;
    MPI_Request request = MPI_REQUEST_NULL;
    use_primary_context();
    start_mpi();
    ASSERT_CU(cuMemAlloc(&memory, sizeof(int[COUNT])));
    int *data = (int *) memory;
    ASSERT_CU(
        cuMemcpy((CUdeviceptr) (data + COUNT - 1), (CUdeviceptr) & (int){5 + rank}, sizeof(int)));
    if (rank == 0) {
        MPI_Send(data, COUNT, MPI_INT, 1, 0, comm);
        ASSERT_CU(cuDevicePrimaryCtxReset(0));
    } else {
        MPI_Irecv(data, COUNT, MPI_INT, 0, 0, comm, &request);
    }
    MPI_Barrier(comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    ck_assert(rank == 0 || int_at(data + COUNT - 1) == 5);
    MPI_Finalize();
}
END_TEST

/* In the global mode, which a forbidden call of any thread spoils. */
static void *capture_until_told(void *barrier)
{
    CUstream stream;
    CUgraph graph;
    use_primary_context();
    ASSERT_CU(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    ASSERT_CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier);
    ASSERT_CU(cuStreamEndCapture(stream, &graph));
    return NULL;
}

/* The first use of every route is among the calls. */
START_TEST(calls_leave_the_capture_of_another_thread_whole)
{
    enum { COUNT = 2 << 20 };
    CUdeviceptr out, in;
    MPI_Request request;
    pthread_t thread;
    pthread_barrier_t barrier;
    use_primary_context();
    start_mpi();
    ASSERT_CU(cuMemAlloc(&out, sizeof(int[COUNT])));
    ASSERT_CU(cuMemAlloc(&in, sizeof(int[COUNT])));
    ASSERT_CU(cuMemcpy(out, (CUdeviceptr) & (int){1}, sizeof(int)));
    pthread_barrier_init(&barrier, NULL, 2);
    ck_assert_int_eq(pthread_create(&thread, NULL, capture_until_told, &barrier), 0);
    pthread_barrier_wait(&barrier);
    for (int count = 1; count <= COUNT; count <<= 7) {
        MPI_Allreduce((void *) out, (void *) in, count, MPI_INT, MPI_SUM, comm);
        MPI_Sendrecv((void *) in, count, MPI_INT, 1 - rank, 0, (void *) out, count, MPI_INT,
                     1 - rank, 0, comm, MPI_STATUS_IGNORE);
        MPI_Ibcast((void *) out, count, MPI_INT, 0, comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
    ck_assert_int_eq(int_at((int *) out), 16);
    MPI_Finalize();
}
END_TEST

START_TEST(a_send_follows_the_stream_of_its_own_thread)
{
    uint32_t *flag;
    int got = -1, done = 0;
    MPI_Request request;
    use_primary_context();
    start_mpi();
    int *out = device_ramp(0), *made = device_ramp(7);
    ASSERT_CU(cuMemHostAlloc((void **) &flag, sizeof *flag, CU_MEMHOSTALLOC_DEVICEMAP));
    *flag = 0;
    ASSERT_CU(
        cuStreamWaitValue32(CU_STREAM_PER_THREAD, (CUdeviceptr) flag, 1, CU_STREAM_WAIT_VALUE_GEQ));
    ASSERT_CU(
        cuMemcpyAsync((CUdeviceptr) out, (CUdeviceptr) made, sizeof got, CU_STREAM_PER_THREAD));
    MPI_Isend(out, 1, MPI_INT, 1 - rank, 0, comm, &request);
    for (int i = 0; i < 100; i++) {
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        ck_assert(!done);
    }
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    MPI_Recv(&got, 1, MPI_INT, 1 - rank, 0, comm, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    ck_assert_int_eq(got, 7);
    MPI_Finalize();
}
END_TEST

static int exchange_while_finalizing(MPI_Comm self, int key, void *value, void *called)
{
    (void) self, (void) key, (void) value;
    exchange_on_device();
    reduce_on_device();
    *(bool *) called = true;
    return MPI_SUCCESS;
}

static int free_cached_request(MPI_Comm world, int key, void *request, void *state)
{
    (void) world, (void) key, (void) state;
    return MPI_Request_free(request);
}

/* The library deletes the attributes of MPI_COMM_WORLD after those of MPI_COMM_SELF. */
START_TEST(a_request_may_be_freed_by_the_last_callback)
{
    int key;
    MPI_Request request;
    use_primary_context();
    start_mpi();
    exchange_on_device();
    MPI_Recv_init(device_ramp(0), 4, MPI_INT, 1 - rank, 0, comm, &request);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_cached_request, &key, NULL);
    MPI_Comm_set_attr(comm, key, &request);
    ck_assert_int_eq(MPI_Finalize(), MPI_SUCCESS);
    ck_assert(request == MPI_REQUEST_NULL);
}
END_TEST

START_TEST(finalize_runs_callbacks_and_settles_freed_receives)
{
    int key, *matched, *unmatched;
    bool called = false;
    MPI_Request request;
    use_primary_context();
    start_mpi();
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, exchange_while_finalizing, &key, &called);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);

    MPI_Irecv(unmatched = device_ramp(-1), 4, MPI_INT, 1 - rank, 2, comm, &request);
    MPI_Request_free(&request);
    MPI_Irecv(matched = device_ramp(-1), 4, MPI_INT, 1 - rank, 1, comm, &request);
    MPI_Request_free(&request);
    MPI_Isend(device_ramp(70), 4, MPI_INT, 1 - rank, 1, comm, &request);
    MPI_Request_free(&request);
    MPI_Finalize();

    ck_assert(called);
    ck_assert_int_eq(int_at(matched), 70);
    ck_assert_int_eq(int_at(unmatched), -1);
}
END_TEST

#ifdef MPI_SESSION_NULL
START_TEST(a_session_needs_no_mpi_init)
{
    MPI_Session session;
    MPI_Group group;
    use_primary_context();
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "lifecycle", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    exchange_on_device();
    MPI_Group_free(&group);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
}
END_TEST

START_TEST(a_session_may_end_before_the_world)
{
    MPI_Session session;
    use_primary_context();
    start_mpi();
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Session_finalize(&session);
    exchange_on_device();
    MPI_Finalize();
}
END_TEST
#endif

int main(void)
{
    Suite *suite = suite_create("lifecycle");
    add_case(suite, "mpi-first", host_messages_start_no_driver_and_create_no_context);
    add_case(suite, "host-rank", a_host_rank_in_a_device_collective_starts_no_driver);
    add_case(suite, "reset", the_device_may_be_reset_between_transfers_and_before_finalize);
    add_case(suite, "host-receiver", a_device_message_gives_a_host_receiver_no_context);
    add_case(suite, "sender-reset", a_message_outlives_the_reset_of_its_senders_device);
    add_case(suite, "capture", calls_leave_the_capture_of_another_thread_whole);
    add_case(suite, "per-thread", a_send_follows_the_stream_of_its_own_thread);
    add_case(suite, "finalize", finalize_runs_callbacks_and_settles_freed_receives);
    add_case(suite, "last-callback", a_request_may_be_freed_by_the_last_callback);
#ifdef MPI_SESSION_NULL
    add_case(suite, "session", a_session_needs_no_mpi_init);
    add_case(suite, "session-in-world", a_session_may_end_before_the_world);
#endif
    return run_one_case(suite);
}
