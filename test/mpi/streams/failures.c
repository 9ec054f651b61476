/* SPDX-License-Identifier: BSD-3-Clause */
/* An error is reported, and leaves no stream parked. */
#include "../../capture.h"
#include "../probe.h"
#include "streams.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { COUNT = 64 };

START_TEST(stream_that_is_named_wrongly_is_refused)
{
    static const char *const cases[][3] = {
        {"cudaStream", "0000000000000000", "must be cudaStream_t"},
        {"agate_stream_t", NULL, "MPIX_Info_set_hex"},
        {"agate_stream_t", "12345678", "MPIX_Info_set_hex"},
        {"agate_stream_t", "0x00000000000000", "MPIX_Info_set_hex"},
        {"hipStream_t", "0000000000000000", "no device of that type"},
    };
    MPI_Info info;
    MPIX_Stream handle;
    MPI_Info_create(&info);
    MPI_Info_set(info, "type", _i == 4 && uses_hip() ? "cudaStream_t" : cases[_i][0]);
    if (cases[_i][1]) {
        MPI_Info_set(info, "value", cases[_i][1]);
    }
    assert_error(MPIX_Stream_create(info, &handle), MPI_ERR_INFO_VALUE, cases[_i][2]);
    ck_assert_int_eq(handle, MPIX_STREAM_NULL);
    MPI_Info_free(&info);
}
END_TEST

START_TEST(bad_arguments_are_refused_by_the_call_itself)
{
    int *buffer = device_ramp(COUNT, 0);
    MPI_Request request;
    MPI_Datatype uncommitted;
    MPI_Type_vector(2, 1, 2, MPI_INT, &uncommitted);
    ck_assert_int_eq(class_of(MPIX_Send_enqueue(buffer, 1, MPI_INT, 2, 0, COMM)), MPI_ERR_RANK);
    ck_assert_int_eq(class_of(MPIX_Send_enqueue(buffer, 1, MPI_INT, peer, -5, COMM)), MPI_ERR_TAG);
    ck_assert_int_eq(class_of(MPIX_Send_enqueue(buffer, -1, MPI_INT, peer, 0, COMM)),
                     MPI_ERR_COUNT);
    ck_assert_int_eq(class_of(MPIX_Irecv_enqueue(buffer, 1, uncommitted, peer, 0, COMM, &request)),
                     MPI_ERR_TYPE);
    MPI_Type_free(&uncommitted);
    assert_error(MPIX_Isend_enqueue(buffer, 1, MPI_INT, peer, 0, COMM, NULL), MPI_ERR_ARG, "null");
    assert_error(MPIX_Send_enqueue(buffer, 1, MPI_INT, peer, 0, WORLD), MPI_ERR_COMM,
                 "MPIX_Stream_comm_create");
    assert_error(MPIX_Allreduce_enqueue(buffer, buffer, 1, MPI_INT, MPI_SUM, COMM), MPI_ERR_BUFFER,
                 "MPI_IN_PLACE");
    assert_error(MPIX_Allreduce_enqueue(buffer, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, COMM),
                 MPI_ERR_BUFFER, "only the send buffer");
    assert_error(MPIX_Allreduce_enqueue(NULL, buffer, 1, MPI_INT, MPI_SUM, COMM), MPI_ERR_BUFFER,
                 "null");
    ck_assert_int_eq(class_of(MPIX_Comm_get_stream(MPI_COMM_NULL, 0, &(MPIX_Stream){0})),
                     MPI_ERR_COMM);
    MPI_Status *ignore = IGNORE;
    if (ignore) {
        request = MPI_REQUEST_NULL;
        assert_error(MPIX_Recv_enqueue(buffer, 1, MPI_INT, peer, 0, COMM, NULL), MPI_ERR_ARG,
                     "null");
        assert_error(MPIX_Wait_enqueue(&request, NULL), MPI_ERR_ARG, "null");
    }

    ASSERT_MPI(MPI_Recv_init(buffer, 1, MPI_INT, peer, 0, WORLD, &request));
    assert_error(MPIX_Match(&request), MPI_ERR_REQUEST, "stream's communicator");
    assert_error(MPIX_Wait_enqueue(&request, IGNORE), MPI_ERR_REQUEST, "not queued");
    MPI_Request_free(&request);

    MPIX_Stream freed = lanes[0].handle;
    ASSERT_MPI(MPIX_Stream_free(&lanes[0].handle));
    assert_error(MPIX_Stream_free(&freed), MPI_ERR_ARG, "was freed");
    assert_error(MPIX_Send_enqueue(buffer, 1, MPI_INT, peer, 0, COMM), MPI_ERR_COMM, "was freed");
}
END_TEST

static MPI_Request init_towards_rank_0(int *buffer, int count)
{
    MPI_Request request;
    ASSERT_MPI(rank == 1 ? MPI_Send_init(buffer, count, MPI_INT, peer, 0, COMM, &request)
                         : MPI_Recv_init(buffer, count, MPI_INT, peer, 0, COMM, &request));
    return request;
}

START_TEST(request_in_the_wrong_state_is_refused_and_still_works)
{
    int *buffer = device_ramp(COUNT, rank);
    MPI_Request request = init_towards_rank_0(buffer, COUNT), twice[] = {request, request};
    assert_error(MPIX_Start_enqueue(&request), MPI_ERR_REQUEST, "not matched");
    assert_error(MPIX_Matchall(2, twice), MPI_ERR_REQUEST, "twice");
    ASSERT_MPI(MPIX_Match(&request));
    assert_error(MPIX_Match(&request), MPI_ERR_REQUEST, "matched already");
    assert_error(MPIX_Startall_enqueue(2, twice), MPI_ERR_REQUEST, "active already");
    ASSERT_MPI(MPIX_Start_enqueue(&request));
    assert_error(MPI_Request_free(&request), MPI_ERR_REQUEST, "MPIX_Wait_enqueue");
    assert_error(MPI_Wait(&request, IGNORE), MPI_ERR_REQUEST, "MPIX_Wait_enqueue");
    ASSERT_MPI(MPIX_Wait_enqueue(&request, IGNORE));
    ASSERT_MPI(MPI_Wait(&request, IGNORE));
    ASSERT_MPI(MPIX_Wait_enqueue(&request, IGNORE));
    ASSERT_MPI(MPI_Request_free(&request));
    sync_lanes();
    assert_ramp(buffer, COUNT, 1);
}
END_TEST

START_TEST(send_that_is_too_long_fails_the_match_on_both_sides)
{
    MPI_Request request = init_towards_rank_0(device_ramp(COUNT, 0), 1 + rank);
    assert_error(MPIX_Match(&request), MPI_ERR_TRUNCATE, "longer");
    ASSERT_MPI(MPI_Request_free(&request));
}
END_TEST

START_TEST(truncation_is_reported_once_and_the_stream_goes_on)
{
    int *buffer = device_ramp(COUNT, rank * COUNT);
    MPI_Status status;
    if (rank == 1) {
        send_on(lanes, BLOCKING, buffer, COUNT);
        send_on(lanes, BLOCKING, buffer, 4);
        return;
    }
    ASSERT_MPI(MPI_Probe(1, MPI_ANY_TAG, COMM, IGNORE)); /* MPICH 5 then hides the truncation */
    receive_on(lanes, _i, buffer, 4, &status);
    receive_on(lanes, _i, buffer, 4, IGNORE);
    sync_lanes();
    ck_assert_int_eq(class_of(status.MPI_ERROR), MPI_ERR_TRUNCATE);
    int error = _i ? MPIX_Stream_free(&lanes[0].handle) : MPIX_Stream_progress(lanes[0].handle);
    ck_assert_int_eq(class_of(error), MPI_ERR_TRUNCATE);
    assert_ramp(buffer, 4, COUNT);
    assert_ramp(buffer + 4, COUNT - 4, 4);
}
END_TEST

START_TEST(truncated_receive_holds_nothing_of_an_earlier_message)
{
    enum { ROOM = 4 };
    int *in = device_ramp(ROOM, -COUNT), first;
    if (rank == 1) {
        send_on(lanes, BLOCKING, device_ramp(ROOM, COUNT), ROOM);
    } else {
        receive_on(lanes, BLOCKING, device_ramp(ROOM, 0), ROOM, IGNORE);
    }
    sync_lanes();
    if (rank == 1) {
        send_on(lanes, BLOCKING, device_ramp(COUNT, 1), COUNT);
        return;
    }
    receive_on(lanes, BLOCKING, in, ROOM, IGNORE);
    sync_lanes();
    ck_assert_int_eq(class_of(MPIX_Stream_progress(lanes[0].handle)), MPI_ERR_TRUNCATE);
    ASSERT_AGATE(agate_copy(&first, in, sizeof first));
    assert_ramp(in, ROOM, first == 1 ? 1 : -COUNT);
}
END_TEST

/* Only the message's own communicator lets errors return. */
START_TEST(host_that_waits_for_a_truncated_message_gets_its_error)
{
    int *out = device_ramp(COUNT, rank * COUNT), *in = device_ramp(COUNT, -COUNT);
    MPI_Request requests[2];
    MPI_Status statuses[2] = {{.MPI_ERROR = MPI_ERR_ARG}};
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    ASSERT_MPI(MPIX_Isend_enqueue(out, COUNT, MPI_INT, peer, 0, COMM, &requests[0]));
    ASSERT_MPI(MPIX_Irecv_enqueue(in, 4, MPI_INT, peer, 0, COMM, &requests[1]));
    int index, error;
    if (_i == 0) {
        ck_assert_int_eq(class_of(MPI_Waitall(2, requests, statuses)), MPI_ERR_IN_STATUS);
        ASSERT_MPI(statuses[0].MPI_ERROR);
        error = statuses[1].MPI_ERROR;
    } else {
        ASSERT_MPI(MPI_Wait(&requests[0], IGNORE));
        error = _i == 1 ? MPI_Wait(&requests[1], IGNORE) : MPI_Waitany(2, requests, &index, IGNORE);
    }
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    ck_assert_int_eq(class_of(error), MPI_ERR_TRUNCATE);
    ck_assert(requests[1] == MPI_REQUEST_NULL);
    ck_assert_int_eq(class_of(MPIX_Stream_progress(lanes[0].handle)), MPI_ERR_TRUNCATE);
    assert_ramp(in + 4, COUNT - 4, 4 - COUNT);
}
END_TEST

START_TEST(reduction_that_the_library_refuses_releases_the_stream)
{
    ASSERT_MPI(
        MPIX_Allreduce_enqueue(MPI_IN_PLACE, device_ramp(2, 0), 1, MPI_DOUBLE, MPI_BAND, COMM));
    sync_lanes();
    assert_error(MPIX_Stream_progress(lanes[0].handle), MPI_ERR_OP, "MPIX_Allreduce_enqueue");
}
END_TEST

/* A first receive gets its message. Two sends are buffered, or between nodes some more. */
START_TEST(peer_that_frees_its_request_early_releases_the_stream)
{
    MPI_Request request = init_towards_rank_0(device_ramp(COUNT, 0), COUNT);
    ASSERT_MPI(MPIX_Match(&request));
    for (int i = 0; i < (rank == _i ? 2 + 70 * rank : 1) && !MPIX_Start_enqueue(&request); i++) {
        ASSERT_MPI(MPIX_Wait_enqueue(&request, IGNORE));
    }
    ASSERT_MPI(MPI_Request_free(&request));
    sync_lanes();
    if (rank == _i) {
        int error = MPIX_Stream_progress(lanes[0].handle);
        assert_error(error, MPI_ERR_OTHER, "was freed, or failed");
        assert_error(error, MPI_ERR_OTHER, peer == 0 ? "(rank 0, tag " : "(rank 1, tag ");
    }
}
END_TEST

START_TEST(launch_that_fails_is_reported_on_both_sides)
{
    MPI_Request request = init_towards_rank_0(device_ramp(COUNT, 0), COUNT);
    ASSERT_MPI(MPIX_Match(&request));
    for (int i = 0; i < 2; i++) {
        find_probe()->set_failure(rank == 1 && i == 1 ? "launch_endpoints" : "");
        int error = MPIX_Start_enqueue(&request);
        find_probe()->set_failure("");
        ck_assert_int_eq(class_of(error), rank == 1 && i == 1 ? MPI_ERR_OTHER : MPI_SUCCESS);
        ASSERT_MPI(MPIX_Wait_enqueue(&request, IGNORE));
    }
    ASSERT_MPI(MPI_Request_free(&request));
    sync_lanes();
    if (rank == 0) {
        assert_error(MPIX_Stream_progress(lanes[0].handle), MPI_ERR_OTHER, "failed");
    }
}
END_TEST

/* The survivor cannot finalize, so it gives its verdict itself. */
START_TEST(dead_peer_releases_the_stream)
{
    int *buffer = device_ramp(COUNT, 0);
    MPI_Request request = init_towards_rank_0(buffer, COUNT);
    MPI_Status status = {0};
    ASSERT_MPI(MPIX_Match(&request));
    if (rank == 0) {
        ASSERT_MPI(MPIX_Start_enqueue(&request));
        ASSERT_MPI(MPIX_Wait_enqueue(&request, IGNORE));
        receive_on(&lanes[1], BLOCKING, buffer, COUNT, &status);
        ASSERT_MPI(
            MPIX_Allreduce_enqueue(MPI_IN_PLACE, buffer, 1, MPI_INT, MPI_SUM, lanes[1].comm));
        MPI_Send(NULL, 0, MPI_INT, peer, 0, WORLD);
    } else {
        MPI_Recv(NULL, 0, MPI_INT, peer, 0, WORLD, IGNORE);
        raise(SIGKILL);
    }
    sync_lanes();
    assert_error(MPIX_Stream_progress(lanes[0].handle), MPI_ERR_OTHER, "has died");
    assert_error(MPIX_Stream_progress(lanes[1].handle), MPI_ERR_OTHER, "has died");
    assert_error(status.MPI_ERROR, MPI_ERR_OTHER, "has died");
    assert_error(MPIX_Start_enqueue(&request), MPI_ERR_OTHER, "has died");
    puts("the survivor was released");
    fflush(stdout);
    _exit(0);
}
END_TEST

/* The last way is a receive that the host waits for, while the stream waits for a later one. */
START_TEST(messages_arrive_on_a_full_device)
{
    enum { MOST_TAKEN = 1024, LONG = 100000 };
    static void *taken[MOST_TAKEN];
    int count = 0, *out = device_ramp(LONG, rank), *in = device_ramp(LONG, -1);
    if (_i == WAYS) { /* a stream can wait for a message only in memory that is pinned by now */
        (rank == 0 ? send_on(lanes, 0, out, LONG) : receive_on(lanes, 0, out, LONG, IGNORE));
        sync_lanes();
        ASSERT_AGATE(agate_copy(out, device_ramp(LONG, rank), sizeof(int[LONG])));
    }
    MPI_Barrier(WORLD);
    for (size_t size = (size_t) 64 << 30; size >= 512; size /= 2) {
        while (count < MOST_TAKEN &&
               agate_mem_alloc(device, size, &taken[count]) == AGATE_SUCCESS) {
            count++;
        }
    }
    MPI_Barrier(WORLD);
    MPI_Request request;
    if (rank == 0) {
        send_on(lanes, _i % WAYS, out, LONG);
    } else if (_i < WAYS) {
        receive_on(lanes, _i, in, LONG, IGNORE);
    } else {
        ASSERT_MPI(MPIX_Irecv_enqueue(in, LONG, MPI_INT, peer, 0, COMM, &request));
        ASSERT_MPI(MPIX_Recv_enqueue(in, LONG, MPI_INT, peer, 1, COMM, IGNORE));
        ASSERT_MPI(MPI_Wait(&request, IGNORE));
    }
    if (_i == WAYS) {
        ASSERT_MPI(MPI_Barrier(WORLD));
        ASSERT_MPI(rank == 0 ? MPI_Send(&(int){0}, 1, MPI_INT, peer, 1, COMM) : MPI_SUCCESS);
    }
    ASSERT_MPI(MPIX_Allreduce_enqueue(MPI_IN_PLACE, out, LONG, MPI_INT, MPI_MAX, COMM));
    sync_lanes();
    assert_ramp(in, LONG, rank == 0 ? -1 : 0);
    assert_ramp(out, LONG, 1);
    while (count > 0) {
        ASSERT_AGATE(agate_mem_free(taken[--count]));
    }
}
END_TEST

/* After a kernel has faulted, its stream gets no further and every query fails. */
START_TEST(wait_for_an_operation_behind_failed_work_ends_with_an_error)
{
    MPI_Request request;
    const struct sim_probe *probe = find_probe();
    ck_assert(probe);
    close_gate();
    ASSERT_MPI(MPIX_Irecv_enqueue(device_ramp(1, 0), 1, MPI_INT, peer, 0, COMM, &request));
    probe->set_failure("stream_query");
    int error = MPI_Wait(&request, IGNORE);
    probe->set_failure("");
    open_gate();
    assert_error(error, MPI_ERR_OTHER, "earlier work on the stream has failed");
    ck_assert_int_eq(MPIX_Stream_progress(lanes[0].handle), error);
}
END_TEST

void add_failure_cases(Suite *suite)
{
    TCase *tests = lanes_case(suite, "failures");
    tcase_add_loop_test(tests, stream_that_is_named_wrongly_is_refused, 0, 5);
    tcase_add_test(tests, bad_arguments_are_refused_by_the_call_itself);
    tcase_add_test(tests, request_in_the_wrong_state_is_refused_and_still_works);
    tcase_add_test(tests, send_that_is_too_long_fails_the_match_on_both_sides);
    if (!library_is(MVAPICH)) { /* which may miss a truncation with MPI_ANY_SOURCE */
        tcase_add_loop_test(tests, truncation_is_reported_once_and_the_stream_goes_on, 0, MATCHED);
        tcase_add_test(tests, truncated_receive_holds_nothing_of_an_earlier_message);
    }
    tcase_add_loop_test(tests, host_that_waits_for_a_truncated_message_gets_its_error, 0, 3);
    tcase_add_test(tests, reduction_that_the_library_refuses_releases_the_stream);

    tests = scripted_lanes_case(suite, "early-free");
    tcase_add_loop_test(tests, peer_that_frees_its_request_early_releases_the_stream, 0, 2);
    tests = scripted_lanes_case(suite, "failed-launch");
    tcase_add_test(tests, launch_that_fails_is_reported_on_both_sides);
    tests = scripted_lanes_case(suite, "failed-work");
    tcase_add_test(tests, wait_for_an_operation_behind_failed_work_ends_with_an_error);
    tests = scripted_lanes_case(suite, "full");
    tcase_add_loop_test(tests, messages_arrive_on_a_full_device, 0, WAYS + never_blocks);
    tests = scripted_lanes_case(suite, "dead-peer");
    tcase_add_test(tests, dead_peer_releases_the_stream);
}
