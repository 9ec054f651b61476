/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages, collectives and file access between nodes. across.sh runs these with small chunks. */
#include "trial.h"

#include <dlfcn.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONG = 1 << 18, LONGEST = 1 << 23 }; /* ints */

static void assert_count(const MPI_Status *status, int expected)
{
    int count = -1;
    ASSERT_MPI(MPI_Get_count(status, MPI_INT, &count));
    ck_assert_int_eq(count, expected);
}

START_TEST(a_send_completes_while_its_receiver_is_in_a_barrier)
{
    int *data = device_ramp(LONG, rank == 0 ? 5 : -1);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) {
        ASSERT_MPI(MPI_Recv(NULL, 0, MPI_INT, 1, 1, WORLD, MPI_STATUS_IGNORE));
        usleep(50000); /* until the receiver is in the barrier */
        ASSERT_MPI((_i == 0 ? MPI_Send : MPI_Ssend)(data, LONG, MPI_INT, 1, 0, WORLD));
        ASSERT_AGATE(agate_copy(data, device_ramp(LONG, 9), LONG * sizeof *data));
    } else {
        ASSERT_MPI(MPI_Irecv(data, LONG, MPI_INT, 0, 0, WORLD, &request));
        ASSERT_MPI(MPI_Send(NULL, 0, MPI_INT, 0, 1, WORLD));
    }
    ASSERT_MPI(MPI_Barrier(WORLD));
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    assert_ramp(data, LONG, rank == 0 ? 9 : 5);
}
END_TEST

START_TEST(a_receive_completes_while_its_sender_is_in_a_barrier)
{
    int *data = device_ramp(LONG, rank == 0 ? 5 : -1);
    MPI_Request request = MPI_REQUEST_NULL;
    ASSERT_MPI(rank == 0 ? MPI_Isend(data, LONG, MPI_INT, 1, 0, WORLD, &request)
                         : MPI_Recv(data, LONG, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_Barrier(WORLD));
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    assert_ramp(data, LONG, 5);
}
END_TEST

/* The tests have it answer the header, and so promise to see the message through. */
START_TEST(a_receive_that_has_begun_goes_on_during_a_barrier)
{
    int *data = device_ramp(LONG, rank == 0 ? 5 : -1), done = 0;
    MPI_Request request;
    if (rank == 0) {
        ASSERT_MPI(MPI_Isend(data, LONG, MPI_INT, 1, 0, WORLD, &request));
        usleep(100000);
        double start = MPI_Wtime();
        ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
        ck_assert_msg(MPI_Wtime() - start < 1, "the send waited until it gave up on its receiver");
        ASSERT_MPI(MPI_Barrier(WORLD));
        return;
    }
    ASSERT_MPI(MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_Irecv(data, LONG, MPI_INT, 0, 0, WORLD, &request));
    ASSERT_MPI(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_Barrier(WORLD));
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    assert_ramp(data, LONG, 5);
}
END_TEST

/* Rank 1 leaves a mark, which rank 0 waits for without making an MPI call. */
static bool meet_outside_mpi(int round, int longest_ms)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/mark-%d", getenv("SCRATCH"), round);
    while (rank == 0 && access(path, F_OK) != 0 && --longest_ms > 0) {
        usleep(1000);
    }
    ck_assert(rank == 0 || mkdir(path, 0700) == 0);
    ASSERT_MPI(MPI_Bcast(&longest_ms, 1, MPI_INT, 0, WORLD) || MPI_Barrier(WORLD));
    ck_assert(rank == 0 || rmdir(path) == 0);
    return longest_ms > 0;
}

/* With chunks that the library sends eagerly. The call gives up on a device that is slow, so on a
 * busy machine it may take a few rounds. */
START_TEST(a_message_that_fits_the_ring_moves_while_its_sender_computes)
{
    enum { COUNT = LONG / 32, ROUNDS = 60, IN_A_ROW = 5 };
    int moved = 0;
    for (int round = 0; round < ROUNDS && moved < IN_A_ROW; round++) {
        int *data = device_ramp(COUNT, rank == 0 ? round : -1);
        MPI_Request request = MPI_REQUEST_NULL;
        ASSERT_MPI(rank == 0 ? MPI_Isend(data, COUNT, MPI_INT, 1, 0, WORLD, &request)
                             : MPI_Recv(data, COUNT, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
        moved = meet_outside_mpi(round, 200) ? moved + 1 : 0;
        ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
        assert_ramp(data, COUNT, round);
    }
    ck_assert_int_eq(moved, IN_A_ROW);
}
END_TEST

START_TEST(an_empty_message_does_not_wait_for_an_earlier_long_one)
{
    static int on_host[LONGEST];
    MPI_Request request;
    ASSERT_MPI(rank == 0 ? MPI_Isend(on_host, LONGEST, MPI_INT, 1, 0, WORLD, &request)
                         : MPI_Irecv(on_host, LONGEST, MPI_INT, 0, 0, WORLD, &request));
    ASSERT_MPI(rank == 0 ? MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD)
                         : MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
    ck_assert(meet_outside_mpi(0, 20000));
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
}
END_TEST

/* The last rank starts the collective only once the first has got past a call that is local. */
START_TEST(local_calls_do_not_wait_for_a_node_first_collective)
{
    int *data = device_ramp(LONG, rank), last = world_size() - 1, size;
    MPI_Comm comm = copy_of_world(), copy;
    MPI_Request requests[2];
    static char attached[1024];
    for (int round = 0; round < 2; round++) {
        bool is_late = round == 1 && rank == last;
        ASSERT_MPI(is_late ? MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE)
                           : MPI_SUCCESS);
        ASSERT_MPI(MPI_Iallreduce(MPI_IN_PLACE, data, LONG, MPI_INT, MPI_MAX, comm, &requests[0]));
        ASSERT_MPI(MPI_Comm_idup(comm, &copy, &requests[1]));
        ASSERT_MPI(MPI_Buffer_attach(attached, sizeof attached) ||
                   MPI_Buffer_detach(&(void *){0}, &size));
        ASSERT_MPI(round == 1 && rank == 0 ? MPI_Send(NULL, 0, MPI_INT, last, 0, WORLD)
                                           : MPI_SUCCESS);
        ASSERT_MPI(MPI_Wait(&requests[0], MPI_STATUS_IGNORE) ||
                   MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
        ASSERT_MPI(MPI_Comm_free(&copy) || MPI_Barrier(comm));
        assert_ramp(data, LONG, last);
    }
    ASSERT_MPI(MPI_Comm_free(&comm));
}
END_TEST

static void *copy_world(void *copy)
{
    return (void *) (intptr_t) MPI_Comm_dup(WORLD, copy);
}

START_TEST(a_first_long_collective_runs_beside_a_constructor)
{
    int *data = device_ramp(LONG, rank);
    MPI_Comm comm = copy_of_world(), copy;
    pthread_t thread;
    void *error = NULL;
    if (rank == 0) {
        ck_assert_int_eq(pthread_create(&thread, NULL, copy_world, &copy), 0);
        usleep(100000);
    }
    ASSERT_MPI(MPI_Allreduce(MPI_IN_PLACE, data, LONG, MPI_INT, MPI_MAX, comm));
    ck_assert(rank == 0 ? pthread_join(thread, &error) == 0 && !error : !copy_world(&copy));
    assert_ramp(data, LONG, world_size() - 1);
    ASSERT_MPI(MPI_Comm_free(&copy) || MPI_Comm_free(&comm));
}
END_TEST

/* The integers leave the bits of signalling NaNs in the layer's memory. */
START_TEST(the_padding_of_short_blocks_raises_no_floating_point_exception)
{
    int counts[8], *in = device_ramp(LONG, 0x7f800001), *out = device_ramp(LONG, -1);
    int *zeros = calloc(LONG, sizeof *zeros);
    for (int i = 0; i < world_size(); i++) {
        counts[i] = (i % 2 ? 2 : 3) * 1000;
    }
    MPI_Comm comm = copy_of_world();
    ASSERT_MPI(MPI_Allreduce(in, out, LONG, MPI_INT, MPI_MAX, comm));
    ASSERT_AGATE(agate_copy(in, zeros, LONG * sizeof *in));
    feclearexcept(FE_ALL_EXCEPT);
    ASSERT_MPI(MPI_Reduce_scatter(in, out, counts, MPI_FLOAT, MPI_SUM, comm));
    ck_assert(!fetestexcept(FE_INVALID));
    ck_assert_int_eq(int_at(out), 0);
    ASSERT_MPI(MPI_Comm_free(&comm));
    free(zeros);
}
END_TEST

START_TEST(a_collective_completes_while_a_rank_is_in_a_barrier)
{
    int *in = device_ramp(LONG, rank), *out = device_ramp(LONG, -1);
    MPI_Comm comm = copy_of_world();
    MPI_Request request;
    for (int round = 0; round < 3; round++) {
        ASSERT_MPI(
            _i == 0 ? MPI_Iallreduce(in, out, LONG, MPI_INT, MPI_MAX, comm, &request)
                    : MPI_Ialltoall(in, LONG / 2, MPI_INT, out, LONG / 2, MPI_INT, comm, &request));
        ASSERT_MPI(rank == 0 ? MPI_Barrier(WORLD) : MPI_SUCCESS);
        ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
        ASSERT_MPI(rank == 1 ? MPI_Barrier(WORLD) : MPI_SUCCESS);
        assert_ramp(out, LONG / 2, _i == 0 ? 1 : rank * LONG / 2);
        ASSERT_MPI(MPI_Barrier(comm));
    }
    ASSERT_MPI(MPI_Comm_free(&comm));
}
END_TEST

/* All have one envelope, and are completed from the last to the first. */
START_TEST(empty_short_and_long_messages_keep_their_order)
{
    static const int counts[] = {0, LONG, 0, 3, LONG / 2, 0, LONG};
    enum { COUNT = sizeof counts / sizeof *counts };
    MPI_Request requests[COUNT];
    int *data[COUNT];
    for (int i = 0; i < COUNT; i++) {
        data[i] = device_ramp(LONG, rank == 0 ? i : -1);
        ASSERT_MPI(rank == 0 ? MPI_Isend(data[i], counts[i], MPI_INT, 1, 7, WORLD, &requests[i])
                             : MPI_Irecv(data[i], LONG, MPI_INT, i % 2 ? MPI_ANY_SOURCE : 0,
                                         i % 3 ? 7 : MPI_ANY_TAG, WORLD, &requests[i]));
    }
    for (int i = COUNT - 1; i >= 0; i--) {
        MPI_Status status;
        ASSERT_MPI(MPI_Wait(&requests[i], &status));
        if (rank == 1) {
            assert_count(&status, counts[i]);
            assert_ramp(data[i], counts[i], i);
            assert_ramp(data[i] + counts[i], LONG - counts[i], counts[i] - 1);
        }
    }
}
END_TEST

START_TEST(probes_count_a_long_message_and_a_short_buffer_truncates_it)
{
    int *data = device_ramp(LONG, rank == 0 ? 5 : -1);
    MPI_Status status;
    MPI_Message message;
    if (rank == 0) {
        ASSERT_MPI(MPI_Send(data, LONG, MPI_INT, 1, 0, WORLD));
        ASSERT_MPI(MPI_Send(data, LONG - 1, MPI_INT, 1, 0, WORLD));
        return;
    }
    ASSERT_MPI(MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status));
    assert_count(&status, LONG);
    ck_assert_int_eq(class_of(MPI_Recv(data, 1000, MPI_INT, 0, 0, WORLD, &status)),
                     MPI_ERR_TRUNCATE);
    assert_ramp(data, 1000, 5);
    assert_ramp(data + 1000, LONG - 1000, 999);
    ASSERT_MPI(MPI_Mprobe(0, 0, WORLD, &message, &status));
    assert_count(&status, LONG - 1);
    ASSERT_MPI(MPI_Mrecv(data, LONG, MPI_INT, &message, &status));
    assert_ramp(data, LONG - 1, 5);
}
END_TEST

/* Of these, the second has its id by a name that one group gives the other. */
START_TEST(messages_go_in_chunks_on_any_communicator)
{
    MPI_Comm comms[2];
    ASSERT_MPI(MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, peer, 3, &comms[1]));
    ASSERT_MPI(MPI_Intercomm_merge(comms[1], rank == 0, &comms[0]));
    for (int i = 0; i < 2; i++) {
        int *in = device_ramp(LONG, -1), other = i == 0 ? rank : 0;
        ASSERT_MPI(MPI_Sendrecv(device_ramp(LONG, rank), LONG, MPI_INT, other, 0, in, LONG, MPI_INT,
                                other, 0, comms[i], MPI_STATUS_IGNORE));
        assert_ramp(in, LONG, peer);
        ASSERT_MPI(MPI_Comm_free(&comms[i]));
    }
}
END_TEST

static MPI_File open_file(void)
{
    char path[4096];
    MPI_File file;
    snprintf(path, sizeof path, "%s/chunks", getenv("SCRATCH"));
    ASSERT_MPI(MPI_File_open(WORLD, path,
                             MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                             MPI_INFO_NULL, &file));
    ASSERT_MPI(MPI_File_set_view(file, 8, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    return file;
}

/* Only rank 0's part of the collective ones is long. */
START_TEST(file_access_in_chunks_counts_offsets_and_stops_at_the_end)
{
    int count = rank == 0 ? LONG : 10, *in = device_ramp((size_t) 2 * LONG, -1);
    MPI_File file = open_file();
    MPI_Status status;
    MPI_Offset position;
    ASSERT_MPI(MPI_File_write_at_all(file, (MPI_Offset) rank * LONG,
                                     device_ramp(count, rank * LONG), count, MPI_INT, &status));
    assert_count(&status, count);
    ASSERT_MPI(MPI_File_sync(file) || MPI_Barrier(WORLD) || MPI_File_sync(file));
    ASSERT_MPI(MPI_File_read(file, in, LONG, MPI_INT, &status) ||
               MPI_File_get_position(file, &position));
    ck_assert_int_eq(position, LONG);
    assert_ramp(in, LONG, 0);
    ASSERT_MPI(MPI_File_read_at(file, 3, in, 2 * LONG, MPI_INT, &status));
    assert_count(&status, LONG + 7);
    assert_ramp(in, LONG + 7, 3);
    assert_ramp(in + LONG + 7, LONG - 7, LONG + 6);
    ASSERT_MPI(MPI_File_close(&file));
}
END_TEST

/* In KiB. Reading the peak resets it to what is resident. */
static long resident_peak(void)
{
    long peak = -1;
    char line[256];
    FILE *file = fopen("/proc/self/status", "re");
    while (fgets(line, sizeof line, file)) {
        peak = strncmp(line, "VmHWM:", 6) == 0 ? strtol(line + 6, NULL, 10) : peak;
    }
    fclose(file);
    file = fopen("/proc/self/clear_refs", "we");
    ck_assert(fputs("5", file) >= 0 && fclose(file) == 0);
    return peak;
}

START_TEST(host_memory_does_not_grow_with_the_data)
{
    int *in = device_ramp(LONGEST, rank), *out = device_ramp(LONGEST, -1), first = 1;
    MPI_File file = open_file();
    MPI_Request request;
    resident_peak();
    ASSERT_MPI(MPI_Barrier(WORLD));
    long before = resident_peak();
    if (_i == 0) {
        ASSERT_MPI(MPI_Sendrecv(in, LONGEST, MPI_INT, peer, 0, out, LONGEST, MPI_INT, peer, 0,
                                WORLD, MPI_STATUS_IGNORE));
        first = peer;
    } else if (_i == 1) {
        ASSERT_MPI(MPI_Allreduce(in, out, LONGEST, MPI_INT, MPI_MAX, WORLD));
    } else if (_i == 2) {
        ASSERT_MPI(MPI_Iallreduce(in, out, LONGEST, MPI_INT, MPI_MAX, WORLD, &request));
        ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    } else {
        MPI_Offset own = (MPI_Offset) rank * LONGEST;
        ASSERT_MPI(MPI_File_write_at(file, own, in, LONGEST, MPI_INT, MPI_STATUS_IGNORE));
        ASSERT_MPI(MPI_File_read_at(file, own, out, LONGEST, MPI_INT, MPI_STATUS_IGNORE));
        first = rank;
    }
    ck_assert_int_lt(resident_peak() - before, LONGEST * sizeof *in / 1024 / 2);
    assert_ramp(out, LONGEST, first);
    ASSERT_MPI(MPI_File_close(&file));
}
END_TEST

/* Any number of ranks may run it. The later rounds find the modes switched. */
START_TEST(long_collectives_take_many_rounds)
{
    unsigned own = 2 + rank;
    for (int round = 0; round < 2 * MODES * COLLECTIVES; round++) {
        struct trial trial = {.collective = round % COLLECTIVES,
                              .mode = round / COLLECTIVES % MODES,
                              .comm = WORLD,
                              .root = round % world_size(),
                              .in_place = round / (MODES * COLLECTIVES),
                              .seed = round,
                              .whole_numbers = true};
        trial.count = has_blocks(trial.collective) ? 9001 : 50021;
        if (_i == 1) {
            place_at_random(&trial, &own);
        }
        assert_trial(&trial);
    }
}
END_TEST

static long spied_messages(void)
{
    return *(long *) dlsym(RTLD_DEFAULT, "spied_sends");
}

/* With spy.c. Each agreement takes a message of the layer's own. */
START_TEST(ranks_agree_seldom_and_then_never)
{
    static int on_host[LONG / 16];
    MPI_Comm comm = copy_of_world();
    long before = spied_messages();
    for (int round = 0; round < 64; round++) {
        ASSERT_MPI(MPI_Allreduce(MPI_IN_PLACE, on_host, LONG / 16, MPI_INT, MPI_SUM, comm));
    }
    ck_assert_int_eq(spied_messages() - before, 7);

    int *on_device = device_ramp(LONG / 16, rank);
    for (int round = 0; round < 100; round++) {
        before = round == 64 ? spied_messages() : before;
        ASSERT_MPI(MPI_Allreduce(MPI_IN_PLACE, rank == 0 && round % 2 ? on_host : on_device,
                                 LONG / 16, MPI_INT, MPI_MAX, comm));
    }
    ck_assert_int_eq(spied_messages() - before, 0);
    ASSERT_MPI(MPI_Comm_free(&comm));
}
END_TEST

/* On two nodes that the ranks are dealt out to in turn. The script counts the routes. */
START_TEST(a_gpu_aware_library_gets_what_it_takes)
{
    enum { COUNT = 100 };
    int size = world_size(), *out = device_ramp((size_t) 2 * COUNT, rank),
        *in = device_ramp((size_t) size * COUNT, -1);
    int on_host[COUNT] = {0};
    MPI_Request request;
    MPI_Datatype even;
    MPI_Win window;
    for (int step = 1; step <= 2; step++) { /* to the other node, and then within this one */
        ASSERT_MPI(MPI_Irecv(in, COUNT, MPI_INT, MPI_ANY_SOURCE, step, WORLD, &request));
        ASSERT_MPI(MPI_Send(out, COUNT, MPI_INT, (rank + step) % size, step, WORLD));
        ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
        assert_ramp(in, COUNT, (rank + size - step) % size);
    }
    ASSERT_MPI(MPI_Type_vector(COUNT, 1, 2, MPI_INT, &even) || MPI_Type_commit(&even));
    ASSERT_MPI(MPI_Sendrecv(out, 1, even, rank ^ 1, 0, in, 1, even, rank ^ 1, 0, WORLD,
                            MPI_STATUS_IGNORE));
    ck_assert_int_eq(int_at(in + 2), (rank ^ 1) + 2);
    ASSERT_MPI(MPI_Type_free(&even));
    for (enum mode mode = BLOCKING_MODE; mode <= NONBLOCKING_MODE; mode++) {
        ASSERT_MPI(
            IN_MODE(mode, Allgather, Iallgather, out, COUNT, MPI_INT, in, COUNT, MPI_INT, WORLD));
        assert_ramp(in + COUNT, COUNT, 1);
        ASSERT_MPI(IN_MODE(mode, Allreduce, Iallreduce, out, in, COUNT, MPI_INT, MPI_MAX, WORLD));
        assert_ramp(in, COUNT, size - 1);
    }
    ASSERT_MPI(
        IN_MODE(PERSISTENT_MODE, Reduce, Ireduce, out, in, COUNT, MPI_INT, MPI_MIN, 0, WORLD));
    assert_ramp(in, COUNT, rank == 0 ? 0 : size - 1);
    MPI_Comm half, inter;
    ASSERT_MPI(MPI_Comm_split(WORLD, rank % 2, 0, &half) ||
               MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &inter));
    ASSERT_MPI(
        IN_MODE(NONBLOCKING_MODE, Allreduce, Iallreduce, out, in, COUNT, MPI_INT, MPI_MIN, inter));
    assert_ramp(in, COUNT, 1 - rank % 2);
    ASSERT_MPI(MPI_Comm_free(&inter) || MPI_Comm_free(&half));
    ASSERT_MPI(
        MPI_Win_create(on_host, sizeof on_host, sizeof *on_host, MPI_INFO_NULL, WORLD, &window));
    ASSERT_MPI(MPI_Win_fence(0, window) ||
               MPI_Put(out, COUNT, MPI_INT, rank ^ 1, 0, COUNT, MPI_INT, window));
    ASSERT_MPI(MPI_Win_fence(0, window) ||
               MPI_Get(in, COUNT, MPI_INT, rank ^ 1, 0, COUNT, MPI_INT, window));
    ASSERT_MPI(MPI_Win_fence(0, window) || MPI_Win_free(&window));
    assert_ramp(in, COUNT, rank);
}
END_TEST

/* The script expects the job to fail, with no word from here. */
START_TEST(a_node_that_dies_delivers_nothing)
{
    int *data = device_ramp(LONGEST, rank);
    MPI_Request request;
    ASSERT_MPI(MPI_Allreduce(MPI_IN_PLACE, data, LONG, MPI_INT, MPI_MAX, WORLD));
    ASSERT_MPI(_i == 1
                   ? MPI_Iallreduce(MPI_IN_PLACE, data, LONGEST, MPI_INT, MPI_MAX, WORLD, &request)
               : rank == 0 ? MPI_Irecv(data, LONGEST, MPI_INT, 1, 0, WORLD, &request)
                           : MPI_Isend(data, LONGEST, MPI_INT, 0, 0, WORLD, &request));
    if (rank == 1) {
        raise(SIGKILL);
    }
    if (MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS) {
        puts("delivered");
    }
    MPI_Abort(WORLD, 1);
}
END_TEST

void add_across_cases(Suite *suite)
{
    TCase *tests = scripted_case(suite, "net-late");
    tcase_add_loop_test(tests, a_send_completes_while_its_receiver_is_in_a_barrier, 0, 2);
    tcase_add_test(tests, a_receive_completes_while_its_sender_is_in_a_barrier);
    tcase_add_test(tests, a_receive_that_has_begun_goes_on_during_a_barrier);
    tcase_add_loop_test(tests, a_collective_completes_while_a_rank_is_in_a_barrier, 0, 2);

    tcase_add_test(scripted_case(suite, "net-overlap"),
                   a_message_that_fits_the_ring_moves_while_its_sender_computes);
    tcase_add_test(scripted_case(suite, "net-empty"),
                   an_empty_message_does_not_wait_for_an_earlier_long_one);

    tests = scripted_case(suite, "net-beside");
    tcase_add_test(tests, local_calls_do_not_wait_for_a_node_first_collective);
    tcase_add_test(tests, a_first_long_collective_runs_beside_a_constructor);
    tcase_add_test(tests, the_padding_of_short_blocks_raises_no_floating_point_exception);

    tests = scripted_case(suite, "net-order");
    tcase_add_test(tests, empty_short_and_long_messages_keep_their_order);
    tcase_add_test(tests, probes_count_a_long_message_and_a_short_buffer_truncates_it);
    tcase_add_test(tests, file_access_in_chunks_counts_offsets_and_stops_at_the_end);

    tcase_add_test(scripted_case(suite, "net-groups"), messages_go_in_chunks_on_any_communicator);
    tcase_add_loop_test(scripted_case(suite, "net-memory"), host_memory_does_not_grow_with_the_data,
                        0, 4);
    tcase_add_loop_test(scripted_case(suite, "net-rounds"), long_collectives_take_many_rounds, 0,
                        2);
    tcase_add_test(scripted_case(suite, "net-agreement"), ranks_agree_seldom_and_then_never);
    tcase_add_test(scripted_case(suite, "net-direct"), a_gpu_aware_library_gets_what_it_takes);
    tcase_add_loop_test(scripted_case(suite, "net-death"), a_node_that_dies_delivers_nothing, 0, 1);
    tcase_add_loop_test(scripted_case(suite, "net-coll-death"), a_node_that_dies_delivers_nothing,
                        1, 2);
}
