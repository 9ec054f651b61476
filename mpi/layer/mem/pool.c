/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/pool.h"

#include "base/backoff.h"
#include "base/report.h"
#include "mem/datatype.h"
#include "mem/slab_memory.h"
#include "mem/view.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { LARGE_BLOCK = 1 << 20, SMALLEST_DEVICE_SLAB = 8 << 20, RETRY_NS = 10000000 };

/* A flagged slab ends in a flag for each unit of it, and its blocks are whole units. */
enum {
    FLAGGED_SLAB = 8 << 20,
    FLAGGED_UNIT = 4096,
    FLAGS_SIZE = FLAGGED_SLAB / FLAGGED_UNIT * sizeof(uint64_t)
};

struct slab {
    TAILQ_ENTRY(slab) link;
    enum pool_kind kind;
    size_t size;
    struct slab_memory memory;
    struct arena arena;
    bool is_stale; /* a reset of the device has taken or unpinned its memory */
};

/* The slabs that share a limit. */
struct budget {
    TAILQ_HEAD(, slab) slabs; /* smallest first, so that small blocks leave the large ones whole */
    atomic_size_t held;
    size_t peak;
    _Atomic uint64_t refused_at; /* when the device last had no memory for a slab */
    atomic_size_t refused_size;  /* the least block for which it would have none */
};

/* Never held across a call to a driver. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct budget budgets[POOL_KINDS];

static struct budget *budget_of(enum pool_kind kind)
{
    return &budgets[pool_is_on_device(kind) ? POOL_DEVICE : kind];
}

static size_t limit_of(enum pool_kind kind)
{
    return pool_is_on_device(kind) ? layer.device_limit
           : kind == POOL_PINNED   ? layer.pinned_limit
           : kind == POOL_RING     ? layer.ring_size
                                   : SIZE_MAX;
}

static bool is_shared(enum pool_kind kind)
{
    return kind == POOL_SHARED || kind == POOL_SHARED_NEEDED;
}

/* Leaves some slack, so that blocks of sizes that differ a little can use the same slab. */
static size_t slab_size_for(enum pool_kind kind, size_t size, size_t held)
{
    enum { SMALLEST_SHARED = 16 << 10, SMALLEST_HOST = 256 << 10, LARGEST_HOST = 4 << 20 };
    if (kind == POOL_RING || kind == POOL_SPILL) {
        return kind == POOL_RING ? layer.ring_size : size;
    }
    size_t power = pool_is_on_device(kind) ? SMALLEST_DEVICE_SLAB
                   : is_shared(kind)       ? SMALLEST_SHARED
                                           : SMALLEST_HOST;
    while (!is_shared(kind) && power < MAX(held, 8 * size) && power < LARGEST_HOST) {
        power *= 2;
    }
    if (size <= power) {
        return power;
    }
    while (power < size && power < SIZE_MAX / 2) {
        power *= 2;
    }
    size_t step = pool_is_on_device(kind) ? power : is_shared(kind) ? SMALLEST_PAGE : power / 8;
    return (size + step - 1) / step * step;
}

static void unlist(struct slab *slab)
{
    struct budget *budget = budget_of(slab->kind);
    TAILQ_REMOVE(&budget->slabs, slab, link);
}

static void list(struct slab *slab)
{
    struct budget *budget = budget_of(slab->kind);
    struct slab *next = TAILQ_FIRST(&budget->slabs);
    if (!next) {
        TAILQ_INIT(&budget->slabs);
    }
    while (next && next->arena.size <= slab->arena.size) {
        next = TAILQ_NEXT(next, link);
    }
    if (next) {
        TAILQ_INSERT_BEFORE(next, slab, link);
    } else {
        TAILQ_INSERT_TAIL(&budget->slabs, slab, link);
    }
}

/* For a slab that is idle and unlisted. Returns false, and lists it again, if that would wait. */
static bool try_to_free(struct slab *slab)
{
    if (slab_memory_free(&slab->memory, false)) {
        budget_of(slab->kind)->held -= slab->size;
        free(slab);
        return true;
    }
    pthread_mutex_lock(&lock);
    list(slab);
    pthread_mutex_unlock(&lock);
    return false;
}

/* With the lock held. */
static bool take_from(struct slab *slab, size_t size, struct block *block)
{
    if (!arena_take(&slab->arena, size, &block->span)) {
        return false;
    }
    block->memory = slab->memory.base + block->span.offset;
    block->kind = slab->kind;
    block->slab = slab;
    return true;
}

static bool take_from_listed(struct block *block, enum pool_kind kind, const agate_device_t *device,
                             size_t size)
{
    for (;;) {
        pthread_mutex_lock(&lock);
        struct slab *slab = TAILQ_FIRST(&budget_of(kind)->slabs);
        while (slab && (slab->kind != kind || slab->is_stale ||
                        (slab->memory.device && slab->memory.device != device) ||
                        !take_from(slab, size, block))) {
            slab = TAILQ_NEXT(slab, link);
        }
        pthread_mutex_unlock(&lock);
        if (!slab || slab_memory_is_valid(&slab->memory)) {
            return slab != NULL;
        }
        pthread_mutex_lock(&lock);
        slab->is_stale = true;
        pthread_mutex_unlock(&lock);
        pool_return(block);
    }
}

/* With the lock held: the largest idle slab, if freeing idle ones would make more room. */
static struct slab *choose_victim(const struct budget *budget, size_t room, size_t size,
                                  bool takes_less)
{
    struct slab *victim = NULL, *slab;
    size_t idle = 0;
    TAILQ_FOREACH (slab, &budget->slabs, link) {
        if (slab->arena.used == 0 && slab->kind != POOL_DEVICE_FLAGGED) {
            idle += slab->size;
            victim = slab;
        }
    }
    return size <= room + idle || takes_less ? victim : NULL;
}

/* Whether some slab of the kind could hold a part of a block for that device. */
static bool has_slab(enum pool_kind kind, const agate_device_t *device, size_t at_least)
{
    const struct slab *slab = TAILQ_FIRST(&budget_of(kind)->slabs);
    while (slab && (slab->kind != kind || slab->is_stale || slab->memory.device != device ||
                    slab->arena.size < at_least)) {
        slab = TAILQ_NEXT(slab, link);
    }
    return slab != NULL;
}

/* A flagged slab is never evicted, so one is made only where it takes a small part of the limit. */
static size_t reserve_flagged(const agate_device_t *device)
{
    enum { LARGEST_PART = 8 };
    struct budget *budget = budget_of(POOL_DEVICE);
    pthread_mutex_lock(&lock);
    bool has_room = layer.device_limit / LARGEST_PART >= FLAGGED_SLAB &&
                    layer.device_limit - budget->held >= FLAGGED_SLAB &&
                    !has_slab(POOL_DEVICE_FLAGGED, device, 0);
    budget->held += has_room ? FLAGGED_SLAB : 0;
    pthread_mutex_unlock(&lock);
    return has_room ? FLAGGED_SLAB : 0;
}

/* Counts a new slab against the limit, and returns its size or 0. Device data can move in pieces,
 * so there a slab that is smaller than the block is of use too. */
static size_t reserve(enum pool_kind kind, const agate_device_t *device, size_t size)
{
    struct budget *budget = budget_of(kind);
    size_t limit = limit_of(kind);
    for (bool may_evict = kind == POOL_PINNED || pool_is_on_device(kind);;) {
        pthread_mutex_lock(&lock);
        size_t room = limit - budget->held;
        bool takes_less = pool_is_on_device(kind) && !has_slab(kind, device, limit / 4);
        struct slab *victim =
            may_evict && size > room ? choose_victim(budget, room, size, takes_less) : NULL;
        size_t reserved = 0;
        if (victim) {
            unlist(victim);
        } else if (size <= room || takes_less || kind == POOL_RING) {
            reserved = slab_size_for(kind, size, budget->held);
            reserved = reserved < room ? reserved : room;
            budget->held += reserved;
        }
        pthread_mutex_unlock(&lock);
        if (!victim) {
            return reserved;
        }
        may_evict = try_to_free(victim);
    }
}

static bool allocate(struct slab_memory *memory, enum pool_kind kind, agate_device_t *device,
                     size_t size)
{
    switch (kind) {
    case POOL_PAGEABLE:
        return slab_memory_pageable(memory, size);
    case POOL_PINNED:
        return slab_memory_pinned(memory, device, size);
    case POOL_DEVICE:
    case POOL_DEVICE_PLAIN:
    case POOL_DEVICE_FLAGGED:
        return slab_memory_device(memory, device, size, kind != POOL_DEVICE_PLAIN);
    default:
        return slab_memory_shared(memory, size, kind != POOL_SPILL,
                                  kind >= POOL_SHARED_NEEDED ? SEGMENT_NEEDED : SEGMENT_OPTIONAL);
    }
}

enum growth { GROWTH_DONE, GROWTH_AT_LIMIT, GROWTH_REFUSED };

static enum growth take_from_new(struct block *block, enum pool_kind kind, agate_device_t *device,
                                 size_t size)
{
    struct budget *budget = budget_of(kind);
    if (pool_is_on_device(kind) && size >= budget->refused_size &&
        clock_ns() - budget->refused_at < RETRY_NS) {
        return GROWTH_REFUSED;
    }
    size_t reserved =
        kind == POOL_DEVICE_FLAGGED ? reserve_flagged(device) : reserve(kind, device, size);
    if (reserved == 0) {
        return GROWTH_AT_LIMIT;
    }
    struct slab *slab = calloc(1, sizeof *slab);
    if (!slab || !allocate(&slab->memory, kind, device, reserved)) {
        budget->held -= reserved;
        budget->refused_size = reserved <= SMALLEST_DEVICE_SLAB ? 0 : size;
        budget->refused_at = clock_ns();
        free(slab);
        return GROWTH_REFUSED;
    }
    /* Freeing it could wait, so one whose flags cannot be cleared serves as an ordinary slab. */
    bool lacks_flags = kind == POOL_DEVICE_FLAGGED &&
                       !slab_memory_clear(&slab->memory, reserved - FLAGS_SIZE, FLAGS_SIZE);
    kind = lacks_flags ? POOL_DEVICE : kind;
    slab->kind = kind;
    slab->size = reserved;
    arena_init(&slab->arena, reserved - (kind == POOL_DEVICE_FLAGGED ? FLAGS_SIZE : 0));
    pthread_mutex_lock(&lock);
    budget->peak = budget->held > budget->peak ? budget->held : budget->peak;
    list(slab);
    bool is_taken = take_from(slab, size, block);
    pthread_mutex_unlock(&lock);
    return is_taken ? GROWTH_DONE : GROWTH_AT_LIMIT;
}

bool pool_take(struct block *block, enum pool_kind kind, agate_device_t *device, size_t size,
               bool may_grow)
{
    bool needs_driver = kind == POOL_PINNED || pool_is_on_device(kind);
    size = kind == POOL_DEVICE_FLAGGED ? roundup(size, FLAGGED_UNIT) : size;
    if (!take_from_listed(block, kind, device, size) &&
        ((needs_driver && !may_grow) || take_from_new(block, kind, device, size) != GROWTH_DONE)) {
        return false;
    }
    if (may_grow && device && (kind == POOL_RING || kind == POOL_SHARED)) {
        view_of(block_extent(block)->offset, block_extent(block)->size, device);
    }
    return true;
}

bool pool_take_host(struct block *block, agate_device_t *device, size_t size)
{
    if (device) {
        enum growth growth = take_from_listed(block, POOL_PINNED, device, size)
                                 ? GROWTH_DONE
                                 : take_from_new(block, POOL_PINNED, device, size);
        if (growth == GROWTH_DONE) {
            return true;
        }
        report_count(growth == GROWTH_AT_LIMIT ? ROUTE_OVER_LIMIT : ROUTE_PIN_FAILED, size);
    }
    return pool_take(block, POOL_PAGEABLE, NULL, size, true);
}

/* With the lock held. Idle pageable slabs are mostly address space, but should not pile up. */
static bool is_worth_keeping(const struct slab *slab)
{
    enum { MOST_PAGEABLE = 1 << 30 };
    return slab->arena.used > 0 ||
           !(slab->is_stale || slab->kind == POOL_SPILL ||
             (slab->kind == POOL_PAGEABLE && budget_of(slab->kind)->held > MOST_PAGEABLE));
}

void pool_return_block(struct block *block)
{
    struct slab *slab = block->slab;
    pthread_mutex_lock(&lock);
    arena_return(&slab->arena, &block->span);
    bool is_kept = is_worth_keeping(slab);
    if (!is_kept) {
        unlist(slab);
    }
    pthread_mutex_unlock(&lock);
    block->slab = NULL;
    block->memory = NULL;
    if (!is_kept) {
        try_to_free(slab);
    }
}

void pool_discard(const struct block *block)
{
    if (block->slab && block->kind == POOL_PAGEABLE && block->span.size >= LARGE_BLOCK) {
        uintptr_t page = (uintptr_t) getpagesize(), start = (uintptr_t) block->memory;
        uintptr_t first = (start + page - 1) & -page, end = (start + block->span.size) & -page;
        madvise((void *) first, end - first, MADV_DONTNEED);
    }
}

bool block_is_durable(const struct block *block)
{
    return block->slab->memory.is_durable;
}

bool block_is_valid(const struct block *block)
{
    return slab_memory_is_valid(&block->slab->memory);
}

bool block_clear(const struct block *block, size_t size)
{
    return slab_memory_clear(&block->slab->memory, block->span.offset, size);
}

uint64_t *block_flags(const struct block *block)
{
    return (uint64_t *) (block->slab->memory.base + block->slab->arena.size) +
           block->span.offset / FLAGGED_UNIT;
}

const struct extent *block_extent(const struct block *block)
{
    return &block->slab->memory.extent;
}

bool pool_is_in_use(enum pool_kind kind)
{
    pthread_mutex_lock(&lock);
    const struct slab *slab = TAILQ_FIRST(&budget_of(kind)->slabs);
    while (slab && (slab->arena.used == 0 || slab->kind == POOL_DEVICE_FLAGGED)) {
        slab = TAILQ_NEXT(slab, link);
    }
    pthread_mutex_unlock(&lock);
    return slab != NULL;
}

size_t pool_size(enum pool_kind kind)
{
    return budget_of(kind)->held;
}

size_t pool_peak(enum pool_kind kind)
{
    return budget_of(kind)->peak;
}

void pool_stop(bool shared_too)
{
    for (enum pool_kind kind = 0; kind < POOL_KINDS; kind++) {
        if (!shared_too && (kind == POOL_RING || is_shared(kind))) {
            continue;
        }
        for (struct slab *slab = TAILQ_FIRST(&budgets[kind].slabs), *next; slab; slab = next) {
            next = TAILQ_NEXT(slab, link);
            slab_memory_free(&slab->memory, true);
            free(slab);
        }
        budgets[kind] = (struct budget){0};
    }
}
