/* SPDX-License-Identifier: BSD-3-Clause */
/* Where the ranks that do the work find the inputs and outputs of a plan. A window is a user's
 * buffer itself, or else a copy that holds one piece of each of its blocks at a time. */
#ifndef AGATE_MPI_COLL_WINDOWS_H
#define AGATE_MPI_COLL_WINDOWS_H

#include "../node/pool.h"
#include "plan.h"
#include "team.h"

struct window {
    char *memory; /* NULL if the rank has no such buffer */
    bool is_copy;
    agate_mapping_t *mapping;
};

struct windows {
    struct call *call;
    struct team *team;
    const struct plan *plan;
    bool is_ring;
    size_t piece;
    size_t starts[MAX_SEATS]; /* of the blocks in a copy */
    struct window own[DIRECTIONS];
    struct window all[MAX_SEATS][DIRECTIONS]; /* on the ranks that work */

    /* One rank for each GPU works, or on the ring every rank. They are numbered from 0. */
    int worker_count;
    int workers[MAX_SEATS]; /* the one that works for each seat */
    bool is_worker;

    agate_registration_t *registrations[DIRECTIONS];
    struct pool_block pool_block;
};

/* Puts this rank's windows on the device, and describes them on its desk: the buffers themselves
 * where `is_mapped` says so and they can be exported. Returns false if the
 * pool has no room for the copies. `reach` is the others'. */
bool windows_offer(struct windows *windows, const bool *is_mapped, enum reach reach);

/* Once all have offered theirs. Returns false if one cannot be mapped. */
bool windows_open(struct windows *windows);

/* Instead of those two, or after windows_close(): all are copies, in shared host memory. */
void windows_open_ring(struct windows *windows);

/* No rank may be working on them any more. */
void windows_close(struct windows *windows);

/* Where the piece is that begins `at` bytes into a block. */
char *windows_find(const struct windows *windows, int seat, enum direction direction, int block,
                   size_t at);

/* Fills this rank's copy of its input with a piece, or empties that of its output. */
void windows_copy(const struct windows *windows, enum direction direction, size_t at);

#endif
