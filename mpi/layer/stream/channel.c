/* SPDX-License-Identifier: BSD-3-Clause */
#include "channel.h"

#include "../node/pool.h"
#include "../node/wait.h"

#include <stdlib.h>

/* The pool's block begins with a count for each end, used if both streams can poll on the device.
 */
enum { SLOTS = 2, COUNT_SIZE = ARENA_ALIGNMENT, COUNTS_SIZE = 2 * COUNT_SIZE };

/* Ahead of any count that is queued, and not so far that it wraps around. */
enum { FAR_AHEAD = 1 << 30 };

struct channel {
    struct binding *binding;
    enum role role;
    int member; /* at the other end */
    struct region user;
    struct ends *ends;
    char *memory;
    bool polls;
    agate_handoff_t *handoffs[SLOTS];
    _Atomic uint32_t queued;

    struct ends_name name; /* the sender's */
    struct pool_block block;
    agate_mapping_t *mapping; /* the receiver's, unless it is the sender too */

    /* Under streams_lock. */
    LIST_ENTRY(channel) link;
    atomic_bool is_closing;
    bool is_released;
    bool is_idle; /* this end's stream is known to have passed its last message */
    _Atomic(const char *) failure;
    atomic_bool is_failing; /* a thread is raising that */
};

static LIST_HEAD(, channel) channels = LIST_HEAD_INITIALIZER(channels);

static size_t slot_size(size_t size)
{
    return (size + ARENA_ALIGNMENT - 1) / ARENA_ALIGNMENT * ARENA_ALIGNMENT;
}

static struct end *own_end(const struct channel *channel)
{
    return &channel->ends->of[channel->role];
}

static struct end *other_end(const struct channel *channel)
{
    return &channel->ends->of[!channel->role];
}

static uint32_t *count_of(const struct channel *channel, enum role role)
{
    return channel->polls ? (uint32_t *) (channel->memory + (size_t) role * COUNT_SIZE)
                          : &channel->ends->of[role].count;
}

/* The other end's count that a message waits for. */
static uint32_t awaited_for(const struct channel *channel, uint32_t message)
{
    return channel->role == SENDER ? message - SLOTS : message;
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

static void destroy(struct channel *channel)
{
    for (int slot = 0; slot < SLOTS; slot++) {
        agate_handoff_destroy(channel->handoffs[slot]);
    }
    region_release(&channel->user);
    (channel->is_idle ? agate_mapping_close_idle : agate_mapping_close)(channel->mapping);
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
        destroy(channel);
        return NULL;
    }
    channel->user.size = size;
    return channel;
}

static void enlist(struct channel *channel)
{
    streams_parking++;
    pthread_mutex_lock(&streams_lock);
    LIST_INSERT_HEAD(&channels, channel, link);
    pthread_mutex_unlock(&streams_lock);
}

/* On a stream of its own, since the application's may be parked. */
static bool clear_counts(void *memory)
{
    agate_stream_t *stream = NULL;
    bool queued = agate_stream_create_beside(memory, &stream) == AGATE_SUCCESS &&
                  agate_fill_async(memory, 0, COUNTS_SIZE, stream) == AGATE_SUCCESS;
    return agate_stream_destroy(stream) == AGATE_SUCCESS && queued;
}

static bool take_memory(struct channel *channel, agate_descriptor_t *descriptor)
{
    agate_device_t *device = channel->binding->stream->device;
    size_t size = COUNTS_SIZE + SLOTS * slot_size(channel->user.size);
    if (size > layer.device_limit) {
        return false;
    }
    pool_grow(device, size);
    if (!pool_take(device, size, &channel->block)) {
        return false;
    }
    channel->memory = channel->block.memory;
    channel->ends = ends_take(device, &channel->name);
    return channel->ends && pool_export(&channel->block, descriptor) == AGATE_SUCCESS &&
           clear_counts(channel->memory);
}

struct channel *channel_offer(struct binding *binding, const struct arguments *message, size_t size,
                              struct channel_offer *offer)
{
    struct channel *channel = create(binding, message, message->peer, size);
    if (!channel) {
        return NULL;
    }
    if (!take_memory(channel, &offer->slots) || !connect_either_way(channel, true)) {
        destroy(channel);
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
        destroy(channel);
        return NULL;
    }
    *polls = channel->polls;
    enlist(channel);
    return channel;
}

agate_status_t channel_confirm(struct channel *channel, bool polls)
{
    enlist(channel);
    return polls == channel->polls ? AGATE_SUCCESS : connect_ends(channel, polls);
}

void channel_withdraw(struct channel *channel)
{
    if (channel) {
        destroy(channel);
    }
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

/* Returns false if that had been done. */
static bool begin_closing(struct channel *channel)
{
    if (channel->is_closing) {
        return false;
    }
    channel->is_closing = true;
    flag_store(&own_end(channel)->total, channel->queued);
    return true;
}

/* A stream that cannot do even this has failed, and will copy no more either. */
static void close_on_stream(const struct stream *stream, uint32_t *is_closed)
{
    if (agate_stream_write_value(stream->agate, is_closed, true) != AGATE_SUCCESS) {
        flag_store(is_closed, true);
    }
}

static void close_own_end(struct channel *channel)
{
    pthread_mutex_lock(&streams_lock);
    bool was_open = begin_closing(channel);
    pthread_mutex_unlock(&streams_lock);
    if (was_open) {
        close_on_stream(channel->binding->stream, &own_end(channel)->is_closed);
    }
}

void channel_break(struct channel *channel)
{
    channel->queued--;
    close_own_end(channel);
}

void channel_release(struct channel *channel)
{
    close_own_end(channel);
    pthread_mutex_lock(&streams_lock);
    channel->is_released = true;
    pthread_mutex_unlock(&streams_lock);
}

void channels_close_on(const struct stream *stream)
{
    for (;;) {
        pthread_mutex_lock(&streams_lock);
        struct channel *channel = LIST_FIRST(&channels);
        while (channel && (channel->binding->stream != stream || !begin_closing(channel))) {
            channel = LIST_NEXT(channel, link);
        }
        pthread_mutex_unlock(&streams_lock);
        if (!channel) {
            return;
        }
        close_on_stream(stream, &own_end(channel)->is_closed);
    }
}

static bool has_stopped(const struct end *end)
{
    return flag_load(&end->is_closed) || flag_load(&end->is_finalizing);
}

static const char *find_failure(const struct channel *channel)
{
    const struct end *other = other_end(channel);
    if (!has_stopped(other)) {
        return node_peer_died(channel->member) ? wait_failure : NULL;
    }
    bool is_starved =
        (int32_t) (awaited_for(channel, channel->queued) - flag_load(&other->total)) > 0;
    return is_starved
               ? "the peer's request was freed, or failed, before as many messages had passed"
               : NULL;
}

/* With the lock held. Returns whether it has found a failure, which the caller must see through. */
static bool review(struct channel *channel)
{
    if (channel->is_idle || channel->is_failing) {
        return false;
    }
    if (flag_load(&own_end(channel)->is_closed)) {
        channel->is_idle = true;
        streams_parking--;
        flag_store(&own_end(channel)->has_let_go, true);
    } else if (!channel->failure) {
        const char *failure = find_failure(channel);
        channel->failure = failure;
        channel->is_failing = failure != NULL;
    } else {
        flag_store(&own_end(channel)->cancel, true);
        flag_store(&other_end(channel)->count, channel->queued + FAR_AHEAD);
    }
    return channel->is_failing;
}

/* A failure is raised in one pass, and its stream released in the next, so that whoever waits for
 * the stream finds the error. */
void channels_review(void)
{
    for (;;) {
        pthread_mutex_lock(&streams_lock);
        struct channel *channel = LIST_FIRST(&channels);
        while (channel && !review(channel)) {
            channel = LIST_NEXT(channel, link);
        }
        pthread_mutex_unlock(&streams_lock);
        if (!channel) {
            return;
        }
        stream_note_error(channel->binding->stream,
                          error_raise(binding_subject(channel->binding), "MPIX_Wait_enqueue",
                                      MPI_ERR_OTHER, channel->failure));
        channel->is_failing = false;
    }
}

static bool is_unused(const struct channel *channel)
{
    return channel->is_released && channel->is_idle &&
           (channel->role == RECEIVER || flag_load(&other_end(channel)->has_let_go) ||
            node_peer_died(channel->member));
}

static void destroy_those(bool (*is_due)(const struct channel *))
{
    LIST_HEAD(, channel) due = LIST_HEAD_INITIALIZER(due);
    pthread_mutex_lock(&streams_lock);
    for (struct channel *channel = LIST_FIRST(&channels), *next; channel; channel = next) {
        next = LIST_NEXT(channel, link);
        if (!is_due || is_due(channel)) {
            LIST_REMOVE(channel, link);
            LIST_INSERT_HEAD(&due, channel, link);
        }
    }
    pthread_mutex_unlock(&streams_lock);
    for (struct channel *channel = LIST_FIRST(&due), *next; channel; channel = next) {
        next = LIST_NEXT(channel, link);
        destroy(channel);
    }
}

void channels_tidy(void)
{
    channels_review();
    destroy_those(is_unused);
}

/* The streams are not touched: the program may have destroyed them. */
static bool try_to_conclude(void)
{
    bool is_over = true;
    struct channel *channel;
    pthread_mutex_lock(&streams_lock);
    LIST_FOREACH (channel, &channels, link) {
        if (!channel->is_idle) {
            begin_closing(channel);
            flag_store(&own_end(channel)->is_finalizing, true);
        }
        is_over = is_over && ((channel->is_idle && channel->role == RECEIVER) ||
                              has_stopped(other_end(channel)) || node_peer_died(channel->member));
    }
    pthread_mutex_unlock(&streams_lock);
    channels_review();
    return is_over;
}

void channels_conclude(void)
{
    struct wait wait = {0};
    while (!try_to_conclude()) {
        wait_step(&wait, NO_MEMBER);
    }
}

void channels_stop(void)
{
    destroy_those(NULL);
}
