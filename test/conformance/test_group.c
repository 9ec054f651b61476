/* SPDX-License-Identifier: BSD-3-Clause */
/* Collectives among streams. Here the parties are streams of one process. */
#include "suite.h"

#include <sched.h>

enum { PARTIES = 3, BUFFER_SIZE = 256 << 10, FLAGGED_SIZE = 4096, LANES = 3, PAGE = 4096 };

static agate_stream_t *streams[PARTIES];
static agate_group_t *groups[PARTIES];

static void open_groups(bool parks)
{
    void *buffers[PARTIES];
    agate_group_control_t *controls[PARTIES];
    for (int i = 0; i < PARTIES; i++) {
        buffers[i] = memory(AGATE_MEMORY_DEVICE, BUFFER_SIZE);
        controls[i] = (void *) memory(AGATE_MEMORY_PINNED, PAGE);
        OK(agate_fill(buffers[i], 0, BUFFER_SIZE));
        OK(agate_fill(controls[i], 0, PAGE));
    }
    streams[0] = stream_of(CREATED);
    for (size_t i = 0; i < PARTIES; i++) {
        agate_group_options_t options = {
            sizeof options, PARTIES, i, buffers, controls, BUFFER_SIZE, LANES, FLAGGED_SIZE, parks};
        OK(i > 0 ? agate_stream_create_like(streams[0], &streams[i]) : AGATE_SUCCESS);
        OK(agate_group_create(streams[i], &options, &groups[i]));
    }
}

static void close_groups(void)
{
    for (int i = 0; i < PARTIES; i++) {
        OK(agate_stream_sync(streams[i]));
        OK(agate_group_destroy(groups[i]));
        OK(agate_stream_destroy(i > 0 ? streams[i] : NULL));
    }
}

/* A sum in place, in which each party reduces the whole. */
static agate_group_collective_t sum_of(int own, void *vector, size_t size)
{
    agate_group_collective_t sum = {.struct_size = sizeof sum,
                                    .to = ((1U << PARTIES) - 1) & ~(1U << own),
                                    .operands = PARTIES,
                                    .type = AGATE_UINT8,
                                    .op = AGATE_OP_SUM,
                                    .vector_size = size};
    for (int i = 0; i < PARTIES; i++) {
        sum.sends[i] = sum.receives[own] = (agate_group_block_t){vector, size};
    }
    return sum;
}

/* Flagged, in one slice, and in several rounds of every lane. */
START_TEST(group_sums_again_and_again_whoever_comes_last)
{
    size_t size = (size_t[]){5, FLAGGED_SIZE + 1, BUFFER_SIZE + 7}[_i / 2];
    unsigned char *vectors[PARTIES];
    open_groups(_i % 2);
    for (int i = 0; i < PARTIES; i++) {
        OK(agate_fill(vectors[i] = memory(AGATE_MEMORY_DEVICE, size + 1), i + 1, size + 1));
    }
    for (int round = 0; round < 3; round++) {
        delay(streams[round]);
        for (int i = 0; i < PARTIES; i++) {
            agate_group_collective_t sum = sum_of(i, vectors[i], size);
            OK(agate_group_collective_async(groups[i], &sum, streams[i]));
        }
    }
    close_groups();
    for (int i = 0; i < PARTIES; i++) {
        EXPECT_FILLED(vectors[i], size, 6 * 3 * 3);
        EXPECT_FILLED(vectors[i] + size, 1, i + 1);
    }
}
END_TEST

/* One party moves its blocks a window at a time, and the others at once. */
START_TEST(group_exchanges_blocks_of_any_size)
{
    enum { ROOM = BUFFER_SIZE };
    size_t window;
    unsigned char *inputs[PARTIES], *outputs[PARTIES];
    open_groups(_i);
    OK(agate_group_window_size(groups[0], &window));
    for (size_t i = 0; i < PARTIES; i++) {
        write_pattern(inputs[i] = memory(AGATE_MEMORY_DEVICE, ROOM), ROOM, i);
        outputs[i] = memory(AGATE_MEMORY_DEVICE, (size_t) PARTIES * ROOM);
    }
    for (size_t own = 0; own < PARTIES; own++) {
        agate_group_collective_t all = {.struct_size = sizeof all, .size = own == 0 ? window : 0};
        all.to = (1U << PARTIES) - 1;
        all.from = all.to & ~(1U << own);
        for (; all.offset < (own == 0 ? ROOM : 1); all.offset += window) {
            for (size_t i = 0; i < PARTIES; i++) {
                size_t size = (own + i) * (ROOM / 4 - 1);
                all.sends[i] = (agate_group_block_t){inputs[own] + all.offset, size};
                all.receives[i] = (agate_group_block_t){outputs[own] + i * ROOM + all.offset, size};
            }
            OK(agate_group_collective_async(groups[own], &all, streams[own]));
        }
    }
    close_groups();
    for (size_t i = 0; i < (size_t) PARTIES * PARTIES; i++) {
        size_t own = i / PARTIES, from = i % PARTIES;
        EXPECT_PATTERN(outputs[own] + from * ROOM, (own + from) * (ROOM / 4 - 1), from);
    }
}
END_TEST

START_TEST(group_tells_of_a_mismatch_and_gives_up_when_it_is_aborted)
{
    size_t size = _i / 2 ? 2 * FLAGGED_SIZE : 8;
    unsigned char *vector = memory(AGATE_MEMORY_DEVICE, PARTIES * (size + 1));
    agate_group_state_t state = AGATE_SIZED(agate_group_state_t);
    open_groups(_i % 2);
    for (int i = 0; i < PARTIES; i++) {
        agate_group_collective_t sum = sum_of(i, vector + i * (size + 1), size + (i == 1));
        OK(agate_group_collective_async(groups[i], &sum, streams[i]));
    }
    do {
        sched_yield();
        ck_assert(agate_group_poll(groups[0], &state) == AGATE_SUCCESS);
    } while (state.mismatch < 0 || state.stalled_on < 0);
    ck_assert(state.mismatch == 1 && !state.has_given_up);
    for (int i = 0; i < PARTIES; i++) {
        OK(agate_group_abort(groups[i]));
    }
    OK(agate_stream_sync(streams[0]));
    OK(agate_group_poll(groups[0], &state));
    ck_assert(state.has_given_up);
    close_groups();
}
END_TEST

START_TEST(sequence_orders_work_on_different_streams)
{
    enum { SIZE = 4096 };
    agate_stream_t *both[] = {stream_of(CREATED), stream_of(WRAPPED)};
    unsigned char *bytes = memory(AGATE_MEMORY_DEVICE, SIZE);
    agate_sequence_t *sequence;
    uint64_t capture;
    OK(agate_sequence_create(both[0], &sequence));
    delay(both[0]);
    for (int i = 0; i < 2; i++) {
        OK(agate_sequence_enter(sequence, both[i]));
        OK(agate_fill_async(bytes, i + 1, SIZE, both[i]));
        OK(agate_sequence_leave(sequence, both[i]));
    }
    for (bool is_done = false; !is_done; sched_yield()) {
        ck_assert(agate_sequence_query(sequence, &is_done) == AGATE_SUCCESS);
    }
    OK(agate_stream_sync(both[0]));
    EXPECT_FILLED(bytes, SIZE, 2);
    OK(agate_stream_get_capture(both[0], &capture));
    ck_assert_uint_eq(capture, 0);
    OK(agate_sequence_destroy(sequence));
}
END_TEST

void add_group_tests(void)
{
    bool launches = HAS(STREAM_VALUES) && HAS(KERNELS);
    ADD_IF(launches, group_sums_again_and_again_whoever_comes_last, 6);
    ADD_IF(launches, group_exchanges_blocks_of_any_size, 2);
    ADD_IF(launches, group_tells_of_a_mismatch_and_gives_up_when_it_is_aborted, 4);
    ADD(sequence_orders_work_on_different_streams, 1);
}
