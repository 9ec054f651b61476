/* SPDX-License-Identifier: BSD-3-Clause */
/* Nonblocking and persistent collectives, on any number of ranks. A call that waits for what it
 * should not hangs its test. */
#include "trial.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { COUNT = 20000, MANY = 24 };

/* Leaves the last rank's ramp in `data`. */
static void begin_maximum(int *data, int count, MPI_Comm comm, MPI_Request *request)
{
    ASSERT_MPI(MPI_Iallreduce(MPI_IN_PLACE, data, count, MPI_INT, MPI_MAX, comm, request));
}

/* Each rank waits for them in an order of its own, with a blocking one in between. */
START_TEST(many_may_be_in_flight_and_complete_in_any_order)
{
    MPI_Request requests[MANY];
    int *data[MANY], *between = device_ramp(COUNT, rank), last = world_size() - 1;
    for (int i = 0; i < MANY; i++) {
        data[i] = device_ramp(COUNT, 100 * i + rank);
        if (i % 2) {
            begin_maximum(data[i], COUNT >> i % 12, WORLD, &requests[i]);
        } else {
            ASSERT_MPI(MPI_Ibcast(data[i], COUNT >> i % 12, MPI_INT, last, WORLD, &requests[i]));
        }
    }
    ASSERT_MPI(MPI_Allreduce(MPI_IN_PLACE, between, COUNT, MPI_INT, MPI_MIN, WORLD));
    assert_ramp(between, COUNT, 0);
    for (int turn = 0; turn < MANY; turn++) {
        int i = rank % 2 ? MANY - 1 - turn : (7 * turn + rank) % MANY;
        ASSERT_MPI(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
        assert_ramp(data[i], COUNT >> i % 12, 100 * i + last);
    }
}
END_TEST

/* Each rank makes its call only once the one before has returned from its own. */
START_TEST(a_call_returns_before_the_others_have_made_theirs)
{
    MPI_Comm comm = copy_of_world();
    MPI_Request request;
    int *data = device_ramp(COUNT, rank), last = world_size() - 1;
    ASSERT_MPI(MPI_Recv(NULL, 0, MPI_INT, rank > 0 ? rank - 1 : MPI_PROC_NULL, 0, WORLD,
                        MPI_STATUS_IGNORE));
    begin_maximum(data, COUNT, comm, &request);
    ASSERT_MPI(MPI_Ssend(NULL, 0, MPI_INT, rank < last ? rank + 1 : MPI_PROC_NULL, 0, WORLD));
    ASSERT_MPI(MPI_Comm_free(&comm));
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    assert_ramp(data, COUNT, last);
}
END_TEST

/* The others come to the barrier only when they have their result. */
START_TEST(it_goes_on_while_a_rank_is_blocked_in_the_library)
{
    MPI_Request request;
    int *data = device_ramp(COUNT, rank);
    begin_maximum(data, COUNT, WORLD, &request);
    ASSERT_MPI(rank == 0 ? MPI_Barrier(WORLD) : MPI_SUCCESS);
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    ASSERT_MPI(rank > 0 ? MPI_Barrier(WORLD) : MPI_SUCCESS);
    assert_ramp(data, COUNT, world_size() - 1);
}
END_TEST

/* The second round begins after the progress thread has gone back to sleep. */
START_TEST(it_finishes_while_every_rank_computes)
{
    MPI_Request request;
    int *input = device_ramp(COUNT, rank), *output = device_ramp(COUNT, -COUNT);
    usleep(_i * 100000);
    ASSERT_MPI(MPI_Iallreduce(input, output, COUNT, MPI_INT, MPI_MAX, WORLD, &request));
    while (int_at(output + COUNT - 1) < 0) {
        usleep(1000);
    }
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    assert_ramp(output, COUNT, world_size() - 1);
}
END_TEST

#ifdef PERSISTENT
START_TEST(persistent_ones_may_be_started_in_different_orders)
{
    MPI_Request requests[2];
    int *input = device_ramp(COUNT, 0), *outputs[2];
    for (int i = 0; i < 2; i++) {
        outputs[i] = device_ramp(COUNT, -1);
        ASSERT_MPI(PERSISTENT(Allreduce)(input, outputs[i], COUNT, MPI_INT, i ? MPI_MAX : MPI_MIN,
                                         WORLD, MPI_INFO_NULL, &requests[i]));
    }
    for (int round = 0; round < 3; round++) {
        ASSERT_AGATE(agate_copy(input, device_ramp(COUNT, 10 * round + rank), COUNT * sizeof(int)));
        ASSERT_MPI(MPI_Start(&requests[(rank + round) % 2]));
        ASSERT_MPI(MPI_Start(&requests[(rank + round + 1) % 2]));
        for (int i = 0; i < 2; i++) {
            ASSERT_MPI(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
            assert_ramp(outputs[i], COUNT, 10 * round + i * (world_size() - 1));
        }
    }
    ASSERT_MPI(MPI_Request_free(&requests[0]));
    ASSERT_MPI(MPI_Request_free(&requests[1]));
}
END_TEST

/* The script checks that even the first start uses the buffers themselves. */
START_TEST(a_persistent_one_maps_its_buffers_at_once)
{
    MPI_Request request;
    int *input = device_ramp(COUNT, rank), *output = device_ramp(COUNT, -1);
    ASSERT_MPI(PERSISTENT(Allreduce)(input, output, COUNT, MPI_INT, MPI_MIN, WORLD, MPI_INFO_NULL,
                                     &request));
    for (int round = 0; round < 5; round++) {
        ASSERT_MPI(MPI_Start(&request));
        ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    assert_ramp(output, COUNT, 0);
    ASSERT_MPI(MPI_Request_free(&request));
}
END_TEST

/* The script checks how much shared memory they take. */
START_TEST(many_small_persistent_ones_may_run_at_once)
{
    enum { AT_ONCE = 200 };
    static MPI_Request requests[AT_ONCE];
    int *data = device_ramp(AT_ONCE, rank);
    for (int i = 0; i < AT_ONCE; i++) {
        ASSERT_MPI(PERSISTENT(Bcast)(data + i, 1, MPI_INT, 0, WORLD, MPI_INFO_NULL, &requests[i]));
    }
    ASSERT_MPI(rank > 0 ? MPI_Barrier(WORLD) : MPI_SUCCESS);
    ASSERT_MPI(MPI_Startall(AT_ONCE, requests));
    ASSERT_MPI(rank == 0 ? MPI_Barrier(WORLD) : MPI_SUCCESS);
    for (int i = 0; i < AT_ONCE; i++) {
        ASSERT_MPI(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
        ASSERT_MPI(MPI_Request_free(&requests[i]));
    }
    assert_ramp(data, AT_ONCE, 0);
}
END_TEST
#endif

/* The last rank has host buffers, and makes `_i` calls before any other rank has made one. Those
 * are the library's, and the script checks that no later one is. */
START_TEST(the_mode_switches_after_the_calls_that_the_library_has)
{
    enum { CALLS = 4 };
    MPI_Comm comm = copy_of_world();
    MPI_Request requests[CALLS];
    int last = world_size() - 1, on_host[CALLS], *on_device = device_ramp(CALLS, 0);
    for (int i = 0; i < CALLS; i++) {
        on_host[i] = 50 + i;
        ASSERT_MPI(i == (rank == last ? _i : 0) ? MPI_Barrier(WORLD) : MPI_SUCCESS);
        ASSERT_MPI(rank == last && i == _i ? MPI_Barrier(WORLD) : MPI_SUCCESS);
        begin_maximum(rank == last ? &on_host[i] : &on_device[i], 1, comm, &requests[i]);
        ASSERT_MPI(rank < last && i == 0 ? MPI_Barrier(WORLD) : MPI_SUCCESS);
    }
    for (int i = 0; i < CALLS; i++) {
        ASSERT_MPI(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
    }
    assert_ramp(rank == last ? on_host : on_device, CALLS, 50);
    ASSERT_MPI(MPI_Comm_free(&comm));
}
END_TEST

/* Every rank draws where its buffers are for itself, and some run far ahead. */
START_TEST(ranks_agree_on_the_mode_however_they_race)
{
    unsigned state = 17 * rank + 1;
    int *on_device = device_ramp(MANY, 0), on_host[MANY];
    for (int round = 0; round < 40; round++) {
        MPI_Comm comm = copy_of_world();
        MPI_Request requests[MANY];
        int first_on_device = rand_r(&state) % MANY;
        for (int i = 0; i < MANY; i++) {
            on_host[i] = round + rank + i;
        }
        ASSERT_AGATE(agate_copy(on_device, on_host, sizeof on_host));
        for (int i = 0; i < MANY; i++) {
            begin_maximum(i < first_on_device ? &on_host[i] : &on_device[i], 1, comm, &requests[i]);
        }
        for (int i = 0; i < MANY; i++) {
            ASSERT_MPI(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
            ck_assert_int_eq(i < first_on_device ? on_host[i] : int_at(&on_device[i]),
                             round + world_size() - 1 + i);
        }
        ASSERT_MPI(MPI_Comm_free(&comm));
    }
}
END_TEST

START_TEST(a_refused_call_has_no_effect)
{
    MPI_Comm comm = copy_of_world();
    MPI_Datatype uncommitted;
    MPI_Request request;
    int *data = device_ramp(4, rank);
    ASSERT_MPI(MPI_Type_vector(2, 1, 2, MPI_INT, &uncommitted));
    for (int round = 0; round < 2; round++) {
        if (rank == 0) {
            ck_assert(MPI_Ibcast(data, 1, uncommitted, 0, comm, &request) != MPI_SUCCESS);
            ck_assert(MPI_Ibcast(data, -1, MPI_INT, 0, comm, &request) != MPI_SUCCESS);
        }
        ASSERT_MPI(MPI_Barrier(WORLD));
        ASSERT_MPI(MPI_Ibcast(data, 4, MPI_INT, 0, comm, &request));
        ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
        assert_ramp(data, 4, 0);
    }
    ASSERT_MPI(MPI_Type_free(&uncommitted));
    ASSERT_MPI(MPI_Comm_free(&comm));
}
END_TEST

START_TEST(ranks_that_make_different_calls_all_get_an_error)
{
    MPI_Request request;
    int *data = device_ramp(4, rank);
    ASSERT_MPI(
        MPI_Iallreduce(MPI_IN_PLACE, data, rank == 0 ? 3 : 4, MPI_INT, MPI_MAX, WORLD, &request));
    assert_error(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_ARG, "different collective calls");
    assert_ramp(data, 4, rank);
    begin_maximum(data, 4, WORLD, &request);
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    assert_ramp(data, 4, world_size() - 1);
}
END_TEST

/* One that is too short, as any third rank's is, leaves the rest of its room alone. */
START_TEST(a_block_that_is_too_long_is_an_error_on_its_receiver_alone)
{
    MPI_Request request;
    int *input = device_ramp(3, 10 * rank), *output = device_ramp(2 * world_size() + 1, -100);
    ASSERT_MPI(MPI_Igather(input,
                           rank == 1   ? 3
                           : rank == 2 ? 1
                                       : 2,
                           MPI_INT, output, 2, MPI_INT, 0, WORLD, &request));
    int error = MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank > 0) {
        ASSERT_MPI(error);
        return;
    }
    ck_assert_int_eq(class_of(error), MPI_ERR_TRUNCATE);
    for (size_t i = 0; i < (size_t) world_size(); i++) {
        ck_assert_int_eq(int_at(output + 2 * i), 10 * (int) i);
        ck_assert_int_eq(int_at(output + 2 * i + 1), i == 2 ? 5 - 100 : 10 * (int) i + 1);
    }
    ck_assert_int_eq(int_at(output + 2 * (size_t) world_size()), 2 * world_size() - 100);
}
END_TEST

/* The script makes rank 1's driver refuse to say where a buffer is, which static data needs none
 * for.
 */
START_TEST(a_call_that_fails_on_one_rank_fails_on_the_others)
{
    static int on_host = 7;
    MPI_Request request = MPI_REQUEST_NULL;
    int *good = rank == 0 ? device_ramp(1, 0) : &on_host, *large = calloc(1, 64 << 20);
    ASSERT_MPI(rank > 0 ? MPI_Barrier(WORLD) : MPI_SUCCESS);
    for (int round = 0; round < 2; round++) {
        int error = MPI_Iallreduce(MPI_IN_PLACE, rank == 1 && round == 0 ? large : good, 1, MPI_INT,
                                   MPI_MAX, WORLD, &request);
        ASSERT_MPI(rank == 0 && round == 0 ? MPI_Barrier(WORLD) : MPI_SUCCESS);
        int outcome = MPI_Wait(&request, MPI_STATUS_IGNORE);
        ck_assert_int_eq(class_of(rank == 1 && round == 0 ? error : outcome),
                         round == 0 ? MPI_ERR_OTHER : MPI_SUCCESS);
    }
    ck_assert_int_eq(rank == 0 ? int_at(good) : *good, 7);
    free(large);
}
END_TEST

START_TEST(the_death_of_a_rank_fails_those_in_flight)
{
    MPI_Request requests[2];
    int *data = device_ramp(2, 0);
    begin_maximum(data, 1, WORLD, &requests[0]);
    ASSERT_MPI(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
    if (rank == 1) {
        raise(SIGKILL);
    }
    for (int i = 0; i < 2; i++) {
        begin_maximum(data + i, 1, WORLD, &requests[i]);
    }
    for (int i = 0; i < 2; i++) {
        ck_assert(MPI_Wait(&requests[i], MPI_STATUS_IGNORE) != MPI_SUCCESS);
    }
    puts("survived");
    fflush(stdout);
    _exit(EXIT_SUCCESS);
}
END_TEST

void add_async_collective_cases(Suite *suite)
{
    TCase *tests = case_create(suite, "coll-async");
    tcase_add_test(tests, many_may_be_in_flight_and_complete_in_any_order);
    tcase_add_test(tests, a_call_returns_before_the_others_have_made_theirs);
    tcase_add_test(tests, it_goes_on_while_a_rank_is_blocked_in_the_library);

    tests = scripted_case(suite, "coll-async-on-node");
    tcase_add_loop_test(tests, it_finishes_while_every_rank_computes, 0, 2);
    tcase_add_test(tests, a_refused_call_has_no_effect);
    tcase_add_test(tests, ranks_that_make_different_calls_all_get_an_error);
    tcase_add_test(tests, a_block_that_is_too_long_is_an_error_on_its_receiver_alone);
#ifdef PERSISTENT
    tcase_add_test(tests, persistent_ones_may_be_started_in_different_orders);
    tcase_add_test(scripted_case(suite, "coll-persistent"),
                   a_persistent_one_maps_its_buffers_at_once);
    tcase_add_test(scripted_case(suite, "coll-many-persistent"),
                   many_small_persistent_ones_may_run_at_once);
#endif
    tcase_add_loop_test(scripted_case(suite, "coll-switch"),
                        the_mode_switches_after_the_calls_that_the_library_has, 0, 3);
    tcase_add_test(scripted_case(suite, "coll-async-failure"),
                   a_call_that_fails_on_one_rank_fails_on_the_others);
    tcase_add_test(scripted_case(suite, "coll-race"), ranks_agree_on_the_mode_however_they_race);
    tcase_add_test(scripted_case(suite, "coll-async-death"),
                   the_death_of_a_rank_fails_those_in_flight);
}
