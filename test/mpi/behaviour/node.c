/* SPDX-License-Identifier: BSD-3-Clause */
/* Neither end of a message within a node depends on what the other's program does next. */
#include "behaviour.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SMALL = 100, LARGE = 1 << 20 }; /* ints */

static int *managed_ramp(size_t count, int first)
{
    void *memory;
    ASSERT_AGATE(agate_mem_alloc_managed(device, count * sizeof(int), &memory));
    ASSERT_AGATE(agate_copy(memory, device_ramp(count, first), count * sizeof(int)));
    return memory;
}

static void meet_outside_the_layer(bool by_split)
{
    MPI_Comm split;
    ASSERT_MPI(by_split ? MPI_Comm_split(WORLD, 0, 0, &split) : MPI_Barrier(WORLD));
    ASSERT_MPI(by_split ? MPI_Comm_free(&split) : MPI_SUCCESS);
}

START_TEST(a_send_completes_while_its_receiver_sits_in_a_collective)
{
    int count = _i & 1 ? LARGE : SMALL, *data = device_ramp(count, 0);
    for (int round = 1; round <= ROUNDS_TO_MAP; round++) {
        MPI_Request request = MPI_REQUEST_NULL;
        if (rank == 0) {
            ASSERT_AGATE(agate_copy(data, device_ramp(count, round), count * sizeof(int)));
            ASSERT_MPI(MPI_Send(data, count, MPI_INT, peer, 0, WORLD));
            ASSERT_AGATE(agate_fill(data, 0xff, count * sizeof(int)));
        } else {
            ASSERT_MPI(MPI_Irecv(data, count, MPI_INT, peer, 0, WORLD, &request));
        }
        meet_outside_the_layer(_i & 2);
        ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
        if (rank == 1) {
            assert_ramp(data, count, round);
        }
    }
}
END_TEST

/* No other process can map managed memory, so only the sender can move it. */
START_TEST(a_receive_completes_while_its_sender_sits_in_a_collective)
{
    int count = _i & 1 ? LARGE : SMALL;
    int *data = _i & 2 ? managed_ramp(count, rank) : device_ramp(count, rank);
    MPI_Request request = MPI_REQUEST_NULL;
    ASSERT_MPI(rank == 0 ? MPI_Isend(data, count, MPI_INT, peer, 0, WORLD, &request)
                         : MPI_Recv(data, count, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE));
    meet_outside_the_layer(true);
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    assert_ramp(data, count, 0);
    ASSERT_AGATE(agate_mem_free(_i & 2 ? data : NULL));
}
END_TEST

/* As with short host messages, which every library buffers. */
START_TEST(both_ranks_may_send_a_short_message_first)
{
    int *data = device_ramp(8, 10 * rank);
    for (int round = 0; round < 7; round++) {
        ASSERT_MPI(MPI_Send(data, 8, MPI_INT, peer, 0, WORLD));
        ASSERT_MPI(MPI_Recv(data, 8, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE));
    }
    assert_ramp(data, 8, 10 * peer);
}
END_TEST

/* To and fro, which on a time-sliced GPU has one rank write to the other's buffer. */
START_TEST(both_ends_follow_the_work_on_their_default_streams)
{
    int count = _i & 2 ? 400 * SMALL : SMALL, *data = device_ramp(count, 0);
    agate_stream_t *stream;
    ASSERT_AGATE(agate_stream_default(device, &stream));
    for (int round = 1; round <= 14; round++) {
        MPI_Request request = MPI_REQUEST_NULL;
        bool sends = rank == round % 2;
        const int *next = device_ramp(count, sends ? round : -round);
        ASSERT_MPI(MPI_Barrier(WORLD));
        ASSERT_AGATE(agate_copy_async(data, next, count * sizeof(int), stream));
        ASSERT_MPI(!sends   ? MPI_Irecv(data, count, MPI_INT, peer, 0, WORLD, &request)
                   : _i & 1 ? MPI_Send(data, count, MPI_INT, peer, 0, WORLD)
                            : MPI_Isend(data, count, MPI_INT, peer, 0, WORLD, &request));
        ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
        assert_ramp(data, count, round);
    }
    ASSERT_AGATE(agate_stream_destroy(stream));
}
END_TEST

/* A sender that is in the layer but not waiting copies managed memory straight to the receiver. */
START_TEST(a_copy_by_the_sender_follows_the_default_stream_of_the_receiver)
{
    enum { COUNT = 400 * SMALL };
    int *data = rank == 0 ? managed_ramp(COUNT, 5) : device_ramp(COUNT, 0);
    const int *stale = device_ramp(COUNT, -5);
    agate_stream_t *stream;
    ASSERT_AGATE(agate_stream_default(device, &stream));
    for (int round = 0; round < 20; round++) {
        MPI_Request request;
        if (rank == 0) {
            ASSERT_MPI(MPI_Isend(data, COUNT, MPI_INT, peer, 0, WORLD, &request));
            ASSERT_MPI(MPI_Probe(peer, 1, WORLD, MPI_STATUS_IGNORE));
            ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
            ASSERT_MPI(MPI_Recv(NULL, 0, MPI_INT, peer, 1, WORLD, MPI_STATUS_IGNORE));
        } else {
            ASSERT_AGATE(agate_copy_async(data, stale, sizeof(int[COUNT]), stream));
            ASSERT_MPI(MPI_Recv(data, COUNT, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE));
            ASSERT_MPI(MPI_Send(NULL, 0, MPI_INT, peer, 1, WORLD));
            assert_ramp(data, COUNT, 5);
        }
    }
    ASSERT_AGATE(agate_stream_destroy(stream));
    ASSERT_AGATE(agate_mem_free(rank == 0 ? data : NULL));
}
END_TEST

/* Too long for a library to send without further calls. */
static int release_message[LARGE];

static void *release_on_message(void *flag)
{
    MPI_Recv(release_message, LARGE, MPI_INT, peer, 1, WORLD, MPI_STATUS_IGNORE);
    __atomic_add_fetch((uint32_t *) flag, 1, __ATOMIC_RELEASE);
    return NULL;
}

static void send_behind_held_stream(int *data, int count, uint32_t *flag)
{
    pthread_t thread;
    agate_stream_t *stream;
    const int *next = device_ramp(count, 77);
    ASSERT_AGATE(agate_stream_default(device, &stream));
    ASSERT_AGATE(agate_stream_wait_value(stream, flag, 1));
    ASSERT_AGATE(agate_copy_async(data, next, count * sizeof(int), stream));
    ck_assert_int_eq(pthread_create(&thread, NULL, release_on_message, flag), 0);
    ASSERT_MPI(MPI_Barrier(WORLD));
    ASSERT_MPI(MPI_Send(data, count, MPI_INT, peer, 0, WORLD));
    pthread_join(thread, NULL);
    ASSERT_AGATE(agate_stream_destroy(stream));
}

/* That stream may be waiting for what the receiver does next, as it is here: for a message that
 * only the tests of the receive keep moving. */
START_TEST(a_test_does_not_wait_for_the_default_stream_of_the_sender)
{
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    ASSERT_AGATE(agate_device_get_info(device, &info));
    if (!(info.capabilities & AGATE_CAP_STREAM_VALUES)) {
        return;
    }
    int count = _i ? LARGE : SMALL, *data = device_ramp(count, 0), done = 0;
    uint32_t *flag;
    MPI_Request request;
    ASSERT_AGATE(agate_mem_alloc_pinned(device, sizeof *flag, (void **) &flag));
    *flag = 0;
    if (rank == 0) {
        send_behind_held_stream(data, count, flag);
    } else {
        ASSERT_MPI(MPI_Irecv(data, count, MPI_INT, peer, 0, WORLD, &request));
        ASSERT_MPI(MPI_Barrier(WORLD));
        for (int i = 0; i < 30; i++) {
            usleep(1000);
            ASSERT_MPI(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
            ck_assert(!done);
        }
        MPI_Request release;
        ASSERT_MPI(MPI_Isend(release_message, LARGE, MPI_INT, peer, 1, WORLD, &release));
        for (; !done; usleep(100)) {
            int error = _i ? MPI_Test(&request, &done, MPI_STATUS_IGNORE)
                           : MPI_Testany(1, &request, &(int){0}, &done, MPI_STATUS_IGNORE);
            ASSERT_MPI(error);
        }
        ASSERT_MPI(MPI_Wait(&release, MPI_STATUS_IGNORE));
    }
    assert_ramp(data, count, 77);
    ASSERT_AGATE(agate_mem_free(flag));
}
END_TEST

/* The cases below are for scripts that read the report. */

static void send_one_way(int *data, int count, MPI_Datatype type)
{
    ASSERT_MPI(MPI_Barrier(WORLD));
    ASSERT_MPI(rank == 0 ? MPI_Send(data, count, type, peer, 0, WORLD)
                         : MPI_Recv(data, count, type, peer, 0, WORLD, MPI_STATUS_IGNORE));
}

/* The sender is elsewhere, and so cannot tire of waiting. */
START_TEST(a_large_message_is_fetched)
{
    int *data = device_ramp(LARGE, rank);
    MPI_Request request = MPI_REQUEST_NULL;
    ASSERT_MPI(rank == 0 ? MPI_Isend(data, LARGE, MPI_INT, peer, 0, WORLD, &request)
                         : MPI_Recv(data, LARGE, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_Barrier(WORLD));
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    assert_ramp(data, LARGE, 0);
}
END_TEST

START_TEST(managed_strided_and_short_messages_are_sent)
{
    MPI_Datatype strided;
    ASSERT_MPI(MPI_Type_vector(LARGE / 2, 1, 2, MPI_INT, &strided));
    ASSERT_MPI(MPI_Type_commit(&strided));
    int *managed = managed_ramp(LARGE, rank), *data = device_ramp(LARGE, 7 * rank);
    send_one_way(managed, LARGE, MPI_INT);
    assert_ramp(managed, LARGE, 0);
    send_one_way(data, 1, strided);
    ck_assert_int_eq(int_at(data + LARGE - 2), LARGE - 2);
    ck_assert_int_eq(int_at(data + 1), 7 * rank + 1);
    send_one_way(data, 4, MPI_INT);
    assert_ramp(data, 4, 0);
    ASSERT_MPI(MPI_Type_free(&strided));
    ASSERT_AGATE(agate_mem_free(managed));
}
END_TEST

START_TEST(a_communicator_takes_the_route_that_its_hint_names)
{
    static const char *const routes[] = {"peer", "pool", "ring", "off"};
    int *out = device_ramp(LARGE, rank), *in = device_ramp(LARGE, 0);
    MPI_Comm comm;
    MPI_Info info;
    MPI_Request request = MPI_REQUEST_NULL;
    ASSERT_MPI(MPI_Info_create(&info));
    ASSERT_MPI(MPI_Info_set(info, "agate_node_route", routes[_i]));
    ASSERT_MPI(MPI_Comm_dup_with_info(WORLD, info, &comm));
    ASSERT_MPI(rank == 0 ? MPI_Isend(out, LARGE, MPI_INT, peer, 0, comm, &request)
                         : MPI_Recv(out, LARGE, MPI_INT, peer, 0, comm, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_Barrier(WORLD));
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_Allreduce(out, in, LARGE, MPI_INT, MPI_BAND, comm));
    assert_ramp(in, LARGE, 0);
    ASSERT_MPI(MPI_Comm_free(&comm));
    ASSERT_MPI(MPI_Info_free(&info));
}
END_TEST

/* From rank 0, each of `count` ints. Returns the data of all of them. */
static int *post_window(int messages, int count, MPI_Request *requests)
{
    int *data = device_ramp(messages * count, rank);
    for (int i = 0; i < messages; i++) {
        int *at = data + i * count;
        ASSERT_MPI(rank == 0 ? MPI_Isend(at, count, MPI_INT, peer, i, WORLD, &requests[i])
                             : MPI_Irecv(at, count, MPI_INT, peer, i, WORLD, &requests[i]));
    }
    return data;
}

/* More than the pool holds, to a receiver that is there to make room. */
START_TEST(a_window_of_large_messages_is_sent)
{
    enum { MESSAGES = 12 };
    MPI_Request requests[MESSAGES];
    MPI_Status statuses[MESSAGES];
    int *data = post_window(MESSAGES, LARGE, requests);
    ASSERT_MPI(MPI_Waitall(MESSAGES, requests, statuses));
    assert_ramp(data, MESSAGES * LARGE, 0);
}
END_TEST

START_TEST(messages_that_are_in_flight_together_are_sent)
{
    enum { MESSAGES = 32 };
    MPI_Request requests[MESSAGES];
    MPI_Status statuses[MESSAGES];
    int *data = post_window(MESSAGES, SMALL, requests);
    ASSERT_MPI(MPI_Barrier(WORLD));
    ASSERT_MPI(rank == 0 ? MPI_SUCCESS : MPI_Waitall(MESSAGES, requests, statuses));
    ASSERT_MPI(MPI_Barrier(WORLD));
    ASSERT_MPI(MPI_Waitall(MESSAGES, requests, statuses));
    assert_ramp(data, MESSAGES * SMALL, 0);
}
END_TEST

/* With mpi_buffers_ready. Without it, the message would never arrive. */
START_TEST(a_ready_buffer_is_sent_while_the_default_stream_is_held)
{
    int *data = device_ramp(LARGE, rank);
    uint32_t *flag;
    agate_stream_t *stream;
    MPI_Request request = MPI_REQUEST_NULL;
    ASSERT_AGATE(agate_mem_alloc_pinned(device, sizeof *flag, (void **) &flag));
    ASSERT_AGATE(agate_stream_default(device, &stream));
    *flag = rank;
    ASSERT_AGATE(agate_stream_wait_value(stream, flag, 1));
    ASSERT_MPI(rank == 0 ? MPI_Isend(data, LARGE, MPI_INT, peer, 0, WORLD, &request)
                         : MPI_Recv(data, LARGE, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_Barrier(WORLD));
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    assert_ramp(data, LARGE, 0);
    ASSERT_AGATE(agate_stream_sync(stream));
    ASSERT_AGATE(agate_stream_destroy(stream));
    ASSERT_AGATE(agate_mem_free(flag));
}
END_TEST

/* A send of this size would otherwise wait until its receive is posted. */
START_TEST(a_cancelled_send_completes_without_its_receiver)
{
    int *data = device_ramp(LARGE, rank), cancelled;
    MPI_Request request;
    MPI_Status status;
    if (rank == 0) {
        ASSERT_MPI(MPI_Isend(data, LARGE, MPI_INT, peer, 0, WORLD, &request));
        ASSERT_MPI(MPI_Cancel(&request));
        ASSERT_MPI(MPI_Wait(&request, &status));
        ASSERT_MPI(MPI_Test_cancelled(&status, &cancelled));
        ck_assert(!cancelled);
        ASSERT_AGATE(agate_copy(data, device_ramp(LARGE, 5), LARGE * sizeof *data));
    }
    ASSERT_MPI(MPI_Barrier(WORLD));
    if (rank == 1) {
        ASSERT_MPI(MPI_Recv(data, LARGE, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE));
        assert_ramp(data, LARGE, 0);
    }
}
END_TEST

static int fork_idle_child(void)
{
    enum { SECONDS = 30 };
    pid_t child = fork();
    if (child == 0) {
        sleep(SECONDS);
        _exit(EXIT_SUCCESS);
    }
    return child;
}

/* How many names the node's shared memory has. With any, it would outlast a job that is killed. */
static int links_to_segment(void)
{
    for (int fd = 0; fd < 1024; fd++) {
        char path[32], target[256] = "";
        struct stat status;
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "agate-node") &&
            fstat(fd, &status) == 0) {
            return (int) status.st_nlink;
        }
    }
    return -1;
}

/* Rank 1 dies with a message to it unread, one from it offered, and one never sent. A child of its
 * lives on. */
START_TEST(a_dead_peer_ends_each_wait_with_an_error)
{
    int *data = managed_ramp(LARGE, 0);
    int child, done = 0, error = MPI_SUCCESS;
    MPI_Request sent, offered, awaited;
    if (rank == 1) {
        ASSERT_MPI(MPI_Isend(data, LARGE, MPI_INT, peer, 1, WORLD, &sent));
        child = fork_idle_child();
        ASSERT_MPI(MPI_Send(&child, 1, MPI_INT, peer, 3, WORLD));
        ASSERT_MPI(MPI_Barrier(WORLD));
        raise(SIGKILL);
    }
    ASSERT_MPI(MPI_Recv(&child, 1, MPI_INT, peer, 3, WORLD, MPI_STATUS_IGNORE));
    ck_assert_int_gt(child, 0);
    ASSERT_MPI(MPI_Irecv(device_ramp(LARGE, 0), LARGE, MPI_INT, peer, 1, WORLD, &offered));
    ASSERT_MPI(MPI_Irecv(device_ramp(4, 0), 4, MPI_INT, peer, 2, WORLD, &awaited));
    ASSERT_MPI(MPI_Barrier(WORLD));
    usleep(200000);
    ASSERT_MPI(MPI_Isend(data, LARGE, MPI_INT, peer, 0, WORLD, &sent));
    assert_error(MPI_Wait(&offered, MPI_STATUS_IGNORE), MPI_ERR_OTHER, "has died");
    while (!done) {
        error = MPI_Request_get_status(awaited, &done, MPI_STATUS_IGNORE);
    }
    assert_error(error, MPI_ERR_OTHER, "has died");
    assert_error(MPI_Wait(&awaited, MPI_STATUS_IGNORE), MPI_ERR_OTHER, "has died");
    assert_error(MPI_Wait(&sent, MPI_STATUS_IGNORE), MPI_ERR_OTHER, "has died");
    ck_assert_int_eq(links_to_segment(), 0);
    ck_assert_int_eq(kill(child, SIGKILL), 0);
    puts("survived");
    fflush(stdout);
    _exit(EXIT_SUCCESS);
}
END_TEST

/* On any number of ranks: each talks to the next, or to all. */
START_TEST(ranks_talk_in_a_circle_or_all_to_all)
{
    int size, *out = device_ramp(4, rank), *in = device_ramp(4, 0);
    ASSERT_MPI(MPI_Comm_size(WORLD, &size));
    for (int step = 1; step < (_i == 0 ? 2 : size); step++) {
        int from = (rank + size - step) % size;
        ASSERT_MPI(MPI_Sendrecv(out, 4, MPI_INT, (rank + step) % size, 0, in, 4, MPI_INT, from, 0,
                                WORLD, MPI_STATUS_IGNORE));
        assert_ramp(in, 4, from);
    }
}
END_TEST

void add_node_cases(Suite *suite)
{
    TCase *tests = case_create(suite, "node");
    tcase_add_loop_test(tests, a_send_completes_while_its_receiver_sits_in_a_collective, 0, 4);
    tcase_add_loop_test(tests, a_receive_completes_while_its_sender_sits_in_a_collective, 0, 4);
    tcase_add_test(tests, both_ranks_may_send_a_short_message_first);
    tcase_add_loop_test(tests, both_ends_follow_the_work_on_their_default_streams, 0, 4);
    tcase_add_test(tests, a_copy_by_the_sender_follows_the_default_stream_of_the_receiver);
    tcase_add_loop_test(threaded_case(suite, "node-held"),
                        a_test_does_not_wait_for_the_default_stream_of_the_sender, 0, 2);

    tcase_add_loop_test(scripted_case(suite, "node-late"),
                        a_send_completes_while_its_receiver_sits_in_a_collective, 1, 2);
    tcase_add_test(scripted_case(suite, "node-large"), a_large_message_is_fetched);
    tcase_add_test(scripted_case(suite, "node-ready"),
                   a_ready_buffer_is_sent_while_the_default_stream_is_held);
    tcase_add_loop_test(scripted_case(suite, "node-hint"),
                        a_communicator_takes_the_route_that_its_hint_names, 0, 4);
    tcase_add_test(scripted_case(suite, "node-window"), a_window_of_large_messages_is_sent);
    tcase_add_test(scripted_case(suite, "node-kinds"), managed_strided_and_short_messages_are_sent);
    tcase_add_test(scripted_case(suite, "node-batch"),
                   messages_that_are_in_flight_together_are_sent);
    tcase_add_test(scripted_case(suite, "node-cancel"),
                   a_cancelled_send_completes_without_its_receiver);
    tcase_add_test(scripted_case(suite, "node-death"), a_dead_peer_ends_each_wait_with_an_error);
    tcase_add_loop_test(scripted_case(suite, "node-circle"), ranks_talk_in_a_circle_or_all_to_all,
                        0, 1);
    tcase_add_loop_test(scripted_case(suite, "node-all"), ranks_talk_in_a_circle_or_all_to_all, 1,
                        2);
}
