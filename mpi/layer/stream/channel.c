/* SPDX-License-Identifier: BSD-3-Clause */
#include "channel.h"

#include "closing.h"

#include <stdlib.h>

/* The pool's block begins with a count for each end, used if both streams can poll on the device.
 */
enum { COUNT_SIZE = ARENA_ALIGNMENT, COUNTS_SIZE = 2 * COUNT_SIZE };

static size_t slot_size(size_t size)
{
    return (size + ARENA_ALIGNMENT - 1) / ARENA_ALIGNMENT * ARENA_ALIGNMENT;
}

static uint32_t *count_of(const struct channel *channel, enum role role)
{
    return channel->polls ? (uint32_t *) (channel->memory + (size_t) role * COUNT_SIZE)
                          : &channel->ends->of[role].count;
}

static agate_status_t connect_ends(struct channel *channel, bool polls)
{
    channel->polls = polls;
    agate_handoff_options_t options = AGATE_SIZED(agate_handoff_options_t);
    options.base = channel->user.base;
    options.layout = channel->user.layout;
    options.size = channel->user.size;
    options.unpack = channel->role == RECEIVER;
    options.wait = count_of(channel, !channel->role);
    options.signal = count_of(channel, channel->role);
    options.cancel = &own_end(channel)->cancel;
    agate_status_t status = AGATE_SUCCESS;
    for (size_t slot = 0; slot < SLOTS && status == AGATE_SUCCESS; slot++) {
        agate_handoff_destroy(channel->handoffs[slot]);
        channel->handoffs[slot] = NULL;
        options.packed = channel->memory + COUNTS_SIZE + slot * slot_size(options.size);
        status = agate_handoff_create(channel->binding->stream->agate, &options,
                                      &channel->handoffs[slot]);
    }
    return status;
}

/* Polling is quicker, but needs kernels. */
static bool connect_either_way(struct channel *channel, bool may_poll)
{
    return (may_poll && !channel->binding->stream->is_time_sliced &&
            connect_ends(channel, true) == AGATE_SUCCESS) ||
           connect_ends(channel, false) == AGATE_SUCCESS;
}

void channel_destroy(struct channel *channel)
{
    if (!channel) {
        return;
    }
    for (int slot = 0; slot < SLOTS; slot++) {
        agate_handoff_destroy(channel->handoffs[slot]);
    }
    region_release(&channel->user);
    bool is_idle = channel->is_idle || channel->queued == 0;
    (is_idle ? agate_mapping_close_idle : agate_mapping_close)(channel->mapping);
    pool_return(&channel->block);
    if (channel->name.board) {
        ends_return(channel->name);
    }
    channel->binding->references--;
    free(channel);
}

static struct channel *create(struct binding *binding, const struct arguments *message, int peer,
                              size_t size)
{
    int member = binding_member(binding, peer);
    struct datatype *type = datatype_of(message->type);
    bool is_possible = member != NO_MEMBER && binding->stream->cells && type && type->layout;
    struct channel *channel = is_possible ? calloc(1, sizeof *channel) : NULL;
    if (!channel) {
        return NULL;
    }
    binding->references++;
    channel->binding = binding;
    channel->role = message->kind == ERRAND_SEND ? SENDER : RECEIVER;
    channel->member = member;
    if (region_init(&channel->user, message->buffer, message->count, type) != AGATE_SUCCESS) {
        channel_destroy(channel);
        return NULL;
    }
    channel->user.size = size;
    return channel;
}

/* On a stream of its own, since the application's may be parked. */
static bool clear_counts(void *memory)
{
    agate_stream_t *stream = NULL;
    bool queued = agate_stream_create_beside(memory, &stream) == AGATE_SUCCESS &&
                  agate_fill_async(memory, 0, COUNTS_SIZE, stream) == AGATE_SUCCESS;
    return agate_stream_destroy(stream) == AGATE_SUCCESS && queued;
}

static bool take_memory(struct channel *channel, struct channel_offer *offer)
{
    agate_device_t *device = channel->binding->stream->device;
    size_t size = COUNTS_SIZE + SLOTS * slot_size(channel->user.size);
    if (size > layer.device_limit) {
        return false;
    }
    enum reach reach = gpu_reach_of(channel->member);
    pool_grow(device, size, reach);
    if (!pool_take(device, size, reach, &channel->block)) {
        return false;
    }
    offer->reach = pool_reach_needed(&channel->block);
    channel->memory = channel->block.memory;
    channel->ends = ends_take(device, &channel->name);
    return channel->ends && pool_export(&channel->block, &offer->slots) == AGATE_SUCCESS &&
           clear_counts(channel->memory);
}

struct channel *channel_offer(struct binding *binding, const struct arguments *message, size_t size,
                              struct channel_offer *offer)
{
    struct channel *channel = create(binding, message, message->peer, size);
    if (!channel) {
        return NULL;
    }
    if (!take_memory(channel, offer) || !connect_either_way(channel, true)) {
        channel_destroy(channel);
        return NULL;
    }
    offer->gpu = channel->polls ? node_gpu_name(binding->stream->device) : 0;
    offer->ends = channel->name;
    return channel;
}

static bool map_memory(struct channel *channel, const struct channel_offer *offer)
{
    agate_device_t *device = channel->binding->stream->device;
    void *memory = NULL;
    bool mapped = agate_mapping_open(device, &offer->slots, sizeof offer->slots,
                                     &channel->mapping) == AGATE_SUCCESS &&
                  agate_mapping_get_range(channel->mapping, &memory, NULL) == AGATE_SUCCESS;
    if (!mapped) {
        gpu_note_mapping_failure(channel->member, node.rank, offer->reach);
    }
    channel->memory = memory;
    channel->ends = mapped ? ends_open(device, offer->ends) : NULL;
    return channel->ends != NULL;
}

struct channel *channel_accept(struct binding *binding, const struct arguments *message, int source,
                               size_t size, const struct channel_offer *offer, bool *polls)
{
    struct channel *channel = create(binding, message, source, size);
    if (!channel) {
        return NULL;
    }
    if (!map_memory(channel, offer) ||
        !connect_either_way(channel, offer->gpu == node_gpu_name(binding->stream->device))) {
        channel_destroy(channel);
        return NULL;
    }
    *polls = channel->polls;
    channel_enlist(channel);
    return channel;
}

agate_status_t channel_confirm(struct channel *channel, bool polls)
{
    channel_enlist(channel);
    agate_status_t status = polls == channel->polls ? AGATE_SUCCESS : connect_ends(channel, polls);
    if (status != AGATE_SUCCESS) {
        channel_close(channel);
    }
    return status;
}

bool channel_next(struct call *call, struct channel *channel, agate_handoff_item_t *item)
{
    if (channel->failure) {
        return call_fail(call, MPI_ERR_OTHER, channel->failure);
    }
    if (channel->is_closing) {
        return call_fail(call, MPI_ERR_REQUEST, "an earlier message of this request has failed");
    }
    uint32_t message = ++channel->queued;
    *item = (agate_handoff_item_t){channel->handoffs[message % SLOTS],
                                   awaited_for(channel, message), message};
    report_count(ROUTE_STREAM_NODE, channel->user.size);
    return true;
}
