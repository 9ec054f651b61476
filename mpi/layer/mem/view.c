/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/view.h"

#include "base/backoff.h"
#include "base/digest.h"
#include "base/report.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { BUCKETS = 256, RETRY_NS = 10000000 };

struct view {
    struct view *next;
    struct extent extent;
    atomic_flag is_pinning;
    _Atomic uint64_t refused_at; /* when the driver last would not pin it */
    agate_registration_t *registration;
};

/* Lists only grow, so they are read without a lock. */
static _Atomic(struct view *) buckets[BUCKETS];

static _Atomic(struct view *) *bucket_of(uint64_t offset)
{
    return &buckets[digest_add(0, offset) % BUCKETS];
}

static struct view *find(struct view *first, uint64_t offset)
{
    while (first && first->extent.offset != offset) {
        first = first->next;
    }
    return first;
}

/* Of two threads that have mapped the same part, one gives way, so that it has one address. */
static struct view *publish(struct view *view)
{
    _Atomic(struct view *) *bucket = bucket_of(view->extent.offset);
    struct view *found;
    view->next = *bucket;
    while (!(found = find(view->next, view->extent.offset))) {
        if (atomic_compare_exchange_weak(bucket, &view->next, view)) {
            return view;
        }
    }
    segment_unmap(&view->extent);
    free(view);
    return found;
}

static struct view *find_or_map(uint64_t offset, size_t size)
{
    struct view *found = find(*bucket_of(offset), offset);
    if (found) {
        return found;
    }
    struct view *view = calloc(1, sizeof *view);
    if (!view || !segment_map(offset, size, &view->extent)) {
        free(view);
        return NULL;
    }
    return publish(view);
}

uint64_t view_alloc(size_t size, enum segment_need need)
{
    struct view *view = calloc(1, sizeof *view);
    if (!view || !segment_alloc(size, need, &view->extent)) {
        free(view);
        return 0;
    }
    return publish(view)->extent.offset;
}

/* False if the query fails, since a kernel may be using the memory. */
static bool is_unpinned(const void *memory)
{
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    return agate_pointer_query(memory, &info) == AGATE_SUCCESS && info.kind != AGATE_MEMORY_PINNED;
}

static void unpin(struct view *view)
{
    agate_registration_release(view->registration);
    view->registration = NULL;
}

static void pin(struct view *view, agate_device_t *device)
{
    const struct extent *extent = &view->extent;
    if (!is_unpinned(extent->memory) ||
        (view->refused_at != 0 && clock_ns() - view->refused_at < RETRY_NS) ||
        atomic_flag_test_and_set(&view->is_pinning)) {
        return;
    }
    if (is_unpinned(extent->memory)) {
        unpin(view);
        if (agate_mem_register(device, extent->memory, extent->size, &view->registration) !=
            AGATE_SUCCESS) {
            view->registration = NULL;
            view->refused_at = clock_ns();
            report_count(ROUTE_PIN_FAILED, extent->size);
        }
    }
    atomic_flag_clear(&view->is_pinning);
}

void *view_of(uint64_t offset, size_t size, agate_device_t *device)
{
    struct view *view = find_or_map(offset, size);
    if (view && device) {
        pin(view, device);
    }
    return view ? view->extent.memory : NULL;
}

void views_unpin(void)
{
    for (int i = 0; i < BUCKETS; i++) {
        for (struct view *view = buckets[i]; view; view = view->next) {
            unpin(view);
        }
    }
}

void views_stop(void)
{
    for (int i = 0; i < BUCKETS; i++) {
        for (struct view *view = atomic_exchange(&buckets[i], NULL), *next; view; view = next) {
            next = view->next;
            segment_unmap(&view->extent);
            free(view);
        }
    }
}
