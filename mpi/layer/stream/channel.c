/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/channel.h"

#include "core/progress.h"
#include "mem/view.h"
#include "stream/stream_comm.h"

#include <stdlib.h>
#include <string.h>

/* The pool's block begins with a count for each end, used if both streams can poll on the device.
 */
enum { COUNT_SIZE = ARENA_ALIGNMENT, COUNTS_SIZE = 2 * COUNT_SIZE };

static uint32_t *count_of(const struct channel *channel, enum role role)
{
    return channel->polls ? (uint32_t *) (channel->memory + (size_t) role * COUNT_SIZE)
                          : &channel->ends[role].count;
}

static agate_status_t build_schedules(struct channel *channel, bool polls)
{
    bool unpacks = channel->role == RECEIVER;
    size_t size = channel->user.size;
    agate_status_t status = AGATE_SUCCESS;
    channel->polls = polls;
    for (size_t i = 0; i < CHANNEL_DEPTH && status == AGATE_SUCCESS; i++) {
        struct sched *sched = &channel->scheds[i];
        struct region packed =
            region_at(channel->memory + COUNTS_SIZE + i * arena_round_up(size), 0);
        sched_unprepare(sched);
        sched_init(sched, channel->steps[i], sizeof channel->steps[i] / sizeof(struct step), NULL);
        sched_add_wait(sched, count_of(channel, !channel->role), awaited_for(channel, 0),
                       channel->member);
        sched_add_copy(sched, NULL, unpacks ? channel->user : packed,
                       unpacks ? packed : channel->user, (struct range){0, size});
        sched_add_signal(sched, count_of(channel, channel->role), 0);
        status = sched_prepare(sched, channel->stream->agate, unpacks, &own_end(channel)->cancel);
    }
    return status;
}

/* Polling is quicker, but needs kernels. */
static bool build_either_way(struct channel *channel, bool may_poll)
{
    return (may_poll && !channel->stream->is_time_sliced &&
            build_schedules(channel, true) == AGATE_SUCCESS) ||
           build_schedules(channel, false) == AGATE_SUCCESS;
}

void channel_destroy(struct channel *channel)
{
    if (!channel) {
        return;
    }
    for (int i = 0; i < CHANNEL_DEPTH; i++) {
        sched_unprepare(&channel->scheds[i]);
    }
    region_release(&channel->user);
    if (!channel->is_idle && channel->queued > 0) { /* queued work may still use it */
        agate_mapping_close(channel->their_memory.mapping);
        channel->their_memory.mapping = NULL;
    }
    attachment_close(&channel->their_memory);
    exposure_release(&channel->own_memory);
    exposure_release(&channel->own_ends);
    channel->stream->channel_count--;
    channel->stream->references--;
    comm_release(channel->comm);
    free(channel);
}

static struct channel *create(struct comm *comm, const struct message *message, enum role role,
                              int peer, size_t size)
{
    int member = comm_route(comm, peer);
    struct stream *stream = stream_comm_of(comm)->stream;
    struct datatype *type = datatype_of(message->type);
    struct channel *channel = member != NO_MEMBER && stream->signals && type && type->layout
                                  ? calloc(1, sizeof *channel)
                                  : NULL;
    if (!channel) {
        return NULL;
    }
    stream->references++;
    stream->channel_count++;
    channel->comm = comm_retain(comm);
    channel->stream = stream;
    channel->role = role;
    channel->member = member;
    if (region_init(&channel->user, message->address, message->count, type) != AGATE_SUCCESS) {
        channel_destroy(channel);
        return NULL;
    }
    channel->user.size = size;
    return channel;
}

/* On a stream of its own, since the program's may be waiting. */
static bool clear_counts(void *memory)
{
    agate_stream_t *stream = NULL;
    bool queued = agate_stream_create_beside(memory, &stream) == AGATE_SUCCESS &&
                  agate_fill_async(memory, 0, COUNTS_SIZE, stream) == AGATE_SUCCESS;
    return agate_stream_destroy(stream) == AGATE_SUCCESS && queued;
}

uint32_t channel_read_count(const struct channel *channel)
{
    const uint32_t *count = count_of(channel, channel->role);
    if (!channel->polls) {
        return flag_load(count);
    }
    uint32_t copy = 0;
    agate_stream_t *stream = NULL;
    bool queued = agate_stream_create_beside(count, &stream) == AGATE_SUCCESS &&
                  agate_copy_async(&copy, count, sizeof copy, stream) == AGATE_SUCCESS;
    return agate_stream_destroy(stream) == AGATE_SUCCESS && queued ? copy : channel->passed;
}

static bool take_memory(struct channel *channel, struct channel_offer *offer)
{
    agate_device_t *device = channel->stream->device;
    size_t size = COUNTS_SIZE + CHANNEL_DEPTH * arena_round_up(channel->user.size);
    if (size > layer.device_limit ||
        !expose_block(&channel->own_memory, pool_kind_within(gpu_reach_of(channel->member)), device,
                      size, true, &offer->memory) ||
        !expose_block(&channel->own_ends, POOL_SHARED, device, 2 * sizeof *channel->ends, true,
                      &offer->ends)) {
        return false;
    }
    channel->memory = channel->own_memory.memory;
    channel->ends = memset(channel->own_ends.memory, 0, 2 * sizeof *channel->ends);
    return is_pinned(channel->ends) && clear_counts(channel->memory);
}

struct channel *channel_offer(struct comm *comm, const struct message *message, size_t size,
                              struct channel_offer *offer)
{
    struct channel *channel = create(comm, message, SENDER, message->peer, size);
    if (!channel || !take_memory(channel, offer) || !build_either_way(channel, true)) {
        channel_destroy(channel);
        return NULL;
    }
    offer->gpu = channel->polls ? gpu_name(channel->stream->device) : 0;
    return channel;
}

static bool map_memory(struct channel *channel, const struct channel_offer *offer)
{
    agate_device_t *device = channel->stream->device;
    enum attach_result result;
    for (struct backoff backoff = {0};
         (result = attachment_open(&channel->their_memory, &offer->memory, channel->member,
                                   device)) == ATTACH_PENDING;) {
        progress_step(&backoff);
    }
    if (result == ATTACH_FAILED) {
        gpu_note_mapping_failure(channel->member, node.self, offer->memory.ipc.reach);
        return false;
    }
    attachment_open(&channel->their_ends, &offer->ends, channel->member, device);
    channel->memory = channel->their_memory.memory;
    channel->ends = (struct channel_end *) channel->their_ends.memory;
    return channel->ends && is_pinned(channel->ends);
}

struct channel *channel_accept(struct comm *comm, const struct message *message, int source,
                               size_t size, const struct channel_offer *offer)
{
    struct channel *channel = create(comm, message, RECEIVER, source, size);
    if (!channel || !map_memory(channel, offer) ||
        !build_either_way(channel, offer->gpu == gpu_name(channel->stream->device))) {
        channel_destroy(channel);
        return NULL;
    }
    return channel;
}

agate_status_t channel_confirm(struct channel *channel, bool polls)
{
    return polls == channel->polls ? AGATE_SUCCESS : build_schedules(channel, polls);
}

bool channel_enqueue(struct call *call, struct channel *channel, struct stream_executor *executor)
{
    if (channel->failure) {
        return call_fail(call, MPI_ERR_OTHER, channel->failure);
    }
    if (channel->is_closing) {
        return call_fail(call, MPI_ERR_REQUEST, "an earlier message of this request has failed");
    }
    uint32_t message = ++channel->queued;
    report_count(ROUTE_STREAM_NODE, channel->user.size);
    return call_check(call,
                      sched_enqueue(&channel->scheds[message % CHANNEL_DEPTH], executor, message));
}
