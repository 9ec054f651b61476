/* SPDX-License-Identifier: BSD-3-Clause */
#include "shared.h"

#include "../node/digest.h"
#include "../node/segment.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { BUCKETS = 64 };

/* Lists only grow, so they are read without a lock. Two threads may map the same part twice. */
static _Atomic(struct view *) buckets[BUCKETS];

struct view {
    struct view *next;
    struct extent extent;
};

void *shared_at(uint64_t offset, size_t size)
{
    _Atomic(struct view *) *bucket = &buckets[digest_add(0, offset) % BUCKETS];
    for (const struct view *view = *bucket; view; view = view->next) {
        if (view->extent.offset == offset) {
            return view->extent.memory;
        }
    }
    struct view *view = malloc(sizeof *view);
    if (!view || !segment_map(offset, size, &view->extent)) {
        free(view);
        return NULL;
    }
    view->next = *bucket;
    while (!atomic_compare_exchange_weak(bucket, &view->next, view)) {
    }
    return view->extent.memory;
}

void shared_stop(void)
{
    for (int i = 0; i < BUCKETS; i++) {
        for (struct view *view = atomic_exchange(&buckets[i], NULL), *next; view; view = next) {
            next = view->next;
            segment_unmap(&view->extent);
            free(view);
        }
    }
}
