/* SPDX-License-Identifier: BSD-3-Clause */
/* Programs that would deadlock, or run out of something, if the layer were careless. */
#include "streams.h"

#include <unistd.h>

/* More than any library sends eagerly, and more than a kernel copies while it polls. */
enum { LARGE = 1 << 16, VAST = 5 << 18, SMALL = 100 };

static void match_both_ways(const struct lane *lane, const int *out, int *in, int count,
                            MPI_Request requests[2])
{
    ASSERT_MPI(MPI_Send_init(out, count, MPI_INT, peer, 0, lane->comm, &requests[0]));
    ASSERT_MPI(MPI_Recv_init(in, count, MPI_INT, peer, 0, lane->comm, &requests[1]));
    ASSERT_MPI(MPIX_Matchall(2, requests));
}

static void start_and_wait(MPI_Request *request)
{
    ASSERT_MPI(MPIX_Start_enqueue(request));
    ASSERT_MPI(MPIX_Wait_enqueue(request, IGNORE));
}

static void free_both(MPI_Request requests[2])
{
    ASSERT_MPI(MPI_Request_free(&requests[0]));
    ASSERT_MPI(MPI_Request_free(&requests[1]));
}

START_TEST(both_ranks_may_queue_their_sends_first)
{
    enum way way = _i % WAYS;
    int count = _i == MATCHED ? VAST : LARGE;
    int *out = allocate(_i < WAYS ? PLAIN : PAGEABLE, count * sizeof *out);
    int *in = device_ramp(count, rank);
    ASSERT_AGATE(agate_copy(out, in, count * sizeof *out));
    if (way == MATCHED) {
        MPI_Request requests[2];
        match_both_ways(lanes, out, in, count, requests);
        for (int i = 0; i < 4; i++) {
            start_and_wait(&requests[i / 2]);
        }
        free_both(requests);
    } else {
        send_on(lanes, way, out, count);
        receive_on(lanes, way, in, count, IGNORE);
    }
    sync_lanes();
    assert_ramp(in, count, peer);
}
END_TEST

/* Each rank's first stream waits for what the other's second sends. */
START_TEST(parked_stream_does_not_hold_up_another)
{
    int *out = device_ramp(SMALL, rank), *in = device_ramp(SMALL, -1);
    struct lane crossed[2];
    for (int i = 0; i < 2; i++) {
        ASSERT_MPI(MPIX_Stream_comm_create(WORLD, lanes[i ^ rank].handle, &crossed[i ^ rank].comm));
    }
    if (_i == MATCHED) {
        MPI_Request requests[2];
        ASSERT_MPI(MPI_Recv_init(in, SMALL, MPI_INT, peer, 0, crossed[0].comm, &requests[0]));
        ASSERT_MPI(MPI_Send_init(out, SMALL, MPI_INT, peer, 0, crossed[1].comm, &requests[1]));
        ASSERT_MPI(MPIX_Matchall(2, requests));
        start_and_wait(&requests[0]);
        start_and_wait(&requests[1]);
        free_both(requests);
    } else {
        receive_on(&crossed[0], _i, in, SMALL, IGNORE);
        send_on(&crossed[1], _i, out, SMALL);
    }
    MPI_Comm_free(&crossed[0].comm);
    MPI_Comm_free(&crossed[1].comm);
    sync_lanes();
    assert_ramp(in, SMALL, peer);
}
END_TEST

static void do_all_sorts(void)
{
    int *out = device_ramp(LARGE, rank), *in = device_ramp(LARGE, -1);
    allocate(PINNED, 1 << 20);
    ASSERT_MPI(
        MPI_Sendrecv(out, LARGE, MPI_INT, peer, 0, in, LARGE, MPI_INT, peer, 0, WORLD, IGNORE));
    assert_ramp(in, LARGE, peer);
    ASSERT_MPI(MPI_Allreduce(out, in, LARGE, MPI_INT, MPI_MAX, WORLD));
    assert_ramp(in, LARGE, 1);

    MPI_Datatype irregular;
    MPI_Type_indexed(3, (int[]){1, 2, 1}, (int[]){9, 0, 5}, MPI_INT, &irregular);
    MPI_Type_commit(&irregular);
    ASSERT_MPI(MPI_Sendrecv(out, 1, irregular, peer, 0, in, 4, MPI_INT, peer, 0, WORLD, IGNORE));
    MPI_Type_free(&irregular);
    ck_assert_int_eq(int_at(in), 9 + peer);

    if (rank == 0) {
        send_on(&lanes[1], MATCHED, out, SMALL);
    } else {
        receive_on(&lanes[1], MATCHED, in, SMALL, IGNORE);
    }
    ASSERT_AGATE(agate_stream_sync(lanes[1].stream));
    MPI_Barrier(WORLD);
}

START_TEST(other_calls_work_while_a_stream_waits_for_a_message)
{
    int *buffer = device_ramp(SMALL, rank);
    MPI_Request requests[2];
    if (_i == MATCHED) {
        match_both_ways(lanes, buffer, buffer, SMALL, requests);
    }
    for (int turn = 0; turn < 2; turn++) {
        if (turn == 1) {
            do_all_sorts();
        }
        if (turn == rank && _i == MATCHED) {
            start_and_wait(&requests[peer]);
        } else if (turn == rank && rank == 0) {
            receive_on(lanes, _i, buffer, SMALL, IGNORE);
        } else if (turn == rank) {
            send_on(lanes, _i, buffer, SMALL);
        }
    }
    sync_lanes();
    assert_ramp(buffer, SMALL, 1);
    if (_i == MATCHED) {
        free_both(requests);
    }
}
END_TEST

/* Rank 0's stream waits for a peer that first wants an ordinary message, which only the sender's
 * library can finish. The helper has nothing in hand meanwhile. */
START_TEST(ordinary_send_moves_while_the_host_waits_for_a_stream)
{
    int *word = device_ramp(1, rank), *host = allocate(PAGEABLE, VAST * sizeof *host);
    MPI_Request pair[2], requests[2];
    match_both_ways(lanes, word, word, 1, pair);
    if (rank == 1) {
        ASSERT_MPI(MPI_Recv(host, VAST, MPI_INT, peer, 1, COMM, IGNORE));
        start_and_wait(&pair[0]);
        receive_on(lanes, BLOCKING, word, 1, IGNORE);
    } else {
        start_and_wait(&pair[1]);
        ASSERT_MPI(MPIX_Isend_enqueue(word, 1, MPI_INT, peer, 0, COMM, &requests[0]));
        ASSERT_MPI(MPI_Isend(host, VAST, MPI_INT, peer, 1, COMM, &requests[1]));
        if (_i == 1) {
            ASSERT_MPI(MPIX_Wait_enqueue(&requests[0], IGNORE));
            ASSERT_MPI(MPIX_Stream_free(&lanes[0].handle));
        }
        MPI_Status statuses[2];
        ASSERT_MPI(MPI_Waitall(2, requests, statuses));
    }
    free_both(pair);
    sync_lanes();
    assert_ramp(word, 1, 1);
}
END_TEST

START_TEST(ten_thousand_queued_messages_arrive_in_order)
{
    enum { MANY = 10000 };
    static MPI_Request requests[MANY];
    int *buffer = device_ramp(MANY, rank * MANY);
    for (int i = 0; i < MANY; i++) {
        ASSERT_MPI(rank ? MPIX_Isend_enqueue(buffer + i, 1, MPI_INT, peer, 0, COMM, requests + i)
                        : MPIX_Irecv_enqueue(buffer + i, 1, MPI_INT, peer, 0, COMM, requests + i));
    }
    ASSERT_MPI(MPIX_Waitall_enqueue(MANY, requests, MPI_STATUSES_IGNORE));
    sync_lanes();
    assert_ramp(buffer, MANY, MANY);
}
END_TEST

START_TEST(sender_far_ahead_overwrites_no_message)
{
    enum { ROUNDS = 40 };
    int *ramp = device_ramp(ROUNDS, rank * ROUNDS), *word = device_ramp(1, 0);
    MPI_Request requests[2];
    match_both_ways(lanes, word, word, 1, requests);
    for (int i = 0; i < ROUNDS; i++) {
        if (rank == 1) {
            ASSERT_AGATE(agate_copy_async(word, ramp + i, sizeof *word, STREAM));
            start_and_wait(&requests[0]);
        } else {
            linger(STREAM);
            start_and_wait(&requests[1]);
            ASSERT_AGATE(agate_copy_async(ramp + i, word, sizeof *word, STREAM));
            ASSERT_AGATE(agate_stream_sync(STREAM));
        }
    }
    free_both(requests);
    sync_lanes();
    assert_ramp(ramp, ROUNDS, ROUNDS);
}
END_TEST

/* Rank 1 goes straight to MPI_Finalize, having waited for nothing and freed nothing. */
START_TEST(finalize_sees_the_queued_sends_through)
{
    int *buffer = device_ramp(LARGE, rank), *other = device_ramp(LARGE, rank);
    MPI_Request requests[3];
    match_both_ways(lanes, buffer, buffer, LARGE, requests);
    if (rank == 1) {
        ASSERT_MPI(MPIX_Start_enqueue(&requests[0]));
        ASSERT_MPI(MPIX_Isend_enqueue(other, LARGE, MPI_INT, peer, 0, COMM, &requests[2]));
        ASSERT_MPI(MPIX_Irecv_enqueue(NULL, 0, MPI_INT, peer, 0, COMM, &requests[2]));
        _exit(MPI_Finalize());
    }
    usleep(100000);
    start_and_wait(&requests[1]);
    receive_on(lanes, BLOCKING, other, LARGE, IGNORE);
    sync_lanes();
    assert_ramp(buffer, LARGE, 1);
    assert_ramp(other, LARGE, 1);
    _exit(MPI_Finalize());
}
END_TEST

/* Its script gives it room for only a few pairs, and checks that none fell back. The proxy thread
 * retires them, so each round has a message that makes it run, however busy the cores are. */
START_TEST(freed_pairs_give_their_memory_back)
{
    enum { COUNT = 1 << 16 };
    int *buffer = device_ramp(COUNT, rank), *word = device_ramp(1, rank);
    for (int i = 0; i < 80; i++) {
        if (rank == 0) {
            receive_on(lanes, MATCHED, buffer, COUNT, IGNORE);
        } else {
            send_on(lanes, MATCHED, buffer, COUNT);
        }
        send_on(lanes, BLOCKING, word, 1);
        receive_on(lanes, BLOCKING, word, 1, IGNORE);
        sync_lanes();
    }
    assert_ramp(buffer, COUNT, 1);
}
END_TEST

/* Nothing is unmapped while a stream may be waiting, and the program does not say when a vendor's
 * stream has passed its waits. */
START_TEST(memory_that_a_peer_frees_is_unmapped_once_the_stream_is_through)
{
    enum { SIZE = 64 << 20, SENT = 8 << 20 };
    int *word = device_ramp(1, rank);
    void *memory;
    size_t before, mapped;
    rank == 0 ? send_on(lanes, _i, word, 1) : receive_on(lanes, _i, word, 1, IGNORE);
    sync_lanes();
    ASSERT_AGATE(agate_mapping_trim(false, &before));
    ASSERT_AGATE(agate_mem_alloc(device, SIZE, &memory));
    for (int round = 0; round < ROUNDS_TO_MAP; round++) {
        MPI_Request request = MPI_REQUEST_NULL;
        ASSERT_MPI(rank == 0 ? MPI_Isend(memory, SENT, MPI_BYTE, peer, 0, COMM, &request)
                             : MPI_Recv(memory, SENT, MPI_BYTE, peer, 0, COMM, IGNORE));
        ASSERT_MPI(MPI_Barrier(WORLD));
        ASSERT_MPI(MPI_Wait(&request, IGNORE));
    }
    ASSERT_AGATE(agate_mem_free(memory));
    ASSERT_MPI(MPI_Barrier(WORLD));
    for (int tries = 0;
         agate_mapping_trim(false, &mapped) == AGATE_SUCCESS && mapped >= before + SIZE; tries++) {
        ck_assert_int_lt(tries, 500);
        ASSERT_MPI(MPI_Iprobe(peer, 0, WORLD, &(int){0}, IGNORE));
        usleep(10000);
    }
}
END_TEST

void add_progress_cases(Suite *suite)
{
    TCase *tests = lanes_case(suite, "progress");
    tcase_add_loop_test(tests, both_ranks_may_queue_their_sends_first, 0, 2 * WAYS);
    tcase_add_test(tests, sender_far_ahead_overwrites_no_message);
    if (never_blocks) {
        tcase_add_loop_test(tests, parked_stream_does_not_hold_up_another, 0, WAYS);
        tcase_add_loop_test(tests, other_calls_work_while_a_stream_waits_for_a_message, 0, WAYS);
        tcase_add_loop_test(tests, ordinary_send_moves_while_the_host_waits_for_a_stream, 0, 2);
    }
    tcase_add_loop_test(lanes_case(suite, "ordinary"),
                        memory_that_a_peer_frees_is_unmapped_once_the_stream_is_through, 0, WAYS);
    tests = scripted_lanes_case(suite, "many");
    tcase_add_test(tests, ten_thousand_queued_messages_arrive_in_order);
    tests = scripted_lanes_case(suite, "finalize");
    tcase_add_test(tests, finalize_sees_the_queued_sends_through);
    tests = scripted_lanes_case(suite, "reuse");
    tcase_add_test(tests, freed_pairs_give_their_memory_back);
}
