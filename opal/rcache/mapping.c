/* SPDX-License-Identifier: BSD-3-Clause */
#include "rcache/mapping.h"

#include "accelerator/route.h"
#include "rcache/descriptor.h"
#include "rcache/owner.h"
#include "rcache/peer.h"
#include "util/base.h"
#include "util/interval.h"
#include "util/state.h"

#include <stdlib.h>

#define MAPPING_MAGIC UINT64_C(0x61676174656d6170)

struct entry {
    struct interval range; /* of the owner's addresses */
    uint64_t owner;
    struct span_key key;
    struct context *context;
    agate_vendor_import_t import;
    size_t references;
    TAILQ_ENTRY(entry) link; /* while it is idle or being dropped */
};

TAILQ_HEAD(entry_list, entry);

struct agate_mapping {
    uint64_t magic;
    struct entry *entry; /* NULL for this process's own memory */
    void *ptr;
    size_t size;
    LIST_ENTRY(agate_mapping) link;
};

static struct {
    pthread_mutex_t lock;
    struct interval_tree by_range;
    struct entry_list idle; /* the least recently used first */
    LIST_HEAD(, agate_mapping) open;
    size_t count, bytes;
    size_t max_count, max_bytes;
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER, .idle = TAILQ_HEAD_INITIALIZER(cache.idle)};

void mappings_configure(void)
{
    cache.max_count = (size_t) param_number("rcache_max_mappings");
    cache.max_bytes = (size_t) param_number("rcache_max_mapped_bytes");
}

/* Unmapping waits for the device, and owners may be slow, so neither happens under the lock:
 * idle entries are taken out of the cache first. */
static void take_out(struct entry *entry, struct entry_list *taken)
{
    TAILQ_REMOVE(&cache.idle, entry, link);
    interval_remove(&cache.by_range, &entry->range);
    cache.count--;
    cache.bytes -= entry->key.size;
    TAILQ_INSERT_TAIL(taken, entry, link);
}

static void put_in(struct entry *entry)
{
    interval_insert(&cache.by_range, &entry->range);
    cache.count++;
    cache.bytes += entry->key.size;
    if (entry->references == 0) {
        TAILQ_INSERT_TAIL(&cache.idle, entry, link);
    }
}

static void take_out_to_bounds(struct entry_list *taken)
{
    while ((cache.count > cache.max_count || cache.bytes > cache.max_bytes) &&
           !TAILQ_EMPTY(&cache.idle)) {
        take_out(TAILQ_FIRST(&cache.idle), taken);
    }
}

/* Copies from the mapping may still be queued: callers need not wait before they close it. */
static void unmap(struct entry *entry)
{
    if (context_alive(entry->context)) {
        contexts_quiesce_all(entry->context->device->component);
        RELEASE_IN_CONTEXT(entry->context, mem_unimport, &entry->import);
    } else {
        entry->context->ops->mem_unimport(NULL, &entry->import);
    }
    context_release(entry->context);
    free(entry);
}

/* With `keep_allocated`, those that the owner still has go back into the cache. */
static void unmap_each(struct entry_list *taken, bool keep_allocated)
{
    for (struct entry *entry = TAILQ_FIRST(taken), *next; entry != NULL; entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (keep_allocated && context_alive(entry->context) &&
            peer_check_allocated(entry->owner, &entry->key) == AGATE_SUCCESS) {
            pthread_mutex_lock(&cache.lock);
            put_in(entry);
            pthread_mutex_unlock(&cache.lock);
        } else {
            unmap(entry);
        }
    }
}

/* On a miss, takes out the owner's idle entries at these addresses, which are probably stale. */
static struct entry *find(const struct descriptor *wanted, const struct context *context,
                          struct entry_list *suspects)
{
    uintptr_t start = wanted->key.base, end = start + wanted->key.size;
    struct interval *found = NULL;
    while ((found = interval_next(&cache.by_range, start, end, found)) != NULL) {
        struct entry *entry = CONTAINER_OF(found, struct entry, range);
        if (entry->owner == wanted->owner && entry->context == context &&
            span_key_equal(&entry->key, &wanted->key)) {
            if (entry->references++ == 0) {
                TAILQ_REMOVE(&cache.idle, entry, link);
            }
            return entry;
        }
    }
    while ((found = interval_next(&cache.by_range, start, end, found)) != NULL) {
        struct entry *entry = CONTAINER_OF(found, struct entry, range);
        if (entry->owner == wanted->owner && entry->references == 0) {
            take_out(entry, suspects);
        }
    }
    return NULL;
}

static agate_status_t add(const struct descriptor *wanted, struct context *context,
                          struct entry **added)
{
    struct entry *entry = malloc(sizeof *entry);
    if (entry == NULL) {
        return FAIL_NO_MEMORY();
    }
    *entry = (struct entry){
        .range = {.start = wanted->key.base, .end = wanted->key.base + wanted->key.size},
        .owner = wanted->owner,
        .key = wanted->key,
        .references = 1};
    agate_status_t status = peer_import(entry->owner, &entry->key, context, &entry->import);
    if (status != AGATE_SUCCESS) {
        free(entry);
        return status;
    }
    entry->context = context_retain(context);

    struct entry_list evicted = TAILQ_HEAD_INITIALIZER(evicted);
    pthread_mutex_lock(&cache.lock);
    put_in(entry);
    take_out_to_bounds(&evicted);
    pthread_mutex_unlock(&cache.lock);
    unmap_each(&evicted, false);
    *added = entry;
    return AGATE_SUCCESS;
}

static agate_status_t get_entry(const struct descriptor *wanted, agate_device_t *device,
                                struct entry **entry)
{
    struct entry_list suspects = TAILQ_HEAD_INITIALIZER(suspects);
    struct context *context;
    TRY(device_require(device, AGATE_CAP_SHARE_MEMORY));
    TRY(context_get(device, 0, &context));
    pthread_mutex_lock(&cache.lock);
    *entry = find(wanted, context, &suspects);
    pthread_mutex_unlock(&cache.lock);
    route_count(*entry != NULL ? ROUTE_MAPPING_HIT : ROUTE_MAPPING_MISS, wanted->key.size);
    unmap_each(&suspects, true);
    agate_status_t status = *entry != NULL ? AGATE_SUCCESS : add(wanted, context, entry);
    context_release(context);
    return status;
}

agate_status_t agate_mapping_open(agate_device_t *device, const void *descriptor,
                                  size_t descriptor_size, agate_mapping_t **mapping)
{
    REQUIRE_INIT();
    REQUIRE(descriptor);
    REQUIRE(mapping);
    struct descriptor theirs;
    TRY(descriptor_decode(descriptor, descriptor_size, DESCRIPTOR_MEMORY, &theirs));
    TRY(descriptor_choose_device(&theirs, &device));
    agate_mapping_t *opened = calloc(1, sizeof *opened);
    if (opened == NULL) {
        return FAIL_NO_MEMORY();
    }
    agate_status_t status = owner_is_us(theirs.owner) ? owner_check_exported(&theirs.key)
                                                      : get_entry(&theirs, device, &opened->entry);
    if (status != AGATE_SUCCESS) {
        free(opened);
        return error_prefix(status, "cannot open shared memory");
    }
    void *base = opened->entry != NULL ? opened->entry->import.base : (void *) theirs.key.base;
    opened->magic = MAPPING_MAGIC;
    opened->ptr = address_at(base, theirs.offset);
    opened->size = theirs.size;
    pthread_mutex_lock(&cache.lock);
    LIST_INSERT_HEAD(&cache.open, opened, link);
    pthread_mutex_unlock(&cache.lock);
    *mapping = opened;
    return AGATE_SUCCESS;
}

#define REQUIRE_MAPPING(mapping)                                                                   \
    do {                                                                                           \
        if ((mapping) == NULL || (mapping)->magic != MAPPING_MAGIC) {                              \
            return FAIL(AGATE_ERR_INVALID_ARGUMENT, "%s: %p is not an open agate_mapping_t",       \
                        __func__, (const void *) (mapping));                                       \
        }                                                                                          \
    } while (0)

agate_status_t agate_mapping_get_range(const agate_mapping_t *mapping, void **ptr, size_t *size)
{
    REQUIRE_INIT();
    REQUIRE_MAPPING(mapping);
    REQUIRE(ptr);
    *ptr = mapping->ptr;
    if (size != NULL) {
        *size = mapping->size;
    }
    return AGATE_SUCCESS;
}

static void close_mapping(agate_mapping_t *mapping)
{
    struct entry_list evicted = TAILQ_HEAD_INITIALIZER(evicted);
    struct entry *entry = mapping->entry;
    pthread_mutex_lock(&cache.lock);
    LIST_REMOVE(mapping, link);
    if (entry != NULL && --entry->references == 0) {
        TAILQ_INSERT_TAIL(&cache.idle, entry, link);
        if (entry->import.close_early) {
            take_out(entry, &evicted);
        }
        take_out_to_bounds(&evicted);
    }
    pthread_mutex_unlock(&cache.lock);
    unmap_each(&evicted, false);
    mapping->magic = 0;
    free(mapping);
}

agate_status_t agate_mapping_close(agate_mapping_t *mapping)
{
    REQUIRE_INIT();
    if (mapping != NULL) {
        REQUIRE_MAPPING(mapping);
        close_mapping(mapping);
    }
    return AGATE_SUCCESS;
}

static size_t trim(bool all)
{
    struct entry_list taken = TAILQ_HEAD_INITIALIZER(taken);
    pthread_mutex_lock(&cache.lock);
    while (!TAILQ_EMPTY(&cache.idle)) {
        take_out(TAILQ_FIRST(&cache.idle), &taken);
    }
    pthread_mutex_unlock(&cache.lock);
    unmap_each(&taken, !all);
    pthread_mutex_lock(&cache.lock);
    size_t bytes = cache.bytes;
    pthread_mutex_unlock(&cache.lock);
    return bytes;
}

agate_status_t agate_mapping_trim(bool all, size_t *bytes_left)
{
    REQUIRE_INIT();
    size_t bytes = trim(all);
    if (bytes_left != NULL) {
        *bytes_left = bytes;
    }
    return AGATE_SUCCESS;
}

void mappings_close_all(void)
{
    for (agate_mapping_t *open = LIST_FIRST(&cache.open), *next; open != NULL; open = next) {
        next = LIST_NEXT(open, link);
        close_mapping(open);
    }
    trim(true);
}
