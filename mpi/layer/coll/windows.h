/* SPDX-License-Identifier: BSD-3-Clause */
/* Where the ranks that do the work find the inputs and outputs of a collective. A window is a
 * buffer of the program's itself, or else a copy that holds one chunk of each of its blocks at a
 * time. */
#ifndef AGATE_MPI_COLL_WINDOWS_H
#define AGATE_MPI_COLL_WINDOWS_H

#include "coll/placement.h"

struct window {
    char *memory; /* NULL if the rank has no such buffer */
    bool is_copy;
    struct attachment attachment;
};

struct windows {
    struct node_comm *node_comm;
    const struct node_pattern *part;
    bool is_ring;
    size_t chunk;
    struct context context; /* in which this rank works; no device on the ring */

    /* One rank for each GPU works, or on the ring every rank. They are numbered from 0. */
    bool is_worker;
    int worker_count;

    struct exposure exposed[DIRECTIONS], copies;
    int opened_count; /* of the windows in `all` */
    bool all_are_mapped;

    int workers[MAX_LOCAL_RANKS];                   /* the one that works for each rank */
    size_t starts[MAX_LOCAL_RANKS];                 /* of the blocks in a copy */
    struct window all[MAX_LOCAL_RANKS][DIRECTIONS]; /* the others' only on the ranks that work */
};

void windows_init(struct windows *windows, struct node_comm *node_comm,
                  const struct node_pattern *part);

static inline struct window *own_window(struct windows *windows, enum direction direction)
{
    return &windows->all[windows->node_comm->local_rank][direction];
}

/* Puts this rank's windows on the device, and describes them in its workspace: the buffers
 * themselves where the placement says so and they can be exported. Returns false if the pool has no
 * room for the copies. */
bool windows_offer(struct windows *windows, const struct placement *placement);

/* Once all have offered theirs. It is repeated while it is pending. */
enum attach_result windows_open(struct windows *windows);

/* Instead of those two, or after windows_close(): all are copies, in shared host memory. The first
 * opens this rank's, and the second those of the others, once they are assembled. */
void windows_open_ring(struct windows *windows);
void windows_find_ring(struct windows *windows);

/* No rank may be working on them any more. */
void windows_close(struct windows *windows);

/* Where the chunk is that begins `at` bytes into a block. */
char *windows_find(const struct windows *windows, int rank, enum direction direction, int block,
                   size_t at);

/* Adds the steps that fill this rank's copy of its input with a chunk, or empty that of its output.
 */
void windows_add_copies(struct windows *windows, enum direction direction, size_t at);

#endif
