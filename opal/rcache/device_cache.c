/* SPDX-License-Identifier: BSD-3-Clause */
#include "rcache/device_cache.h"

#include "accelerator/route.h"
#include "util/base.h"

TAILQ_HEAD(registration_list, agate_registration);

static struct {
    pthread_mutex_t lock;
    struct hash_table by_base; /* for hits, which a tree would slow as it grows */
    struct interval_tree by_range;
    struct registration_list clock; /* a hit only sets a flag, and touches no neighbour */
    struct registration_list stale; /* out of the cache, but still held */
    size_t bytes, idle;
    size_t max_entries, max_bytes;
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER,
           .clock = TAILQ_HEAD_INITIALIZER(cache.clock),
           .stale = TAILQ_HEAD_INITIALIZER(cache.stale)};

void device_cache_configure(size_t max_entries, size_t max_bytes)
{
    cache.max_entries = max_entries;
    cache.max_bytes = max_bytes;
}

/* Attachments are destroyed with the lock released, so entries collect in `doomed` first. */
static void evict(agate_registration_t *entry, struct registration_list *doomed)
{
    hash_remove(&cache.by_base, &entry->node);
    interval_remove(&cache.by_range, &entry->range);
    TAILQ_REMOVE(&cache.clock, entry, link);
    cache.bytes -= entry->key.size;
    cache.idle -= entry->references == 0;
    entry->cached = false;
    struct registration_list *list = entry->references == 0 ? doomed : &cache.stale;
    TAILQ_INSERT_TAIL(list, entry, link);
}

static void free_each(struct registration_list *list)
{
    for (agate_registration_t *entry = TAILQ_FIRST(list), *next; entry != NULL; entry = next) {
        next = TAILQ_NEXT(entry, link);
        registration_free(entry);
    }
    TAILQ_INIT(list);
}

void device_cache_clear(void)
{
    hash_take_all(&cache.by_base);
    cache.by_range.root = NULL;
    cache.bytes = cache.idle = 0;
    free_each(&cache.clock);
    free_each(&cache.stale);
}

static bool over_bounds(void)
{
    return cache.by_base.count > cache.max_entries || cache.bytes > cache.max_bytes;
}

static void evict_to_bounds(struct registration_list *doomed)
{
    while (over_bounds() && cache.idle > 0) {
        agate_registration_t *entry = TAILQ_FIRST(&cache.clock);
        if (entry->references == 0 && !entry->recently_used) {
            evict(entry, doomed);
        } else {
            entry->recently_used = false;
            TAILQ_REMOVE(&cache.clock, entry, link);
            TAILQ_INSERT_TAIL(&cache.clock, entry, link);
        }
    }
}

/* Overlap alone proves nothing, since spans of VMM memory may share allocations. */
static void evict_freed_under(const struct interval *range, struct registration_list *doomed)
{
    for (struct interval *found = NULL;
         (found = interval_next(&cache.by_range, range->start, range->end, found)) != NULL;) {
        agate_registration_t *entry = CONTAINER_OF(found, agate_registration_t, range);
        if (span_check(&entry->key) == AGATE_ERR_NOT_FOUND) {
            evict(entry, doomed);
        }
    }
}

static agate_registration_t *find(const struct span_key *key)
{
    for (struct hash_node *node = hash_find(&cache.by_base, key->base); node != NULL;
         node = hash_find_next(node)) {
        agate_registration_t *entry = CONTAINER_OF(node, agate_registration_t, node);
        if (span_key_equal(&entry->key, key)) {
            return entry;
        }
    }
    return NULL;
}

static agate_status_t narrow_ways(void *ways, const struct pointer *allocation)
{
    const agate_device_t *device = allocation->device;
    unsigned offered = 0;
    unsigned possible =
        (device_has(device, AGATE_CAP_SHARE_MEMORY) ? AGATE_SHARE_WITH_PROCESS : 0) |
        (device_has(device, AGATE_CAP_DMABUF) ? AGATE_SHARE_AS_DMABUF : 0);
    if (possible != 0 && allocation->facts.kind == AGATE_MEMORY_DEVICE) {
        TRY(device->component->ops.share_ways(&allocation->facts, &offered));
    }
    *(unsigned *) ways &= offered & possible;
    return AGATE_SUCCESS;
}

static agate_status_t add(const struct pointer *first, const struct span *span,
                          agate_registration_t **added, struct registration_list *doomed)
{
    agate_registration_t *entry;
    unsigned ways = AGATE_SHARE_AS_DMABUF;
    ways |= span->allocations <= AGATE_EXPORT_MAX_ALLOCATIONS ? AGATE_SHARE_WITH_PROCESS : 0;
    TRY(span_visit(&span->key, narrow_ways, &ways));
    TRY(registration_new(&span->key, first->facts.kind, first->device, &entry));
    entry->owner = first->facts.context;
    entry->origin = first->facts.origin;
    entry->allocations = span->allocations;
    entry->ways = ways;
    entry->cached = true;

    route_count(ROUTE_REGISTER_MISS, span->key.size);
    evict_freed_under(&entry->range, doomed);
    hash_insert(&cache.by_base, &entry->node, entry->key.base);
    interval_insert(&cache.by_range, &entry->range);
    TAILQ_INSERT_TAIL(&cache.clock, entry, link);
    cache.bytes += entry->key.size;
    evict_to_bounds(doomed);
    *added = entry;
    return AGATE_SUCCESS;
}

agate_status_t device_cache_get(const struct pointer *pointer, const void *ptr, size_t size,
                                agate_registration_t **registration)
{
    struct registration_list doomed = TAILQ_HEAD_INITIALIZER(doomed);
    struct span span;
    agate_status_t status = AGATE_SUCCESS;
    TRY(span_of(pointer, ptr, size, &span));
    pthread_mutex_lock(&cache.lock);
    agate_registration_t *entry = find(&span.key);
    if (entry != NULL) {
        cache.idle -= entry->references++ == 0;
        entry->recently_used = true;
        *registration = entry;
    } else {
        status = add(pointer, &span, registration, &doomed);
    }
    pthread_mutex_unlock(&cache.lock);
    free_each(&doomed);
    return status;
}

static agate_status_t not_held(void)
{
    return FAIL(AGATE_ERR_INVALID_ARGUMENT, "the registration has been released already");
}

agate_status_t device_cache_retain(agate_registration_t *registration)
{
    pthread_mutex_lock(&cache.lock);
    bool held = registration->references > 0;
    registration->references += held;
    pthread_mutex_unlock(&cache.lock);
    return held ? AGATE_SUCCESS : not_held();
}

agate_status_t device_cache_release(agate_registration_t *registration)
{
    struct registration_list doomed = TAILQ_HEAD_INITIALIZER(doomed);
    pthread_mutex_lock(&cache.lock);
    bool held = registration->references > 0;
    if (held && --registration->references == 0) {
        if (!registration->cached) {
            TAILQ_REMOVE(&cache.stale, registration, link);
            TAILQ_INSERT_TAIL(&doomed, registration, link);
        } else {
            cache.idle++;
            if (over_bounds()) {
                evict(registration, &doomed); /* it is the only idle one, or we would not be over */
            }
        }
    }
    pthread_mutex_unlock(&cache.lock);
    free_each(&doomed);
    return held ? AGATE_SUCCESS : not_held();
}

void device_cache_mark_exported(agate_registration_t *registration, struct context *context)
{
    pthread_mutex_lock(&cache.lock);
    struct context *earlier = registration->context;
    registration->context = context;
    pthread_mutex_unlock(&cache.lock);
    context_release(earlier);
}

agate_status_t device_cache_find_exported(const struct span_key *key, struct context **context)
{
    pthread_mutex_lock(&cache.lock);
    const agate_registration_t *entry = find(key);
    bool exported = entry != NULL && entry->references > 0 && entry->context != NULL;
    *context = exported ? context_retain(entry->context) : NULL;
    pthread_mutex_unlock(&cache.lock);
    return exported ? AGATE_SUCCESS
                    : FAIL(AGATE_ERR_NOT_FOUND, "the registration of %p has been released",
                           (void *) key->base);
}
