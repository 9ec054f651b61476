/* SPDX-License-Identifier: BSD-3-Clause */
#include "suite.h"

#include <pthread.h>
#include <string.h>

enum { MIB = 1 << 20, THREADS = 8, BLOCKING = FLAVOURS };

/* NULL for BLOCKING. */
static agate_stream_t *stream_or_blocking(int flavour)
{
    return flavour == BLOCKING ? NULL : stream_of(flavour);
}

static void finish(agate_stream_t *stream)
{
    OK(stream != NULL ? agate_stream_sync(stream) : AGATE_SUCCESS);
}

static void expect_exact_copy(unsigned char *dst, unsigned char *src, size_t size,
                              agate_stream_t *stream)
{
    write_pattern(src, size + 3, size);
    OK(agate_fill(dst, 0xcc, size + 2 * GUARD));
    OK(stream != NULL ? agate_copy_async(dst + GUARD - 1, src + 3, size, stream)
                      : agate_copy(dst + GUARD - 1, src + 3, size));
    finish(stream);
    EXPECT_FILLED(dst, GUARD - 1, 0xcc);
    EXPECT_PATTERN_FROM(dst + GUARD - 1, 3, size, size);
    EXPECT_FILLED(dst + GUARD - 1 + size, GUARD + 1, 0xcc);
}

START_TEST(copy_moves_exactly_its_bytes_between_all_kinds)
{
    static const size_t sizes[] = {1, 2, 7, 4096, 65535, 300001};
    agate_stream_t *stream = stream_or_blocking(_i);
    for (int kinds = 0; kinds < KINDS * KINDS; kinds++) {
        unsigned char *dst = memory(kinds / KINDS, 310000), *src = memory(kinds % KINDS, 310000);
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            expect_exact_copy(dst, src, sizes[i], stream);
        }
    }
}
END_TEST

START_TEST(copy_crosses_devices)
{
    agate_stream_t *stream = stream_or_blocking(_i);
    unsigned char *near = memory(AGATE_MEMORY_DEVICE, MIB);
    unsigned char *far = memory_on(other_device, AGATE_MEMORY_DEVICE, MIB);
    expect_exact_copy(far, near, 70000, stream);
    expect_exact_copy(near, far, 70001, stream);
    expect_exact_copy(far, memory_on(other_device, AGATE_MEMORY_DEVICE, MIB), 70002, stream);
}
END_TEST

START_TEST(work_on_a_stream_runs_in_order_through_all_kinds)
{
    enum { SIZE = 5000, HOPS = 2 * KINDS * KINDS };
    agate_stream_t *stream = stream_of(_i);
    unsigned char *hops[HOPS];
    for (int i = 0; i < HOPS; i++) {
        hops[i] = memory(i % 2 == 0 ? i / 2 / KINDS : i / 2 % KINDS, SIZE);
        OK(agate_fill(hops[i], 0, SIZE));
    }
    delay(stream);
    OK(agate_fill_async(hops[0], 0x5a, SIZE, stream));
    for (int i = 1; i < HOPS; i++) {
        OK(agate_copy_async(hops[i], hops[i - 1], SIZE, stream));
        delay(stream);
    }
    finish(stream);
    EXPECT_FILLED(hops[HOPS - 1], SIZE, 0x5a);
}
END_TEST

START_TEST(blocking_copy_follows_the_default_stream)
{
    enum { SIZE = 3000 };
    agate_stream_t *default_stream = stream_of(DEFAULT);
    unsigned char *origin = memory(AGATE_MEMORY_DEVICE, SIZE);
    for (int kinds = 0; kinds < KINDS * KINDS - 1; kinds++) { /* all but pageable to pageable */
        unsigned char *dst = memory(kinds / KINDS, SIZE), *src = memory(kinds % KINDS, SIZE);
        OK(agate_fill(src, 0, SIZE));
        delay(default_stream);
        OK(agate_fill_async(origin, kinds + 1, SIZE, default_stream));
        OK(agate_copy_async(src, origin, SIZE, default_stream));
        OK(agate_copy(dst, src, SIZE));
        finish(default_stream);
        EXPECT_FILLED(dst, SIZE, kinds + 1);
    }
}
END_TEST

START_TEST(blocking_copy_is_complete_for_every_stream)
{
    agate_stream_t *stream = stream_of(_i);
    unsigned char *middle = memory(AGATE_MEMORY_DEVICE, MIB),
                  *end = memory(AGATE_MEMORY_PINNED, MIB);
    for (int kind = 0; kind < KINDS; kind++) {
        unsigned char *src = memory(kind, MIB);
        write_pattern(src, MIB, kind);
        OK(agate_copy(middle, src, MIB));
        OK(agate_copy_async(end, middle, MIB, stream));
        finish(stream);
        EXPECT_PATTERN(end, MIB, kind);
    }
}
END_TEST

START_TEST(large_pageable_copy_stays_within_the_pinned_limit)
{
    enum { SIZE = 17 * MIB + 12345 };
    restart_with("accelerator_base_pinned_limit", "8m");
    restart_with("accelerator_base_copy_threads", _i == 0 ? "0" : "7");
    restart_with("accelerator_base_copy_threads_always", "on");
    unsigned char *dst = memory(AGATE_MEMORY_DEVICE, SIZE + 2 * GUARD);
    struct sim_stats before = stats_now();
    expect_exact_copy(dst, memory(AGATE_MEMORY_PAGEABLE, SIZE + 3), SIZE, NULL);
    struct sim_stats after = stats_now();
    ck_assert_int_le(after.pinned_ranges + after.allocations,
                     before.pinned_ranges + before.allocations + 4);
    ck_assert_uint_ge(route(_i == 0 ? "copy_driver" : "copy_threaded").bytes, 2 * (size_t) SIZE);
    ck_assert_int_eq(route("copy_threaded").calls > 0, _i);
}
END_TEST

START_TEST(copy_refuses_bad_ranges_and_writes_nothing)
{
    unsigned char *a = memory(AGATE_MEMORY_DEVICE, MIB), *b = memory(AGATE_MEMORY_DEVICE, 4 * MIB);
    unsigned char *end = a + query(a).size;
    agate_stream_t *stream = stream_of(CREATED);
    write_pattern(a, MIB, 1);
    FAILS(agate_copy(a, a + 8, 16), AGATE_ERR_INVALID_ARGUMENT, "agate_move");
    FAILS(agate_copy_async(a + 8, a, 16, stream), AGATE_ERR_INVALID_ARGUMENT, "agate_move");
    FAILS(agate_copy(end - 8, b + MIB, 9), AGATE_ERR_INVALID_ARGUMENT, "past the end");
    FAILS(agate_copy(b + MIB, end - 8, 9), AGATE_ERR_INVALID_ARGUMENT, "past the end");
    FAILS(agate_fill(end - 8, 0, 9), AGATE_ERR_INVALID_ARGUMENT, "past the end");
    FAILS(agate_move(end - 8, end - 9, 9), AGATE_ERR_INVALID_ARGUMENT, "past the end");
    FAILS(agate_copy(NULL, a, 1), AGATE_ERR_INVALID_ARGUMENT, "NULL");
    FAILS(agate_copy(b, a, SIZE_MAX), AGATE_ERR_INVALID_ARGUMENT, "address space");
    FAILS(agate_copy_async(b, a, 1, NULL), AGATE_ERR_INVALID_ARGUMENT, "agate_stream_default");
    OK(agate_copy(NULL, NULL, 0));
    EXPECT_PATTERN(a, MIB, 1);
}
END_TEST

static void expect_memmove(unsigned char *buffer, size_t size, size_t distance,
                           agate_stream_t *stream)
{
    size_t span = size + distance + 2 * GUARD;
    unsigned char *expected = memory(AGATE_MEMORY_PAGEABLE, span);
    for (int upwards = 0; upwards < 2; upwards++) {
        size_t to = GUARD + (upwards ? distance : 0), from = GUARD + (upwards ? 0 : distance);
        write_pattern(expected, span, size);
        OK(agate_copy(buffer, expected, span));
        memmove(expected + to, expected + from, size);
        OK(stream != NULL ? agate_move_async(buffer + to, buffer + from, size, stream)
                          : agate_move(buffer + to, buffer + from, size));
        finish(stream);
        EXPECT_BYTES(buffer, expected, span);
    }
}

START_TEST(move_is_memmove)
{
    static const size_t distances[] = {0, 1, 64, 4999, 5000};
    agate_stream_t *stream = stream_or_blocking(_i);
    for (int kind = 0; kind < KINDS; kind++) {
        for (size_t i = 0; i < COUNT_OF(distances); i++) {
            expect_memmove(memory(kind, 11000), 5000, distances[i], stream);
        }
    }
}
END_TEST

START_TEST(move_larger_than_its_scratch_is_memmove)
{
    expect_memmove(memory(AGATE_MEMORY_DEVICE, 19 * MIB), 9 * MIB, _i == 0 ? 3 : 8 * MIB + 1, NULL);
    ck_assert_uint_eq(route("move_scratch").calls, _i == 0 ? 2 : 0);
}
END_TEST

START_TEST(moves_on_many_streams_do_not_share_scratch_that_is_in_use)
{
    enum { STREAMS = 7, SIZE = 2000 };
    agate_stream_t *streams[STREAMS];
    unsigned char *buffers[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        streams[i] = stream_of(CREATED);
        buffers[i] = memory(AGATE_MEMORY_DEVICE, SIZE + 20);
        write_pattern(buffers[i], SIZE + 20, i);
    }
    for (int step = 0; step < 20 * STREAMS; step++) {
        int i = step % STREAMS;
        OK(agate_move_async(buffers[i], buffers[i] + 1, SIZE + 19, streams[i]));
    }
    for (int i = STREAMS; i-- > 0;) {
        finish(streams[i]);
        EXPECT_PATTERN_FROM(buffers[i], 20, SIZE, i);
    }
}
END_TEST

START_TEST(fill_sets_exactly_its_bytes_in_order)
{
    enum { SIZE = 1001 };
    agate_stream_t *stream = stream_or_blocking(_i);
    agate_stream_t *earlier = stream != NULL ? stream : stream_of(DEFAULT);
    unsigned char *ones = memory(AGATE_MEMORY_DEVICE, SIZE + 2);
    OK(agate_fill(ones, 1, SIZE + 2));
    /* No context owns pageable memory, so a blocking fill of it follows no stream. */
    for (int kind = 0; kind < (stream != NULL ? KINDS : AGATE_MEMORY_PAGEABLE); kind++) {
        unsigned char *buffer = memory(kind, SIZE + 2);
        delay(earlier);
        OK(agate_copy_async(buffer, ones, SIZE + 2, earlier));
        OK(stream != NULL ? agate_fill_async(buffer + 1, 0xf0, SIZE, stream)
                          : agate_fill(buffer + 1, 0xf0, SIZE));
        finish(earlier);
        EXPECT_FILLED(buffer, 1, 1);
        EXPECT_FILLED(buffer + 1, SIZE, 0xf0);
        EXPECT_FILLED(buffer + 1 + SIZE, 1, 1);
    }
}
END_TEST

struct worker {
    pthread_t thread;
    agate_stream_t *shared_stream; /* or NULL */
    unsigned char *on_device, *sent, *received;
    int number, wrong;
};

enum { WORKER_SIZE = 200000, WORKER_ROUNDS = 40 };

static bool round_trip(const struct worker *worker, size_t size)
{
    agate_stream_t *stream = worker->shared_stream;
    if (stream == NULL) {
        return agate_copy(worker->on_device, worker->sent, size) == AGATE_SUCCESS &&
               agate_move(worker->on_device + 1, worker->on_device, size) == AGATE_SUCCESS &&
               agate_copy(worker->received, worker->on_device + 1, size) == AGATE_SUCCESS;
    }
    return agate_copy_async(worker->on_device, worker->sent, size, stream) == AGATE_SUCCESS &&
           agate_copy_async(worker->received, worker->on_device, size, stream) == AGATE_SUCCESS &&
           agate_stream_sync(stream) == AGATE_SUCCESS;
}

static void *copy_repeatedly(void *argument)
{
    struct worker *worker = argument;
    for (int round = 0; round < WORKER_ROUNDS; round++) {
        size_t size = round % 2 == 0 ? WORKER_SIZE : 100;
        memset(worker->sent, worker->number * THREADS * 4 + round % 32, size);
        worker->wrong += !round_trip(worker, size) || memcmp(worker->sent, worker->received, size);
    }
    return NULL;
}

START_TEST(eight_threads_copying_at_once_all_get_their_own_data)
{
    restart_with("accelerator_base_pinned_limit", "4m");
    struct worker workers[THREADS];
    agate_stream_t *stream = _i >= 2 ? stream_of(CREATED) : NULL;
    agate_memory_kind_t host = _i % 2 == 0 ? AGATE_MEMORY_PAGEABLE : AGATE_MEMORY_PINNED;
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.number = i,
                                     .shared_stream = stream,
                                     .on_device = memory(AGATE_MEMORY_DEVICE, WORKER_SIZE + 1),
                                     .sent = memory(host, WORKER_SIZE),
                                     .received = memory(host, WORKER_SIZE)};
    }
    for (int i = 0; i < THREADS; i++) {
        ck_assert_int_eq(pthread_create(&workers[i].thread, NULL, copy_repeatedly, &workers[i]), 0);
    }
    int wrong = 0;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        wrong += workers[i].wrong;
    }
    ck_assert_int_eq(wrong, 0);
    ck_assert_uint_eq(route("copy_driver").calls + route("copy_staged").calls,
                      2 * THREADS * WORKER_ROUNDS);
}
END_TEST

void add_copy_tests(void)
{
    ADD(copy_moves_exactly_its_bytes_between_all_kinds, FLAVOURS + 1);
    ADD_IF(device_count > 1, copy_crosses_devices, FLAVOURS + 1);
    ADD(work_on_a_stream_runs_in_order_through_all_kinds, FLAVOURS);
    ADD(blocking_copy_follows_the_default_stream, 1);
    ADD(blocking_copy_is_complete_for_every_stream, FLAVOURS);
    ADD(large_pageable_copy_stays_within_the_pinned_limit, 2);
    ADD(copy_refuses_bad_ranges_and_writes_nothing, 1);
    ADD(move_is_memmove, FLAVOURS + 1);
    ADD(move_larger_than_its_scratch_is_memmove, 2);
    ADD(moves_on_many_streams_do_not_share_scratch_that_is_in_use, 1);
    ADD(fill_sets_exactly_its_bytes_in_order, FLAVOURS + 1);
    ADD(eight_threads_copying_at_once_all_get_their_own_data, 4);
}
