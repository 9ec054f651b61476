/* SPDX-License-Identifier: BSD-3-Clause */
#include "arena.h"

static size_t end_of(const struct span *span)
{
    size_t end = span ? span->offset + span->size : 0;
    return (end + ARENA_ALIGNMENT - 1) / ARENA_ALIGNMENT * ARENA_ALIGNMENT;
}

void arena_init(struct arena *arena, size_t size)
{
    TAILQ_INIT(&arena->spans);
    arena->size = size;
}

/* From the back: messages come and go in order, so that is where the room is. */
bool arena_take(struct arena *arena, size_t size, struct span *span)
{
    size_t limit = arena->size;
    struct span *before = TAILQ_LAST(&arena->spans, spans);
    while (end_of(before) > limit || size > limit - end_of(before)) {
        if (!before) {
            return false;
        }
        limit = before->offset;
        before = TAILQ_PREV(before, spans, link);
    }
    span->offset = end_of(before);
    span->size = size;
    if (before) {
        TAILQ_INSERT_AFTER(&arena->spans, before, span, link);
    } else {
        TAILQ_INSERT_HEAD(&arena->spans, span, link);
    }
    return true;
}

void arena_return(struct arena *arena, struct span *span)
{
    TAILQ_REMOVE(&arena->spans, span, link);
}
