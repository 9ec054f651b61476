/* SPDX-License-Identifier: BSD-3-Clause */
/* The shared host memory that a rank holds for the length of one collective. */
#ifndef AGATE_MPI_COLL_WORKSPACE_H
#define AGATE_MPI_COLL_WORKSPACE_H

#include "../node/gpu.h"
#include "../node/pin.h"
#include "../node/segment.h"
#include "plan.h"

/* How the others reach one of this rank's windows on the device. */
struct offered_window {
    agate_descriptor_t descriptor;
    size_t offset;
    enum reach reach; /* what a rank must be able to map, to open this window */
    bool is_used;
    bool is_copy;
};

struct offer {
    uint64_t gpu;
    size_t piece; /* how much of each block fits in the windows */
    struct offered_window windows[DIRECTIONS];
};

enum { RING_ROOM = 1 << 20 };

/* The part that is shared. */
struct desk {
    char ring[RING_ROOM];
    struct offer offer;
};

struct workspace {
    struct workspace *next;
    struct extent extent;
    struct pin pin;
};

/* NULL if there is no shared memory for it. */
struct workspace *workspace_take(void);

/* No other rank may be using it any more. NULL is ignored. */
void workspace_return(struct workspace *workspace);

void workspaces_stop(void);

#endif
