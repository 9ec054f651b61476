/* SPDX-License-Identifier: BSD-3-Clause */
/* Endpoints, groups and sequences. A scenario may be abandoned at any call, so each kernel has what
 * it needs before it is queued. */
#include "scenario.h"

enum { SIZE = 3000, PAGE = 4096, LANES = 2 };

static void *zeroed(agate_memory_kind_t kind, size_t size)
{
    void *bytes = memory(kind, size);
    DO(agate_fill(bytes, 0, size));
    return bytes;
}

/* Is false if the kernels could not be loaded, which refuses it from then on. */
#define CREATE(call) (DO_UNLESS(AGATE_ERR_UNSUPPORTED, call) == AGATE_SUCCESS)

static agate_endpoint_t *new_endpoint(agate_stream_t *stream, void *base, bool unpack)
{
    agate_endpoint_t *endpoint;
    agate_endpoint_options_t options = {.struct_size = sizeof options,
                                        .base = base,
                                        .size = SIZE,
                                        .unpack = unpack,
                                        .mailbox = zeroed(AGATE_MEMORY_PINNED, PAGE),
                                        .state = zeroed(AGATE_MEMORY_DEVICE, PAGE)};
    return CREATE(agate_endpoint_create(stream, &options, &endpoint)) ? endpoint : NULL;
}

static void run(agate_endpoint_t *endpoint, agate_stream_t *stream)
{
    agate_endpoint_need_t need;
    bool is_done, is_stalled;
    DO(agate_endpoints_async(&endpoint, 1, LANES, false, stream));
    DO(agate_stream_sync(stream));
    DO(agate_endpoint_query(endpoint, &is_done));
    DO(agate_endpoint_poll(endpoint, &need));
    DO(agate_endpoint_is_stalled(endpoint, &is_stalled));
    EXPECT(is_done && need == AGATE_ENDPOINT_IDLE && !is_stalled);
}

static void endpoints(void)
{
    agate_stream_t *stream = new_stream();
    void *source = with_pattern(memory(AGATE_MEMORY_DEVICE, SIZE), SIZE, 1);
    void *packed = memory(AGATE_MEMORY_PINNED, SIZE), *result = memory(AGATE_MEMORY_DEVICE, SIZE);
    bool reaches;
    DO(agate_stream_reaches(stream, packed, NULL, SIZE, &reaches));
    agate_endpoint_t *pack = new_endpoint(stream, source, false);
    agate_endpoint_t *unpack = pack != NULL ? new_endpoint(stream, result, true) : NULL;
    if (unpack == NULL) {
        return;
    }
    DO(agate_endpoint_command(pack, packed, 0, SIZE, true));
    run(pack, stream);
    EXPECT(reaches && has_pattern(packed, SIZE, 1));

    size_t size, head;
    DO(agate_channel_size(SIZE, &size, &head));
    void *channel = zeroed(AGATE_MEMORY_DEVICE, size);
    agate_channel_control_t *control = zeroed(AGATE_MEMORY_PINNED, PAGE);
    DO(agate_endpoint_bind(pack, channel, control, SIZE, 0));
    DO(agate_endpoint_bind(unpack, channel, control, SIZE, 0));
    run(pack, stream);
    DO(agate_channel_close(control, false));
    run(unpack, stream);
    EXPECT(has_pattern(result, SIZE, 1));
    DO(agate_endpoint_destroy(pack));
    DO(agate_endpoint_destroy(unpack));
}

/* Of one party, which copies its own block. */
static void groups(void)
{
    enum { BUFFER_SIZE = 64 << 10 };
    agate_stream_t *stream = new_stream();
    void *buffer = zeroed(AGATE_MEMORY_DEVICE, BUFFER_SIZE);
    agate_group_control_t *control = zeroed(AGATE_MEMORY_PINNED, PAGE);
    agate_group_options_t options = {.struct_size = sizeof options,
                                     .parties = 1,
                                     .buffers = &buffer,
                                     .controls = &control,
                                     .buffer_size = BUFFER_SIZE,
                                     .lanes = LANES};
    agate_group_collective_t copy = {
        .struct_size = sizeof copy,
        .sends = {{with_pattern(memory(AGATE_MEMORY_DEVICE, SIZE), SIZE, 2), SIZE}},
        .receives = {{memory(AGATE_MEMORY_DEVICE, SIZE), SIZE}},
        .to = 1};
    agate_group_state_t state = AGATE_SIZED(agate_group_state_t);
    agate_group_t *group;
    size_t window;
    if (!CREATE(agate_group_create(stream, &options, &group))) {
        return;
    }
    DO(agate_group_window_size(group, &window));
    DO(agate_group_collective_async(group, &copy, stream));
    DO(agate_stream_sync(stream));
    DO(agate_group_poll(group, &state));
    EXPECT(window > 0 && state.mismatch < 0 && has_pattern(copy.receives[0].memory, SIZE, 2));
    DO(agate_group_abort(group));
    DO(agate_group_destroy(group));
}

static void sequences(void)
{
    agate_stream_t *streams[2] = {new_stream()};
    unsigned char *ptr = with_pattern(memory(AGATE_MEMORY_DEVICE, 3 * SIZE), SIZE, 3);
    agate_sequence_t *sequence;
    bool is_done;
    DO(agate_stream_create_like(streams[0], &streams[1]));
    DO(agate_sequence_create(streams[0], &sequence));
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        DO(agate_sequence_enter(sequence, streams[i]));
        DO(agate_copy_async(ptr + (i + 1) * SIZE, ptr + i * SIZE, SIZE, streams[i]));
        DO(agate_sequence_leave(sequence, streams[i]));
    }
    DO(agate_stream_sync_context(streams[0]));
    DO(agate_sequence_query(sequence, &is_done));
    EXPECT(is_done && has_pattern(ptr + 2 * SIZE, SIZE, 3));
    DO(agate_sequence_destroy(sequence));
    (void) FAILED(agate_stream_destroy(streams[1]));
}

static void note_release(void *was_released)
{
    *(bool *) was_released = true;
}

static void outside_a_capture(void)
{
    agate_stream_t *stream = new_stream();
    uint64_t capture = 1;
    bool was_released = false;
    DO(agate_stream_get_capture(stream, &capture));
    agate_status_t status = DO_UNLESS(AGATE_ERR_INVALID_ARGUMENT,
                                      agate_capture_retain(stream, note_release, &was_released));
    EXPECT(capture == 0 && status == AGATE_ERR_INVALID_ARGUMENT && !was_released);
}

const struct scenario polling_scenarios[] = {
    {.name = "endpoints", .run = endpoints, .needs = AGATE_CAP_STREAM_VALUES},
    {.name = "groups", .run = groups, .needs = AGATE_CAP_STREAM_VALUES},
    {.name = "sequences", .run = sequences},
    {.name = "outside_a_capture", .run = outside_a_capture},
    {0},
};
