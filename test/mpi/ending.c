/* SPDX-License-Identifier: BSD-3-Clause */
/* MPI_Finalize, mostly with receives that rank 0 has freed. Each test is the whole
 * life of MPI, so CK_RUN_CASE names one. Rank 1 sends from host memory, and may lack the layer. */
#include "one_case.h"

#include <agate/agate.h>
#include <check.h>
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

#define ASSERT_MPI(call) ck_assert_int_eq(call, MPI_SUCCESS)
#define ASSERT_AGATE(call) ck_assert_msg((call) == AGATE_SUCCESS, "%s", agate_error_detail())

enum { ROOM = 8, LARGE = 1 << 20, UNTOUCHED = -1, SENDS = 1000 };

static int rank;
static int ramp[LARGE];

static void start(void)
{
    ASSERT_MPI(MPI_Init(NULL, NULL));
    ASSERT_MPI(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    ASSERT_AGATE(agate_init());
    for (int i = 0; i < LARGE; i++) {
        ramp[i] = i;
    }
}

/* Past the second for which the layer waits, unless the library would then lose the message. */
static void be_late(void)
{
#ifdef OPEN_MPI
    usleep(1300000);
#else
    usleep(200000);
#endif
}

static int *device_buffer(int count)
{
    agate_device_t *device;
    void *memory;
    int *host = malloc(count * sizeof *host);
    ck_assert(host);
    for (int i = 0; i < count; i++) {
        host[i] = UNTOUCHED;
    }
    ASSERT_AGATE(agate_device_get(0, &device));
    ASSERT_AGATE(agate_mem_alloc(device, count * sizeof *host, &memory));
    ASSERT_AGATE(agate_copy(memory, host, count * sizeof *host));
    free(host);
    return memory;
}

static void assert_holds(const int *buffer, const int *expected, int count)
{
    static int found[LARGE];
    ASSERT_AGATE(agate_copy(found, buffer, count * sizeof *found));
    for (int i = 0; i < count; i++) {
        if (found[i] != expected[i]) {
            ck_abort_msg("element %d is %d, not %d", i, found[i], expected[i]);
        }
    }
}

static MPI_Request post(void *buffer, int count, MPI_Datatype type, MPI_Comm comm)
{
    MPI_Request request;
    ASSERT_MPI(MPI_Irecv(buffer, count, type, 1, 0, comm, &request));
    return request; /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker): the caller frees it */
}

static void drop(MPI_Request request)
{
    ASSERT_MPI(MPI_Request_free(&request));
}

static void send_ramp(int first, int count, MPI_Comm comm)
{
    ASSERT_MPI(MPI_Send(ramp + first, count, MPI_INT, 0, 0, comm));
}

/* They are freed out of order, and the second is persistent and strided. */
START_TEST(late_messages_reach_their_receives_in_order_and_spare_the_rest)
{
    start();
    if (rank == 1) {
        be_late();
        send_ramp(10, 3, MPI_COMM_WORLD);
        send_ramp(20, 2, MPI_COMM_WORLD);
        send_ramp(0, LARGE, MPI_COMM_WORLD);
        ASSERT_MPI(MPI_Finalize());
        return;
    }
    int *first = device_buffer(ROOM), *second = device_buffer(ROOM), *third = device_buffer(LARGE);
    MPI_Datatype strided;
    MPI_Request persistent;
    ASSERT_MPI(MPI_Type_vector(ROOM / 2, 1, 2, MPI_INT, &strided));
    ASSERT_MPI(MPI_Type_commit(&strided));
    ASSERT_MPI(MPI_Recv_init(second, 1, strided, 1, 0, MPI_COMM_WORLD, &persistent));
    ASSERT_MPI(MPI_Type_free(&strided));
    MPI_Request earliest = post(first, ROOM, MPI_INT, MPI_COMM_WORLD);
    ASSERT_MPI(MPI_Start(&persistent));
    drop(post(third, LARGE, MPI_INT, MPI_COMM_WORLD));
    drop(earliest);
    drop(persistent);
    ASSERT_MPI(MPI_Finalize());
    assert_holds(first, (int[]){10, 11, 12, UNTOUCHED}, 4);
    assert_holds(second, (int[]){20, UNTOUCHED, 21, UNTOUCHED, UNTOUCHED}, 5);
    assert_holds(third, ramp, LARGE);
}
END_TEST

START_TEST(a_later_receive_on_host_memory_does_not_overtake)
{
    static int on_host;
    start();
    if (rank == 1) {
        be_late();
        send_ramp(10, 1, MPI_COMM_WORLD);
        send_ramp(20, 1, MPI_COMM_WORLD);
        ASSERT_MPI(MPI_Finalize());
        return;
    }
    int *on_device = device_buffer(1);
    drop(post(on_device, 1, MPI_INT, MPI_COMM_WORLD));
    drop(post(&on_host, 1, MPI_INT, MPI_COMM_WORLD));
    ASSERT_MPI(MPI_Finalize());
    assert_holds(on_device, (int[]){10}, 1);
}
END_TEST

START_TEST(the_communicator_may_be_freed_too)
{
    MPI_Comm comm;
    start();
    ASSERT_MPI(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    int *buffer = device_buffer(1);
    if (rank == 1) {
        be_late();
        /* Open MPI may finish without a look at an eager message, on host memory too. */
        ASSERT_MPI(MPI_Ssend(ramp + 10, 1, MPI_INT, 0, 0, comm));
    } else {
        drop(post(buffer, 1, MPI_INT, comm));
    }
    ASSERT_MPI(MPI_Comm_free(&comm));
    ASSERT_MPI(MPI_Finalize());
    assert_holds(buffer, (int[]){rank == 0 ? 10 : UNTOUCHED}, 1);
}
END_TEST

/* Nor because the requests of sends and the communicator were freed as well. */
START_TEST(finalize_does_not_wait_for_a_message_that_never_comes)
{
    MPI_Comm comm;
    start();
    ASSERT_MPI(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    int *kept = device_buffer(1), *freed = device_buffer(1);
    if (rank == 0) {
        MPI_Request send;
        drop(post(kept, 1, MPI_INT, comm));
        drop(post(freed, 1, MPI_INT, MPI_COMM_WORLD));
        for (int i = 0; i < SENDS; i++) {
            /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): each is freed */
            ASSERT_MPI(MPI_Issend(ramp, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &send));
            drop(send); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
        }
    }
    ASSERT_MPI(MPI_Barrier(MPI_COMM_WORLD));
    for (int i = 0; rank == 1 && i < SENDS; i++) {
        ASSERT_MPI(MPI_Recv(ramp, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    }
    /* MPICH 5 may finalize without sending the acknowledgements that complete those sends. */
    ASSERT_MPI(MPI_Barrier(MPI_COMM_WORLD));
    ASSERT_MPI(MPI_Comm_free(&comm));
    ASSERT_AGATE(agate_mem_free(freed));
    ASSERT_MPI(MPI_Finalize());
    assert_holds(kept, (int[]){UNTOUCHED}, 1);
}
END_TEST

/* The script preloads spy.c. MPICH 4.0 over TCP may hang in a rank that polls there. */
START_TEST(without_freed_requests_finalize_does_not_poll_the_library)
{
    const long *polls = dlsym(RTLD_DEFAULT, "spied_polls");
    ck_assert_msg(polls, "the spy is not loaded");
    start();
    int *buffer = device_buffer(2);
    ASSERT_MPI(MPI_Sendrecv(buffer, 1, MPI_INT, 1 - rank, 0, buffer + 1, 1, MPI_INT, 1 - rank, 0,
                            MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    usleep(rank * 100000);
    long before = *polls;
    ASSERT_MPI(MPI_Finalize());
    ck_assert_int_eq(*polls, before);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("ending");
    add_case(suite, "late", late_messages_reach_their_receives_in_order_and_spare_the_rest);
    add_case(suite, "overtake", a_later_receive_on_host_memory_does_not_overtake);
    add_case(suite, "freed-comm", the_communicator_may_be_freed_too);
    add_case(suite, "never", finalize_does_not_wait_for_a_message_that_never_comes);
    add_case(suite, "quiet", without_freed_requests_finalize_does_not_poll_the_library);
    return run_one_case(suite);
}
