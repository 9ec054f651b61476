/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/import.h"

#include "util/base.h"

atomic_uint imports_by_ordinal[IMPORT_BUCKETS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct interval_tree listed;

static void count(const struct import *import, int change)
{
    for (unsigned bucket = 0; bucket < IMPORT_BUCKETS; bucket++) {
        if ((import->buckets >> bucket & 1) != 0) {
            imports_by_ordinal[bucket] += (unsigned) change;
        }
    }
}

/* Each allocation of a VMM range may be on another device. */
static agate_status_t find_misreported(struct import *import)
{
    const struct context *context = import->context;
    for (uintptr_t at = import->range.start; at < import->range.end;) {
        agate_vendor_pointer_t facts = {0};
        TRY(context->ops->pointer_query((const void *) at, &facts));
        if (facts.kind == AGATE_MEMORY_PAGEABLE) {
            break;
        }
        if (facts.ordinal != context->device->ordinal ||
            (facts.context != 0 && facts.context != context->key.handle)) {
            import->buckets |= UINT64_C(1) << (unsigned) facts.ordinal % IMPORT_BUCKETS;
            import->buffer_id = facts.context != 0 ? facts.buffer_id : 0;
        }
        at = max_size(at + 1, (uintptr_t) facts.base + facts.size);
    }
    return AGATE_SUCCESS;
}

agate_status_t import_list(struct import *import)
{
    uintptr_t base = (uintptr_t) import->vendor.base;
    import->range = (struct interval){.start = base, .end = base + import->vendor.size};
    import->buckets = 0;
    TRY(find_misreported(import));
    if (import->buckets != 0) {
        pthread_mutex_lock(&lock);
        interval_insert(&listed, &import->range);
        count(import, 1);
        pthread_mutex_unlock(&lock);
    }
    return AGATE_SUCCESS;
}

void import_unlist(struct import *import)
{
    if (import->buckets != 0) {
        pthread_mutex_lock(&lock);
        interval_remove(&listed, &import->range);
        count(import, -1);
        pthread_mutex_unlock(&lock);
    }
}

void imports_correct(const void *ptr, agate_vendor_pointer_t *facts)
{
    uintptr_t address = (uintptr_t) ptr;
    pthread_mutex_lock(&lock);
    for (const struct interval *found = NULL;
         (found = interval_next(&listed, address, address + 1, found)) != NULL;) {
        const struct import *import = CONTAINER_OF(found, struct import, range);
        if (import->buffer_id == 0 || import->buffer_id == facts->buffer_id) {
            facts->ordinal = import->context->device->ordinal;
            facts->context = facts->context != 0 ? import->context->key.handle : 0;
            break;
        }
    }
    pthread_mutex_unlock(&lock);
}
