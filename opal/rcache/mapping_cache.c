/* SPDX-License-Identifier: BSD-3-Clause */
#include "rcache/mapping_cache.h"

#include "accelerator/import.h"
#include "accelerator/parking.h"
#include "accelerator/route.h"
#include "rcache/peer.h"
#include "util/base.h"
#include "util/interval.h"
#include "util/ticker.h"

#include <stdlib.h>
#include <unistd.h>

/* An owner that is stopped is asked again later, and must not hold up agate_finalize() for long. */
enum { SWEEP_PATIENCE_MS = 500 };

struct mapping_entry {
    struct interval range; /* of the owner's addresses */
    uint64_t owner;
    struct span_key key;
    struct import import;
    size_t references;
    bool work_may_be_queued;
    bool just_used;                  /* since the latest sweep */
    bool in_question;                /* its owner is yet to be asked about it */
    TAILQ_ENTRY(mapping_entry) link; /* while it is idle or being dropped */
};

TAILQ_HEAD(entry_list, mapping_entry);

static struct {
    pthread_mutex_t lock;
    struct interval_tree by_range;
    struct entry_list idle; /* the least recently used first */
    size_t count, bytes;
    size_t max_count, max_bytes;
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER, .idle = TAILQ_HEAD_INITIALIZER(cache.idle)};

/* Held from choosing the entries to ask about until the freed ones are unmapped. */
static pthread_mutex_t inquiry_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool inquiring;

static bool sweep(void);
static struct ticker sweeper = TICKER(sweep);

void mapping_cache_configure(void)
{
    cache.max_count = (size_t) param_number("rcache_max_mappings");
    cache.max_bytes = (size_t) param_number("rcache_max_mapped_bytes");
    sweeper.period_ms = param_number("rcache_sweep_ms");
}

/* Unmapping may wait for the device, so it does not happen under the lock: idle entries are taken
 * out of the cache first. */
static void take_out(struct mapping_entry *entry, struct entry_list *taken)
{
    TAILQ_REMOVE(&cache.idle, entry, link);
    interval_remove(&cache.by_range, &entry->range);
    cache.count--;
    cache.bytes -= entry->key.size;
    TAILQ_INSERT_TAIL(taken, entry, link);
}

static void unimport(const struct import *import)
{
    if (context_alive(import->context)) {
        RELEASE_IN_CONTEXT(import->context, mem_unimport, &import->vendor);
    } else {
        import->context->ops->mem_unimport(NULL, &import->vendor);
    }
}

static void unmap(struct mapping_entry *entry)
{
    struct context *context = entry->import.context;
    if (entry->work_may_be_queued && context_alive(context)) {
        contexts_quiesce_all(context->device->component);
    }
    import_unlist(&entry->import);
    unimport(&entry->import);
    context_release(context);
    free(entry);
}

static void unlock_and_unmap(struct entry_list *taken)
{
    pthread_mutex_unlock(&cache.lock);
    for (struct mapping_entry *entry = TAILQ_FIRST(taken), *next; entry != NULL; entry = next) {
        next = TAILQ_NEXT(entry, link);
        unmap(entry);
    }
}

static bool unmapping_waits_for_context(const struct mapping_entry *entry)
{
    return entry->work_may_be_queued || !entry->import.vendor.closes_at_once;
}

/* For what nobody asked to have unmapped. Such a wait also holds up the launches of other threads,
 * which a running kernel may be waiting for. */
static bool unmapping_would_wait(const struct mapping_entry *entry)
{
    return unmapping_waits_for_context(entry) && context_is_busy(entry->import.context);
}

static bool can_shrink_to_bounds(void)
{
    return (cache.count > cache.max_count || cache.bytes > cache.max_bytes) &&
           !TAILQ_EMPTY(&cache.idle);
}

static void unlock_within_bounds(void)
{
    struct entry_list evicted = TAILQ_HEAD_INITIALIZER(evicted);
    if (!can_shrink_to_bounds() || !parking_forbid()) {
        pthread_mutex_unlock(&cache.lock);
        return;
    }
    while (can_shrink_to_bounds() && !unmapping_would_wait(TAILQ_FIRST(&cache.idle))) {
        take_out(TAILQ_FIRST(&cache.idle), &evicted);
    }
    unlock_and_unmap(&evicted);
    parking_allow();
}

/* The owner's next entry at these addresses, after `previous` or NULL. */
static struct mapping_entry *next_under(uint64_t owner, const struct span_key *key,
                                        const struct mapping_entry *previous)
{
    const struct interval *found = previous != NULL ? &previous->range : NULL;
    while ((found = interval_next(&cache.by_range, key->base, key->base + key->size, found))) {
        struct mapping_entry *entry = CONTAINER_OF(found, struct mapping_entry, range);
        if (entry->owner == owner) {
            return entry;
        }
    }
    return NULL;
}

/* Asks one owner about these entries, which stay in the cache meanwhile, and drops the freed. */
static void drop_freed(uint64_t owner, const struct key_list *list, int64_t patience_ms,
                       bool may_wait_for_work)
{
    struct entry_list taken = TAILQ_HEAD_INITIALIZER(taken);
    bool freed[MAX_KEYS];
    peer_find_freed(owner, list, patience_ms, freed);
    if (memchr(freed, true, list->count) == NULL || !parking_forbid()) {
        return;
    }
    pthread_mutex_lock(&cache.lock);
    for (size_t i = 0; i < list->count; i++) {
        const struct span_key *key = &list->keys[i];
        for (struct mapping_entry *entry = NULL;
             freed[i] && (entry = next_under(owner, key, entry));) {
            if (entry->references == 0 && span_key_equal(&entry->key, key) &&
                (may_wait_for_work ||
                 (!entry->work_may_be_queued && !unmapping_would_wait(entry)))) {
                take_out(entry, &taken);
            }
        }
    }
    unlock_and_unmap(&taken);
    parking_allow();
}

/* Lists entries in question that have one owner. False if there are none. */
static bool next_question(uint64_t *owner, struct key_list *list)
{
    struct mapping_entry *entry;
    list->count = 0;
    pthread_mutex_lock(&cache.lock);
    TAILQ_FOREACH (entry, &cache.idle, link) {
        if (entry->in_question && list->count < MAX_KEYS &&
            (list->count == 0 || entry->owner == *owner)) {
            entry->in_question = false;
            *owner = entry->owner;
            list->keys[list->count++] = entry->key;
        }
    }
    pthread_mutex_unlock(&cache.lock);
    return list->count > 0;
}

enum inquiry { SWEEP, TRIM_FREED, TRIM_ALL };

/* Returns whether a later sweep could find something. A sweep leaves out what has just been used,
 * so that a busy exchange costs its owner nothing. */
static bool inquire(enum inquiry inquiry, int64_t patience_ms)
{
    struct entry_list taken = TAILQ_HEAD_INITIALIZER(taken);
    struct key_list list = {0};
    bool any = false;
    pthread_mutex_lock(&inquiry_lock);
    inquiring = true;
    pthread_mutex_lock(&cache.lock);
    for (struct mapping_entry *entry = TAILQ_FIRST(&cache.idle), *next; entry != NULL;
         entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (inquiry == SWEEP && entry->work_may_be_queued) {
            continue;
        }
        any = true;
        entry->in_question = inquiry != SWEEP || !entry->just_used;
        entry->just_used = false;
        if (inquiry == TRIM_ALL || (entry->in_question && !context_alive(entry->import.context))) {
            take_out(entry, &taken);
        }
    }
    unlock_and_unmap(&taken);
    for (uint64_t owner = 0; next_question(&owner, &list);) {
        drop_freed(owner, &list, patience_ms, inquiry != SWEEP);
    }
    inquiring = false;
    pthread_mutex_unlock(&inquiry_lock);
    return any;
}

static bool sweep(void)
{
    return inquire(SWEEP, SWEEP_PATIENCE_MS);
}

size_t mapping_cache_trim(bool all)
{
    inquire(all ? TRIM_ALL : TRIM_FREED, all ? 0 : param_number("rcache_timeout_ms"));
    pthread_mutex_lock(&cache.lock);
    unlock_within_bounds(); /* a busy device may have kept the last close from evicting */
    pthread_mutex_lock(&cache.lock);
    size_t bytes = cache.bytes;
    pthread_mutex_unlock(&cache.lock);
    return bytes;
}

void mapping_cache_clear(void)
{
    ticker_stop(&sweeper);
    mapping_cache_trim(true);
}

static struct mapping_entry *find(const struct descriptor *wanted, const struct context *context)
{
    struct mapping_entry *entry = NULL;
    pthread_mutex_lock(&cache.lock);
    do {
        entry = next_under(wanted->owner, &wanted->key, entry);
    } while (entry != NULL &&
             (entry->import.context != context || !span_key_equal(&entry->key, &wanted->key)));
    if (entry != NULL && entry->references++ == 0) {
        TAILQ_REMOVE(&cache.idle, entry, link);
    }
    pthread_mutex_unlock(&cache.lock);
    return entry;
}

/* Idle entries at the addresses of new memory are probably stale. */
static void drop_freed_under(const struct descriptor *wanted)
{
    struct key_list list = {0};
    pthread_mutex_lock(&cache.lock);
    for (const struct mapping_entry *entry = NULL;
         list.count < MAX_KEYS && (entry = next_under(wanted->owner, &wanted->key, entry));) {
        if (entry->references == 0) {
            list.keys[list.count++] = entry->key;
        }
    }
    pthread_mutex_unlock(&cache.lock);
    if (list.count > 0) {
        drop_freed(wanted->owner, &list, param_number("rcache_timeout_ms"), true);
    }
}

/* A driver may refuse new memory while a sweep is still unmapping what was there before. */
static agate_status_t map(struct mapping_entry *entry, struct context *context,
                          const struct peer_memory *memory)
{
    struct import *import = &entry->import;
    bool overlaps_inquiry = inquiring;
    import->vendor = (agate_vendor_import_t){.size = entry->key.size};
    agate_status_t status =
        IN_CONTEXT(context, mem_import, memory->tokens, memory->count, &import->vendor);
    if (status == AGATE_ERR_DRIVER && overlaps_inquiry) {
        pthread_mutex_lock(&inquiry_lock);
        status = IN_CONTEXT(context, mem_import, memory->tokens, memory->count, &import->vendor);
        pthread_mutex_unlock(&inquiry_lock);
    }
    TRY(status);
    import->context = context;
    status = import_list(import);
    if (status != AGATE_SUCCESS) {
        struct error saved;
        error_save(&saved);
        unimport(import);
        error_restore(&saved);
    }
    return status;
}

static agate_status_t add(const struct descriptor *wanted, struct context *context,
                          const struct peer_memory *memory, struct mapping_entry **added)
{
    struct mapping_entry *entry = malloc(sizeof *entry);
    if (entry == NULL) {
        return FAIL_NO_MEMORY();
    }
    *entry = (struct mapping_entry){
        .range = {.start = wanted->key.base, .end = wanted->key.base + wanted->key.size},
        .owner = wanted->owner,
        .key = wanted->key,
        .references = 1};
    agate_status_t status = map(entry, context, memory);
    if (status != AGATE_SUCCESS) {
        free(entry);
        return status;
    }
    context_retain(context);

    pthread_mutex_lock(&cache.lock);
    interval_insert(&cache.by_range, &entry->range);
    cache.count++;
    cache.bytes += entry->key.size;
    unlock_within_bounds();
    *added = entry;
    return AGATE_SUCCESS;
}

struct mapping_entry *mapping_cache_find(const struct descriptor *wanted,
                                         const struct context *context)
{
    struct mapping_entry *entry = find(wanted, context);
    route_count(entry != NULL ? ROUTE_MAPPING_HIT : ROUTE_MAPPING_MISS, wanted->key.size);
    return entry;
}

agate_status_t mapping_cache_add(const struct descriptor *wanted, struct context *context,
                                 int connection, struct mapping_entry **entry)
{
    struct peer_memory *memory;
    agate_status_t status = peer_receive_memory(connection, wanted->key.size, &memory);
    close(connection);
    /* Another request for the same memory may have been answered meanwhile. NVIDIA's driver gives
     * an address that does not work yet to a thread that opens a handle while another does. */
    static pthread_mutex_t import_lock = PTHREAD_MUTEX_INITIALIZER;
    if (status == AGATE_SUCCESS) {
        drop_freed_under(wanted);
        pthread_mutex_lock(&import_lock);
        *entry = find(wanted, context);
        status = *entry != NULL ? AGATE_SUCCESS : add(wanted, context, memory, entry);
        pthread_mutex_unlock(&import_lock);
    }
    peer_memory_destroy(memory);
    return status;
}

void *mapping_cache_base(const struct mapping_entry *entry)
{
    return entry->import.vendor.base;
}

void mapping_cache_release(struct mapping_entry *entry, bool work_may_be_queued)
{
    pthread_mutex_lock(&cache.lock);
    entry->work_may_be_queued |= work_may_be_queued;
    entry->just_used = true;
    entry->in_question = false;
    if (--entry->references > 0) {
        pthread_mutex_unlock(&cache.lock);
        return;
    }
    TAILQ_INSERT_TAIL(&cache.idle, entry, link);
    if (entry->import.vendor.close_early) {
        struct entry_list taken = TAILQ_HEAD_INITIALIZER(taken);
        take_out(entry, &taken);
        unlock_and_unmap(&taken);
        return;
    }
    bool sweepable = !entry->work_may_be_queued;
    unlock_within_bounds();
    if (sweepable) {
        ticker_want(&sweeper);
    }
}

agate_status_t mapping_cache_try_drop(struct mapping_entry *entry, bool *dropped)
{
    struct context *context = entry->import.context;
    struct entry_list taken = TAILQ_HEAD_INITIALIZER(taken);
    *dropped = context->ops->context_busy == NULL;
    if (*dropped) { /* any wait is then the sweeper's, and not the caller's */
        mapping_cache_release(entry, false);
        return AGATE_SUCCESS;
    }
    if (!parking_forbid()) {
        return AGATE_SUCCESS;
    }
    pthread_mutex_lock(&cache.lock);
    enum activity activity = entry->references > 1 || !unmapping_waits_for_context(entry)
                                 ? ACTIVITY_IDLE
                                 : context_activity(context);
    *dropped = activity == ACTIVITY_IDLE;
    if (*dropped && --entry->references == 0) {
        TAILQ_INSERT_TAIL(&cache.idle, entry, link);
        take_out(entry, &taken);
    }
    unlock_and_unmap(&taken);
    parking_allow();
    return activity != ACTIVITY_HIDDEN
               ? AGATE_SUCCESS
               : FAIL(AGATE_ERR_UNSUPPORTED, "cannot tell whether %s is idle, as unmapping needs",
                      context->device->label);
}
