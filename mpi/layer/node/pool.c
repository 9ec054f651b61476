/* SPDX-License-Identifier: BSD-3-Clause */
#include "pool.h"

#include "../layer.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { SMALLEST_SLAB = 8 << 20 };

struct pool_slab {
    struct pool_slab *next;
    agate_device_t *device;
    char *memory;
    agate_registration_t *registration;
    struct arena arena;
    bool is_durable;
    bool is_plain_on_purpose;
    uint64_t buffer_id; /* of one that is not */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pool_slab *slabs;
static atomic_size_t held; /* read without the lock too */

static uint64_t buffer_id_at(const void *memory)
{
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    return agate_pointer_query(memory, &info) == AGATE_SUCCESS ? info.buffer_id : 0;
}

static void slab_destroy(struct pool_slab *slab)
{
    agate_registration_release(slab->registration);
    agate_mem_free(slab->memory);
    free(slab);
}

static struct pool_slab *slab_create(agate_device_t *device, size_t size, enum reach reach)
{
    struct pool_slab *slab = calloc(1, sizeof *slab);
    if (!slab) {
        return NULL;
    }
    /* A send is complete once its data is here, and the program may then reset the device. */
    agate_alloc_options_t options = AGATE_SIZED(agate_alloc_options_t);
    options.kind = AGATE_MEMORY_DEVICE;
    options.flags = AGATE_ALLOC_DURABLE;
    void *memory = NULL;
    slab->is_plain_on_purpose = reach < REACH_VMM;
    slab->is_durable = !slab->is_plain_on_purpose &&
                       agate_mem_alloc_with(device, size, &options, &memory) == AGATE_SUCCESS;
    bool allocated = slab->is_durable || agate_mem_alloc(device, size, &memory) == AGATE_SUCCESS;
    slab->memory = memory;

    agate_registration_info_t info = AGATE_SIZED(agate_registration_info_t);
    if (!allocated ||
        agate_mem_register(device, memory, size, &slab->registration) != AGATE_SUCCESS ||
        agate_registration_get_info(slab->registration, &info) != AGATE_SUCCESS ||
        !info.can_export) {
        slab_destroy(slab);
        return NULL;
    }
    slab->device = device;
    slab->buffer_id = buffer_id_at(memory);
    arena_init(&slab->arena, size);
    return slab;
}

/* One that went with its context holds nothing, and so no longer counts. */
static bool slab_is_usable(struct pool_slab *slab)
{
    if (!slab->is_durable && slab->arena.size > 0 &&
        buffer_id_at(slab->memory) != slab->buffer_id) {
        held -= slab->arena.size;
        slab->arena.size = 0;
        slab->device = NULL;
    }
    return slab->device != NULL;
}

static bool slab_suits(const struct pool_slab *slab, const agate_device_t *device, enum reach reach)
{
    return slab->device == device &&
           !(reach < REACH_VMM ? slab->is_durable : slab->is_plain_on_purpose);
}

bool pool_take(agate_device_t *device, size_t size, enum reach reach, struct pool_block *block)
{
    pthread_mutex_lock(&lock);
    struct pool_slab *slab = slabs;
    while (slab && !(slab_suits(slab, device, reach) && slab_is_usable(slab) &&
                     arena_take(&slab->arena, size, &block->span))) {
        slab = slab->next;
    }
    pthread_mutex_unlock(&lock);
    block->slab = slab;
    block->memory = slab ? slab->memory + block->span.offset : NULL;
    return slab != NULL;
}

void pool_return(struct pool_block *block)
{
    if (block->slab) {
        pthread_mutex_lock(&lock);
        arena_return(&block->slab->arena, &block->span);
        pthread_mutex_unlock(&lock);
    }
    *block = (struct pool_block){0};
}

/* Counts a slab before it is made, so that the lock is not held meanwhile. */
static size_t reserve(size_t wanted)
{
    size_t size = SMALLEST_SLAB;
    while (size < wanted && size < layer.device_limit) {
        size *= 2;
    }
    pthread_mutex_lock(&lock);
    size_t room = layer.device_limit - held;
    size = size < room ? size : room;
    held += size;
    pthread_mutex_unlock(&lock);
    return size;
}

void pool_grow(agate_device_t *device, size_t size, enum reach reach)
{
    struct pool_block block;
    if (pool_take(device, size, reach, &block)) {
        pool_return(&block);
        return;
    }
    size_t reserved = reserve(size);
    if (reserved == 0) {
        return;
    }
    struct pool_slab *slab = slab_create(device, reserved, reach);
    pthread_mutex_lock(&lock);
    /* Smallest first, so that small blocks leave the large slabs whole. */
    struct pool_slab **link = &slabs;
    while (*link && (*link)->arena.size <= reserved) {
        link = &(*link)->next;
    }
    if (slab) {
        slab->next = *link;
        *link = slab;
    } else {
        held -= reserved;
    }
    pthread_mutex_unlock(&lock);
}

enum reach pool_reach_needed(const struct pool_block *block)
{
    return block->slab->is_durable ? REACH_VMM : REACH_PLAIN;
}

agate_status_t pool_export(const struct pool_block *block, agate_descriptor_t *descriptor)
{
    return agate_registration_export(block->slab->registration, block->memory, block->span.size,
                                     descriptor);
}

size_t pool_size(void)
{
    return held;
}

void pool_stop(void)
{
    while (slabs) {
        struct pool_slab *slab = slabs;
        slabs = slab->next;
        slab_destroy(slab);
    }
    held = 0;
}
