/* SPDX-License-Identifier: BSD-3-Clause */
#include "store.h"

#include "pin.h"

#include <pthread.h>

/* One ring serves all receivers, so that pinned memory grows with the ranks and not the pairs.
 * Its parcels are returned in any order, so a slow receiver holds up nobody else's. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct outbox *outbox;
static struct extent ring;
static struct arena ring_arena;
static struct pin ring_pin;

static bool has_ring(void)
{
    if (outbox->ring == 0 && layer.ring_size > 0) {
        pthread_mutex_lock(&lock);
        if (!ring.memory && segment_alloc(layer.ring_size, SEGMENT_OPTIONAL, &ring)) {
            arena_init(&ring_arena, ring.size);
            outbox->ring_size = ring.size;
            outbox->ring = ring.offset;
        }
        pthread_mutex_unlock(&lock);
    }
    return outbox->ring != 0;
}

bool store_prepare(enum way way, agate_device_t *device, size_t size, enum reach reach)
{
    if (way == WAY_POOL) {
        pool_grow(device, size, reach);
        return pool_size() > 0;
    }
    if (way == WAY_RING) {
        if (!has_ring()) {
            return false;
        }
        pin_refresh(&ring_pin, device, ring.memory, ring.size);
    }
    return true;
}

static void *take_from_ring(struct store *store, struct parcel *parcel)
{
    if (!has_ring()) {
        return NULL;
    }
    pthread_mutex_lock(&lock);
    store->in_ring = arena_take(&ring_arena, parcel->size, &store->ring_span);
    pthread_mutex_unlock(&lock);
    parcel->offset = store->ring_span.offset;
    return store->in_ring ? (char *) ring.memory + parcel->offset : NULL;
}

void *store_take(struct store *store, agate_device_t *device, enum reach reach,
                 struct parcel *parcel)
{
    if (parcel->way == WAY_RING) {
        return take_from_ring(store, parcel);
    }
    if (parcel->way == WAY_SPILL) {
        bool made = segment_alloc(parcel->size, SEGMENT_NEEDED, &store->spill);
        parcel->offset = store->spill.offset;
        return made ? store->spill.memory : NULL;
    }
    if (pool_take(device, parcel->size, reach, &store->block) &&
        pool_export(&store->block, &parcel->descriptor) != AGATE_SUCCESS) {
        pool_return(&store->block);
    }
    parcel->offset = (uintptr_t) store->block.memory;
    return store->block.memory;
}

void store_release_host_memory(struct store *store)
{
    if (store->in_ring) {
        pthread_mutex_lock(&lock);
        arena_return(&ring_arena, &store->ring_span);
        pthread_mutex_unlock(&lock);
        store->in_ring = false;
    }
    segment_free(&store->spill);
}

void store_release(struct store *store)
{
    store_release_host_memory(store);
    pool_return(&store->block);
}

enum route route_of_way(enum way way)
{
    return way == WAY_PEER   ? ROUTE_NODE_PEER
           : way == WAY_POOL ? ROUTE_NODE_POOL
           : way == WAY_RING ? ROUTE_NODE_RING
                             : ROUTE_NODE_SPILL;
}

void stores_start(struct outbox *shared)
{
    outbox = shared;
}

void stores_stop(void)
{
    pin_release(&ring_pin);
    segment_unmap(&ring);
    outbox = NULL;
}
