/* SPDX-License-Identifier: BSD-3-Clause */
#include "rcache/span.h"

#include "util/base.h"

static agate_status_t freed(uint64_t address)
{
    return FAIL(AGATE_ERR_NOT_FOUND, "the memory at %p has been freed", (void *) address);
}

/* A single allocation's fingerprint is its buffer id itself, so those never collide. */
agate_status_t span_of(const struct pointer *first, const void *ptr, size_t size, struct span *span)
{
    uintptr_t end = pointer_end(first);
    *span = (struct span){{(uintptr_t) first->facts.base, 0, first->facts.buffer_id}, 1};
    while (end - (uintptr_t) ptr < size) {
        struct pointer next;
        TRY(pointer_classify_adjoining(first, end, &next));
        if (next.device == NULL) {
            return FAIL(AGATE_ERR_INVALID_ARGUMENT,
                        "%zu bytes at %p run past the end of their allocation on %s", size, ptr,
                        first->device->label);
        }
        span->key.fingerprint = digest(DIGEST_SEED ^ span->key.fingerprint ^ end,
                                       &next.facts.buffer_id, sizeof next.facts.buffer_id);
        span->allocations++;
        end = pointer_end(&next);
    }
    span->key.size = end - span->key.base;
    return AGATE_SUCCESS;
}

agate_status_t span_check(const struct span_key *key)
{
    struct pointer first;
    struct span span;
    TRY(pointer_classify((void *) key->base, &first));
    if (first.device == NULL) {
        return freed(key->base);
    }
    agate_status_t status = span_of(&first, (void *) key->base, key->size, &span);
    if (status == AGATE_ERR_INVALID_ARGUMENT ||
        (status == AGATE_SUCCESS && !span_key_equal(&span.key, key))) {
        return freed(key->base);
    }
    return status;
}

agate_status_t span_visit(const struct span_key *key,
                          agate_status_t (*visit)(void *state, const struct pointer *allocation),
                          void *state)
{
    struct pointer allocation;
    for (uint64_t at = key->base; at < key->base + key->size; at = pointer_end(&allocation)) {
        TRY(pointer_classify((void *) at, &allocation));
        TRY(allocation.device != NULL ? visit(state, &allocation) : freed(at));
    }
    return AGATE_SUCCESS;
}
