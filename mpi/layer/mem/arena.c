/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/arena.h"

static void set_gap(struct arena *arena, struct span *span, size_t gap)
{
    if (span->gap > 0 && gap == 0) {
        LIST_REMOVE(span, with_gap);
    } else if (span->gap == 0 && gap > 0) {
        LIST_INSERT_HEAD(&arena->gaps, span, with_gap);
    }
    span->gap = gap;
}

void arena_init(struct arena *arena, size_t size)
{
    *arena = (struct arena){.size = size};
    TAILQ_INIT(&arena->spans);
    TAILQ_INSERT_HEAD(&arena->spans, &arena->head, by_offset);
    set_gap(arena, &arena->head, size);
}

bool arena_take(struct arena *arena, size_t size, struct span *span)
{
    struct span *before = size <= arena->size - arena->used ? LIST_FIRST(&arena->gaps) : NULL;
    while (before && before->gap < size) {
        before = LIST_NEXT(before, with_gap);
    }
    if (!before) {
        return false;
    }
    /* Only the last gap may end off the alignment. */
    size_t taken = arena_round_up(size) < before->gap ? arena_round_up(size) : before->gap;
    *span = (struct span){.offset = before->offset + before->size, .size = taken};
    TAILQ_INSERT_AFTER(&arena->spans, before, span, by_offset);
    set_gap(arena, span, before->gap - taken);
    set_gap(arena, before, 0);
    arena->used += taken;
    return true;
}

void arena_return(struct arena *arena, struct span *span)
{
    struct span *before = TAILQ_PREV(span, spans, by_offset);
    set_gap(arena, before, before->gap + span->size + span->gap);
    set_gap(arena, span, 0);
    TAILQ_REMOVE(&arena->spans, span, by_offset);
    arena->used -= span->size;
}
