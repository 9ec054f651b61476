/* SPDX-License-Identifier: BSD-3-Clause */
/* Endpoints, whose kernels do as the host commands or pass messages through a channel. */
#include "suite.h"

#include <sched.h>

enum { LANES = 24, PAGE = 4096 };

static void *zeroed(agate_memory_kind_t kind, size_t size)
{
    void *bytes = memory(kind, size);
    OK(agate_fill(bytes, 0, size));
    return bytes;
}

static agate_endpoint_options_t options_for(void *base, const agate_layout_t *layout, size_t size,
                                            bool unpack)
{
    return (agate_endpoint_options_t){sizeof(agate_endpoint_options_t),
                                      base,
                                      layout,
                                      size,
                                      unpack,
                                      zeroed(AGATE_MEMORY_PINNED, PAGE),
                                      zeroed(AGATE_MEMORY_DEVICE, PAGE)};
}

static agate_endpoint_t *create(agate_stream_t *stream, agate_endpoint_options_t options)
{
    agate_endpoint_t *endpoint;
    OK(agate_endpoint_create(stream, &options, &endpoint));
    return endpoint;
}

static void await_need(const agate_endpoint_t *endpoint, agate_endpoint_need_t wanted)
{
    for (agate_endpoint_need_t need = AGATE_ENDPOINT_BUSY; need != wanted; sched_yield()) {
        ck_assert(agate_endpoint_poll(endpoint, &need) == AGATE_SUCCESS);
    }
}

static const struct {
    size_t count, block, stride;
} shapes[] = {{1, 1, 1}, {1, 300007, 300007}, {5000, 8, 24}, {9000, 3, 5}};
enum { SHAPES = sizeof shapes / sizeof *shapes };

/* The parts end off any word. */
START_TEST(endpoint_packs_the_parts_that_it_is_told_to_once_its_stream_is_there)
{
    size_t count = shapes[_i / 2].count, block = shapes[_i / 2].block;
    size_t stride = shapes[_i / 2].stride, size = count * block, first = size / 3 | 1;
    agate_stream_t *stream = stream_of(CREATED);
    agate_layout_t *layout = vector(count, block, (ptrdiff_t) stride);
    unsigned char *data = memory(AGATE_MEMORY_DEVICE, count * stride);
    unsigned char *packed = zeroed(AGATE_MEMORY_PINNED, size + 1);
    agate_endpoint_t *endpoint = create(stream, options_for(data, layout, size, false));
    bool is_done;
    write_pattern(data, count * stride, 1);
    OK(agate_endpoints_async(&endpoint, 1, LANES, _i % 2, stream));
    await_need(endpoint, AGATE_ENDPOINT_ASKING);
    OK(agate_endpoint_command(endpoint, packed, 0, first, false));
    await_need(endpoint, AGATE_ENDPOINT_ASKING);
    OK(agate_endpoint_query(endpoint, &is_done));
    ck_assert(!is_done && packed[first] == 0);
    OK(agate_endpoint_command(endpoint, packed + first, first, size - first, true));
    OK(agate_stream_sync(stream));
    OK(agate_endpoint_query(endpoint, &is_done));
    size_t at = 0;
    while (at < size && packed[at] == pattern_at(at / block * stride + at % block, 1)) {
        at++;
    }
    ck_assert(is_done && at == size && packed[size] == 0);
    OK(agate_endpoint_destroy(endpoint));
    OK(agate_layout_destroy(layout));
}
END_TEST

START_TEST(command_that_no_run_has_taken_does_not_pass_to_the_next_endpoint)
{
    agate_stream_t *stream = stream_of(CREATED);
    unsigned char *data = zeroed(AGATE_MEMORY_DEVICE, 8), *packed = memory(AGATE_MEMORY_PINNED, 16);
    agate_endpoint_options_t options = options_for(data, NULL, 8, true);
    agate_endpoint_t *endpoint = create(stream, options);
    write_pattern(packed, 16, 1);
    OK(agate_endpoint_command(endpoint, packed, 0, 8, true));
    ck_assert_int_eq(agate_endpoint_command(endpoint, packed, 0, 8, true),
                     AGATE_ERR_INVALID_ARGUMENT);
    OK(agate_endpoint_destroy(endpoint));
    endpoint = create(stream, options);
    OK(agate_endpoints_async(&endpoint, 1, LANES, false, stream));
    await_need(endpoint, AGATE_ENDPOINT_ASKING);
    OK(agate_endpoint_command(endpoint, packed + 8, 0, 8, true));
    OK(agate_stream_sync(stream));
    EXPECT_PATTERN_FROM(data, 8, 8, 1);
    OK(agate_endpoint_destroy(endpoint));
}
END_TEST

/* The sender is queued far ahead, and the receiver once too often. The two share the lanes. */
START_TEST(channel_passes_each_message_in_turn_until_it_is_closed)
{
    enum { MESSAGES = 5 };
    size_t size = _i / 4 ? 200003 : 8, total, head;
    unsigned flags = _i % 4;
    bool parks = flags & AGATE_CHANNEL_PARKS, is_stalled = false;
    agate_stream_t *streams[] = {stream_of(CREATED), stream_of(WRAPPED)};
    unsigned char *ends[] = {memory(AGATE_MEMORY_DEVICE, size), memory(AGATE_MEMORY_DEVICE, size)};
    unsigned char *seen = memory(AGATE_MEMORY_PINNED, MESSAGES * size);
    agate_channel_control_t *control = zeroed(AGATE_MEMORY_PINNED, PAGE);
    agate_endpoint_t *endpoints[2];
    OK(agate_channel_size(size, &total, &head));
    void *channel = zeroed(AGATE_MEMORY_DEVICE, total);
    for (int i = 0; i < 2; i++) {
        endpoints[i] = create(streams[i], options_for(ends[i], NULL, size, i));
        OK(agate_endpoint_bind(endpoints[i], channel, control, size, flags));
    }
    for (int i = 0; i < MESSAGES; i++) {
        OK(agate_fill_async(ends[0], i + 1, size, streams[0]));
        OK(agate_endpoints_async(&endpoints[0], 1, LANES / 2, parks, streams[0]));
    }
    for (int i = 0; i < MESSAGES; i++) {
        delay(streams[1]);
        OK(agate_endpoints_async(&endpoints[1], 1, LANES / 2, parks, streams[1]));
        OK(agate_copy_async(seen + i * size, ends[1], size, streams[1]));
    }
    OK(agate_stream_sync(streams[1]));
    OK(agate_endpoints_async(&endpoints[1], 1, LANES / 2, parks, streams[1]));
    await_need(endpoints[1], AGATE_ENDPOINT_WAITING);
    for (int i = 0; i < 2; i++) {
        OK(agate_endpoint_is_stalled(endpoints[1], &is_stalled));
        ck_assert_int_eq(is_stalled, i);
    }
    OK(agate_channel_close(control, false));
    await_need(endpoints[1], AGATE_ENDPOINT_ASKING);
    OK(agate_endpoint_command(endpoints[1], NULL, 0, 0, true));
    for (int i = 0; i < 2; i++) {
        OK(agate_stream_sync(streams[i]));
        OK(agate_endpoint_destroy(endpoints[i]));
    }
    for (int i = 0; i < MESSAGES; i++) {
        EXPECT_FILLED(seen + i * size, size, i + 1);
    }
}
END_TEST

START_TEST(endpoint_is_refused_for_what_no_kernel_reaches)
{
    agate_stream_t *stream = stream_of(CREATED);
    agate_endpoint_t *endpoint;
    agate_endpoint_options_t options =
        options_for(memory(AGATE_MEMORY_PAGEABLE, 8), NULL, 8, false);
    bool reaches;
    ck_assert_int_eq(agate_endpoint_create(stream, &options, &endpoint), AGATE_ERR_UNSUPPORTED);
    OK(agate_stream_reaches(stream, options.base, NULL, 8, &reaches));
    ck_assert(!reaches);
    OK(agate_stream_reaches(stream, options.state, NULL, 8, &reaches));
    ck_assert(reaches);
}
END_TEST

void add_endpoint_tests(void)
{
    bool launches = HAS(STREAM_VALUES) && HAS(KERNELS);
    ADD_IF(launches, endpoint_packs_the_parts_that_it_is_told_to_once_its_stream_is_there,
           2 * SHAPES);
    ADD_IF(launches, command_that_no_run_has_taken_does_not_pass_to_the_next_endpoint, 1);
    ADD_IF(launches, channel_passes_each_message_in_turn_until_it_is_closed, 8);
    ADD(endpoint_is_refused_for_what_no_kernel_reaches, 1);
}
