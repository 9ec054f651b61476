/* SPDX-License-Identifier: BSD-3-Clause */
/* The program's callbacks may communicate while the layer is in the middle of a completion. */
#include "behaviour.h"

enum { COUNT = 50, NESTED_TAG = 9 };

static int *nested_out, *nested_in;
static int nested_error, nested_calls;

/* To this rank itself, since the other's callback may come at another time. */
static int exchange_within_callback(void)
{
    nested_calls++;
    nested_error |= MPI_Sendrecv(nested_out, COUNT, MPI_INT, rank, NESTED_TAG, nested_in, COUNT,
                                 MPI_INT, rank, NESTED_TAG, WORLD, MPI_STATUS_IGNORE);
    return MPI_SUCCESS;
}

static void prepare_callback(void)
{
    nested_out = device_ramp(COUNT, 500);
    nested_in = device_ramp(COUNT, 0);
    nested_error = nested_calls = 0;
}

static void assert_callback_ran_once(void)
{
    ck_assert_int_eq(nested_calls, 1);
    ASSERT_MPI(nested_error);
    assert_ramp(nested_in, COUNT, 500);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI's. */
static void on_error(MPI_Comm *comm, int *code, ...)
{
    (void) comm, (void) code;
    exchange_within_callback();
}

/* Libraries differ on which gets the error of a call on several requests. */
static void set_handlers(MPI_Errhandler handler)
{
    ASSERT_MPI(MPI_Comm_set_errhandler(WORLD, handler));
    ASSERT_MPI(MPI_Comm_set_errhandler(MPI_COMM_SELF, handler));
}

START_TEST(an_error_handler_may_communicate_in_the_middle_of_a_wait)
{
    int *out = device_ramp(COUNT, 7), *in = device_ramp(2 * COUNT, 0), count, error_class;
    MPI_Errhandler handler;
    MPI_Request requests[4];
    MPI_Status statuses[4];
    prepare_callback();
    ASSERT_MPI(MPI_Comm_create_errhandler(on_error, &handler));
    set_handlers(handler);
    for (int i = 0; i < 2; i++) {
        ASSERT_MPI(
            MPI_Irecv(in + i * COUNT, i == 0 ? 1 : COUNT, MPI_INT, peer, 0, WORLD, &requests[i]));
        ASSERT_MPI(MPI_Isend(out, COUNT, MPI_INT, peer, 0, WORLD, &requests[2 + i]));
    }
    wait_for_failure(4, requests, statuses); /* after a handler, MPICH 5 returns success */
    set_handlers(MPI_ERRORS_RETURN);
    ASSERT_MPI(MPI_Error_class(statuses[0].MPI_ERROR, &error_class));
    ck_assert_int_eq(error_class, MPI_ERR_TRUNCATE);
    assert_callback_ran_once();
    /* A library may leave the others for a later call. */
    for (int i = 1; i < 4; i++) {
        ASSERT_MPI(requests[i] == MPI_REQUEST_NULL ? statuses[i].MPI_ERROR
                                                   : MPI_Wait(&requests[i], &statuses[i]));
    }
    ASSERT_MPI(MPI_Get_count(&statuses[1], MPI_INT, &count));
    ck_assert_int_eq(count, COUNT);
    assert_ramp(in + COUNT, COUNT, 7);
    ASSERT_MPI(MPI_Errhandler_free(&handler));
}
END_TEST

static int on_query(void *state, MPI_Status *status)
{
    (void) state;
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_BYTE, 0);
}

static int on_free(void *state)
{
    (void) state;
    return exchange_within_callback();
}

static int on_cancel(void *state, int is_complete)
{
    (void) state, (void) is_complete;
    return MPI_SUCCESS;
}

/* By then the library has freed the receive before it, and gives its handle to the next. */
START_TEST(a_generalized_request_may_communicate_as_it_is_freed)
{
    int *out = device_ramp(COUNT, 7), *in = device_ramp(COUNT, 0), count;
    MPI_Request requests[3];
    MPI_Status statuses[3];
    prepare_callback();
    ASSERT_MPI(MPI_Irecv(in, COUNT, MPI_INT, peer, 0, WORLD, &requests[0]));
    ASSERT_MPI(MPI_Grequest_start(on_query, on_free, on_cancel, NULL, &requests[1]));
    ASSERT_MPI(MPI_Isend(out, COUNT, MPI_INT, peer, 0, WORLD, &requests[2]));
    ASSERT_MPI(MPI_Grequest_complete(requests[1]));
    ASSERT_MPI(MPI_Waitall(3, requests, statuses));
    assert_callback_ran_once();
    ASSERT_MPI(MPI_Get_count(statuses, MPI_INT, &count));
    ck_assert_int_eq(count, COUNT);
    assert_ramp(in, COUNT, 7);
}
END_TEST

static int on_delete(MPI_Comm comm, int key, void *cached, void *state)
{
    (void) comm, (void) key, (void) state;
    nested_error |= MPI_Request_free(cached);
    return exchange_within_callback();
}

/* As a library does that caches a persistent request on the communicator. */
START_TEST(attributes_are_deleted_when_a_communicator_in_use_is_freed)
{
    int *out = device_ramp(COUNT, 7), *in = device_ramp(COUNT, 0), key;
    MPI_Comm comm;
    MPI_Request cached, requests[2];
    MPI_Status statuses[2];
    prepare_callback();
    ASSERT_MPI(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL));
    ASSERT_MPI(MPI_Comm_dup(WORLD, &comm));
    ASSERT_MPI(MPI_Recv_init(in, COUNT, MPI_INT, peer, 1, comm, &cached));
    ASSERT_MPI(MPI_Comm_set_attr(comm, key, &cached));
    ASSERT_MPI(MPI_Irecv(in, COUNT, MPI_INT, peer, 0, comm, &requests[0]));
    ASSERT_MPI(MPI_Isend(out, COUNT, MPI_INT, peer, 0, comm, &requests[1]));
    ASSERT_MPI(MPI_Comm_free(&comm));
    assert_callback_ran_once();
    ASSERT_MPI(MPI_Waitall(2, requests, statuses));
    assert_callback_ran_once();
    assert_ramp(in, COUNT, 7);
    ASSERT_MPI(MPI_Comm_free_keyval(&key));
}
END_TEST

#if defined MPICH && !defined MPI_ABI_VERSION
static int on_poll(void *request, MPI_Status *status)
{
    (void) status;
    if (nested_calls++ == 0) {
        nested_error |= MPI_Send(&rank, 1, MPI_INT, peer, 0, WORLD);
        nested_error |= MPI_Grequest_complete(*(MPI_Request *) request);
    }
    return MPI_SUCCESS;
}

static int on_wait(int count, void **requests, double timeout, MPI_Status *status)
{
    (void) count, (void) timeout;
    return on_poll(requests[0], status);
}

static int on_free_quietly(void *state)
{
    (void) state;
    return MPI_SUCCESS;
}

/* MPICH polls such a request only while the program waits for it. */
START_TEST(a_polled_request_advances_while_a_receive_is_awaited_with_it)
{
    int *in = device_ramp(1, -1);
    MPI_Request polled, requests[2];
    MPI_Status statuses[2];
    prepare_callback();
    ASSERT_MPI(MPIX_Grequest_start(on_query, on_free_quietly, on_cancel, on_poll, on_wait, &polled,
                                   &polled));
    requests[0] = polled;
    ASSERT_MPI(MPI_Irecv(in, 1, MPI_INT, peer, 0, WORLD, &requests[1]));
    ASSERT_MPI(MPI_Waitall(2, requests, statuses));
    ASSERT_MPI(nested_error);
    ck_assert_int_eq(int_at(in), peer);
}
END_TEST
#endif

void add_callback_cases(Suite *suite)
{
#ifndef OPEN_MPI
    /* With threads, MPICH aborts at any call from these callbacks. */
    int level;
    MPI_Query_thread(&level);
    if (level == MPI_THREAD_MULTIPLE) {
        return;
    }
#endif
    TCase *tests = case_create(suite, "callbacks");
    tcase_add_test(tests, an_error_handler_may_communicate_in_the_middle_of_a_wait);
    tcase_add_test(tests, a_generalized_request_may_communicate_as_it_is_freed);
    tcase_add_test(tests, attributes_are_deleted_when_a_communicator_in_use_is_freed);
#if defined MPICH && !defined MPI_ABI_VERSION
    tcase_add_test(tests, a_polled_request_advances_while_a_receive_is_awaited_with_it);
#endif
}
