/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/graph.h"
#include "accelerator/pin_lock.h"
#include "accelerator/route.h"
#include "comm/polling.h"
#include "datatype/side.h"
#include "datatype/table_cache.h"
#include "util/base.h"
#include "util/state.h"

#include <agate/kernel_endpoint.h>

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>

static_assert(sizeof(agate_endpoint_state_t) <= AGATE_ENDPOINT_STATE_SIZE, "the state fits");

enum { WORDS_PER_GROUP = 2048, WORDS_PER_BOUND_GROUP = 512, MOST_LANES = 256 };

#define ENDPOINT_MAGIC UINT64_C(0x6167617465656e64)

struct agate_endpoint {
    struct handle handle;
    struct context *context;
    agate_kernel_endpoint_t kernel;
    size_t size;
    agate_mailbox_t *mailbox;
    _Atomic(uint32_t *) channel_gate; /* NULL unless it is bound; it publishes the rest */
    void *channel;
    unsigned flags;
    uint32_t binding; /* the number of that command */
};

#define REQUIRE_ENDPOINT(endpoint)                                                                 \
    REQUIRE_LIVE(endpoint, handle.magic, ENDPOINT_MAGIC, "a live agate_endpoint_t")

static struct handle_set endpoints = HANDLE_SET(ENDPOINT_MAGIC);

static agate_status_t find_side(const agate_stream_t *stream, const void *base,
                                const agate_layout_t *layout, size_t size, struct side *side,
                                bool *is_reached)
{
    agate_layout_t block = layout_of_range(0, size);
    layout = layout != NULL ? layout : &block;
    if (size > layout->size) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT, "%zu bytes pass the end of a layout of %zu bytes",
                    size, layout->size);
    }
    TRY(side_of_layout(base, layout, 0, size, side));
    return side_reachable(side, 0, size, stream->context, is_reached);
}

agate_status_t agate_stream_reaches(agate_stream_t *stream, const void *base,
                                    const agate_layout_t *layout, size_t size, bool *reaches)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(stream);
    REQUIRE(reaches);
    struct side side;
    *reaches = true;
    return size > 0 ? find_side(stream, base, layout, size, &side, reaches) : AGATE_SUCCESS;
}

static agate_status_t describe(const agate_stream_t *stream,
                               const agate_endpoint_options_t *options,
                               agate_kernel_endpoint_t *kernel)
{
    static _Atomic uint64_t latest_id;
    TRY(polling_require_reach(stream, "an endpoint's mailbox", options->mailbox,
                              sizeof *options->mailbox, sizeof(uint64_t)));
    TRY(polling_require_reach(stream, "an endpoint's state", options->state,
                              AGATE_ENDPOINT_STATE_SIZE, sizeof(uint64_t)));
    *kernel = (agate_kernel_endpoint_t){.mailbox = (uintptr_t) options->mailbox,
                                        .state = (uintptr_t) options->state,
                                        .id = ++latest_id,
                                        .word_size = 1,
                                        .unpack = options->unpack};
    if (options->size == 0) {
        return AGATE_SUCCESS;
    }
    struct side side;
    bool is_reached;
    TRY(find_side(stream, options->base, options->layout, options->size, &side, &is_reached));
    if (!is_reached) {
        return FAIL(AGATE_ERR_UNSUPPORTED, "a kernel on %s does not reach the endpoint's buffer",
                    stream->context->device->label);
    }
    uint64_t bits = side_low_bits(&side) | AGATE_PIECE_SIZE;
    kernel->layout = side.shape;
    kernel->word_size = (uint8_t) (bits & -bits);
    return table_cache_bind(side.list, stream->context, &kernel->layout);
}

static bool is_busy(const agate_mailbox_t *mailbox)
{
    return __atomic_load_n(&mailbox->done, __ATOMIC_ACQUIRE) != mailbox->issued;
}

static void drop_command(agate_mailbox_t *mailbox)
{
    uint64_t done = (uint64_t) mailbox->done << AGATE_COMMAND_NUMBER_SHIFT;
    *mailbox = (agate_mailbox_t){
        .command = {done, done, done}, .issued = mailbox->done, .done = mailbox->done};
}

agate_status_t agate_endpoint_create(agate_stream_t *stream,
                                     const agate_endpoint_options_t *options,
                                     agate_endpoint_t **endpoint)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(stream);
    REQUIRE_OPTIONS(options, agate_endpoint_options_t, state);
    REQUIRE(endpoint);
    TRY(polling_require(stream));
    agate_kernel_endpoint_t kernel;
    pinned_begin_use();
    agate_status_t status = describe(stream, options, &kernel);
    pinned_end_use();
    TRY(status);
    *endpoint = malloc(sizeof **endpoint);
    if (*endpoint == NULL) {
        return FAIL_NO_MEMORY();
    }
    **endpoint = (agate_endpoint_t){.context = context_retain(stream->context),
                                    .kernel = kernel,
                                    .size = options->size,
                                    .mailbox = options->mailbox};
    drop_command(options->mailbox);
    handle_add(&endpoints, &(*endpoint)->handle);
    return AGATE_SUCCESS;
}

static void endpoint_free(agate_endpoint_t *endpoint)
{
    handle_remove(&endpoints, &endpoint->handle);
    context_release(endpoint->context);
    free(endpoint);
}

void endpoints_destroy_all(void)
{
    for (agate_endpoint_t *endpoint; (endpoint = handle_any(&endpoints)) != NULL;) {
        endpoint_free(endpoint);
    }
}

agate_status_t agate_endpoint_destroy(agate_endpoint_t *endpoint)
{
    REQUIRE_INIT();
    if (endpoint != NULL) {
        REQUIRE_ENDPOINT(endpoint);
        endpoint_free(endpoint);
    }
    return AGATE_SUCCESS;
}

/* On a channel each group goes ahead by itself. For a command they must agree, and one group takes
 * two shares in less time than that. */
static size_t groups_for(const agate_endpoint_t *endpoint)
{
    bool is_bound = endpoint->channel_gate != NULL;
    size_t words = is_bound ? WORDS_PER_BOUND_GROUP : WORDS_PER_GROUP;
    size_t share =
        words * (agate_endpoint_is_strided(&endpoint->kernel) ? endpoint->kernel.word_size
                                                              : AGATE_PIECE_SIZE);
    return endpoint->size > 2 * share ? howmany(endpoint->size, share) : 1;
}

static agate_status_t park(agate_endpoint_t *endpoint, agate_stream_t *stream)
{
    agate_mailbox_t *mailbox = endpoint->mailbox;
    const uint32_t *gate = endpoint->channel_gate;
    return gate != NULL
               ? polling_park(stream, gate, &mailbox->waiting, AGATE_ENDPOINT_WAITING)
               : polling_park(stream, &mailbox->gate, &mailbox->waiting, AGATE_ENDPOINT_ASKING);
}

static agate_kernel_endpoint_t describe_run(const agate_endpoint_t *endpoint, bool is_captured)
{
    const agate_mailbox_t *mailbox = endpoint->mailbox;
    agate_kernel_endpoint_t item = endpoint->kernel;
    item.run = is_captured ? 0 : MAX(mailbox->queued + 1, 1);
    if (endpoint->channel_gate != NULL &&
        (int32_t) (__atomic_load_n(&mailbox->done, __ATOMIC_ACQUIRE) - endpoint->binding) >= 0) {
        item.channel = (uintptr_t) endpoint->channel;
        item.flags = endpoint->flags;
    }
    return item;
}

/* The lanes are shared out by size. */
static agate_status_t launch(agate_endpoint_t *const *items, size_t count, size_t lanes, bool parks,
                             agate_stream_t *stream)
{
    agate_endpoint_args_t args;
    size_t wanted = 0, groups = 0, bytes = 0;
    uint64_t capture;
    TRY(stream_find_capture(stream, &capture));
    args.count = count;
    args.has_parked = parks;
    for (size_t i = 0; i < count; i++) {
        wanted += groups_for(items[i]);
    }
    for (size_t i = 0; i < count; i++) {
        groups += MAX(groups_for(items[i]) * MIN(lanes, wanted) / wanted, 1);
        bytes += items[i]->size;
        args.items[i] = describe_run(items[i], capture != 0);
        args.end_groups[i] = groups;
        TRY(parks ? park(items[i], stream) : AGATE_SUCCESS);
    }
    route_count(ROUTE_ENDPOINT_KERNEL, bytes);
    TRY(IN_CONTEXT(stream->context, launch_endpoints, &args, stream->vendor));
    for (size_t i = 0; capture == 0 && i < count; i++) {
        __atomic_store_n(&items[i]->mailbox->queued, args.items[i].run, __ATOMIC_RELEASE);
    }
    return AGATE_SUCCESS;
}

agate_status_t agate_endpoints_async(agate_endpoint_t *const *items, size_t count, size_t lanes,
                                     bool parks, agate_stream_t *stream)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(stream);
    if (lanes == 0 || lanes > MOST_LANES) {
        return REFUSE("there may be 1 to %d lanes", MOST_LANES);
    }
    for (size_t i = 0; i < count; i++) {
        if (items == NULL || !IS_LIVE(items[i], handle.magic, ENDPOINT_MAGIC) ||
            items[i]->context != stream->context) {
            return REFUSE("item %zu is no endpoint that was made for this stream's context", i);
        }
    }
    agate_status_t status = AGATE_SUCCESS;
    parking_begin();
    pinned_begin_use();
    for (size_t at = 0; at < count && status == AGATE_SUCCESS; at += AGATE_KERNEL_MAX_ENDPOINTS) {
        status =
            launch(items + at, MIN(count - at, AGATE_KERNEL_MAX_ENDPOINTS), lanes, parks, stream);
    }
    pinned_end_use();
    parking_end(stream, count > 0);
    return status;
}

agate_status_t agate_endpoint_query(const agate_endpoint_t *endpoint, bool *done)
{
    REQUIRE_INIT();
    REQUIRE_ENDPOINT(endpoint);
    REQUIRE(done);
    const agate_mailbox_t *mailbox = endpoint->mailbox;
    uint32_t queued = __atomic_load_n(&mailbox->queued, __ATOMIC_ACQUIRE);
    *done = (int32_t) (__atomic_load_n(&mailbox->ended, __ATOMIC_ACQUIRE) - queued) >= 0;
    return AGATE_SUCCESS;
}

agate_status_t agate_endpoint_poll(const agate_endpoint_t *endpoint, agate_endpoint_need_t *need)
{
    REQUIRE_INIT();
    REQUIRE_ENDPOINT(endpoint);
    REQUIRE(need);
    *need = is_busy(endpoint->mailbox)
                ? AGATE_ENDPOINT_BUSY
                : __atomic_load_n(&endpoint->mailbox->waiting, __ATOMIC_ACQUIRE) &
                      ~AGATE_KERNEL_WAIT_IS_SEEN;
    return AGATE_SUCCESS;
}

agate_status_t agate_endpoint_is_stalled(agate_endpoint_t *endpoint, bool *is_stalled)
{
    REQUIRE_INIT();
    REQUIRE_ENDPOINT(endpoint);
    REQUIRE(is_stalled);
    *is_stalled = polling_stalled(&endpoint->mailbox->waiting) != 0;
    return AGATE_SUCCESS;
}

/* The gate opens first, since the kernel shuts it when it takes the command. */
static agate_status_t issue(agate_mailbox_t *mailbox, const uint64_t words[3])
{
    if (is_busy(mailbox)) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT, "the endpoint's last command is not done yet");
    }
    uint64_t number = (uint64_t) ++mailbox->issued << AGATE_COMMAND_NUMBER_SHIFT;
    __atomic_store_n(&mailbox->gate, 1, __ATOMIC_RELEASE);
    for (int i = 0; i < 3; i++) {
        __atomic_store_n(&mailbox->command[i], number | words[i], __ATOMIC_RELEASE);
    }
    return AGATE_SUCCESS;
}

agate_status_t agate_endpoint_command(agate_endpoint_t *endpoint, void *packed, size_t offset,
                                      size_t size, bool is_last)
{
    REQUIRE_INIT();
    REQUIRE_ENDPOINT(endpoint);
    if (offset > endpoint->size || size > endpoint->size - offset || (size > 0 && packed == NULL)) {
        return REFUSE("%zu bytes from %zu on, at %p, do not suit an endpoint of %zu", size, offset,
                      packed, endpoint->size);
    }
    return issue(endpoint->mailbox, (uint64_t[]){(uintptr_t) packed, offset,
                                                 size | (is_last ? AGATE_COMMAND_IS_LAST : 0)});
}

agate_status_t agate_channel_size(size_t message_size, size_t *size, size_t *zeroed)
{
    REQUIRE_INIT();
    REQUIRE(size);
    REQUIRE(zeroed);
    if (message_size > AGATE_COMMAND_SIZE) {
        return REFUSE("no channel holds a message of %zu bytes", message_size);
    }
    *zeroed = AGATE_CHANNEL_HEAD;
    *size = AGATE_CHANNEL_HEAD + AGATE_CHANNEL_DEPTH * agate_channel_pitch(message_size);
    return AGATE_SUCCESS;
}

agate_status_t agate_endpoint_bind(agate_endpoint_t *endpoint, void *memory,
                                   agate_channel_control_t *control, size_t message_size,
                                   unsigned flags)
{
    REQUIRE_INIT();
    REQUIRE_ENDPOINT(endpoint);
    REQUIRE(memory);
    REQUIRE(control);
    if (flags & ~AGATE_COMMAND_FLAGS) {
        return REFUSE("%#x is no set of agate_channel_flag_t", flags);
    }
    if (endpoint->channel_gate != NULL || message_size > endpoint->size ||
        (uintptr_t) memory % AGATE_CHANNEL_UNIT != 0) {
        return REFUSE("the endpoint is bound already or too short, or the memory is not aligned");
    }
    TRY(issue(endpoint->mailbox, (uint64_t[]){(uintptr_t) memory, (uintptr_t) control,
                                              message_size | AGATE_COMMAND_BINDS |
                                                  (uint64_t) flags << AGATE_COMMAND_FLAGS_SHIFT}));
    endpoint->channel = memory;
    endpoint->flags = flags;
    endpoint->binding = endpoint->mailbox->issued;
    endpoint->channel_gate = &control->gates[endpoint->kernel.unpack];
    bool parks = flags & AGATE_CHANNEL_PARKS;
    for (int slot = 0; parks && !endpoint->kernel.unpack && slot < AGATE_CHANNEL_DEPTH; slot++) {
        polling_open_gate(endpoint->channel_gate, slot);
    }
    return AGATE_SUCCESS;
}

agate_status_t agate_channel_close(agate_channel_control_t *control, bool unpacks)
{
    REQUIRE_INIT();
    REQUIRE(control);
    __atomic_store_n(&control->is_closed[unpacks], 1, __ATOMIC_RELEASE);
    polling_open_gate(&control->gates[!unpacks], AGATE_KERNEL_GATE_FOR_GOOD);
    return AGATE_SUCCESS;
}
