/* SPDX-License-Identifier: BSD-3-Clause */
/* The allocations under a range of device memory: one, or several that VMM mapped side by side. */
#ifndef OPAL_RCACHE_SPAN_H
#define OPAL_RCACHE_SPAN_H

#include "accelerator/pointer.h"

/* What tells this memory from any that was, or will be, at the same address. */
struct span_key {
    uint64_t base, size;
    uint64_t fingerprint; /* of each allocation's size and buffer id */
};

struct span {
    struct span_key key;
    size_t allocations;
};

/* `first` describes `ptr`. A range that runs past its allocations is refused. */
agate_status_t span_of(const struct pointer *first, const void *ptr, size_t size,
                       struct span *span);

/* AGATE_ERR_NOT_FOUND once any of the memory has been freed. */
agate_status_t span_check(const struct span_key *key);

/* Calls `visit` for each allocation, until it fails. */
agate_status_t span_visit(const struct span_key *key,
                          agate_status_t (*visit)(void *state, const struct pointer *allocation),
                          void *state);

static inline bool span_key_equal(const struct span_key *a, const struct span_key *b)
{
    return a->base == b->base && a->size == b->size && a->fingerprint == b->fingerprint;
}

#endif
