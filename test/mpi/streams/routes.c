/* SPDX-License-Identifier: BSD-3-Clause */
/* Each way that a queued message's data can take, between queued and ordinary ends. */
#include "streams.h"

#include <stdlib.h>
#include <unistd.h>

/* The second is long enough to be copied in place, and to take the ring several times. */
enum { SHORT = 700, LONG = (3 << 20) / sizeof(int) + 5, LATE_US = 30000 };

enum end { QUEUED, QUEUED_WITH_STATUS, TESTED_FIRST, AWAITED_BY_HOST, ORDINARY, ENDS };

static void pass(enum end end, int *buffer, int count)
{
    MPI_Request request;
    MPI_Status status, *wanted = end == QUEUED ? IGNORE : &status;
    int is_done = 0;
    if (end == ORDINARY) {
        ASSERT_MPI(rank == 0 ? MPI_Send(buffer, count, MPI_INT, peer, 0, COMM)
                             : MPI_Recv(buffer, count, MPI_INT, peer, 0, COMM, wanted));
    } else {
        ASSERT_MPI(rank == 0 ? MPIX_Isend_enqueue(buffer, count, MPI_INT, peer, 0, COMM, &request)
                             : MPIX_Irecv_enqueue(buffer, count, MPI_INT, peer, 0, COMM, &request));
        for (int i = 0; end == TESTED_FIRST && !is_done && i < 20; i++) {
            usleep(100);
            ASSERT_MPI(MPI_Test(&request, &is_done, wanted));
        }
        /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it does not know these calls */
        ASSERT_MPI(end == AWAITED_BY_HOST ? MPI_Wait(&request, wanted)
                   : is_done              ? MPI_SUCCESS
                                          : MPIX_Wait_enqueue(&request, wanted));
        sync_lanes();
    }
    if (rank == 1 && wanted != IGNORE) {
        int received;
        MPI_Get_count(&status, MPI_INT, &received);
        ck_assert_int_eq(received, count);
    }
}

/* The sender overwrites its buffer as soon as it may. In the last rounds the receiver is late. */
START_TEST(every_kind_of_end_and_of_memory_meets_every_other)
{
    static const enum memory memories[] = {PLAIN, PLAIN, POOL, PINNED, PAGEABLE};
    enum end end = rank == 0 ? _i % ENDS : _i / ENDS;
    unsigned state = test_seed() * 100 + _i + rank * 50;
    for (int count = SHORT; count <= (int) LONG; count += LONG - SHORT) {
        size_t size = count * sizeof(int);
        int *buffer = allocate(memories[rand_r(&state) % 5], size);
        int *ramp = device_ramp(count + ROUNDS_TO_MAP + 2, 0);
        for (int round = 0; round < (count == SHORT ? 2 : ROUNDS_TO_MAP + 2); round++) {
            if (rank == 0) {
                ASSERT_AGATE(agate_copy(buffer, ramp + round, size));
            } else if (round == ROUNDS_TO_MAP + 1) {
                usleep(LATE_US);
            }
            pass(end, buffer, count);
            if (rank == 1) {
                assert_ramp(buffer, count, round);
            }
            ASSERT_AGATE(agate_fill(buffer, 0xff, size));
        }
    }
}
END_TEST

/* Its script has the data go to the pool, and to shared memory. */
START_TEST(long_sends_that_come_first_on_both_sides_are_moved_out)
{
    int *out = device_ramp(LONG, 0), *in = device_ramp(LONG, -1);
    int *ramp = device_ramp(LONG + 2 * ROUNDS_TO_MAP + 2, rank);
    for (int round = 0; round < 2 * ROUNDS_TO_MAP; round++) {
        ASSERT_AGATE(agate_copy_async(out, ramp + round, LONG * sizeof(int), STREAM));
        send_on(lanes, round % 2 ? BLOCKING : NONBLOCKING, out, LONG);
        ASSERT_AGATE(agate_fill_async(out, 0, LONG * sizeof(int), STREAM));
        receive_on(lanes, BLOCKING, in, LONG, IGNORE);
        sync_lanes();
        assert_ramp(in, LONG, peer + round);
    }
}
END_TEST

/* The first send is never awaited before the reply, which depends on it. */
START_TEST(long_send_moves_before_its_wait_is_reached)
{
    int *buffer = device_ramp(LONG, rank), *word = device_ramp(1, rank);
    for (int round = 0; round < 2 * ROUNDS_TO_MAP; round++) {
        MPI_Request request;
        if (rank == 0) {
            ASSERT_MPI(MPIX_Isend_enqueue(buffer, LONG, MPI_INT, peer, 0, COMM, &request));
            receive_on(lanes, BLOCKING, word, 1, IGNORE);
            ASSERT_MPI(MPIX_Wait_enqueue(&request, IGNORE));
        } else {
            receive_on(lanes, BLOCKING, buffer, LONG, IGNORE);
            send_on(lanes, BLOCKING, word, 1);
        }
    }
    sync_lanes();
    assert_ramp(buffer, LONG, 0);
    assert_ramp(word, 1, 1);
}
END_TEST

/* Its script gives the pool room for the channels of both sends, or of one. */
START_TEST(long_matched_sends_take_channels_and_else_stay_in_place)
{
    enum { PAIRS = 2, ROUNDS = 10 };
    int *out[PAIRS], *in[PAIRS], *ramp = device_ramp(LONG + ROUNDS + PAIRS + 1, rank);
    MPI_Request requests[2 * PAIRS];
    for (int i = 0; i < PAIRS; i++) {
        out[i] = device_ramp(LONG, 0);
        in[i] = device_ramp(LONG, -1);
        ASSERT_MPI(MPI_Send_init(out[i], LONG, MPI_INT, peer, i, COMM, &requests[i]));
        ASSERT_MPI(MPI_Recv_init(in[i], LONG, MPI_INT, peer, i, COMM, &requests[PAIRS + i]));
    }
    ASSERT_MPI(MPIX_Matchall(2 * PAIRS, requests));
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < PAIRS; i++) {
            ASSERT_AGATE(agate_copy_async(out[i], ramp + round + i, LONG * sizeof(int), STREAM));
        }
        ASSERT_MPI(MPIX_Startall_enqueue(2 * PAIRS, requests));
        ASSERT_MPI(MPIX_Waitall_enqueue(2 * PAIRS, requests, MPI_STATUSES_IGNORE));
        sync_lanes();
        for (int i = 0; i < PAIRS; i++) {
            assert_ramp(in[i], LONG, peer + round + i);
        }
    }
    for (int i = 0; i < 2 * PAIRS; i++) {
        ASSERT_MPI(MPI_Request_free(&requests[i]));
    }
}
END_TEST

/* Its script checks what is printed meanwhile. */
START_TEST(stream_that_has_stalled_still_goes_on)
{
    int *word = device_ramp(1, rank);
    for (int round = 0; round < 2; round++) {
        usleep(rank == 1 ? 500000 : 0);
        ASSERT_MPI(_i == 1 ? MPIX_Allreduce_enqueue(MPI_IN_PLACE, word, 1, MPI_INT, MPI_MAX, COMM)
                   : rank == 1 ? MPIX_Send_enqueue(word, 1, MPI_INT, peer, 42, COMM)
                               : MPIX_Recv_enqueue(word, 1, MPI_INT, peer, 42, COMM, IGNORE));
        sync_lanes();
    }
    assert_ramp(word, 1, 1);
}
END_TEST

/* The sender makes no call, and its library moves a long message only within one. */
START_TEST(progress_thread_moves_an_ordinary_message)
{
    int *host = allocate(PAGEABLE, LONG * sizeof *host);
    MPI_Request request;
    ASSERT_AGATE(agate_copy(host, device_ramp(LONG, rank), LONG * sizeof *host));
    ASSERT_MPI(MPIX_Start_progress_thread(lanes[0].handle));
    ASSERT_MPI(MPIX_Start_progress_thread(MPIX_STREAM_NULL));
    ASSERT_MPI(rank == 0 ? MPI_Isend(host, LONG, MPI_INT, peer, 0, WORLD, &request)
                         : MPI_Irecv(host, LONG, MPI_INT, peer, 0, WORLD, &request));
    MPI_Barrier(WORLD);
    for (int tries = 0; rank == 1 && __atomic_load_n(&host[LONG - 1], __ATOMIC_RELAXED) != LONG - 1;
         tries++) {
        ck_assert_int_lt(tries, 10000);
        usleep(1000);
    }
    ASSERT_MPI(MPI_Wait(&request, IGNORE));
    ASSERT_MPI(MPIX_Stop_progress_thread(MPIX_STREAM_NULL));
    ASSERT_MPI(MPIX_Stop_progress_thread(lanes[0].handle));
    assert_ramp(host, LONG, 0);
}
END_TEST

void add_stream_route_cases(Suite *suite)
{
    TCase *tests = scripted_lanes_case(suite, "ends");
    tcase_add_loop_test(tests, every_kind_of_end_and_of_memory_meets_every_other, 0,
                        ENDS * ENDS - 1);
    tcase_add_test(lanes_case(suite, "long-first"),
                   long_sends_that_come_first_on_both_sides_are_moved_out);
    tcase_add_test(lanes_case(suite, "long-early"), long_send_moves_before_its_wait_is_reached);
    tcase_add_test(lanes_case(suite, "long-matched"),
                   long_matched_sends_take_channels_and_else_stay_in_place);
    tcase_add_test(lanes_case(suite, "driven"), progress_thread_moves_an_ordinary_message);
    tests = scripted_lanes_case(suite, "stall");
    tcase_add_loop_test(tests, stream_that_has_stalled_still_goes_on, 0, 2);
}
