/* SPDX-License-Identifier: BSD-3-Clause */
/* Whichever call to the driver fails during a message, each end gets the data or an error, and the
 * next message is whole. On the simulator. */
#include "behaviour.h"

#include "../probe.h"

#include <stdio.h>
#include <string.h>

enum { COUNT = 20000, VERDICT_TAG = 1 };
enum manner { BLOCKING, NONBLOCKING, PERSISTENT, STRIDED, RECEIVER_AWAY, SENDER_AWAY, MANNERS };

static const struct sim_probe *probe;
static MPI_Datatype strided;

static uint64_t calls_so_far(void)
{
    struct sim_stats stats;
    probe->get_stats(&stats);
    return stats.calls;
}

/* The library's own call, in which the layer does nothing for either end. */
static void meet(void)
{
    MPI_Comm split;
    ASSERT_MPI(MPI_Comm_split(WORLD, MPI_UNDEFINED, 0, &split));
}

static bool send_message(int *data, enum manner manner)
{
    int count = manner == STRIDED ? 1 : COUNT, error;
    MPI_Datatype type = manner == STRIDED ? strided : MPI_INT;
    MPI_Request request = MPI_REQUEST_NULL;
    if (manner == PERSISTENT) {
        error = MPI_Send_init(data, count, type, peer, 0, WORLD, &request);
        error = error ? error : MPI_Start(&request);
    } else if (manner == NONBLOCKING || manner == SENDER_AWAY) {
        error = MPI_Isend(data, count, type, peer, 0, WORLD, &request);
    } else {
        error = MPI_Send(data, count, type, peer, 0, WORLD);
    }
    int was_posted = error == MPI_SUCCESS;
    if (manner == RECEIVER_AWAY) {
        meet();
    }
    ASSERT_MPI(MPI_Send(&was_posted, 1, MPI_INT, peer, VERDICT_TAG, WORLD));
    if (manner == SENDER_AWAY) {
        meet();
    }
    error |= MPI_Wait(&request, MPI_STATUS_IGNORE);
    ASSERT_MPI(request == MPI_REQUEST_NULL ? MPI_SUCCESS : MPI_Request_free(&request));
    return error == MPI_SUCCESS;
}

static bool receive_message(int *data, enum manner manner)
{
    MPI_Request request;
    MPI_Status status;
    int count = manner == STRIDED ? 1 : COUNT, was_posted, cancelled = 0;
    MPI_Datatype type = manner == STRIDED ? strided : MPI_INT;
    /* A receive that is refused takes no message, so it is made again. */
    if (MPI_Irecv(data, count, type, peer, 0, WORLD, &request) != MPI_SUCCESS) {
        ASSERT_MPI(MPI_Irecv(data, count, type, peer, 0, WORLD, &request));
    }
    if (manner == RECEIVER_AWAY) {
        meet();
    }
    ASSERT_MPI(MPI_Recv(&was_posted, 1, MPI_INT, peer, VERDICT_TAG, WORLD, &status));
    ASSERT_MPI(was_posted ? MPI_SUCCESS : MPI_Cancel(&request));
    int error = MPI_Wait(&request, &status);
    ASSERT_MPI(error ? MPI_SUCCESS : MPI_Test_cancelled(&status, &cancelled));
    if (manner == SENDER_AWAY) {
        meet();
    }
    return error == MPI_SUCCESS && !cancelled;
}

/* Fails one rank's call of that number, if it is not 0. Returns whether it came to that call. */
static bool try_message(int *data, enum manner manner, int failing_rank, int call)
{
    static int host[COUNT], first;
    char rule[32];
    first++;
    for (int i = 0; i < COUNT; i++) {
        host[i] = rank == 0 || (manner == STRIDED && i % 2 == 1) ? first + i : -1;
    }
    ASSERT_AGATE(agate_copy(data, host, sizeof host));
    snprintf(rule, sizeof rule, "*:%d", call);
    uint64_t before = calls_so_far();
    probe->set_failure(rank == failing_rank && call > 0 ? rule : "");
    bool succeeded = (rank == 0 ? send_message : receive_message)(data, manner);
    meet();
    probe->set_failure("");
    int was_reached = calls_so_far() - before >= (uint64_t) call;
    ASSERT_MPI(MPI_Bcast(&was_reached, 1, MPI_INT, failing_rank, WORLD));
    ck_assert(succeeded || (call > 0 && was_reached));
    if (succeeded) {
        assert_ramp(data, COUNT, first);
    }
    return was_reached;
}

START_TEST(a_failing_driver_costs_one_message_at_most_and_never_silently)
{
    int *data = device_ramp(COUNT, 0), call = 0;
    ck_assert(probe = find_probe());
    ASSERT_MPI(MPI_Type_vector(COUNT / 2, 1, 2, MPI_INT, &strided));
    ASSERT_MPI(MPI_Type_commit(&strided));
    while (try_message(data, _i / 2, _i % 2, ++call)) {
        try_message(data, _i / 2, 0, 0);
    }
    ck_assert_int_gt(call, 1);
    ASSERT_MPI(MPI_Type_free(&strided));
}
END_TEST

static int handled_error, handled_count;

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI's. */
static void note_error(MPI_Comm *comm, int *code, ...)
{
    (void) comm;
    handled_error = *code;
    handled_count++;
}

static MPI_Comm comm_that_notes_errors(void)
{
    MPI_Comm comm;
    MPI_Errhandler handler;
    ck_assert(probe = find_probe());
    handled_count = 0;
    ASSERT_MPI(MPI_Comm_dup(WORLD, &comm));
    ASSERT_MPI(MPI_Comm_create_errhandler(note_error, &handler));
    ASSERT_MPI(MPI_Comm_set_errhandler(comm, handler));
    ASSERT_MPI(MPI_Errhandler_free(&handler));
    return comm;
}

/* The message is from host memory, and so staged, or from device memory. */
START_TEST(a_failed_delivery_is_in_its_status_and_goes_to_the_handler_of_its_communicator)
{
    MPI_Comm comm = comm_that_notes_errors();
    MPI_Request requests[3];
    MPI_Status statuses[3] = {{.MPI_ERROR = -1}, {.MPI_ERROR = -1}};
    int sent = 5, got = 0, *in = device_ramp(1, 0), *out = _i ? device_ramp(1, 5) : &sent;
    ASSERT_MPI(MPI_Send(&sent, 1, MPI_INT, peer, 0, comm));
    ASSERT_MPI(MPI_Send(out, 1, MPI_INT, peer, 1, comm));
    ASSERT_MPI(MPI_Irecv(&got, 1, MPI_INT, peer, 0, comm, &requests[0]));
    ASSERT_MPI(MPI_Irecv(in, 1, MPI_INT, peer, 1, comm, &requests[1]));
    probe->set_failure("*");
    int error = MPI_Waitall(2, requests, statuses);
    probe->set_failure("");
    ck_assert_int_eq(error, MPI_ERR_IN_STATUS);
    ASSERT_MPI(statuses[0].MPI_ERROR);
    ck_assert_int_eq(got, sent);
    assert_error(statuses[1].MPI_ERROR, MPI_ERR_OTHER, "MPI_Waitall");
    ck_assert_int_eq(handled_count, 1);
    ck_assert_int_eq(handled_error, statuses[1].MPI_ERROR);
    ASSERT_MPI(MPI_Comm_free(&comm));
}
END_TEST

START_TEST(a_persistent_receive_may_be_started_again_after_a_failed_delivery)
{
    MPI_Comm comm = comm_that_notes_errors();
    MPI_Request request;
    int sent = 5, *in = device_ramp(1, 0), index;
    ASSERT_MPI(MPI_Send(&sent, 1, MPI_INT, peer, 0, comm));
    ASSERT_MPI(MPI_Recv_init(in, 1, MPI_INT, peer, 0, comm, &request));
    ASSERT_MPI(MPI_Start(&request));
    probe->set_failure("*");
    int error = MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE);
    probe->set_failure("");
    assert_error(error, MPI_ERR_OTHER, "MPI_Waitany");
    ck_assert_int_eq(handled_count, 1);
    meet();
    ASSERT_MPI(MPI_Start(&request));
    ASSERT_MPI(MPI_Send(device_ramp(1, 8), 1, MPI_INT, peer, 0, comm));
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    ck_assert_int_eq(int_at(in), 8);
    ASSERT_MPI(MPI_Request_free(&request));
    ASSERT_MPI(MPI_Comm_free(&comm));
}
END_TEST

START_TEST(a_failure_that_get_status_reports_is_that_of_the_wait_too)
{
    MPI_Comm comm = comm_that_notes_errors();
    MPI_Request request;
    int sent = 5, *in = device_ramp(1, 0), error = MPI_SUCCESS;
    ASSERT_MPI(MPI_Send(&sent, 1, MPI_INT, peer, 0, comm));
    ASSERT_MPI(MPI_Irecv(in, 1, MPI_INT, peer, 0, comm, &request));
    probe->set_failure("*");
    for (int done = 0; !done && error == MPI_SUCCESS;) {
        error = MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    }
    probe->set_failure("");
    assert_error(error, MPI_ERR_OTHER, "MPI_Request_get_status");
    ck_assert_int_eq(MPI_Wait(&request, MPI_STATUS_IGNORE), error);
    ck_assert_int_eq(handled_count, 1);
    ASSERT_MPI(MPI_Comm_free(&comm));
}
END_TEST

/* The script looks for the warning. */
START_TEST(the_failure_of_a_freed_receive_is_not_silent)
{
    MPI_Comm comm = comm_that_notes_errors();
    MPI_Request request;
    ASSERT_MPI(MPI_Irecv(device_ramp(1, 0), 1, MPI_INT, peer, 0, comm, &request));
    ASSERT_MPI(MPI_Request_free(&request));
    meet();
    probe->set_failure("*");
    ASSERT_MPI(MPI_Ssend(&rank, 1, MPI_INT, peer, 0, comm));
    ASSERT_MPI(MPI_Barrier(comm));
    probe->set_failure("");
    ck_assert_int_eq(handled_count, 1);
    ASSERT_MPI(MPI_Comm_free(&comm));
}
END_TEST

void add_fault_cases(Suite *suite)
{
    tcase_add_loop_test(scripted_case(suite, "faults"),
                        a_failing_driver_costs_one_message_at_most_and_never_silently, 0,
                        2 * MANNERS);
    TCase *tests = scripted_case(suite, "failed-deliveries");
    tcase_add_loop_test(
        tests, a_failed_delivery_is_in_its_status_and_goes_to_the_handler_of_its_communicator, 0,
        2);
    tcase_add_test(tests, a_persistent_receive_may_be_started_again_after_a_failed_delivery);
    tcase_add_test(tests, a_failure_that_get_status_reports_is_that_of_the_wait_too);
    tcase_add_test(tests, the_failure_of_a_freed_receive_is_not_silent);
}
