/* SPDX-License-Identifier: BSD-3-Clause */
/* What may happen between the start of a request and its completion. */
#include "behaviour.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static MPI_Datatype every_other(int count)
{
    MPI_Datatype type;
    ASSERT_MPI(MPI_Type_vector(count, 1, 2, MPI_INT, &type));
    ASSERT_MPI(MPI_Type_commit(&type));
    return type;
}

START_TEST(interleaved_receives_keep_out_of_each_others_gaps)
{
    int *in = device_ramp(200, -500), *out = device_ramp(200, 0);
    MPI_Datatype type = every_other(100);
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++) {
        ASSERT_MPI(MPI_Irecv(in + i, 1, type, peer, i, WORLD, &requests[i]));
    }
    for (int i = 0; i < 2; i++) {
        ASSERT_MPI(MPI_Send(out + i, 1, type, peer, i, WORLD));
        ASSERT_MPI(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
    }
    assert_ramp(in, 200, 0);
    MPI_Type_free(&type);
}
END_TEST

START_TEST(the_tail_after_a_short_message_is_not_written)
{
    int *in = device_ramp(100, 0);
    MPI_Request request;
    ASSERT_MPI(MPI_Irecv(in, 100, MPI_INT, peer, 0, WORLD, &request));
    ASSERT_AGATE(agate_copy(in + 10, device_ramp(90, 7010), 90 * sizeof(int)));
    ASSERT_MPI(MPI_Send(device_ramp(10, 7000), 10, MPI_INT, peer, 0, WORLD));
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    assert_ramp(in, 100, 7000);
}
END_TEST

START_TEST(gaps_between_the_blocks_of_a_collective_are_not_written)
{
    int *in = device_ramp(30, -100);
    MPI_Request request;
    ASSERT_MPI(MPI_Iallgatherv(device_ramp(10, 20 * rank), 10, MPI_INT, in, (int[]){10, 10},
                               (int[]){0, 20}, MPI_INT, WORLD, &request));
    ASSERT_AGATE(agate_copy(in + 10, device_ramp(10, 10), 10 * sizeof(int)));
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    assert_ramp(in, 30, 0);
}
END_TEST

START_TEST(the_type_and_the_communicator_may_be_freed_first)
{
    enum { COUNT = 50000 };
    int *in = device_ramp(2 * COUNT, 0), *out = device_ramp(2 * COUNT, 1000);
    MPI_Datatype type = every_other(COUNT);
    MPI_Comm comm;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    ASSERT_MPI(MPI_Comm_dup(WORLD, &comm));
    ASSERT_MPI(MPI_Irecv(in, 1, type, peer, 0, comm, &requests[0]));
    ASSERT_MPI(MPI_Isend(out, 1, type, peer, 0, comm, &requests[1]));
    ASSERT_MPI(MPI_Type_free(&type));
    ASSERT_MPI(MPI_Comm_free(&comm));
    ASSERT_MPI(MPI_Waitall(2, requests, statuses));
    ck_assert_int_eq(int_at(in + 2 * COUNT - 2), 1000 + 2 * COUNT - 2);
    ck_assert_int_eq(int_at(in + 2 * COUNT - 3), 2 * COUNT - 3);
}
END_TEST

START_TEST(a_type_handle_that_is_reused_gets_its_new_layout)
{
    for (int stride = 2; stride < 6; stride++) {
        int *out = device_ramp(10, 0), in[2];
        MPI_Datatype type;
        ASSERT_MPI(MPI_Type_vector(2, 1, stride, MPI_INT, &type));
        ASSERT_MPI(MPI_Type_commit(&type));
        ASSERT_MPI(
            MPI_Sendrecv(out, 1, type, peer, 0, in, 2, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE));
        ck_assert_int_eq(in[1], stride);
        ASSERT_MPI(MPI_Type_free(&type));
    }
}
END_TEST

/* Small sends complete at once, and the libraries give them all one handle. */
START_TEST(thousands_of_requests_may_be_open)
{
    enum { COUNT = 2000 };
    int *in = device_ramp(COUNT, -COUNT), *out = device_ramp(COUNT, 0);
    static MPI_Request requests[2 * COUNT];
    static MPI_Status statuses[2 * COUNT];
    for (int i = 0; i < COUNT; i++) {
        ASSERT_MPI(MPI_Irecv(in + i, 1, MPI_INT, peer, 0, WORLD, &requests[i]));
        ASSERT_MPI(MPI_Isend(out + i, 1, MPI_INT, peer, 0, WORLD, &requests[COUNT + i]));
    }
    ASSERT_MPI(MPI_Waitall(2 * COUNT, requests, statuses));
    assert_ramp(in, COUNT, 0);

    /* Tests of them all say no until the last has come, wherever in the array that is. */
    int done = 0;
    for (int i = 0; i < COUNT; i++) {
        ASSERT_MPI(MPI_Irecv(in + i, 1, MPI_INT, rank, i, WORLD, &requests[i]));
    }
    for (int i = 0; i < COUNT; i++) {
        int next = (i + COUNT / 2) % COUNT, value = next + 5;
        ASSERT_MPI(MPI_Testall(COUNT, requests, &done, statuses));
        ck_assert(!done && requests[COUNT / 2] != MPI_REQUEST_NULL);
        ASSERT_MPI(MPI_Send(&value, 1, MPI_INT, rank, next, WORLD));
    }
    while (!done) {
        ASSERT_MPI(MPI_Testall(COUNT, requests, &done, statuses));
    }
    assert_ramp(in, COUNT, 5);
}
END_TEST

/* The layer looks first at the request after the last that completed, which may be any of these. */
START_TEST(any_of_a_long_array_follows_its_order_past_requests_that_are_not_complete)
{
    enum { COUNT = 600, LATE = 1, NONE = 3, INACTIVE = 5, KINDS = 7 };
    int *in = device_ramp(COUNT, -COUNT), *out = device_ramp(COUNT, 0), index, flag;
    MPI_Request requests[COUNT];
    MPI_Status status;
    for (int i = 0; i < COUNT; i++) {
        requests[i] = MPI_REQUEST_NULL;
        if (i % KINDS != NONE) {
            ASSERT_MPI((i % KINDS == INACTIVE ? MPI_Recv_init : MPI_Irecv)(in + i, 1, MPI_INT, rank,
                                                                           i, WORLD, &requests[i]));
        }
    }
    for (int turn = 0; turn < 2 * COUNT; turn++) {
        int i = turn % COUNT, kind = i % KINDS;
        if (kind == NONE || kind == INACTIVE || (kind == LATE) != (turn >= COUNT)) {
            continue;
        }
        ASSERT_MPI(MPI_Send(i % 3 ? &i : out + i, 1, MPI_INT, rank, i, WORLD));
        for (flag = 0; !flag; flag |= i % 2) {
            ASSERT_MPI(i % 2 ? MPI_Waitany(COUNT, requests, &index, &status)
                             : MPI_Testany(COUNT, requests, &index, &flag, &status));
        }
        ck_assert(index == i && status.MPI_TAG == i && int_at(in + i) == i);
        ck_assert(requests[i] == MPI_REQUEST_NULL);
    }
    for (int i = INACTIVE; i < COUNT; i += KINDS) {
        ASSERT_MPI(MPI_Request_free(&requests[i]));
    }
}
END_TEST

/* Among null and inactive requests, and in an order that is not the array's. */
START_TEST(any_of_a_long_array_is_reported_once_and_with_its_data)
{
    enum { COUNT = 300, STEP = 77, INACTIVE = 2, NONE = 3, KINDS = 5 };
    int *in = device_ramp(COUNT, -COUNT), *out = device_ramp(COUNT, 0), index, flag;
    MPI_Request requests[COUNT];
    MPI_Status status;
    for (int i = 0; i < COUNT; i++) {
        requests[i] = MPI_REQUEST_NULL;
        if (i % KINDS != NONE) {
            ASSERT_MPI((i % KINDS == INACTIVE ? MPI_Recv_init : MPI_Irecv)(in + i, 1, MPI_INT, rank,
                                                                           i, WORLD, &requests[i]));
        }
    }
    for (int i = 0, next = 0; i < COUNT; i++, next = (next + STEP) % COUNT) {
        if (next % KINDS == INACTIVE || next % KINDS == NONE) {
            continue;
        }
        ASSERT_MPI(MPI_Testany(COUNT, requests, &index, &flag, &status));
        ck_assert(!flag && index == MPI_UNDEFINED);
        ASSERT_MPI(MPI_Send(i % 2 ? out + next : &next, 1, MPI_INT, rank, next, WORLD));
        ASSERT_MPI(MPI_Waitany(COUNT, requests, &index, &status));
        ck_assert_int_eq(index, next);
        ck_assert_int_eq(status.MPI_TAG, next);
        ck_assert_int_eq(int_at(in + next), next);
        ck_assert(requests[next] == MPI_REQUEST_NULL);
    }
    ASSERT_MPI(MPI_Testany(COUNT, requests, &index, &flag, &status));
    ck_assert(flag && index == MPI_UNDEFINED);
    ASSERT_MPI(MPI_Waitany(COUNT, requests, &index, &status));
    ck_assert(index == MPI_UNDEFINED && status.MPI_TAG == MPI_ANY_TAG);

    ASSERT_MPI(MPI_Irecv(in, 1, MPI_INT, peer, 0, WORLD, &requests[COUNT - 1]));
    ASSERT_MPI(MPI_Send(out, 2, MPI_INT, peer, 0, WORLD));
    assert_error(MPI_Waitany(COUNT, requests, &index, &status), MPI_ERR_TRUNCATE, "");
    ck_assert_int_eq(index, COUNT - 1);
    for (int i = INACTIVE; i < COUNT; i += KINDS) {
        ASSERT_MPI(MPI_Request_free(&requests[i]));
    }
}
END_TEST

/* In a short array and in one that is searched, beside a receive that is still pending. */
START_TEST(a_wait_for_any_reports_a_truncated_persistent_receive)
{
    enum { LONG = 100 };
    int count = _i % 2 ? LONG : 2, host[3] = {0}, index;
    int *in = _i / 2 ? device_ramp(3, 0) : host, out[2] = {1, 2};
    MPI_Request requests[LONG];
    for (int i = 0; i < count; i++) {
        requests[i] = MPI_REQUEST_NULL;
    }
    ASSERT_MPI(MPI_Irecv(in, 1, MPI_INT, peer, 0, WORLD, &requests[0]));
    ASSERT_MPI(MPI_Recv_init(in + 1, 1, MPI_INT, peer, 1, WORLD, &requests[count - 1]));
    ASSERT_MPI(MPI_Start(&requests[count - 1]));
    ASSERT_MPI(MPI_Barrier(WORLD));
    ASSERT_MPI(MPI_Send(out, 2, MPI_INT, peer, 1, WORLD));
    assert_error(MPI_Waitany(count, requests, &index, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, "");
    ck_assert_int_eq(index, count - 1);
    if (requests[index] != MPI_REQUEST_NULL) {
        ASSERT_MPI(MPI_Request_free(&requests[index]));
    }
    ASSERT_MPI(MPI_Barrier(WORLD));
    ASSERT_MPI(MPI_Send(out, 1, MPI_INT, peer, 0, WORLD));
    ASSERT_MPI(MPI_Waitany(count, requests, &index, MPI_STATUS_IGNORE));
    ck_assert(index == 0 && int_at(in) == 1);
}
END_TEST

/* The message comes only once the other rank's part of the write is done. */
START_TEST(a_collective_write_goes_on_while_a_receive_is_awaited_with_it)
{
    enum { COUNT = 1024 };
    static int data[COUNT];
    char path[] = "/tmp/agate-write-XXXXXX";
    int message = rank, done = 0;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_File file;
    MPI_Info info;
    ck_assert(rank != 0 || close(mkstemp(path)) == 0);
    ASSERT_MPI(MPI_Bcast(path, sizeof path, MPI_CHAR, 0, WORLD));
    ASSERT_MPI(MPI_Info_create(&info));
    ASSERT_MPI(MPI_Info_set(info, "romio_cb_write", "enable"));
    ASSERT_MPI(MPI_File_open(WORLD, path, MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, info, &file));
    ASSERT_MPI(MPI_Info_free(&info));
    ASSERT_MPI(MPI_File_iwrite_at_all(file, rank * (MPI_Offset) sizeof data, data, COUNT, MPI_INT,
                                      &requests[0]));
    if (rank == 1) {
        ASSERT_MPI(MPI_Wait(&requests[0], statuses));
        ASSERT_MPI(MPI_Send(&message, 1, MPI_INT, peer, 0, WORLD));
    } else {
        ASSERT_MPI(MPI_Irecv(&message, 1, MPI_INT, peer, 0, WORLD, &requests[1]));
        while (_i == 1 && !done) {
            ASSERT_MPI(MPI_Testall(2, requests, &done, statuses));
        }
        ASSERT_MPI(MPI_Waitall(2, requests, statuses));
    }
    ck_assert(message == 1 && requests[0] == MPI_REQUEST_NULL);
    ASSERT_MPI(MPI_File_close(&file));
}
END_TEST

START_TEST(only_a_persistent_request_can_be_started)
{
    int *in = device_ramp(4, 0);
    MPI_Request request;
    ASSERT_MPI(MPI_Isend(device_ramp(4, 8), 4, MPI_INT, peer, 0, WORLD, &request));
    int error_class;
    ASSERT_MPI(MPI_Error_class(MPI_Start(&request), &error_class));
    ck_assert_int_eq(error_class, MPI_ERR_REQUEST);
    ASSERT_MPI(MPI_Recv(in, 4, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    assert_ramp(in, 4, 8);
}
END_TEST

/* Collectives may share a handle too, if they have nobody to wait for. */
START_TEST(collectives_that_finish_at_once_each_deliver)
{
    int *in = device_ramp(4, -9), *out = device_ramp(4, 0);
    MPI_Request requests[4];
    for (int i = 0; i < 4; i++) {
        ASSERT_MPI(
            MPI_Iallreduce(out + i, in + i, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF, &requests[i]));
    }
    for (int i = 0; i < 4; i++) {
        ASSERT_MPI(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
        ck_assert_int_eq(int_at(in + i), i);
    }
}
END_TEST

START_TEST(a_freed_receive_is_delivered_before_a_later_completion)
{
    int *in = device_ramp(10, 0), token = 0;
    MPI_Request request;
    if (_i == 0) {
        ASSERT_MPI(MPI_Irecv(in, 10, MPI_INT, peer, 0, WORLD, &request));
    } else {
        ASSERT_MPI(MPI_Recv_init(in, 10, MPI_INT, peer, 0, WORLD, &request));
        ASSERT_MPI(MPI_Start(&request));
    }
    ASSERT_MPI(MPI_Request_free(&request));
    ck_assert(request == MPI_REQUEST_NULL);
    if (rank == 0) {
        ASSERT_MPI(MPI_Ssend(device_ramp(10, 70), 10, MPI_INT, peer, 0, WORLD));
        ASSERT_MPI(MPI_Send(&token, 1, MPI_INT, peer, 1, WORLD));
    }
    ASSERT_MPI(MPI_Recv(&token, 1, MPI_INT, peer, 1, WORLD, MPI_STATUS_IGNORE));
    assert_ramp(in, 10, 70);
    if (rank == 1) {
        ASSERT_MPI(MPI_Ssend(device_ramp(10, 70), 10, MPI_INT, peer, 0, WORLD));
        ASSERT_MPI(MPI_Send(&token, 1, MPI_INT, peer, 1, WORLD));
    }
}
END_TEST

START_TEST(data_seen_by_get_status_is_not_delivered_again)
{
    int *in = device_ramp(10, 0), done = 0;
    MPI_Request request;
    ASSERT_MPI(MPI_Irecv(in, 10, MPI_INT, peer, 0, WORLD, &request));
    ASSERT_MPI(MPI_Send(device_ramp(10, 70), 10, MPI_INT, peer, 0, WORLD));
    while (!done) {
        ASSERT_MPI(MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE));
    }
    assert_ramp(in, 10, 70);
    ASSERT_AGATE(agate_copy(in, device_ramp(10, 500), 10 * sizeof(int)));
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    assert_ramp(in, 10, 500);
}
END_TEST

START_TEST(one_truncated_receive_does_not_lose_the_others)
{
    int *in = device_ramp(30, -100), *out = device_ramp(30, 0);
    MPI_Request requests[3];
    MPI_Status statuses[3];
    for (int i = 0; i < 3; i++) {
        ASSERT_MPI(MPI_Irecv(in + 10 * i, i == 1 ? 5 : 10, MPI_INT, peer, i, WORLD, &requests[i]));
    }
    ASSERT_MPI(MPI_Barrier(WORLD));
    for (int i = 0; i < 3; i++) {
        ASSERT_MPI(MPI_Send(out + 10 * i, 10, MPI_INT, peer, i, WORLD));
    }
    /* With threads, Open MPI's Waitall can hang on a request that has failed already. */
    int error = MPI_SUCCESS;
    for (int done = 0; !done && error == MPI_SUCCESS;) {
        error = MPI_Testall(3, requests, &done, statuses);
    }
    assert_error(error, MPI_ERR_IN_STATUS, "");
    assert_error(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE, "");
    /* Some may be left: in MPICH 5, the failed one too. */
    ASSERT_MPI(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_Wait(&requests[2], MPI_STATUS_IGNORE));
    if (requests[1] != MPI_REQUEST_NULL) {
        assert_error(MPI_Wait(&requests[1], MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, "");
    }
    assert_ramp(in, 10, 0);
    assert_ramp(in + 15, 5, -85);
    assert_ramp(in + 20, 10, 20);
}
END_TEST

START_TEST(a_truncated_receive_holds_nothing_of_an_earlier_message)
{
    enum { ROOM = 4, SENT = 2 * ROOM, BEFORE = -100, EARLIER = 700, LATER = 20 };
    int *earlier = device_ramp(SENT, 0), *in = device_ramp(SENT, BEFORE), got[SENT], out[SENT];
    MPI_Request request;
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < SENT; i++) {
            out[i] = (round ? LATER : EARLIER) + i;
        }
        ASSERT_MPI(MPI_Irecv(round ? in : earlier, round ? ROOM : SENT, MPI_INT, peer, 0, WORLD,
                             &request));
        ASSERT_MPI(MPI_Barrier(WORLD));
        ASSERT_MPI(MPI_Send(out, SENT, MPI_INT, peer, 0, WORLD));
        ck_assert_int_eq(MPI_Wait(&request, MPI_STATUS_IGNORE) != MPI_SUCCESS, round);
    }
    ASSERT_AGATE(agate_copy(got, in, sizeof got));
    for (int i = 0; i < SENT; i++) {
        ck_assert_msg(got[i] == BEFORE + i || (i < ROOM && got[i] == LATER + i), "element %d is %d",
                      i, got[i]);
    }
}
END_TEST

/* Open MPI replaces the request when the previous message is still on its way. */
START_TEST(a_persistent_buffered_send_may_run_ahead_of_its_receiver)
{
    enum { COUNT = 100000, ROUNDS = 3 };
    int size = ROUNDS * (COUNT * (int) sizeof(int) + MPI_BSEND_OVERHEAD);
    int *data = device_ramp(COUNT, 0);
    void *attached = malloc(size);
    MPI_Request request;
    ASSERT_MPI(MPI_Buffer_attach(attached, size));
    ASSERT_MPI(MPI_Bsend_init(data, COUNT, MPI_INT, peer, 0, WORLD, &request));
    for (int round = 0; round < ROUNDS; round++) {
        ASSERT_AGATE(agate_copy(data, device_ramp(COUNT, round), COUNT * sizeof(int)));
        ASSERT_MPI(MPI_Start(&request));
        ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    ASSERT_MPI(MPI_Request_free(&request));
    for (int round = 0; round < ROUNDS; round++) {
        ASSERT_MPI(MPI_Recv(data, COUNT, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE));
        assert_ramp(data, COUNT, round);
    }
    ASSERT_MPI(MPI_Buffer_detach(&attached, &size));
    free(attached);
}
END_TEST

START_TEST(a_send_follows_the_work_on_the_default_stream)
{
    int *data = device_ramp(1000, 0), *in = device_ramp(1000, 0);
    agate_stream_t *stream;
    ASSERT_AGATE(agate_stream_default(device, &stream));
    ASSERT_AGATE(agate_copy_async(data, device_ramp(1000, 44), 1000 * sizeof(int), stream));
    ASSERT_MPI(MPI_Sendrecv(data, 1000, MPI_INT, peer, 0, in, 1000, MPI_INT, peer, 0, WORLD,
                            MPI_STATUS_IGNORE));
    assert_ramp(in, 1000, 44);
    ASSERT_AGATE(agate_stream_destroy(stream));
}
END_TEST

#ifdef OPEN_MPI /* MPICH overruns the target, or aborts, on host memory too. */
START_TEST(the_tail_after_a_short_one_sided_read_is_not_written)
{
    int *got = device_ramp(4, 100), *fetched = device_ramp(4, 100), *exposed;
    MPI_Win window;
    ASSERT_MPI(MPI_Win_allocate(sizeof(int[2]), 1, MPI_INFO_NULL, WORLD, &exposed, &window));
    exposed[0] = 7;
    exposed[1] = 8;
    ASSERT_MPI(MPI_Win_fence(0, window));
    ASSERT_MPI(MPI_Get(got, 4, MPI_INT, peer, 0, 2, MPI_INT, window));
    ASSERT_MPI(MPI_Get_accumulate(NULL, 0, MPI_INT, fetched, 4, MPI_INT, peer, 0, 2, MPI_INT,
                                  MPI_NO_OP, window));
    ASSERT_MPI(MPI_Win_fence(0, window));
    assert_ramp(got, 2, 7);
    assert_ramp(got + 2, 2, 102);
    assert_ramp(fetched, 2, 7);
    assert_ramp(fetched + 2, 2, 102);
    ASSERT_MPI(MPI_Win_free(&window));
}
END_TEST
#else /* Open MPI 4 crashes on such a graph. */
START_TEST(the_block_of_a_null_neighbor_in_a_graph_is_not_written)
{
    int *in = device_ramp(4, 100), neighbors[] = {MPI_PROC_NULL, peer}, weights[] = {1, 1};
    MPI_Comm graph;
    ASSERT_MPI(MPI_Dist_graph_create_adjacent(WORLD, 2, neighbors, weights, 2, neighbors, weights,
                                              MPI_INFO_NULL, 0, &graph));
    ASSERT_MPI(MPI_Neighbor_alltoall(device_ramp(4, 0), 2, MPI_INT, in, 2, MPI_INT, graph));
    assert_ramp(in, 2, 100);
    assert_ramp(in + 2, 2, 2);
    ASSERT_MPI(MPI_Comm_free(&graph));
}
END_TEST
#endif

static int query_nothing(void *state, MPI_Status *status)
{
    (void) state, (void) status;
    return MPI_SUCCESS;
}

static int count_free(void *frees)
{
    ++*(int *) frees;
    return MPI_SUCCESS;
}

static int cancel_nothing(void *state, int is_complete)
{
    (void) state, (void) is_complete;
    return MPI_SUCCESS;
}

START_TEST(a_freed_generalized_request_is_released_as_it_completes)
{
    int frees = 0;
    MPI_Request staged, generalized;
    ASSERT_MPI(MPI_Irecv(device_ramp(1, 0), 1, MPI_INT, rank, 0, WORLD, &staged));
    ASSERT_MPI(MPI_Grequest_start(query_nothing, count_free, cancel_nothing, &frees, &generalized));
    ASSERT_MPI(MPI_Request_free(&(MPI_Request){generalized}));
    ASSERT_MPI(MPI_Grequest_complete(generalized));
    ck_assert_int_eq(frees, 1);
    ASSERT_MPI(MPI_Send(&frees, 1, MPI_INT, rank, 0, WORLD));
    ASSERT_MPI(MPI_Wait(&staged, MPI_STATUS_IGNORE));
}
END_TEST

START_TEST(disconnecting_completes_freed_requests)
{
    enum { COUNT = 1 << 20 };
    int *data = device_ramp(COUNT, rank);
    MPI_Comm comm;
    MPI_Request request;
    ASSERT_MPI(MPI_Comm_dup(WORLD, &comm));
    if (rank == 0) {
        ASSERT_MPI(MPI_Irecv(data, COUNT, MPI_INT, peer, 0, comm, &request));
        ASSERT_MPI(MPI_Request_free(&request));
    }
    ASSERT_MPI(MPI_Barrier(WORLD));
    if (rank == 1) {
        ASSERT_MPI(MPI_Issend(data, COUNT, MPI_INT, peer, 0, comm, &request));
        ASSERT_MPI(MPI_Request_free(&request));
    }
    ASSERT_MPI(MPI_Comm_disconnect(&comm));
    assert_ramp(data, COUNT, 1);
}
END_TEST

/* An int in host memory that is below `near`, and within an int displacement of it. */
static int *map_below(const int *near)
{
    for (uintptr_t gap = 1 << 20; gap < INT_MAX; gap += 1 << 20) {
        void *wanted = (void *) (((uintptr_t) near - gap) & ~(uintptr_t) 0xffff);
        void *mapped = mmap(wanted, sizeof(int), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        if (mapped != MAP_FAILED) {
            return mapped;
        }
    }
    return NULL;
}

START_TEST(any_displacement_may_lead_from_host_to_device_memory)
{
    int *second = device_ramp(1, 8), *first = map_below(second), in[2] = {0};
    int reachable = first != NULL; /* a driver may reserve all the addresses around */
    ASSERT_MPI(MPI_Allreduce(MPI_IN_PLACE, &reachable, 1, MPI_INT, MPI_MIN, WORLD));
    if (!first || !reachable) {
        return;
    }
    int distance = (int) (((intptr_t) second - (intptr_t) first) / (intptr_t) sizeof(int));
    *first = 7;
    MPI_Datatype types[3];
    ASSERT_MPI(MPI_Type_vector(2, 1, distance, MPI_INT, &types[0]));
    ASSERT_MPI(MPI_Type_create_indexed_block(2, 1, (int[]){0, distance}, MPI_INT, &types[1]));
    ASSERT_MPI(MPI_Type_create_resized(MPI_INT, 0, distance * (MPI_Aint) sizeof(int), &types[2]));
    for (int i = 0; i < 3; i++) {
        ASSERT_MPI(MPI_Type_commit(&types[i]));
        ASSERT_MPI(MPI_Sendrecv(first, i == 2 ? 2 : 1, types[i], rank, 0, in, 2, MPI_INT, rank, 0,
                                WORLD, MPI_STATUS_IGNORE));
        assert_ramp(in, 2, 7);
        ASSERT_MPI(MPI_Type_free(&types[i]));
    }
    ASSERT_MPI(MPI_Allgatherv(&rank, 1, MPI_INT, first, (int[]){1, 1}, (int[]){0, distance},
                              MPI_INT, WORLD));
    ck_assert_int_eq(*first, 0);
    ck_assert_int_eq(int_at(second), 1);
    munmap(first, sizeof *first);
}
END_TEST

/* The freed receive stays pending, and the next request takes its place in the array. */
START_TEST(a_wait_for_any_forgets_a_request_that_was_freed)
{
    static int first;
    int second = 0, index, done;
    MPI_Request request;
    ASSERT_MPI(MPI_Irecv(&first, 1, MPI_INT, peer, 1, WORLD, &request));
    ASSERT_MPI(MPI_Testany(1, &request, &index, &done, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_Request_free(&request));
    ASSERT_MPI(MPI_Irecv(&second, 1, MPI_INT, peer, 2, WORLD, &request));
    ASSERT_MPI(MPI_Send(&(int){5}, 1, MPI_INT, peer, 2, WORLD));
    ASSERT_MPI(MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE));
    ck_assert(index == 0 && second == 5);
    ASSERT_MPI(MPI_Barrier(WORLD));
    ASSERT_MPI(MPI_Ssend(&rank, 1, MPI_INT, peer, 1, WORLD));
}
END_TEST

/* No value may be taken for a sign that nothing has arrived. */
START_TEST(a_freed_receive_of_one_byte_delivers_every_value)
{
    int *in = device_ramp(1, 0);
    for (int value = 255; value >= 0; value--) {
        MPI_Request request;
        ASSERT_MPI(MPI_Irecv(in, 1, MPI_BYTE, peer, 0, WORLD, &request));
        ASSERT_MPI(MPI_Request_free(&request));
        ASSERT_MPI(MPI_Ssend(&(unsigned char){value}, 1, MPI_BYTE, peer, 0, WORLD));
        ASSERT_MPI(
            MPI_Sendrecv_replace(NULL, 0, MPI_INT, peer, 1, peer, 1, WORLD, MPI_STATUS_IGNORE));
        ck_assert_int_eq(int_at(in), value);
    }
}
END_TEST

void add_request_cases(Suite *suite)
{
    TCase *tests = case_create(suite, "requests");
    tcase_add_test(tests, interleaved_receives_keep_out_of_each_others_gaps);
    tcase_add_test(tests, the_tail_after_a_short_message_is_not_written);
    tcase_add_test(tests, gaps_between_the_blocks_of_a_collective_are_not_written);
    tcase_add_test(tests, the_type_and_the_communicator_may_be_freed_first);
    tcase_add_test(tests, a_type_handle_that_is_reused_gets_its_new_layout);
    tcase_add_test(tests, thousands_of_requests_may_be_open);
    tcase_add_test(tests, any_of_a_long_array_is_reported_once_and_with_its_data);
    tcase_add_test(tests,
                   any_of_a_long_array_follows_its_order_past_requests_that_are_not_complete);
    tcase_add_loop_test(tests, a_wait_for_any_reports_a_truncated_persistent_receive, 0, 4);
    tcase_add_loop_test(tests, a_collective_write_goes_on_while_a_receive_is_awaited_with_it, 0, 2);
    tcase_add_test(scripted_case(suite, "start"), only_a_persistent_request_can_be_started);
    tcase_add_test(tests, collectives_that_finish_at_once_each_deliver);
    tcase_add_loop_test(tests, a_freed_receive_is_delivered_before_a_later_completion, 0, 2);
    tcase_add_test(tests, a_freed_receive_of_one_byte_delivers_every_value);
    tcase_add_test(tests, a_wait_for_any_forgets_a_request_that_was_freed);
    tcase_add_test(tests, data_seen_by_get_status_is_not_delivered_again);
    tcase_add_test(tests, one_truncated_receive_does_not_lose_the_others);
    tcase_add_test(tests, a_truncated_receive_holds_nothing_of_an_earlier_message);
    tcase_add_test(tests, a_persistent_buffered_send_may_run_ahead_of_its_receiver);
    tcase_add_test(tests, a_send_follows_the_work_on_the_default_stream);
    tcase_add_test(tests, any_displacement_may_lead_from_host_to_device_memory);
    tcase_add_test(tests, a_freed_generalized_request_is_released_as_it_completes);
    tcase_add_test(tests, disconnecting_completes_freed_requests);
#ifdef OPEN_MPI
    tcase_add_test(tests, the_tail_after_a_short_one_sided_read_is_not_written);
#else
    tcase_add_test(tests, the_block_of_a_null_neighbor_in_a_graph_is_not_written);
#endif
}
