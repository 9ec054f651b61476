/* SPDX-License-Identifier: BSD-3-Clause */
/* Jobs of two ranks whose reports are known; report.sh checks those. CK_RUN_CASE names one. */
#include "../one_case.h"

#include <agate/agate.h>
#include <agate/mpix.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define ASSERT_MPI(call) ck_assert_int_eq(call, MPI_SUCCESS)
#define ASSERT_AGATE(call) ck_assert_msg((call) == AGATE_SUCCESS, "%s", agate_error_detail())
#define WORLD MPI_COMM_WORLD

enum { SMALL = 1 << 10, LARGE = 1 << 19, DELAY_US = 600000 };

static int rank, peer;
static agate_device_t *device;
static char *out, *in;

static void start(void)
{
    int level;
    ASSERT_MPI(MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level));
    ASSERT_MPI(MPI_Comm_rank(WORLD, &rank));
    peer = 1 - rank;
    ASSERT_AGATE(agate_init());
    ASSERT_AGATE(agate_device_get(0, &device));
    ASSERT_AGATE(agate_mem_alloc(device, LARGE, (void **) &out));
    ASSERT_AGATE(agate_mem_alloc(device, LARGE, (void **) &in));
}

static void send_to_rank_1(int size)
{
    ASSERT_MPI(rank == 0 ? MPI_Send(out, size, MPI_BYTE, peer, 0, WORLD)
                         : MPI_Recv(in, size, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE));
}

static void exchange_messages(void)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];
    for (int i = 0; i < 10; i++) {
        send_to_rank_1(SMALL);
    }
    for (int i = 0; i < 5; i++) {
        ASSERT_MPI(MPI_Irecv(in, LARGE, MPI_BYTE, peer, 0, WORLD, &requests[0]) ||
                   MPI_Isend(out, LARGE, MPI_BYTE, peer, 0, WORLD, &requests[1]) ||
                   MPI_Waitall(2, requests, statuses));
    }
    ASSERT_MPI(rank == 1 ? MPI_Send_init(out, SMALL, MPI_BYTE, peer, 0, WORLD, requests)
                         : MPI_Recv_init(in, SMALL, MPI_BYTE, peer, 0, WORLD, requests));
    for (int i = 0; i < 3; i++) {
        ASSERT_MPI(MPI_Start(requests) || MPI_Wait(requests, statuses));
    }
    ASSERT_MPI(MPI_Request_free(requests));
}

/* The report is to go where the job began, and to be JSON in any locale. */
START_TEST(each_call_is_counted_on_its_route)
{
    MPI_Request requests[3];
    MPI_Comm reversed;
    MPI_Win window;
    char on_host[7] = "";
    start();
    ck_assert_int_eq(chdir("/"), 0);
    setlocale(LC_ALL, "");
    exchange_messages();
    for (int i = 0; i < 3; i++) {
        ASSERT_MPI(MPI_Allreduce(out, in, SMALL, MPI_INT, MPI_MAX, WORLD));
    }
    for (int i = 0; i < 3; i++) {
        ASSERT_MPI(MPI_Ibcast(in + (size_t) i * SMALL, SMALL, MPI_BYTE, 1, WORLD, &requests[i]));
    }
    ASSERT_MPI(MPI_Waitall(3, requests, (MPI_Status[3]){0}));
    ASSERT_MPI(MPI_Alltoall(out, 100, MPI_BYTE, in, 100, MPI_BYTE, WORLD));

    ASSERT_MPI(MPI_Comm_split(WORLD, 0, -rank, &reversed));
    ASSERT_MPI(
        rank == 0 ? MPI_Ssend(on_host, sizeof on_host, MPI_BYTE, 0, 0, reversed)
                  : MPI_Recv(on_host, sizeof on_host, MPI_BYTE, 1, 0, reversed, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_Win_create(in, LARGE, 1, MPI_INFO_NULL, reversed, &window) ||
               MPI_Win_fence(0, window));
    ASSERT_MPI(rank == 0 ? MPI_Get(out, 20, MPI_BYTE, 0, 0, 20, MPI_BYTE, window) : MPI_SUCCESS);
    ASSERT_MPI(MPI_Win_fence(0, window) || MPI_Win_free(&window) || MPI_Comm_free(&reversed));
    ASSERT_MPI(MPI_Finalize());
}
END_TEST

START_TEST(messages_are_sent)
{
    start();
    exchange_messages();
    ASSERT_MPI(MPI_Finalize());
}
END_TEST

static int say_goodbye(MPI_Comm comm, int key, void *value, void *extra)
{
    (void) comm, (void) key, (void) value, (void) extra;
    return MPI_Ssend(out, 5, MPI_BYTE, peer, 0, WORLD);
}

START_TEST(a_callback_of_finalize_communicates)
{
    int key;
    start();
    ASSERT_MPI(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, say_goodbye, &key, NULL));
    ASSERT_MPI(rank == 1 ? MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL)
                         : MPI_Recv(in, 5, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_Finalize());
}
END_TEST

START_TEST(a_rank_is_late)
{
    MPI_Request request;
    start();
    usleep(rank * DELAY_US / 2);
    ASSERT_MPI(MPI_Allreduce(out, in, SMALL, MPI_INT, MPI_MAX, WORLD));
    usleep(rank * DELAY_US);
    ASSERT_MPI(rank == 0 ? MPI_Irecv(in, LARGE, MPI_BYTE, peer, 0, WORLD, &request)
                         : MPI_Isend(out, LARGE, MPI_BYTE, peer, 0, WORLD, &request));
    ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE) || MPI_Finalize());
}
END_TEST

static void *release_later(void *flag)
{
    usleep(DELAY_US);
    __atomic_store_n((uint32_t *) flag, 1, __ATOMIC_RELEASE);
    return NULL;
}

START_TEST(the_default_stream_is_busy)
{
    agate_stream_t *stream;
    uint32_t *flag;
    pthread_t thread;
    start();
    ASSERT_MPI(MPI_Allreduce(out, in, SMALL, MPI_INT, MPI_MAX, WORLD));
    ASSERT_AGATE(agate_stream_default(device, &stream));
    ASSERT_AGATE(agate_mem_alloc_pinned(device, sizeof *flag, (void **) &flag));
    *flag = 0;
    ASSERT_AGATE(agate_stream_wait_value(stream, flag, 1));
    ck_assert_int_eq(pthread_create(&thread, NULL, release_later, flag), 0);
    ASSERT_MPI(MPI_Allreduce(out, in, SMALL, MPI_INT, MPI_MAX, WORLD));
    pthread_join(thread, NULL);
    ASSERT_MPI(MPI_Finalize());
}
END_TEST

/* More than the report follows at a time. Each is matched by the next message. */
START_TEST(many_receives_are_pending_at_once)
{
    enum { COUNT = 17000 };
    static MPI_Request requests[COUNT];
    static char on_host[COUNT];
    start();
    for (int i = 0; i < COUNT && rank == 1; i++) {
        ASSERT_MPI(MPI_Irecv(i == 0 ? in : on_host + i, 1, MPI_BYTE, peer, 0, WORLD, &requests[i]));
    }
    ASSERT_MPI(MPI_Barrier(WORLD));
    for (int i = 0; i < COUNT; i++) {
        ASSERT_MPI(rank == 0 ? MPI_Send(i == 0 ? out : on_host, 1, MPI_BYTE, peer, 0, WORLD)
                             : MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
    }
    ASSERT_MPI(MPI_Finalize());
}
END_TEST

START_TEST(the_program_reads_its_own_figures)
{
    char *json = NULL;
    start();
    ASSERT_MPI(MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN));
    ck_assert_int_ne(MPIX_Statistics_get(&json), MPI_SUCCESS);
    send_to_rank_1(LARGE);
    ASSERT_MPI(MPIX_Statistics_start());
    send_to_rank_1(SMALL);
    ASSERT_MPI(MPIX_Statistics_get(&json));
    ck_assert_msg(strstr(json, "\"count\": 1, \"bytes\": 1024,") && !strstr(json, "524288, \"time"),
                  "%s", json);
    free(json);
    ASSERT_MPI(MPI_Finalize());
}
END_TEST

START_TEST(messages_are_shorter_than_their_receives)
{
    static char on_host[LARGE];
    MPI_Request request;
    start();
    for (int i = 0; i < 2; i++) {
        char *buffer = i ? in : on_host;
        for (int sends = 0; rank == 0 && sends < 2; sends++) {
            ASSERT_MPI(MPI_Send(on_host, 5, MPI_BYTE, peer, 0, WORLD));
        }
        if (rank == 1) {
            ASSERT_MPI(MPI_Recv(buffer, LARGE, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE));
            ASSERT_MPI(MPI_Irecv(buffer, LARGE, MPI_BYTE, peer, 0, WORLD, &request));
            ASSERT_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
        }
    }
    ASSERT_MPI(MPI_Finalize());
}
END_TEST

START_TEST(a_host_exchange_receives_less_than_it_sends)
{
    static char on_host[SMALL];
    start();
    int right = rank == 0 ? 1 : MPI_PROC_NULL, left = rank == 1 ? 0 : MPI_PROC_NULL;
    ASSERT_MPI(MPI_Sendrecv(on_host, 100, MPI_BYTE, right, 0, on_host + 100, 100, MPI_BYTE, left, 0,
                            WORLD, MPI_STATUS_IGNORE));
    ASSERT_MPI(rank == 0 ? MPI_Sendrecv_replace(on_host, 300, MPI_BYTE, 1, 0, 1, 0, WORLD,
                                                MPI_STATUS_IGNORE)
                         : MPI_Recv(on_host, 300, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE) ||
                               MPI_Send(on_host, 5, MPI_BYTE, 0, 0, WORLD));
    ASSERT_MPI(MPI_Finalize());
}
END_TEST

/* Over a slow network, the message alone could take as long as the delay. */
START_TEST(a_rank_is_late_with_a_long_host_message)
{
    static char on_host[64 << 20];
    start();
    ASSERT_MPI(MPI_Barrier(WORLD));
    usleep(rank * DELAY_US);
    ASSERT_MPI(
        rank == 1 ? MPI_Send(on_host, sizeof on_host, MPI_BYTE, peer, 0, WORLD)
                  : MPI_Recv(on_host, sizeof on_host, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE));
    ASSERT_MPI(MPI_Finalize());
}
END_TEST

static MPI_Comm comm_on_new_stream(void)
{
    MPI_Comm comm;
    MPIX_Stream stream;
    agate_stream_t *own;
    MPI_Info info;
    ASSERT_AGATE(agate_stream_create(device, &own));
    ASSERT_MPI(MPI_Info_create(&info) || MPI_Info_set(info, "type", "agate_stream_t") ||
               MPIX_Info_set_hex(info, "value", &own, sizeof(void *)) ||
               MPIX_Stream_create(info, &stream) || MPIX_Stream_comm_create(WORLD, stream, &comm));
    return comm;
}

START_TEST(a_rank_is_late_to_match)
{
    MPI_Request request;
    start();
    MPI_Comm comm = comm_on_new_stream();
    ASSERT_MPI(rank == 0 ? MPI_Send_init(out, LARGE, MPI_BYTE, peer, 0, comm, &request)
                         : MPI_Recv_init(in, LARGE, MPI_BYTE, peer, 0, comm, &request));
    usleep(rank * DELAY_US);
    ASSERT_MPI(MPIX_Matchall(1, &request));
    for (int i = 0; i < 4; i++) {
        ASSERT_MPI(MPIX_Start_enqueue(&request) || MPIX_Wait_enqueue(&request, MPI_STATUS_IGNORE));
    }
    ASSERT_MPI(MPI_Request_free(&request) || MPI_Finalize());
}
END_TEST

/* The first pair takes a channel, and the sender of the second has its data on the host. */
START_TEST(one_call_starts_messages_on_two_routes)
{
    static char on_host[SMALL];
    MPI_Request requests[2];
    start();
    MPI_Comm comm = comm_on_new_stream();
    ASSERT_MPI(rank == 0 ? MPI_Send_init(out, LARGE, MPI_BYTE, peer, 0, comm, &requests[0]) ||
                               MPI_Send_init(on_host, SMALL, MPI_BYTE, peer, 1, comm, &requests[1])
                         : MPI_Recv_init(in, LARGE, MPI_BYTE, peer, 0, comm, &requests[0]) ||
                               MPI_Recv_init(out, SMALL, MPI_BYTE, peer, 1, comm, &requests[1]));
    ASSERT_MPI(MPIX_Matchall(2, requests) || MPIX_Startall_enqueue(2, requests) ||
               MPIX_Waitall_enqueue(2, requests, MPI_STATUSES_IGNORE));
    ASSERT_MPI(MPI_Request_free(&requests[0]) || MPI_Request_free(&requests[1]) || MPI_Finalize());
}
END_TEST

START_TEST(a_queued_send_goes_to_a_rank_that_uses_no_gpu)
{
    static char on_host[SMALL];
    MPI_Comm comm;
    start();
    if (rank == 0) {
        ASSERT_MPI(MPIX_Send_enqueue(out, SMALL, MPI_BYTE, peer, 0, comm_on_new_stream()));
    } else {
        ASSERT_MPI(MPIX_Stream_comm_create(WORLD, MPIX_STREAM_NULL, &comm) ||
                   MPI_Recv(on_host, SMALL, MPI_BYTE, peer, 0, comm, MPI_STATUS_IGNORE));
    }
    ASSERT_MPI(MPI_Finalize());
}
END_TEST

static void await_file(const char *name)
{
    while (access(name, F_OK) != 0) {
        usleep(1000);
    }
}

/* The script asks the job between each "ready" and the file that lets rank 1 go on. */
START_TEST(a_rank_does_not_come)
{
    MPI_Request requests[2];
    MPI_Comm reversed;
    start();
    MPI_Comm queued = comm_on_new_stream();
    ASSERT_MPI(MPI_Comm_split(WORLD, 0, -rank, &reversed));
    if (rank == 0) {
        ASSERT_MPI(MPIX_Recv_enqueue(in + SMALL, 1, MPI_BYTE, peer, 9, queued, MPI_STATUS_IGNORE));
        ASSERT_MPI(MPI_Irecv(in, 1, MPI_BYTE, 0, 7, reversed, &requests[0]) ||
                   MPI_Issend(&rank, 1, MPI_INT, peer, 8, WORLD, &requests[1]));
        ASSERT_MPI(MPI_Waitall(2, requests, (MPI_Status[2]){0}));
    } else {
        fputs("ready\n", stderr);
        await_file("first");
        ASSERT_MPI(MPI_Send(out, 1, MPI_BYTE, 1, 7, reversed) ||
                   MPIX_Send_enqueue(out, 1, MPI_BYTE, peer, 9, queued) ||
                   MPI_Recv(&(int){0}, 1, MPI_INT, peer, 8, WORLD, MPI_STATUS_IGNORE));
        await_file("second");
    }
    ASSERT_MPI(MPI_Allreduce(out, in, 1, MPI_INT, MPI_MAX, WORLD));
    ASSERT_MPI(rank == 0 ? MPI_Send_init(out, 1, MPI_BYTE, peer, 6, queued, requests)
                         : MPI_Recv_init(in, 1, MPI_BYTE, peer, 6, queued, requests));
    if (rank == 1) {
        await_file("third");
    }
    ASSERT_MPI(MPIX_Matchall(1, requests) || MPI_Request_free(requests) || MPI_Finalize());
}
END_TEST

static volatile sig_atomic_t signals;

static void count_signal(int number)
{
    (void) number;
    signals++;
}

START_TEST(the_programs_own_handler_stays)
{
    signal(SIGUSR1, count_signal);
    start();
    raise(SIGUSR1);
    ck_assert_int_eq(signals, 1);
    ASSERT_MPI(MPI_Finalize());
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("report");
    add_case(suite, "known", each_call_is_counted_on_its_route);
    add_case(suite, "messages", messages_are_sent);
    add_case(suite, "callback", a_callback_of_finalize_communicates);
    add_case(suite, "late", a_rank_is_late);
    add_case(suite, "late-host", a_rank_is_late_with_a_long_host_message);
    add_case(suite, "late-match", a_rank_is_late_to_match);
    add_case(suite, "two-routes", one_call_starts_messages_on_two_routes);
    add_case(suite, "no-gpu", a_queued_send_goes_to_a_rank_that_uses_no_gpu);
    add_case(suite, "short", messages_are_shorter_than_their_receives);
    add_case(suite, "exchange", a_host_exchange_receives_less_than_it_sends);
    add_case(suite, "kernel", the_default_stream_is_busy);
    add_case(suite, "many", many_receives_are_pending_at_once);
    add_case(suite, "statistics", the_program_reads_its_own_figures);
    add_case(suite, "hang", a_rank_does_not_come);
    add_case(suite, "handler", the_programs_own_handler_stays);
    return run_one_case(suite);
}
