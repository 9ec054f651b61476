/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/channel.h"

#include <stdlib.h>

/* Pinned shared memory. */
struct control {
    agate_channel_control_t channel;
    atomic_bool has_let_go; /* the receiver, of this memory too */
};

struct channel {
    struct channel *next;
    bool is_sender, is_closed;
    int member; /* at the other end */
    size_t size, counted;
    struct control *control;
    char *memory;
    struct exposure own_control, own_memory; /* the sender's */
    struct mapping_use their_control, their_memory;
};

/* Under streams_lock: the senders' that are released. */
static struct channel *lingering;
static atomic_size_t lingering_count;
static atomic_size_t held;

static void destroy(struct channel *channel)
{
    mapping_end_use(&channel->their_control);
    mapping_end_use(&channel->their_memory);
    exposure_release(&channel->own_memory);
    exposure_release(&channel->own_control);
    held -= channel->counted;
    free(channel);
}

static bool take_memory(struct channel *channel, const struct stream *stream, size_t size,
                        size_t zeroed, struct channel_offer *offer)
{
    enum reach reach = gpu_reach_of(channel->member);
    if (reach == REACH_NONE ||
        !expose_block(&channel->own_memory, pool_kind_within(reach), stream->device, size, true,
                      &offer->memory) ||
        !expose_block(&channel->own_control, POOL_SHARED, stream->device, sizeof(struct control),
                      true, &offer->control)) {
        return false;
    }
    channel->memory = channel->own_memory.memory;
    channel->control = (struct control *) channel->own_control.memory;
    *channel->control = (struct control){0};
    return stream_reaches(stream, &(struct region){.base = (char *) channel->control, .size = 1}) &&
           stream_reaches(stream, &(struct region){.base = channel->memory, .size = size}) &&
           block_clear(&channel->own_memory.block, zeroed);
}

struct channel *channel_offer(const struct stream *stream, int member, size_t size,
                              bool is_optional, struct channel_offer *offer)
{
    size_t total, zeroed;
    channels_tidy();
    struct channel *channel = agate_channel_size(size, &total, &zeroed) == AGATE_SUCCESS &&
                                      held + total <= layer.device_limit / (is_optional ? 2 : 1)
                                  ? malloc(sizeof *channel)
                                  : NULL;
    if (!channel) {
        return NULL;
    }
    *channel =
        (struct channel){.is_sender = true, .member = member, .size = size, .counted = total};
    held += total;
    if (!take_memory(channel, stream, total, zeroed, offer)) {
        destroy(channel);
        return NULL;
    }
    return channel;
}

static enum attach_result map(struct channel *channel, const struct stream *stream,
                              const struct channel_offer *offer, uint64_t patience_ns)
{
    size_t total = 0, zeroed;
    agate_channel_size(channel->size, &total, &zeroed);
    enum attach_result of_control =
        mapping_use(&channel->their_control, &offer->control, sizeof(struct control),
                    channel->member, stream->device, patience_ns);
    enum attach_result of_memory = mapping_use(&channel->their_memory, &offer->memory, total,
                                               channel->member, stream->device, patience_ns);
    channel->control = (struct control *) channel->their_control.memory;
    channel->memory = channel->their_memory.memory;
    return of_control == ATTACH_DONE || of_memory == ATTACH_FAILED ? of_memory : of_control;
}

enum attach_result channel_accept(struct channel **channel, const struct stream *stream, int member,
                                  size_t size, const struct channel_offer *offer,
                                  uint64_t patience_ns)
{
    if (!*channel && !(*channel = calloc(1, sizeof **channel))) {
        return ATTACH_FAILED;
    }
    (*channel)->member = member;
    (*channel)->size = size;
    enum attach_result result = map(*channel, stream, offer, patience_ns);
    if (result == ATTACH_FAILED) {
        destroy(*channel);
        *channel = NULL;
    }
    return result;
}

agate_status_t channel_bind(struct channel *channel, agate_endpoint_t *endpoint, unsigned flags)
{
    return agate_endpoint_bind(endpoint, channel->memory, &channel->control->channel, channel->size,
                               flags);
}

void channel_close(struct channel *channel)
{
    if (!channel->is_closed) {
        channel->is_closed = true;
        agate_channel_close(&channel->control->channel, !channel->is_sender);
    }
}

bool channel_check_death(struct channel *channel)
{
    bool has_died = node_has_died(channel->member);
    if (has_died) {
        agate_channel_close(&channel->control->channel, channel->is_sender);
    }
    return has_died;
}

void channel_release(struct channel *channel, bool may_have_it)
{
    if (channel && may_have_it) {
        channel_close(channel);
        if (channel->is_sender) {
            pthread_mutex_lock(&streams_lock);
            channel->next = lingering;
            lingering = channel;
            lingering_count++;
            pthread_mutex_unlock(&streams_lock);
            return;
        }
        channel->control->has_let_go = true;
    }
    if (channel) {
        destroy(channel);
    }
}

void channel_withdraw(struct channel *channel)
{
    channel->control->has_let_go = true;
    channel_release(channel, true);
}

bool channels_tidy(void)
{
    struct channel *due = NULL;
    if (lingering_count == 0) {
        return true;
    }
    pthread_mutex_lock(&streams_lock);
    for (struct channel **link = &lingering, *channel; (channel = *link);) {
        if (channel->control->has_let_go || node_has_died(channel->member) ||
            node_member(channel->member)->state == MEMBER_RECEIVES_NO_MORE) {
            *link = channel->next;
            channel->next = due;
            due = channel;
            lingering_count--;
        } else {
            link = &channel->next;
        }
    }
    bool is_all = !lingering;
    pthread_mutex_unlock(&streams_lock);
    for (struct channel *next; due; due = next) {
        next = due->next;
        destroy(due);
    }
    return is_all;
}
