/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages take their place among the other work on a stream. */
#include "streams.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINKS = 14, STEPS = 8, SPAN = 40 << 10, PATTERNS = 4 * STEPS };

/* A message each way, that is exchanged again and again. */
struct link {
    enum way way;
    int lane;
    MPI_Datatype type;
    int sent, room; /* elements */
    char *out, *in;
    MPI_Request requests[2];
    char *seen[STEPS]; /* `in`, just before and just after each receive; NULL if there was none */
};

static unsigned state;

static int below(int bound)
{
    return rand_r(&state) % bound;
}

/* The ranks draw the same numbers, and each takes its own. */
static int own_below(int bound)
{
    int drawn[] = {below(bound), below(bound)};
    return drawn[rank];
}

static char *random_buffer(void)
{
    int memory = own_below(2 * MEMORIES);
    return allocate(memory < MEMORIES ? memory : PLAIN, SPAN);
}

static MPI_Datatype random_type(void)
{
    MPI_Datatype type, element = (MPI_Datatype[]){MPI_CHAR, MPI_INT, MPI_DOUBLE}[below(3)];
    int length = 1 + below(6), shape = below(4);
    if (shape == 0) {
        MPI_Type_vector(1 + below(40), length, length + 2, element, &type);
    } else if (shape == 1) {
        MPI_Type_indexed(3, (int[]){length, 1, 2}, (int[]){20, 1, 9}, element, &type);
    } else {
        MPI_Type_contiguous(length, element, &type);
    }
    MPI_Type_commit(&type);
    return type;
}

static void open_link(struct link *link, int tag)
{
    MPI_Aint lower, extent;
    *link = (struct link){.way = below(2) ? MATCHED : below(2), .lane = below(4) == 0};
    link->type = random_type();
    MPI_Type_get_extent(link->type, &lower, &extent);
    int most = (int) ((SPAN - 64 - lower) / extent);
    link->room = 1 + below(below(2) ? most : 3);
    link->sent = below(3) ? link->room : below(link->room + 1);
    int skew = below(3) * 8;
    link->out = random_buffer() + skew;
    link->in = random_buffer();
    if (link->way == MATCHED) {
        MPI_Comm comm = lanes[link->lane].comm;
        ASSERT_MPI(
            MPI_Send_init(link->out, link->sent, link->type, peer, tag, comm, link->requests));
        ASSERT_MPI(
            MPI_Recv_init(link->in, link->room, link->type, peer, tag, comm, link->requests + 1));
        ASSERT_MPI(MPIX_Matchall(2, link->requests));
    }
}

/* What a rank sends at a step, and what its buffers hold otherwise. */
static const char *pattern(const char *patterns, int step, int of_rank)
{
    return patterns + (ptrdiff_t) (step * 4 + of_rank);
}

enum { STALE = 2, JUNK = 3 };

static void copy_on(const struct link *link, char *to, const char *from)
{
    ASSERT_AGATE(agate_copy_async(to, from, SPAN - 64, lanes[link->lane].stream));
}

static void begin_exchange(struct link *link, int tag, const char *patterns, int step)
{
    MPI_Comm comm = lanes[link->lane].comm;
    linger(lanes[link->lane].stream);
    copy_on(link, link->in, pattern(patterns, step, STALE));
    copy_on(link, link->seen[step], link->in);
    copy_on(link, link->out, pattern(patterns, step, rank));
    if (link->way == BLOCKING) {
        ASSERT_MPI(MPIX_Send_enqueue(link->out, link->sent, link->type, peer, tag, comm));
        copy_on(link, link->out, pattern(patterns, step, JUNK));
        ASSERT_MPI(MPIX_Recv_enqueue(link->in, link->room, link->type, peer, tag, comm, IGNORE));
        link->requests[0] = link->requests[1] = MPI_REQUEST_NULL;
    } else if (link->way == NONBLOCKING) {
        ASSERT_MPI(
            MPIX_Isend_enqueue(link->out, link->sent, link->type, peer, tag, comm, link->requests));
        ASSERT_MPI(MPIX_Irecv_enqueue(link->in, link->room, link->type, peer, tag, comm,
                                      link->requests + 1));
    }
}

static void take_step(struct link *links, const char *patterns, char *seen, int step)
{
    MPI_Request matched[2 * LINKS], all[2 * LINKS];
    int matched_count = 0, count = 0;
    for (int i = 0; i < LINKS; i++) {
        if (below(4) > 0) {
            links[i].seen[step] = seen + (ptrdiff_t) (step * LINKS + i) * 2 * SPAN;
            begin_exchange(&links[i], i, patterns, step);
            for (int half = 0; half < 2; half++) {
                matched[matched_count] = all[count++] = links[i].requests[half];
                matched_count += links[i].way == MATCHED;
            }
        }
    }
    ASSERT_MPI(MPIX_Startall_enqueue(matched_count, matched));
    linger(lanes[own_below(2)].stream);
    ASSERT_MPI(MPIX_Waitall_enqueue(count, all, MPI_STATUSES_IGNORE));
    for (struct link *link = links; link < links + LINKS; link++) {
        if (link->seen[step]) {
            copy_on(link, link->out, pattern(patterns, step, JUNK));
            copy_on(link, link->seen[step] + SPAN, link->in);
        }
    }
}

static void check_link(const struct link *link, const char *patterns)
{
    static char packed[SPAN], expected[SPAN];
    for (int step = 0; step < STEPS; step++) {
        if (!link->seen[step]) {
            continue;
        }
        memcpy(expected, pattern(patterns, step, STALE), SPAN);
        ck_assert_msg(memcmp(link->seen[step], expected, SPAN - 64) == 0,
                      "way %d wrote early at step %d", link->way, step);
        MPI_Pack(pattern(patterns, step, peer), link->sent, link->type, packed, SPAN, &(int){0},
                 WORLD);
        MPI_Unpack(packed, SPAN, &(int){0}, expected, link->sent, link->type, WORLD);
        ck_assert_msg(memcmp(link->seen[step] + SPAN, expected, SPAN - 64) == 0,
                      "way %d gave wrong bytes at step %d", link->way, step);
    }
}

START_TEST(random_exchanges_keep_their_place_among_slow_work)
{
    state = test_seed() * 1000 + _i;
    char *patterns = allocate(PINNED, SPAN + PATTERNS);
    char *seen = allocate(PINNED, (size_t) STEPS * LINKS * 2 * SPAN);
    for (int i = 0; i < SPAN + PATTERNS; i++) {
        patterns[i] = (char) below(256);
    }
    struct link links[LINKS];
    for (int i = 0; i < LINKS; i++) {
        open_link(&links[i], i);
    }
    for (int step = 0; step < STEPS; step++) {
        take_step(links, patterns, seen, step);
    }
    sync_lanes();
    for (struct link *link = links; link < links + LINKS; link++) {
        check_link(link, patterns);
        MPI_Type_free(&link->type);
        for (int half = 0; half < 2 && link->way == MATCHED; half++) {
            ASSERT_MPI(MPI_Request_free(&link->requests[half]));
        }
    }
}
END_TEST

enum { COUNT = 5000, LONG_ENOUGH_US = 20000 };

START_TEST(receive_writes_only_after_earlier_work_though_its_message_came_long_before)
{
    int *buffer = device_ramp(COUNT, rank * COUNT), *later = device_ramp(COUNT, -COUNT);
    if (rank == 1) {
        send_on(lanes, _i, buffer, COUNT);
        sync_lanes();
        MPI_Barrier(WORLD);
        return;
    }
    close_gate();
    receive_on(lanes, _i, buffer, COUNT, IGNORE);
    ASSERT_AGATE(agate_copy_async(later, buffer, COUNT * sizeof *buffer, STREAM));
    MPI_Barrier(WORLD);
    usleep(LONG_ENOUGH_US);
    assert_ramp(buffer, COUNT, 0);
    open_gate();
    sync_lanes();
    assert_ramp(later, COUNT, COUNT);
}
END_TEST

START_TEST(send_reads_only_after_earlier_work_and_later_work_waits_for_the_message)
{
    int *buffer = device_ramp(COUNT, 0), *other = device_ramp(COUNT, (1 + rank) * COUNT);
    if (rank == 1) {
        close_gate();
        ASSERT_AGATE(agate_copy_async(buffer, other, COUNT * sizeof *buffer, STREAM));
        send_on(lanes, _i, buffer, COUNT);
        ASSERT_AGATE(agate_fill_async(buffer, 0, COUNT * sizeof *buffer, STREAM));
        usleep(LONG_ENOUGH_US);
        open_gate();
        return;
    }
    receive_on(lanes, _i, buffer, COUNT, IGNORE);
    ASSERT_AGATE(agate_copy_async(other, buffer, COUNT * sizeof *buffer, STREAM));
    sync_lanes();
    assert_ramp(other, COUNT, 2 * COUNT);
}
END_TEST

START_TEST(allreduce_keeps_its_place_among_slow_work)
{
    enum memory memory = (enum memory[]){PLAIN, UNIFIED, PINNED}[(_i + rank) % 3];
    size_t size = COUNT * sizeof(int);
    int *given = device_ramp(COUNT, rank), *later = device_ramp(COUNT, -1);
    int *in = allocate(memory, size), *out = _i % 2 ? in : allocate(PLAIN, size);
    for (int round = 0; round < 3; round++) {
        linger(STREAM);
        ASSERT_AGATE(agate_copy_async(in, given, size, STREAM));
        ASSERT_MPI(MPIX_Allreduce_enqueue(in == out ? MPI_IN_PLACE : in, out, COUNT, MPI_INT,
                                          round < 2 ? MPI_MIN : MPI_MAX, COMM));
        ASSERT_AGATE(agate_copy_async(later, out, size, STREAM));
        ASSERT_AGATE(agate_fill_async(in, 0, size, STREAM));
    }
    sync_lanes();
    assert_ramp(later, COUNT, 1);
}
END_TEST

void add_stream_order_cases(Suite *suite)
{
    tcase_add_loop_test(lanes_case(suite, "random"),
                        random_exchanges_keep_their_place_among_slow_work, 0, 3);
    TCase *tests = lanes_case(suite, "ordering");
    tcase_add_loop_test(tests, allreduce_keeps_its_place_among_slow_work, 0, 4);
    if (never_blocks) {
        tcase_add_loop_test(
            tests, receive_writes_only_after_earlier_work_though_its_message_came_long_before, 0,
            WAYS);
        tcase_add_loop_test(tests,
                            send_reads_only_after_earlier_work_and_later_work_waits_for_the_message,
                            0, WAYS);
    }
}
