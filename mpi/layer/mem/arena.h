/* SPDX-License-Identifier: BSD-3-Clause */
/* Hands out parts of a range of bytes. It keeps nothing in the range itself, which may be on a
 * device, and allocates nothing. Not locked. */
#ifndef AGATE_MPI_MEM_ARENA_H
#define AGATE_MPI_MEM_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

enum { ARENA_ALIGNMENT = 256 };

static inline size_t arena_round_up(size_t size)
{
    return (size + ARENA_ALIGNMENT - 1) / ARENA_ALIGNMENT * ARENA_ALIGNMENT;
}

/* The arena links these, so one must stay where it is until it is returned. */
struct span {
    size_t offset;
    size_t size;
    size_t gap; /* the free bytes that follow it */
    TAILQ_ENTRY(span) by_offset;
    LIST_ENTRY(span) with_gap;
};

struct arena {
    struct span head; /* empty, and first */
    TAILQ_HEAD(spans, span) spans;
    LIST_HEAD(, span) gaps;
    size_t size, used;
};

void arena_init(struct arena *arena, size_t size);
bool arena_take(struct arena *arena, size_t size, struct span *span);
void arena_return(struct arena *arena, struct span *span);

#endif
