/* SPDX-License-Identifier: BSD-3-Clause */
/* The less common ways to send within a node. The script checks that none of them is staged. */
#include "behaviour.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 1000, LARGE = 1 << 20 }; /* ints */

static void exchange_on(MPI_Comm comm, int other)
{
    int *in = device_ramp(COUNT, -1);
    ASSERT_MPI(MPI_Sendrecv(device_ramp(COUNT, rank), COUNT, MPI_INT, other, 0, in, COUNT, MPI_INT,
                            other, 0, comm, MPI_STATUS_IGNORE));
    assert_ramp(in, COUNT, peer);
}

START_TEST(an_intercommunicator_its_copy_and_its_merger_carry_messages)
{
    MPI_Comm comms[3];
    ASSERT_MPI(MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, peer, 0, &comms[0]));
    ASSERT_MPI(MPI_Comm_dup(comms[0], &comms[1]));
    ASSERT_MPI(MPI_Intercomm_merge(comms[0], rank, &comms[2]));
    for (int i = 0; i < 3; i++) {
        exchange_on(comms[i], i < 2 ? 0 : peer);
        ASSERT_MPI(MPI_Comm_free(&comms[i]));
    }
}
END_TEST

START_TEST(a_buffered_send_frees_its_buffer_before_the_receive_is_posted)
{
    static char room[sizeof(int[LARGE]) + MPI_BSEND_OVERHEAD];
    int count = _i ? LARGE : COUNT, *out = device_ramp(count, rank), *in = device_ramp(count, -1);
    ASSERT_MPI(MPI_Buffer_attach(room, sizeof room));
    ASSERT_MPI(MPI_Bsend(out, count, MPI_INT, peer, 0, WORLD));
    ASSERT_AGATE(agate_copy(out, in, count * sizeof *out));
    ASSERT_MPI(MPI_Barrier(WORLD));
    ASSERT_MPI(MPI_Recv(in, count, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_Buffer_detach(&(void *){NULL}, &(int){0}));
    assert_ramp(in, count, peer);
}
END_TEST

#ifdef HAS_PARTITIONS_AND_PERSISTENT_COLLECTIVES
/* The two ends have partitions of different sizes, and either may be in host memory. */
START_TEST(a_partitioned_message_arrives_part_by_part)
{
    enum { ROUNDS = 3 };
    static int on_host[LARGE];
    int partitions = rank == 0 ? 16 : 4, *data = _i & 1 << rank ? on_host : device_ramp(LARGE, -1),
        arrived = 0;
    MPI_Request request;
    MPI_Status status;
    ASSERT_MPI(rank == 0 ? MPI_Psend_init(data, partitions, LARGE / partitions, MPI_INT, peer, 3,
                                          WORLD, MPI_INFO_NULL, &request)
                         : MPI_Precv_init(data, partitions, LARGE / partitions, MPI_INT, peer, 3,
                                          WORLD, MPI_INFO_NULL, &request));
    for (int round = 0; round < ROUNDS; round++, arrived = 0) {
        ASSERT_MPI(MPI_Start(&request));
        if (rank == 0) {
            ASSERT_AGATE(agate_copy(data, device_ramp(LARGE, round), sizeof on_host));
            ASSERT_MPI(MPI_Pready_range(partitions / 2, partitions - 1, request));
            ASSERT_MPI(MPI_Barrier(WORLD));
            ASSERT_MPI(MPI_Pready_range(0, partitions / 2 - 1, request));
        } else {
            while (!arrived) {
                ASSERT_MPI(MPI_Parrived(request, partitions - 1, &arrived));
            }
            ck_assert_int_eq(int_at(data + LARGE - 1), round + LARGE - 1);
            ASSERT_MPI(MPI_Parrived(request, 0, &arrived));
            ck_assert(!arrived);
            ASSERT_MPI(MPI_Barrier(WORLD));
        }
        ASSERT_MPI(MPI_Wait(&request, &status));
        assert_ramp(data, LARGE, round);
    }
    ck_assert(rank == 0 || (status.MPI_SOURCE == peer && status.MPI_TAG == 3));
    ASSERT_MPI(MPI_Request_free(&request));
}
END_TEST
#endif

static long anonymous_kib(void)
{
    char line[128];
    long kib = -1;
    FILE *file = fopen("/proc/self/status", "re");
    ck_assert(file);
    while (fgets(line, sizeof line, file)) {
        kib = strncmp(line, "RssAnon:", 8) == 0 ? strtol(line + 8, NULL, 10) : kib;
    }
    fclose(file);
    ck_assert_int_gt(kib, 0);
    return kib;
}

/* The script also checks that nothing was pinned. */
START_TEST(persistent_requests_within_the_node_take_no_host_memory)
{
    enum { MESSAGES = 8 };
    int *data = device_ramp(MESSAGES * LARGE, rank);
    MPI_Request requests[MESSAGES];
    MPI_Status statuses[MESSAGES];
    long before = anonymous_kib();
    for (int i = 0; i < MESSAGES; i++) {
        ASSERT_MPI(
            rank == 0
                ? MPI_Send_init(data + i * LARGE, LARGE, MPI_INT, peer, i, WORLD, &requests[i])
                : MPI_Recv_init(data + i * LARGE, LARGE, MPI_INT, peer, i, WORLD, &requests[i]));
    }
    ASSERT_MPI(MPI_Startall(MESSAGES, requests));
    ASSERT_MPI(MPI_Waitall(MESSAGES, requests, statuses));
    ASSERT_MPI(MPI_Barrier(WORLD)); /* a simulated pool is anonymous memory until it is mapped */
    ck_assert_int_lt(anonymous_kib() - before, sizeof(int[LARGE]) >> 10);
    for (int i = 0; i < MESSAGES; i++) {
        ASSERT_MPI(MPI_Request_free(&requests[i]));
    }
    assert_ramp(data, MESSAGES * LARGE, 0);
}
END_TEST

/* The script has each message spill, and limits the size of a file to less than all of them. */
START_TEST(shared_memory_that_was_freed_is_used_again)
{
    int *data = device_ramp(LARGE, rank);
    for (int i = 0; i < 40; i++) {
        MPI_Request request = MPI_REQUEST_NULL;
        ASSERT_MPI(rank == 0 ? MPI_SUCCESS
                             : MPI_Irecv(data, LARGE, MPI_INT, peer, 0, WORLD, &request));
        ASSERT_MPI(rank == 0 ? MPI_Send(data, LARGE, MPI_INT, peer, 0, WORLD) : MPI_SUCCESS);
        ASSERT_MPI(MPI_Barrier(WORLD));
        ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    assert_ramp(data, LARGE, 0);
}
END_TEST

void add_mode_cases(Suite *suite)
{
    TCase *tests = scripted_case(suite, "modes");
    tcase_add_test(tests, an_intercommunicator_its_copy_and_its_merger_carry_messages);
    tcase_add_loop_test(tests, a_buffered_send_frees_its_buffer_before_the_receive_is_posted, 0, 2);
#ifdef HAS_PARTITIONS_AND_PERSISTENT_COLLECTIVES
    tcase_add_loop_test(tests, a_partitioned_message_arrives_part_by_part, 0, 4);
#endif
    tcase_add_test(scripted_case(suite, "persistent"),
                   persistent_requests_within_the_node_take_no_host_memory);
    tcase_add_test(scripted_case(suite, "spills"), shared_memory_that_was_freed_is_used_again);
}
