/* SPDX-License-Identifier: BSD-3-Clause */
/* Hands out parts of a range of bytes. Keeps nothing in the range itself, which may be on a
 * device, and allocates nothing. Not locked. */
#ifndef AGATE_MPI_NODE_ARENA_H
#define AGATE_MPI_NODE_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

enum { ARENA_ALIGNMENT = 256 };

/* The arena links these, so one must stay where it is until it is returned. */
struct span {
    TAILQ_ENTRY(span) link;
    size_t offset;
    size_t size;
};

struct arena {
    TAILQ_HEAD(spans, span) spans; /* in order of offset */
    size_t size;
};

void arena_init(struct arena *arena, size_t size);
bool arena_take(struct arena *arena, size_t size, struct span *span);
void arena_return(struct arena *arena, struct span *span);

#endif
