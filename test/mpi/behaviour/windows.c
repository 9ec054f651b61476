/* SPDX-License-Identifier: BSD-3-Clause */
/* Windows on device memory, for any number of ranks. windows.sh runs these on each route. */
#include "trial.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COUNT = 1000, ROUNDS = 20 };

static int next_rank(void)
{
    return (rank + 1) % world_size();
}

static int previous_rank(void)
{
    return (rank + world_size() - 1) % world_size();
}

static MPI_Win window_on(int *memory, size_t count)
{
    MPI_Win window;
    ASSERT_MPI(MPI_Win_create(memory, (MPI_Aint) (count * sizeof *memory), sizeof *memory,
                              MPI_INFO_NULL, WORLD, &window));
    ASSERT_MPI(MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN));
    return window;
}

/* It takes several packets, and more scratch memory than one launch has. */
START_TEST(long_strided_accesses_reach_every_element)
{
    enum { LONG = 300000 };
    int *exposed = device_ramp((size_t) 2 * LONG, 0), *result = device_ramp(LONG, -1);
    MPI_Win window = window_on(exposed, (size_t) 2 * LONG);
    MPI_Datatype even;
    int *places = calloc(LONG, sizeof *places), *found = calloc((size_t) 2 * LONG, sizeof *found);
    for (int i = 0; i < LONG; i++) {
        places[i] = 2 * i + (_i == 1 && i % 7 == 3);
    }
    ASSERT_MPI(_i == 0 ? MPI_Type_vector(LONG, 1, 2, MPI_INT, &even)
                       : MPI_Type_create_indexed_block(LONG, 1, places, MPI_INT, &even));
    ASSERT_MPI(MPI_Type_commit(&even) || MPI_Win_fence(0, window));
    ASSERT_MPI(MPI_Put(device_ramp(LONG, 5), LONG, MPI_INT, next_rank(), 0, 1, even, window));
    ASSERT_MPI(MPI_Win_fence(0, window));
    ASSERT_MPI(MPI_Get_accumulate(device_ramp(LONG, 0), LONG, MPI_INT, result, LONG, MPI_INT,
                                  next_rank(), 0, 1, even, MPI_SUM, window));
    ASSERT_MPI(MPI_Type_free(&even) || MPI_Win_fence(0, window));
    assert_ramp(result, LONG, 5);
    ASSERT_AGATE(agate_copy(found, exposed, (size_t) 2 * LONG * sizeof *found));
    int wrong = 0;
    for (int i = 0; i < LONG; i++) {
        wrong += found[places[i]] != 5 + 2 * i || found[places[i] ^ 1] != (places[i] ^ 1);
    }
    ck_assert_int_eq(wrong, 0);
    ASSERT_MPI(MPI_Win_free(&window));
    free(places);
    free(found);
}
END_TEST

START_TEST(a_contended_counter_hands_out_each_value_once)
{
    int *counter = device_ramp(1, 0), *one = device_ramp(1, 1), *taken = device_ramp(ROUNDS, -1);
    int sum = 0, total = ROUNDS * world_size();
    MPI_Win window = window_on(counter, 1);
    ASSERT_MPI(MPI_Win_lock_all(0, window));
    for (int i = 0; i < ROUNDS; i++) {
        ASSERT_MPI(MPI_Fetch_and_op(one, taken + i, MPI_INT, 0, 0, MPI_SUM, window));
        ASSERT_MPI(i % 3 == 0 ? MPI_Win_flush(0, window) : MPI_SUCCESS);
    }
    ASSERT_MPI(MPI_Win_unlock_all(window));
    for (int i = 0; i < ROUNDS; i++) {
        ck_assert(i == 0 || int_at(taken + i) > int_at(taken + i - 1));
        sum += int_at(taken + i);
    }
    ASSERT_MPI(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD));
    ck_assert_int_eq(sum, total * (total - 1) / 2);
    ck_assert_int_eq(int_at(counter), rank == 0 ? total : 0);
    ASSERT_MPI(MPI_Win_free(&window));
}
END_TEST

/* Returns what was there. */
static int swap_word(int from, int to, MPI_Win window)
{
    int seen = -1;
    ASSERT_MPI(MPI_Compare_and_swap(&to, &from, &seen, MPI_INT, 0, 0, window));
    ASSERT_MPI(MPI_Win_flush(0, window));
    return seen;
}

/* The second word is read and written back, so a lock that lets two in loses an update. */
START_TEST(locks_exclude_each_other)
{
    int *words = device_ramp(2, 0), value;
    MPI_Win window = window_on(words, 2);
    bool is_by_swaps = _i == 0;
    ASSERT_MPI(is_by_swaps ? MPI_Win_lock_all(0, window) : MPI_SUCCESS);
    for (int i = 0; i < ROUNDS / 2; i++) {
        while (is_by_swaps && swap_word(0, rank + 1, window) != 0) {
        }
        ASSERT_MPI(is_by_swaps ? MPI_SUCCESS : MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window));
        ASSERT_MPI(MPI_Get(&value, 1, MPI_INT, 0, 1, 1, MPI_INT, window) ||
                   MPI_Win_flush(0, window));
        value++;
        ASSERT_MPI(MPI_Put(&value, 1, MPI_INT, 0, 1, 1, MPI_INT, window) ||
                   MPI_Win_flush(0, window));
        ck_assert(is_by_swaps ? swap_word(rank + 1, 0, window) == rank + 1
                              : MPI_Win_unlock(0, window) == MPI_SUCCESS);
    }
    ASSERT_MPI(is_by_swaps ? MPI_Win_unlock_all(window) : MPI_SUCCESS);
    ASSERT_MPI(MPI_Win_free(&window));
    ck_assert_int_eq(int_at(words + 1), rank == 0 ? 1 + ROUNDS / 2 * world_size() : 1);
}
END_TEST

/* Sets `at` to the displacement of rank 0's memory. */
static MPI_Win dynamic_window_on(int *memory, size_t count, MPI_Aint *at)
{
    MPI_Win window;
    ASSERT_MPI(MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window));
    ASSERT_MPI(MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN));
    ASSERT_MPI(MPI_Win_attach(window, memory, (MPI_Aint) (count * sizeof *memory)));
    ASSERT_MPI(MPI_Get_address(memory, at) || MPI_Bcast(at, 1, MPI_AINT, 0, WORLD));
    return window;
}

START_TEST(a_passive_target_makes_no_call)
{
    int *exposed = device_ramp(COUNT, 0), last = world_size() - 1;
    MPI_Aint at = 0;
    MPI_Win window = _i == 0 ? window_on(exposed, COUNT) : dynamic_window_on(exposed, COUNT, &at);
    char path[4096];
    snprintf(path, sizeof path, "%s/unlocked", getenv("SCRATCH"));
    if (rank == last) {
        ASSERT_MPI(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window));
        ASSERT_MPI(MPI_Accumulate(device_ramp(COUNT, 7), COUNT, MPI_INT, 0, at, COUNT, MPI_INT,
                                  MPI_MAX, window));
        ASSERT_MPI(MPI_Win_unlock(0, window));
        ck_assert_int_eq(mkdir(path, 0700), 0);
    }
    while (rank == 0 && rmdir(path) != 0) {
        usleep(1000);
    }
    assert_ramp(exposed, COUNT, rank == 0 ? 7 : 0);
    ASSERT_MPI(MPI_Win_free(&window));
}
END_TEST

START_TEST(an_access_outside_the_window_or_an_epoch_writes_nothing)
{
    int *exposed = device_ramp(COUNT + 2, 0), *other = device_ramp(COUNT, -COUNT), to = next_rank();
    MPI_Win window = window_on(exposed + 1, COUNT);
    assert_error(MPI_Put(other, 1, MPI_INT, to, 0, 1, MPI_INT, window), MPI_ERR_RMA_SYNC,
                 "no epoch");
    ck_assert_int_eq(class_of(MPI_Win_unlock(to, window)), MPI_ERR_RMA_SYNC);
    ck_assert_int_eq(class_of(MPI_Win_complete(window)), MPI_ERR_RMA_SYNC);
    ASSERT_MPI(MPI_Win_fence(0, window));
    assert_error(MPI_Put(other, COUNT, MPI_INT, to, 1, COUNT, MPI_INT, window), MPI_ERR_RMA_RANGE,
                 "bytes 4 to 4003 is outside the 4000 bytes");
    ck_assert_int_eq(class_of(MPI_Put(other, 1, MPI_INT, to, -1, 1, MPI_INT, window)),
                     MPI_ERR_DISP);
    ck_assert_int_eq(class_of(MPI_Put(other, 1, MPI_INT, 1000, 0, 1, MPI_INT, window)),
                     MPI_ERR_RANK);
    ck_assert_int_eq(class_of(MPI_Put(other, 2, MPI_INT, to, 0, 1, MPI_INT, window)),
                     MPI_ERR_TRUNCATE);
    ck_assert_int_eq(
        class_of(MPI_Accumulate(other, 1, MPI_FLOAT, to, 0, 1, MPI_FLOAT, MPI_BXOR, window)),
        MPI_ERR_OP);
    ck_assert_int_eq(
        class_of(MPI_Accumulate(other, 1, MPI_FLOAT, to, 0, 1, MPI_INT, MPI_SUM, window)),
        MPI_ERR_TYPE);
    ASSERT_MPI(MPI_Put(other, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window));
    ASSERT_MPI(MPI_Win_fence(MPI_MODE_NOSUCCEED, window));
    ck_assert_int_eq(class_of(MPI_Put(other, 1, MPI_INT, to, 0, 1, MPI_INT, window)),
                     MPI_ERR_RMA_SYNC);
    ASSERT_MPI(MPI_Win_free(&window));
    assert_ramp(exposed, COUNT + 2, 0);
}
END_TEST

static MPI_Info info_for_device(bool may_have_gaps)
{
    MPI_Info info;
    ASSERT_MPI(MPI_Info_create(&info) || MPI_Info_set(info, "mpi_memory_alloc_kinds", own_kind()));
    ASSERT_MPI(MPI_Info_set(info, "alloc_shared_noncontig", may_have_gaps ? "true" : "false"));
    return info;
}

static void assert_describes_itself(MPI_Win window, const int *base, int flavor)
{
    agate_pointer_info_t memory = AGATE_SIZED(agate_pointer_info_t);
    void *found[3];
    int is_set, size;
    MPI_Group group;
    ASSERT_AGATE(agate_pointer_query(base, &memory));
    ck_assert_int_eq(memory.kind, AGATE_MEMORY_DEVICE);
    ASSERT_MPI(MPI_Win_get_attr(window, MPI_WIN_BASE, &found[0], &is_set) ||
               MPI_Win_get_attr(window, MPI_WIN_SIZE, &found[1], &is_set) ||
               MPI_Win_get_attr(window, MPI_WIN_CREATE_FLAVOR, &found[2], &is_set));
    ck_assert(found[0] == base && *(MPI_Aint *) found[1] == COUNT * sizeof *base &&
              *(int *) found[2] == flavor);
    ASSERT_MPI(MPI_Win_get_group(window, &group) || MPI_Group_size(group, &size) ||
               MPI_Group_free(&group));
    ck_assert_int_eq(size, world_size());
}

/* The later rounds are of shared windows, with and without gaps. */
START_TEST(an_allocated_window_is_on_the_device_if_its_info_says_so)
{
    MPI_Info info = info_for_device(_i == 2);
    MPI_Win window;
    MPI_Aint size;
    int *base, *theirs, unit;
    ASSERT_MPI((_i == 0 ? MPI_Win_allocate : MPI_Win_allocate_shared)(
        COUNT * sizeof *base, sizeof *base, info, WORLD, &base, &window));
    assert_describes_itself(window, base,
                            _i == 0 ? MPI_WIN_FLAVOR_ALLOCATE : MPI_WIN_FLAVOR_SHARED);
    ASSERT_MPI(MPI_Win_fence(0, window));
    ASSERT_MPI(
        MPI_Put(device_ramp(COUNT, rank), COUNT, MPI_INT, next_rank(), 0, COUNT, MPI_INT, window));
    ASSERT_MPI(MPI_Win_fence(0, window));
    assert_ramp(base, COUNT, previous_rank());
    if (_i > 0) {
        ASSERT_MPI(MPI_Win_shared_query(window, next_rank(), &size, &unit, &theirs));
        assert_ramp(theirs, size / unit, rank);
        ck_assert(_i == 2 || theirs - base == (ptrdiff_t) (next_rank() - rank) * COUNT);
    }
    ASSERT_MPI(MPI_Win_free(&window) || MPI_Info_free(&info));
}
END_TEST

/* The memory is attached in the middle of an epoch. */
START_TEST(a_dynamic_window_takes_host_and_device_memory)
{
    static int on_host[COUNT];
    int *memories[] = {on_host, device_ramp(COUNT, -1)};
    MPI_Aint own[2], theirs[2];
    MPI_Win window;
    ASSERT_MPI(MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window));
    ASSERT_MPI(MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN) || MPI_Win_lock_all(0, window));
    for (int i = 0; i < 2; i++) {
        ASSERT_MPI(MPI_Win_attach(window, memories[i], sizeof on_host) ||
                   MPI_Get_address(memories[i], &own[i]));
    }
    ASSERT_MPI(MPI_Sendrecv(own, 2, MPI_AINT, previous_rank(), 0, theirs, 2, MPI_AINT, next_rank(),
                            0, WORLD, MPI_STATUS_IGNORE));
    for (int i = 0; i < 2; i++) {
        ASSERT_MPI(MPI_Put(device_ramp(COUNT, rank + i), COUNT, MPI_INT, next_rank(), theirs[i],
                           COUNT, MPI_INT, window));
    }
    ASSERT_MPI(MPI_Win_unlock_all(window) || MPI_Barrier(WORLD));
    assert_ramp(memories[0], COUNT, previous_rank());
    assert_ramp(memories[1], COUNT, previous_rank() + 1);

    /* Each begins or ends outside one of the two. */
    ASSERT_MPI(MPI_Win_fence(0, window));
    for (int i = 0; i < 4; i++) {
        MPI_Aint at = theirs[i / 2] + (i % 2 == 0 ? 4 : -4);
        int errors[] = {MPI_Put(on_host, COUNT, MPI_INT, next_rank(), at, COUNT, MPI_INT, window),
                        MPI_Win_fence(0, window)};
        ck_assert_int_eq(class_of(errors[errors[0] == MPI_SUCCESS]), MPI_ERR_RMA_RANGE);
        assert_ramp(memories[i / 2], COUNT, previous_rank() + i / 2);
    }
    ASSERT_MPI(MPI_Win_detach(window, memories[0]) || MPI_Win_detach(window, memories[1]));
    ASSERT_MPI(MPI_Win_free(&window));
}
END_TEST

/* Rank 0 locks itself. The later round leaves its window for MPI_Finalize. */
START_TEST(exclusive_locks_on_a_dynamic_window_take_turns)
{
    static int on_host;
    int *word = _i == 0 ? device_ramp(1, 0) : &on_host, value;
    MPI_Aint address;
    MPI_Win window;
    ASSERT_MPI(MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window));
    ASSERT_MPI(rank == 0 ? MPI_Win_attach(window, word, sizeof *word) : MPI_SUCCESS);
    ASSERT_MPI(MPI_Get_address(word, &address) || MPI_Bcast(&address, 1, MPI_AINT, 0, WORLD));
    for (int i = 0; i < ROUNDS && _i == 0; i++) {
        ASSERT_MPI(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window));
        ASSERT_MPI(MPI_Get(&value, 1, MPI_INT, 0, address, 1, MPI_INT, window) ||
                   MPI_Win_flush(0, window));
        value++;
        ASSERT_MPI(MPI_Put(&value, 1, MPI_INT, 0, address, 1, MPI_INT, window) ||
                   MPI_Win_unlock(0, window));
    }
    ASSERT_MPI(MPI_Barrier(WORLD));
    ck_assert_int_eq(int_at(word), rank == 0 && _i == 0 ? ROUNDS * world_size() : 0);
    ASSERT_MPI(rank == 0 ? MPI_Win_detach(window, word) : MPI_SUCCESS);
    ASSERT_MPI(_i == 0 ? MPI_Win_free(&window) : MPI_SUCCESS);
}
END_TEST

/* The last rank holds the lock while rank 0 attaches, and asks for it too. */
START_TEST(a_lock_covers_memory_that_is_attached_later)
{
    static int on_host;
    int *word = device_ramp(1, 0), last = world_size() - 1;
    MPI_Aint at;
    MPI_Win window = dynamic_window_on(&on_host, 1, &at);
    if (rank == last) {
        ASSERT_MPI(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window));
        ASSERT_MPI(MPI_Put(&last, 1, MPI_INT, 0, at, 1, MPI_INT, window) ||
                   MPI_Win_flush(0, window));
    }
    ASSERT_MPI(MPI_Barrier(WORLD));
    ASSERT_MPI(rank == 0 ? MPI_Win_attach(window, word, sizeof *word) : MPI_SUCCESS);
    ASSERT_MPI(MPI_Get_address(word, &at) || MPI_Bcast(&at, 1, MPI_AINT, 0, WORLD));
    if (rank == last) {
        usleep(50000);
        ASSERT_MPI(MPI_Put(&(int){7}, 1, MPI_INT, 0, at, 1, MPI_INT, window) ||
                   MPI_Win_unlock(0, window));
    } else if (rank == 0) {
        ASSERT_MPI(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window));
        ck_assert(int_at(word) == 7 && on_host == last);
        ASSERT_MPI(MPI_Win_unlock(0, window));
    }
    ASSERT_MPI(MPI_Win_free(&window));
}
END_TEST

/* The library may need its target to poll before it delivers anything. */
START_TEST(a_target_may_poll_host_memory_of_a_dynamic_window)
{
    static int flag;
    MPI_Aint at;
    flag = 0;
    MPI_Win window = dynamic_window_on(&flag, 1, &at);
    for (int seen = 0; rank == 0 && !seen;) {
        ASSERT_MPI(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window));
        seen = *(volatile int *) &flag;
        ASSERT_MPI(MPI_Win_unlock(0, window));
    }
    if (rank == 1) {
        usleep(20000);
        ASSERT_MPI(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window) ||
                   MPI_Accumulate(&rank, 1, MPI_INT, 0, at, 1, MPI_INT, MPI_SUM, window) ||
                   MPI_Win_unlock(0, window));
    }
    ASSERT_MPI(MPI_Win_free(&window));
    ck_assert_int_eq(flag, rank == 0);
}
END_TEST

START_TEST(a_window_that_is_longer_than_its_allocation_fails_everywhere)
{
    MPI_Win window;
    int error = MPI_Win_create(device_ramp(COUNT, 0), rank == 0 ? 1 << 30 : COUNT, 1, MPI_INFO_NULL,
                               WORLD, &window);
    assert_error(error, rank == 0 ? MPI_ERR_SIZE : MPI_ERR_OTHER,
                 rank == 0 ? "the allocation ends after" : "another rank");
}
END_TEST

static int read_first(MPI_Win window, int key, void *base, void *seen)
{
    (void) window, (void) key;
    return (int) agate_copy(seen, base, sizeof(int));
}

START_TEST(a_delete_callback_may_read_an_allocated_window)
{
    MPI_Info info = info_for_device(false);
    MPI_Win window;
    int *base, key, seen = 0;
    ASSERT_MPI(MPI_Win_allocate(sizeof *base, 1, info, WORLD, &base, &window));
    ASSERT_AGATE(agate_copy(base, &(int){42}, sizeof *base));
    ASSERT_MPI(MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, read_first, &key, &seen) ||
               MPI_Win_set_attr(window, key, base));
    ASSERT_MPI(MPI_Win_free(&window) || MPI_Win_free_keyval(&key) || MPI_Info_free(&info));
    ck_assert_int_eq(seen, 42);
}
END_TEST

struct worker {
    pthread_t thread;
    MPI_Win window;
    int number, error;
    int *out, *in;
};

/* Word 0 is a counter that all share, and each thread has a word of its own after that. */
static void *add_and_put(void *argument)
{
    struct worker *worker = argument;
    MPI_Win window = worker->window;
    for (int i = 0; i < ROUNDS; i++) {
        MPI_Request request;
        worker->error |=
            MPI_Accumulate(worker->out + 1, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window) ||
            MPI_Put(worker->out + i, 1, MPI_INT, next_rank(), worker->number, 1, MPI_INT, window) ||
            MPI_Win_flush(next_rank(), window) ||
            MPI_Rget(worker->in + i, 1, MPI_INT, next_rank(), worker->number, 1, MPI_INT, window,
                     &request) ||
            MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return NULL;
}

START_TEST(threads_share_an_epoch)
{
    enum { THREADS = 3 };
    struct worker workers[THREADS];
    int *words = device_ramp(1 + THREADS, 0);
    MPI_Win window = window_on(words, 1 + THREADS);
    ASSERT_MPI(MPI_Win_lock_all(0, window));
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.window = window,
                                     .number = 1 + i,
                                     .out = device_ramp(ROUNDS, 0),
                                     .in = device_ramp(ROUNDS, -ROUNDS)};
        ck_assert_int_eq(pthread_create(&workers[i].thread, NULL, add_and_put, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        ASSERT_MPI(workers[i].error);
        assert_ramp(workers[i].in, ROUNDS, 0);
    }
    ASSERT_MPI(MPI_Win_unlock_all(window) || MPI_Win_free(&window));
    ck_assert_int_eq(int_at(words), rank == 0 ? THREADS * ROUNDS * world_size() : 0);
}
END_TEST

START_TEST(a_window_across_nodes_fails_everywhere_without_threads)
{
    MPI_Win window;
    int on_host = 0;
    assert_error(MPI_Win_create(rank == 0 ? device_ramp(1, 0) : &on_host, sizeof on_host, 1,
                                MPI_INFO_NULL, WORLD, &window),
                 MPI_ERR_UNSUPPORTED_OPERATION, "MPI_THREAD_MULTIPLE");
}
END_TEST

void add_window_cases(Suite *suite)
{
    TCase *tests = scripted_case(suite, "windows");
    tcase_add_loop_test(tests, long_strided_accesses_reach_every_element, 0, 2);
    tcase_add_test(tests, a_contended_counter_hands_out_each_value_once);
    tcase_add_loop_test(tests, locks_exclude_each_other, 0, 2);
    tcase_add_loop_test(tests, a_passive_target_makes_no_call, 0, 2);
    tcase_add_test(tests, an_access_outside_the_window_or_an_epoch_writes_nothing);
    tcase_add_test(tests, an_allocated_window_is_on_the_device_if_its_info_says_so);
    tcase_add_test(tests, a_dynamic_window_takes_host_and_device_memory);
    tcase_add_loop_test(tests, exclusive_locks_on_a_dynamic_window_take_turns, 0, 2);
    tcase_add_test(tests, a_lock_covers_memory_that_is_attached_later);
    tcase_add_test(tests, a_window_that_is_longer_than_its_allocation_fails_everywhere);
    tcase_add_test(tests, a_delete_callback_may_read_an_allocated_window);
    tcase_add_test(scripted_case(suite, "window-polled"),
                   a_target_may_poll_host_memory_of_a_dynamic_window);
    tcase_add_test(scripted_case(suite, "window-threads"), threads_share_an_epoch);
    tcase_add_loop_test(scripted_case(suite, "shared-windows"),
                        an_allocated_window_is_on_the_device_if_its_info_says_so, 1, 3);
    tcase_add_test(scripted_case(suite, "window-refused"),
                   a_window_across_nodes_fails_everywhere_without_threads);
}
