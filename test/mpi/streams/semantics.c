/* SPDX-License-Identifier: BSD-3-Clause */
/* Queued messages are MPI's own: in matching, in statuses, and in what may be freed when. */
#include "streams.h"

#include <stdlib.h>

enum { COUNT = 64 };

static void assert_status(const MPI_Status *status, int source, int tag, int count)
{
    int found, cancelled;
    MPI_Get_count(status, MPI_INT, &found);
    MPI_Test_cancelled(status, &cancelled);
    ck_assert_int_eq(status->MPI_SOURCE, source);
    ck_assert_int_eq(status->MPI_TAG, tag);
    ck_assert_int_eq(found, count);
    ck_assert(!cancelled);
}

START_TEST(short_message_fills_in_its_status_and_leaves_the_tail_alone)
{
    int *buffer = device_ramp(COUNT, rank * COUNT), sent = _i < WAYS ? 5 : 0;
    MPI_Status status;
    if (rank == 1) {
        send_on(lanes, _i % WAYS, buffer, sent);
        return;
    }
    receive_on(lanes, _i % WAYS, buffer, COUNT, &status);
    sync_lanes();
    assert_status(&status, 1, 0, sent);
    assert_ramp(buffer, sent, COUNT);
    assert_ramp(buffer + sent, COUNT - sent, sent);
}
END_TEST

START_TEST(queued_and_ordinary_calls_match_each_other_in_order)
{
    int *buffer = device_ramp(COUNT, rank * COUNT);
    MPI_Status status;
    if (rank == 1) {
        linger(STREAM);
        ASSERT_MPI(MPIX_Send_enqueue(buffer, 2, MPI_INT, peer, 7, COMM));
        sync_lanes();
        ASSERT_MPI(MPI_Send(buffer + 2, 3, MPI_INT, peer, 8, COMM));
        return;
    }
    ASSERT_MPI(MPI_Recv(buffer, COUNT, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, COMM, &status));
    assert_status(&status, 1, 7, 2);
    receive_on(lanes, BLOCKING, buffer + 2, COUNT - 2, &status);
    sync_lanes();
    assert_status(&status, 1, 8, 3);
    assert_ramp(buffer, 5, COUNT);
}
END_TEST

START_TEST(receive_is_posted_when_the_stream_gets_to_it)
{
    int *buffer = device_ramp(2, rank * COUNT);
    if (rank == 1) {
        ASSERT_MPI(MPI_Send(buffer, 1, MPI_INT, peer, 0, COMM));
        ASSERT_MPI(MPI_Send(buffer + 1, 1, MPI_INT, peer, 0, COMM));
        return;
    }
    close_gate();
    receive_on(lanes, BLOCKING, buffer + 1, 1, IGNORE);
    ASSERT_MPI(MPI_Probe(peer, 0, COMM, IGNORE));
    ASSERT_MPI(MPI_Recv(buffer, 1, MPI_INT, peer, 0, COMM, IGNORE));
    open_gate();
    sync_lanes();
    assert_ramp(buffer, 2, COUNT);
}
END_TEST

START_TEST(host_may_wait_for_a_queued_request_or_free_a_send)
{
    int *out = device_ramp(COUNT, rank), *in = device_ramp(2 * (size_t) COUNT, -1);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    linger(STREAM);
    ASSERT_MPI(MPIX_Irecv_enqueue(in, 2 * COUNT, MPI_INT, peer, 3, COMM, &requests[0]));
    ASSERT_MPI(MPIX_Isend_enqueue(out, COUNT, MPI_INT, peer, 3, COMM, &requests[1]));
    assert_error(MPI_Request_free(&requests[0]), MPI_ERR_REQUEST, "waited for");
    if (rank == 0) {
        ASSERT_MPI(MPI_Request_free(&requests[1]));
    }
    ASSERT_MPI(MPI_Waitall(2, requests, statuses));
    assert_status(&statuses[0], peer, 3, COUNT);
    assert_ramp(in, COUNT, peer);
    assert_ramp(in + COUNT, COUNT, COUNT - 1);
}
END_TEST

START_TEST(pairs_match_by_tag_and_with_the_rank_itself_and_with_no_rank)
{
    int *out = device_ramp(4, rank * 4), *in = device_ramp(4, -4);
    int peers[] = {peer, peer, rank, MPI_PROC_NULL};
    MPI_Request requests[8];
    MPI_Status statuses[8];
    for (int i = 0; i < 4; i++) {
        ASSERT_MPI(MPI_Send_init(out + i, 1, MPI_INT, peers[i], i, COMM, &requests[7 - i]));
        ASSERT_MPI(MPI_Recv_init(in + i, 1, MPI_INT, peers[i], i, COMM, &requests[i]));
    }
    ASSERT_MPI(MPIX_Matchall(8, requests));
    ASSERT_MPI(MPIX_Startall_enqueue(8, requests));
    ASSERT_MPI(MPIX_Waitall_enqueue(8, requests, statuses));
    sync_lanes();
    for (int i = 0; i < 3; i++) {
        assert_status(&statuses[i], peers[i], i, 1);
        ck_assert_int_eq(int_at(in + i), peers[i] * 4 + i);
    }
    assert_status(&statuses[3], MPI_PROC_NULL, MPI_ANY_TAG, 0);
    ck_assert_int_eq(int_at(in + 3), -1);
    for (int i = 0; i < 8; i++) {
        ASSERT_MPI(MPI_Request_free(&requests[i]));
    }
}
END_TEST

START_TEST(receive_from_no_rank_says_so)
{
    int *buffer = device_ramp(1, 5);
    MPI_Status status;
    ASSERT_MPI(MPIX_Recv_enqueue(buffer, 1, MPI_INT, MPI_PROC_NULL, 3, COMM, &status));
    sync_lanes();
    assert_status(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    assert_ramp(buffer, 1, 5);
}
END_TEST

START_TEST(send_may_name_its_data_by_address)
{
    int *out = allocate(_i ? PAGEABLE : PLAIN, COUNT * sizeof *out), *in = device_ramp(COUNT, rank);
    ASSERT_AGATE(agate_copy(out, in, COUNT * sizeof *out));
    MPI_Aint address;
    MPI_Datatype half;
    MPI_Get_address(out, &address);
    MPI_Type_create_hindexed_block(1, COUNT / 2, &address, MPI_INT, &half);
    MPI_Type_commit(&half);
    ASSERT_MPI(MPIX_Send_enqueue(MPI_BOTTOM, 2, half, peer, 0, COMM));
    MPI_Type_free(&half);
    receive_on(lanes, BLOCKING, in, COUNT, IGNORE);
    sync_lanes();
    assert_ramp(in, COUNT, peer);
}
END_TEST

/* On elements of which only every other int counts. */
static void add_alternate(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void) type;
    for (ptrdiff_t i = 0; i < *count; i++) {
        ((int *) inout)[2 * i] += ((int *) in)[2 * i];
    }
}

static int note_deletion(MPI_Datatype type, int key, void *is_deleted, void *extra)
{
    (void) type, (void) key, (void) extra;
    *(bool *) is_deleted = true;
    return MPI_SUCCESS;
}

/* A match is one of the calls that let go of what the streams have finished with. */
static void await_deletion(const bool *is_deleted)
{
    while (!*is_deleted) {
        MPI_Request request;
        ASSERT_MPI(MPI_Send_init(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, lanes[1].comm, &request));
        ASSERT_MPI(MPIX_Match(&request));
        ASSERT_MPI(MPI_Request_free(&request));
    }
}

START_TEST(type_operator_and_communicator_may_be_freed_before_the_stream_runs)
{
    int *out = device_ramp(COUNT, 100 * rank), *in = device_ramp(COUNT, 0);
    int *sum = device_ramp(COUNT, 0), *host = allocate(PAGEABLE, COUNT * sizeof *host);
    MPI_Datatype type, usurper;
    MPI_Op op, other_op;
    MPI_Request pair[2];
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type);
    MPI_Type_commit(&type);
    static bool is_deleted;
    int key, *mine = allocate(PAGEABLE, COUNT * sizeof *mine), *theirs = device_ramp(COUNT, 0);
    ASSERT_AGATE(agate_copy(mine, out, COUNT * sizeof *mine));
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, note_deletion, &key, NULL);
    MPI_Type_set_attr(type, key, &is_deleted);
    MPI_Op_create(add_alternate, true, &op);
    ASSERT_MPI(MPI_Send_init(out, 2, type, peer, 0, COMM, &pair[0]));
    ASSERT_MPI(MPI_Recv_init(in, 2, type, peer, 0, COMM, &pair[1]));
    ASSERT_MPI(MPIX_Matchall(2, pair));
    close_gate();
    ASSERT_MPI(MPIX_Allreduce_enqueue(out, sum, 2, type, op, COMM));
    ASSERT_MPI(MPIX_Send_enqueue(out, 2, type, peer, 0, COMM));
    ASSERT_MPI(MPIX_Recv_enqueue(host, 2, type, peer, 0, COMM, IGNORE));
    ASSERT_MPI(MPIX_Send_enqueue(mine, 2, type, peer, 0, COMM));
    ASSERT_MPI(MPIX_Recv_enqueue(theirs, 2, type, peer, 0, COMM, IGNORE));
    ASSERT_MPI(MPI_Type_free(&type));
    ASSERT_MPI(MPI_Op_free(&op));
    ASSERT_MPI(MPI_Comm_free(&COMM));
    MPI_Type_contiguous(7, MPI_CHAR, &usurper);
    MPI_Op_create((MPI_User_function *) (void (*)(void)) abort, true, &other_op);
    ASSERT_MPI(MPIX_Startall_enqueue(2, pair));
    ASSERT_MPI(MPIX_Waitall_enqueue(2, pair, MPI_STATUSES_IGNORE));
    ASSERT_MPI(MPI_Request_free(&pair[0]));
    ASSERT_MPI(MPI_Request_free(&pair[1]));
    bool was_deleted_early = is_deleted;
    open_gate();
    sync_lanes();
    ck_assert(!was_deleted_early);
    await_deletion(&is_deleted);
    MPI_Type_free_keyval(&key);
    ck_assert_int_eq(int_at(theirs + 2), 100 * peer + 2);
    ck_assert(int_at(sum) == 100 && int_at(sum + 1) == 1 && int_at(sum + 2) == 104);
    ck_assert(int_at(in + 1) == 1 && int_at(in + 2) == 100 * peer + 2);
    ck_assert_int_eq(host[2], 100 * peer + 2);
    MPI_Type_free(&usurper);
    MPI_Op_free(&other_op);
}
END_TEST

START_TEST(disconnect_sees_the_queued_messages_through)
{
    int *out = device_ramp(COUNT, rank), *in = device_ramp(COUNT, -1);
    linger(STREAM);
    send_on(lanes, BLOCKING, out, COUNT);
    receive_on(lanes, NONBLOCKING, in, COUNT, IGNORE);
    ASSERT_MPI(MPI_Comm_disconnect(&COMM));
    assert_ramp(in, COUNT, peer);
}
END_TEST

START_TEST(rank_without_a_device_stream_takes_part_by_ordinary_calls)
{
    MPIX_Stream handle = rank == 1 ? lanes[0].handle : MPIX_STREAM_NULL, found;
    struct lane mixed;
    int *buffer = device_ramp(COUNT, rank);
    if (rank == 0 && _i == 1) {
        ASSERT_MPI(MPIX_Stream_create(MPI_INFO_NULL, &handle));
    }
    ASSERT_MPI(MPIX_Stream_comm_create(WORLD, handle, &mixed.comm));
    MPI_Comm_set_errhandler(mixed.comm, MPI_ERRORS_RETURN);
    ASSERT_MPI(MPIX_Comm_get_stream(mixed.comm, 0, &found));
    ck_assert_int_eq(found, handle);
    if (rank == 1) {
        send_on(&mixed, BLOCKING, buffer, COUNT);
    } else {
        assert_error(MPIX_Recv_enqueue(buffer, COUNT, MPI_INT, peer, 0, mixed.comm, IGNORE),
                     MPI_ERR_COMM, "no device's stream");
        ASSERT_MPI(MPI_Recv(buffer, COUNT, MPI_INT, peer, 0, mixed.comm, IGNORE));
        assert_ramp(buffer, COUNT, 1);
    }
    MPI_Comm_free(&mixed.comm);
    if (rank == 0 && _i == 1) {
        ASSERT_MPI(MPIX_Stream_free(&handle));
    }
}
END_TEST

/* The sum is 1 + 1.5. */
START_TEST(allreduce_takes_halves_in_any_memory)
{
    static const uint16_t operands[2][2] = {{0x3c00, 0x3e00}, {0x3f80, 0x3fc0}};
    static const uint16_t sums[] = {0x4100, 0x4020};
    int kind = _i % 2;
    uint16_t *in = allocate(_i / 2 % 2 ? PAGEABLE : PLAIN, sizeof *in);
    uint16_t *out = allocate(_i / 4 ? PAGEABLE : PLAIN, sizeof *out), sum;
    ASSERT_AGATE(agate_copy(in, &operands[kind][rank], sizeof *in));
    ASSERT_MPI(
        MPIX_Allreduce_enqueue(in, out, 1, kind ? MPIX_BFLOAT16 : MPIX_C_FLOAT16, MPI_SUM, COMM));
    sync_lanes();
    ASSERT_AGATE(agate_copy(&sum, out, sizeof sum));
    ck_assert_uint_eq(sum, sums[kind]);
}
END_TEST

void add_semantics_cases(Suite *suite)
{
    TCase *tests = lanes_case(suite, "semantics");
    tcase_add_loop_test(tests, short_message_fills_in_its_status_and_leaves_the_tail_alone, 0,
                        2 * WAYS);
    tcase_add_test(tests, queued_and_ordinary_calls_match_each_other_in_order);
    tcase_add_test(tests, host_may_wait_for_a_queued_request_or_free_a_send);
    tcase_add_test(tests, pairs_match_by_tag_and_with_the_rank_itself_and_with_no_rank);
    tcase_add_test(tests, receive_from_no_rank_says_so);
    tcase_add_loop_test(tests, allreduce_takes_halves_in_any_memory, 0, 8);
    tcase_add_loop_test(tests, send_may_name_its_data_by_address, 0, 2);
    tcase_add_test(tests, disconnect_sees_the_queued_messages_through);
    tcase_add_loop_test(tests, rank_without_a_device_stream_takes_part_by_ordinary_calls, 0, 2);
    if (never_blocks) {
        tcase_add_test(tests, receive_is_posted_when_the_stream_gets_to_it);
        tcase_add_test(tests, type_operator_and_communicator_may_be_freed_before_the_stream_runs);
    }
}
