/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/bounce.h"

#include "stream/grant.h"
#include "transport/protocol.h"

#include <stdlib.h>

enum {
    SMALLEST_ON_DEVICE = 4 << 20,
    SMALLEST_PINNED = 1 << 20,
    /* A burst is often still on its way when the next begins. */
    BURSTS = 2,
    RETRY_NS = 1000000000,
};

struct bounce {
    LIST_ENTRY(bounce) link;
    agate_device_t *device;
    const struct stream *owner; /* NULL if it serves every context of the device */
    enum pool_kind kind;
    struct exposure exposure;
    struct remote_key key;
    struct arena arena;
    bool is_looked_at; /* by the proxy, without the lock */
};

/* Under streams_lock. */
static LIST_HEAD(bounces, bounce) bounces = LIST_HEAD_INITIALIZER(bounces);

static _Atomic uint64_t refused_at[2];
static uint64_t returned_at; /* the proxy's */

static bool is_on_device(const struct bounce *bounce)
{
    return bounce->kind != POOL_PINNED;
}

static bool serves(const struct bounce *bounce, const struct stream *stream, bool on_device,
                   size_t size)
{
    return bounce->device == stream->device && (!bounce->owner || bounce->owner == stream) &&
           is_on_device(bounce) == on_device && bounce->arena.size >= size;
}

static void destroy_all(struct bounces *list)
{
    for (struct bounce *next = LIST_FIRST(list), *bounce; (bounce = next);) {
        next = LIST_NEXT(bounce, link);
        exposure_release(&bounce->exposure);
        free(bounce);
    }
    LIST_INIT(list);
}

static void destroy_idle(bool (*is_due)(const struct bounce *, const void *), const void *argument)
{
    struct bounces due = {0};
    pthread_mutex_lock(&streams_lock);
    for (struct bounce *next = LIST_FIRST(&bounces), *bounce; (bounce = next);) {
        next = LIST_NEXT(bounce, link);
        if (bounce->arena.used == 0 && !bounce->is_looked_at && is_due(bounce, argument)) {
            LIST_REMOVE(bounce, link);
            LIST_INSERT_HEAD(&due, bounce, link);
        }
    }
    pthread_mutex_unlock(&streams_lock);
    destroy_all(&due);
}

static bool is_superseded(const struct bounce *bounce, const void *argument)
{
    const struct bounce *larger = argument;
    return bounce->device == larger->device && bounce->kind == larger->kind &&
           bounce->owner == larger->owner && bounce->arena.size < larger->arena.size;
}

static bool grow(const struct stream *stream, enum pool_kind kind, size_t size)
{
    struct bounce *bounce = malloc(sizeof *bounce);
    if (!bounce) {
        return false;
    }
    *bounce = (struct bounce){.device = stream->device, .kind = kind};
    struct block *block = &bounce->exposure.block;
    if (!is_on_device(bounce)
            ? !pool_take(block, kind, stream->device, size, true)
            : !expose_block(&bounce->exposure, kind, stream->device, size, true, &bounce->key)) {
        free(bounce);
        return false;
    }
    if (!stream_reaches(stream, &(struct region){.base = block->memory, .size = size})) {
        exposure_release(&bounce->exposure);
        free(bounce);
        return false;
    }
    bounce->owner = is_on_device(bounce) && !block_is_durable(block) ? stream : NULL;
    arena_init(&bounce->arena, size);
    struct bounce added = *bounce;
    pthread_mutex_lock(&streams_lock);
    LIST_INSERT_HEAD(&bounces, bounce, link);
    pthread_mutex_unlock(&streams_lock);
    destroy_idle(is_superseded, &added);
    return true;
}

/* One buffer is made to hold it all, so that the smaller ones can go. */
bool bounce_reserve(struct queue *queue, int member, size_t size)
{
    bool on_device = member != NO_MEMBER;
    enum reach reach = on_device ? gpu_reach_of(member) : REACH_NONE;
    enum pool_kind kind = on_device ? pool_kind_within(reach) : POOL_PINNED;
    size_t most = (on_device ? layer.device_limit : layer.pinned_limit) / 2, largest = 0;
    if (size > most || (on_device && reach == REACH_NONE)) {
        return false;
    }
    queue->bursts[on_device] = MIN(queue->bursts[on_device] + arena_round_up(size), most);
    pthread_mutex_lock(&streams_lock);
    const struct bounce *bounce;
    LIST_FOREACH (bounce, &bounces, link) {
        bool counts = bounce->kind == kind && serves(bounce, queue->stream, on_device, size);
        largest = counts ? MAX(largest, bounce->arena.size) : largest;
    }
    pthread_mutex_unlock(&streams_lock);

    size_t wanted = on_device ? SMALLEST_ON_DEVICE : SMALLEST_PINNED;
    while (wanted < BURSTS * queue->bursts[on_device]) {
        wanted *= 2;
    }
    wanted = MIN(wanted, most);
    if (largest >= wanted || (largest > 0 && clock_ns() - refused_at[on_device] < RETRY_NS) ||
        grow(queue->stream, kind, wanted)) {
        return true;
    }
    refused_at[on_device] = clock_ns();
    return largest > 0 || (size < wanted && grow(queue->stream, kind, size));
}

static enum attach_result find_grant(struct bounce *bounce, int member)
{
    if (member == NO_MEMBER) {
        return ATTACH_DONE;
    }
    bounce->is_looked_at = true;
    pthread_mutex_unlock(&streams_lock);
    enum attach_result result = grant_find(&bounce->key, bounce->arena.size, member);
    pthread_mutex_lock(&streams_lock);
    bounce->is_looked_at = false;
    return result;
}

/* Room is worth waiting for as long as receivers keep giving some back. */
enum attach_result bounce_take(struct bounce_part *part, const struct stream *stream, int member,
                               size_t size, uint64_t *since)
{
    bool is_served = false, is_mapping = false, is_crowded = false;
    struct bounce *bounce;
    pthread_mutex_lock(&streams_lock);
    LIST_FOREACH (bounce, &bounces, link) {
        if (!serves(bounce, stream, member != NO_MEMBER, size)) {
            continue;
        }
        enum attach_result grant = find_grant(bounce, member);
        if (grant == ATTACH_DONE && arena_take(&bounce->arena, size, &part->span)) {
            break;
        }
        is_served = true;
        is_mapping |= grant == ATTACH_PENDING;
        is_crowded |= grant == ATTACH_DONE;
    }
    pthread_mutex_unlock(&streams_lock);
    if (bounce) {
        part->bounce = bounce;
        part->memory = bounce->exposure.block.memory + part->span.offset;
        return ATTACH_DONE;
    }
    part->is_unmapped = is_served ? !is_crowded : member != NO_MEMBER && gpu_maps_nothing(member);
    uint64_t now = clock_ns();
    return is_mapping || (is_crowded && (waited_ns(since, now) < choose_patience_to_spill(size) ||
                                         now - returned_at < choose_patience_to_spill(size)))
               ? ATTACH_PENDING
               : ATTACH_FAILED;
}

void bounce_return(struct bounce_part *part)
{
    if (part->bounce) {
        pthread_mutex_lock(&streams_lock);
        arena_return(&part->bounce->arena, &part->span);
        pthread_mutex_unlock(&streams_lock);
        returned_at = clock_ns();
        part->bounce = NULL;
        part->memory = NULL;
    }
}

const struct remote_key *bounce_key(const struct bounce_part *part)
{
    return &part->bounce->key;
}

static bool is_useless(const struct bounce *bounce, const void *unused)
{
    (void) unused;
    const struct stream *stream = LIST_FIRST(&stream_list);
    while (stream && !serves(bounce, stream, is_on_device(bounce), 0)) {
        stream = LIST_NEXT(stream, link);
    }
    return !stream;
}

void bounces_tidy(void)
{
    destroy_idle(is_useless, NULL);
}

void bounces_stop(void)
{
    destroy_all(&bounces);
}
