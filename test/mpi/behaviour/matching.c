/* SPDX-License-Identifier: BSD-3-Clause */
/* Within a node a device message is matched as an empty one. It must still reach the right receive,
 * with the right status. */
#include "behaviour.h"

#include <unistd.h>

#include <stdlib.h>

enum { MESSAGES = 12, ROOM = 16 };

static int count_of(const MPI_Status *status)
{
    int count;
    ASSERT_MPI(MPI_Get_count(status, MPI_INT, &count));
    return count;
}

/* A device message, an empty one and a host one in turn, each of its own length. */
static int length_of(int message)
{
    return message % 3 == 1 ? 0 : message + 1;
}

static void send_mixture(MPI_Comm comm, MPI_Request *requests)
{
    static int host[MESSAGES * ROOM];
    int *data = device_ramp(MESSAGES * ROOM, 0);
    ASSERT_AGATE(agate_copy(host, data, sizeof host));
    for (int i = 0; i < MESSAGES; i++) {
        const int *from = (i % 3 == 2 ? host : data) + i * ROOM;
        ASSERT_MPI(MPI_Isend(from, length_of(i), MPI_INT, peer, 5, comm, &requests[i]));
    }
}

static void assert_message(int message, const int *memory, const MPI_Status *status)
{
    ck_assert_int_eq(count_of(status), length_of(message));
    if (length_of(message) > 0) {
        assert_ramp(memory, length_of(message), message * ROOM);
    }
}

START_TEST(receives_that_are_awaited_last_first_get_their_own_messages)
{
    MPI_Request sends[MESSAGES], receives[MESSAGES];
    MPI_Status statuses[MESSAGES];
    int host[MESSAGES * ROOM], *in = _i == 0 ? device_ramp(MESSAGES * ROOM, -1000) : host;
    send_mixture(WORLD, sends);
    ASSERT_MPI(MPI_Barrier(WORLD));
    for (int i = 0; i < MESSAGES; i++) {
        ASSERT_MPI(MPI_Irecv(in + i * ROOM, ROOM, MPI_INT, i & 1 ? MPI_ANY_SOURCE : peer,
                             i & 2 ? MPI_ANY_TAG : 5, WORLD, &receives[i]));
    }
    for (int i = MESSAGES - 1; i >= 0; i--) {
        ASSERT_MPI(MPI_Wait(&receives[i], &statuses[i]));
        assert_message(i, in + i * ROOM, &statuses[i]);
    }
    ASSERT_MPI(MPI_Waitall(MESSAGES, sends, statuses));
}
END_TEST

START_TEST(a_probe_passes_over_the_messages_of_posted_receives)
{
    enum { POSTED = 3 };
    MPI_Request sends[MESSAGES], receives[POSTED];
    MPI_Message matched[MESSAGES];
    MPI_Status statuses[MESSAGES];
    int *in = device_ramp(MESSAGES * ROOM, -1000);
    send_mixture(WORLD, sends);
    ASSERT_MPI(MPI_Barrier(WORLD));
    for (int i = 0; i < POSTED; i++) {
        ASSERT_MPI(MPI_Irecv(in + i * ROOM, ROOM, MPI_INT, peer, MPI_ANY_TAG, WORLD, &receives[i]));
    }
    for (int i = POSTED; i < MESSAGES; i++) {
        ASSERT_MPI(MPI_Probe(MPI_ANY_SOURCE, 5, WORLD, statuses));
        ck_assert_int_eq(count_of(statuses), length_of(i));
        ASSERT_MPI(MPI_Mprobe(peer, MPI_ANY_TAG, WORLD, &matched[i], statuses));
        ck_assert_int_eq(count_of(statuses), length_of(i));
    }
    for (int i = MESSAGES - 1; i >= POSTED; i--) {
        ASSERT_MPI(MPI_Mrecv(in + i * ROOM, ROOM, MPI_INT, &matched[i], &statuses[i]));
    }
    ASSERT_MPI(MPI_Waitall(POSTED, receives, statuses));
    for (int i = 0; i < MESSAGES; i++) {
        assert_message(i, in + i * ROOM, &statuses[i]);
    }
    ASSERT_MPI(MPI_Waitall(MESSAGES, sends, statuses));
}
END_TEST

/* More records than a queue starts with room for, while their reader sits in the barrier. */
START_TEST(a_device_message_keeps_its_place_among_many_empty_ones)
{
    enum { EMPTY = 900, PLACE = 700 };
    int *data = device_ramp(4, 10 * rank);
    MPI_Request *requests = calloc(EMPTY, sizeof(MPI_Request));
    MPI_Status status;
    ck_assert(requests);
    for (int i = 0; i < EMPTY && rank == 0; i++) {
        ASSERT_MPI(MPI_Isend(data, i == PLACE ? 4 : 0, MPI_INT, peer, 0, WORLD, &requests[i]));
    }
    ASSERT_MPI(MPI_Barrier(WORLD));
    for (int i = 0; i < EMPTY; i++) {
        ASSERT_MPI(rank == 0 ? MPI_Wait(&requests[i], &status)
                             : MPI_Recv(data, 4, MPI_INT, peer, 0, WORLD, &status));
        ck_assert(rank == 0 || count_of(&status) == (i == PLACE ? 4 : 0));
    }
    assert_ramp(data, 4, 0);
    free(requests);
}
END_TEST

START_TEST(an_empty_send_that_failed_is_not_counted)
{
    int *out = device_ramp(4, 7), *in = device_ramp(4, 0);
    MPI_Datatype uncommitted;
    ASSERT_MPI(MPI_Type_contiguous(0, MPI_INT, &uncommitted));
    ck_assert_int_ne(MPI_Send(out, 1, uncommitted, peer, 0, WORLD), MPI_SUCCESS);
    ASSERT_MPI(
        MPI_Sendrecv(out, 4, MPI_INT, peer, 0, in, 4, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE));
    assert_ramp(in, 4, 7);
    ASSERT_MPI(MPI_Type_free(&uncommitted));
}
END_TEST

/* The layer lets the receive fail before it calls the library, whose own wait would then hang. */
START_TEST(a_wait_for_several_reports_a_truncated_host_message)
{
    int out[2] = {0}, in, error_class;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    ASSERT_MPI(MPI_Irecv(&in, 1, MPI_INT, peer, 0, WORLD, &requests[0]));
    ASSERT_MPI(MPI_Isend(out, 2, MPI_INT, peer, 0, WORLD, &requests[1]));
    ASSERT_MPI(MPI_Error_class(MPI_Waitall(2, requests, statuses), &error_class));
    ck_assert_int_eq(error_class, MPI_ERR_IN_STATUS);
    ASSERT_MPI(MPI_Error_class(statuses[0].MPI_ERROR, &error_class));
    ck_assert_int_eq(error_class, MPI_ERR_TRUNCATE);
}
END_TEST

START_TEST(a_long_message_fills_its_buffer_and_no_more)
{
    int *out = device_ramp(8, 50), *in = device_ramp(8, 0), error_class;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    ASSERT_MPI(MPI_Isend(out, 8, MPI_INT, peer, 0, WORLD, &requests[0]));
    ASSERT_MPI(MPI_Irecv(in, 3, MPI_INT, peer, 0, WORLD, &requests[1]));
    ASSERT_MPI(MPI_Wait(&requests[0], statuses));
    ASSERT_MPI(MPI_Error_class(wait_for_failure(2, requests, statuses), &error_class));
    ck_assert_int_eq(error_class, MPI_ERR_IN_STATUS);
    ASSERT_MPI(MPI_Error_class(statuses[1].MPI_ERROR, &error_class));
    ck_assert_int_eq(error_class, MPI_ERR_TRUNCATE);
    assert_ramp(in + 3, 5, 3);
}
END_TEST

/* Behind others that stay open, so that it is not simply the first that the layer looks at. */
START_TEST(a_freed_receive_on_the_host_has_its_device_message_by_the_next_barrier)
{
    enum { OPEN = 20 };
    int in[4] = {0}, *out = device_ramp(4, 7);
    MPI_Request request;
    for (int i = 0; i <= OPEN && rank == 1; i++) {
        ASSERT_MPI(MPI_Irecv(in, 4, MPI_INT, peer, i == OPEN / 2, WORLD, &request));
        ASSERT_MPI(MPI_Request_free(&request));
    }
    ASSERT_MPI(MPI_Barrier(WORLD));
    ASSERT_MPI(rank == 0 ? MPI_Ssend(out, 4, MPI_INT, peer, 1, WORLD) : MPI_SUCCESS);
    ASSERT_MPI(MPI_Barrier(WORLD));
    assert_ramp(rank == 0 ? out : in, 4, 7);
    for (int i = 0; i < OPEN && rank == 0; i++) {
        ASSERT_MPI(MPI_Ssend(NULL, 0, MPI_INT, peer, 0, WORLD));
    }
    ASSERT_MPI(MPI_Barrier(WORLD));
}
END_TEST

enum { CONSTRUCTORS = 13 };

static void make_communicators(MPI_Comm *made)
{
    MPI_Group group;
    MPI_Info info;
    MPI_Request request;
    int two[] = {2}, yes[] = {1}, other[] = {peer}, me[] = {rank};
    ASSERT_MPI(MPI_Comm_group(WORLD, &group));
    ASSERT_MPI(MPI_Info_create(&info));
    ASSERT_MPI(MPI_Info_set(info, "mpi_assert_allow_overtaking", "true"));
    ASSERT_MPI(MPI_Comm_dup(WORLD, &made[0]));
    ASSERT_MPI(MPI_Comm_dup_with_info(WORLD, info, &made[1]));
    ASSERT_MPI(MPI_Comm_idup(made[0], &made[2], &request));
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_Comm_split(WORLD, 0, -rank, &made[3]));
    ASSERT_MPI(MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, info, &made[4]));
    int on_node;
    ASSERT_MPI(MPI_Comm_size(made[4], &on_node));
    if (on_node == 1) {
        ASSERT_MPI(MPI_Comm_free(&made[4]));
        ASSERT_MPI(MPI_Comm_dup(WORLD, &made[4]));
    }
    ASSERT_MPI(MPI_Comm_create(WORLD, group, &made[5]));
    ASSERT_MPI(MPI_Comm_create_group(WORLD, group, 9, &made[6]));
    ASSERT_MPI(MPI_Comm_create_group(WORLD, group, 9, &made[7]));
    ASSERT_MPI(MPI_Cart_create(WORLD, 1, two, yes, 0, &made[8]));
    ASSERT_MPI(MPI_Cart_sub(made[8], yes, &made[9]));
    ASSERT_MPI(MPI_Graph_create(WORLD, 2, (int[]){1, 2}, (int[]){1, 0}, 0, &made[10]));
    ASSERT_MPI(library_is(MVAPICH) /* which hangs in this call */
                   ? MPI_Comm_dup(WORLD, &made[11])
                   : MPI_Dist_graph_create(WORLD, 1, me, yes, other, yes, info, 0, &made[11]));
    ASSERT_MPI(
        MPI_Dist_graph_create_adjacent(WORLD, 1, other, yes, 1, other, yes, info, 0, &made[12]));
    ASSERT_MPI(MPI_Info_free(&info));
    ASSERT_MPI(MPI_Group_free(&group));
}

/* A script reads from the report that none of them was staged. */
START_TEST(no_two_communicators_share_their_messages)
{
    MPI_Comm comms[CONSTRUCTORS], alone;
    MPI_Request sends[CONSTRUCTORS];
    int *out = device_ramp(CONSTRUCTORS, 0), *in = device_ramp(CONSTRUCTORS, -100), own;
    /* One rank has made more communicators than the other. */
    ASSERT_MPI(MPI_Comm_split(WORLD, rank == 0 ? 0 : MPI_UNDEFINED, 0, &alone));
    make_communicators(comms);
    for (int i = 0; i < CONSTRUCTORS; i++) {
        ASSERT_MPI(MPI_Comm_rank(comms[i], &own));
        ASSERT_MPI(MPI_Isend(out + i, 1, MPI_INT, 1 - own, 0, comms[i], &sends[i]));
    }
    for (int i = CONSTRUCTORS - 1; i >= 0; i--) {
        ASSERT_MPI(MPI_Recv(in + i, 1, MPI_INT, MPI_ANY_SOURCE, 0, comms[i], MPI_STATUS_IGNORE));
        ASSERT_MPI(MPI_Wait(&sends[i], MPI_STATUS_IGNORE));
        ASSERT_MPI(MPI_Comm_free(&comms[i]));
    }
    assert_ramp(in, CONSTRUCTORS, 0);
    if (alone != MPI_COMM_NULL) {
        ASSERT_MPI(MPI_Comm_free(&alone));
    }
}
END_TEST

static void make_group_of_one(void)
{
    MPI_Group self;
    MPI_Comm made;
    ASSERT_MPI(MPI_Comm_group(MPI_COMM_SELF, &self));
    ASSERT_MPI(MPI_Comm_create_group(WORLD, self, 0, &made));
    ASSERT_MPI(MPI_Comm_free(&made));
    ASSERT_MPI(MPI_Group_free(&self));
}

START_TEST(what_one_rank_does_alone_leaves_later_communicators_whole)
{
    MPI_Comm comms[2];
    if (rank == 0 && _i == 0) {
        make_group_of_one();
    } else if (rank == 0) {
        ck_assert_int_ne(MPI_Comm_create(WORLD, MPI_GROUP_NULL, comms), MPI_SUCCESS);
    }
    ASSERT_MPI(MPI_Comm_dup(WORLD, &comms[0]));
    ASSERT_MPI(MPI_Comm_split(WORLD, 0, 0, &comms[1]));
    for (int i = 0; i < 2; i++) {
        int *data = device_ramp(4, 10 * rank);
        ASSERT_MPI(
            MPI_Sendrecv_replace(data, 4, MPI_INT, peer, 0, peer, 0, comms[i], MPI_STATUS_IGNORE));
        assert_ramp(data, 4, 10 * peer);
        ASSERT_MPI(MPI_Comm_free(&comms[i]));
    }
}
END_TEST

/* With a receive posted the layer makes the two halves itself, and must set the old data aside. */
START_TEST(a_host_buffer_is_replaced_where_the_layer_looks_at_no_buffer)
{
    enum { COUNT = 1 << 18 };
    static int data[COUNT];
    MPI_Info info;
    MPI_Comm comm;
    MPI_Request posted;
    ASSERT_MPI(MPI_Info_create(&info));
    ASSERT_MPI(MPI_Info_set(info, "mpi_assert_memory_alloc_kinds", "system"));
    ASSERT_MPI(MPI_Comm_dup_with_info(WORLD, info, &comm));
    ASSERT_MPI(MPI_Irecv(NULL, 0, MPI_INT, peer, 1, comm, &posted));
    for (int i = 0; i < COUNT; i++) {
        data[i] = rank + i;
    }
    if (rank == 0) {
        ASSERT_MPI(
            MPI_Sendrecv_replace(data, COUNT, MPI_INT, peer, 0, peer, 0, comm, MPI_STATUS_IGNORE));
    } else {
        ASSERT_MPI(MPI_Ssend(data, COUNT, MPI_INT, peer, 0, comm));
        ASSERT_MPI(MPI_Recv(data, COUNT, MPI_INT, peer, 0, comm, MPI_STATUS_IGNORE));
    }
    assert_ramp(data, COUNT, peer);
    ASSERT_MPI(MPI_Send(NULL, 0, MPI_INT, peer, 1, comm));
    ASSERT_MPI(MPI_Wait(&posted, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_Comm_free(&comm));
    ASSERT_MPI(MPI_Info_free(&info));
}
END_TEST

/* Its status may say that it got nothing, as that of an empty message does. */
START_TEST(a_host_message_that_is_cut_to_nothing_takes_no_record)
{
    int host = 1, *out = device_ramp(4, 7), *in = device_ramp(4, 0), error_class;
    MPI_Request sends[2], receives[2];
    MPI_Status statuses[2];
    ASSERT_MPI(MPI_Isend(&host, 1, MPI_INT, peer, 0, WORLD, &sends[0]));
    ASSERT_MPI(MPI_Isend(out, 4, MPI_INT, peer, 0, WORLD, &sends[1]));
    ASSERT_MPI(MPI_Barrier(WORLD));
    int error = MPI_Irecv(NULL, 0, MPI_INT, peer, 0, WORLD, &receives[0]); /* MPICH 3 fails here */
    ASSERT_MPI(MPI_Irecv(in, 4, MPI_INT, peer, 0, WORLD, &receives[1]));
    ASSERT_MPI(MPI_Wait(&receives[1], statuses));
    assert_ramp(in, 4, 7);
    error = error == MPI_SUCCESS ? MPI_Wait(&receives[0], statuses) : error;
    ASSERT_MPI(MPI_Error_class(error, &error_class));
    ck_assert_int_eq(error_class, MPI_ERR_TRUNCATE);
    ASSERT_MPI(MPI_Waitall(2, sends, statuses));
}
END_TEST

/* Open MPI makes that call of MPI_Sendrecv, which comes back to the layer. */
START_TEST(an_empty_message_to_sendrecv_replace_is_received_once)
{
    int on_host = 0, *data = device_ramp(4, rank);
    if (rank == 0) {
        ASSERT_MPI(MPI_Send(NULL, 0, MPI_INT, peer, 0, WORLD));
        ASSERT_MPI(MPI_Send(data, 4, MPI_INT, peer, 0, WORLD));
    } else {
        ASSERT_MPI(MPI_Probe(peer, 0, WORLD, MPI_STATUS_IGNORE));
        usleep(20000); /* for the second to be there too */
        ASSERT_MPI(MPI_Sendrecv_replace(&on_host, _i, MPI_INT, MPI_PROC_NULL, 0, peer, 0, WORLD,
                                        MPI_STATUS_IGNORE));
        ASSERT_MPI(MPI_Recv(data, 4, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE));
    }
    assert_ramp(data, 4, 0);
}
END_TEST

void add_matching_cases(Suite *suite)
{
    TCase *tests = case_create(suite, "matching");
    tcase_add_loop_test(tests, an_empty_message_to_sendrecv_replace_is_received_once, 0, 2);
    tcase_add_loop_test(tests, receives_that_are_awaited_last_first_get_their_own_messages, 0, 2);
    tcase_add_test(tests, a_probe_passes_over_the_messages_of_posted_receives);
    tcase_add_test(tests, a_device_message_keeps_its_place_among_many_empty_ones);
    tcase_add_test(tests, an_empty_send_that_failed_is_not_counted);
    tcase_add_test(tests, a_long_message_fills_its_buffer_and_no_more);
    tcase_add_test(tests, a_freed_receive_on_the_host_has_its_device_message_by_the_next_barrier);
    if (!library_is(INTEL_MPI)) { /* which reports no truncation if there is no room at all */
        tcase_add_test(tests, a_host_message_that_is_cut_to_nothing_takes_no_record);
    }
    tcase_add_test(tests, a_host_buffer_is_replaced_where_the_layer_looks_at_no_buffer);

    tcase_add_test(scripted_case(suite, "node-truncated"),
                   a_wait_for_several_reports_a_truncated_host_message);

    tests = case_create(suite, "communicators");
    tcase_add_test(tests, no_two_communicators_share_their_messages);
    tcase_add_loop_test(tests, what_one_rank_does_alone_leaves_later_communicators_whole, 0, 2);
}
