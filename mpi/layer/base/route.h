/* SPDX-License-Identifier: BSD-3-Clause */
/* The routes that data can take, and the other causes of time in a call, as the report names them.
 */
#ifndef AGATE_MPI_BASE_ROUTE_H
#define AGATE_MPI_BASE_ROUTE_H

#include <stdbool.h>

enum route {
    ROUTE_NONE,
    /* A call whose buffers take several of these is listed under the last. */
    ROUTE_HOST,
    ROUTE_DEVICE_PACK,
    ROUTE_COLL_LOCAL,
    ROUTE_COLL_FLAGGED,
    ROUTE_COLL_PEER,
    ROUTE_COLL_POOL,
    ROUTE_COLL_RING,
    ROUTE_RMA_PEER,
    ROUTE_NODE_PEER,
    ROUTE_NODE_POOL,
    ROUTE_NODE_RING,
    ROUTE_NODE_SPILL,
    ROUTE_DIRECT,
    ROUTE_DIRECT_PACKED,
    ROUTE_RMA_SERVED,
    ROUTE_STAGED,
    ROUTE_PACKED,
    ROUTE_MIRRORED,
    ROUTE_PIPELINED,
    ROUTE_COLL_PIPELINED,
    ROUTE_COLL_ACROSS,
    ROUTE_COLL_NCCL,
    ROUTE_STREAM_NODE,
    ROUTE_STREAM_COLL,
    ROUTE_STREAM_DEVICE,
    ROUTE_STREAM_PROXY,
    /* Fallbacks: these buffers are counted under one of the routes above as well. */
    ROUTE_OVER_LIMIT,
    ROUTE_PIN_FAILED,
    ROUTE_HANDED_OVER,
    ROUTE_NOT_DIRECT,
    ROUTE_COLL_UNMAPPED,
    ROUTE_COLL_POOL_FULL,
    ROUTE_COLL_NO_SHARED,
    ROUTE_COLL_MIXED,
    ROUTE_COLL_UNSUITED,
    ROUTE_COLL_STRANGERS,
    ROUTE_COLL_UNAGREED,
    ROUTE_COLL_NO_NCCL,
    ROUTE_LATE,
    ROUTE_UNMAPPED,
    ROUTE_MAP_NEW,
    ROUTE_MAP_LIMIT,
    ROUTE_MAP_NO_ROOM,
    ROUTE_MAP_STALE,
    ROUTE_POOL_FULL,
    ROUTE_RING_FULL,
    ROUTE_NO_SLOT,
    ROUTE_NO_SHARED,
    ROUTE_STREAM_NO_CHANNEL,
    ROUTE_STREAM_BLOCKING,
    ROUTE_FAILED,
    /* These explain time, and count no buffers. */
    CAUSE_KERNELS,
    CAUSE_RANKS,
    CAUSE_TIME_SLICES,
    CAUSE_ROUTE_OFF,
    CAUSE_STRANGER,
    CAUSE_SHORT,
    CAUSE_UNSUITED_MESSAGE,
    ROUTE_COUNT
};

static inline bool route_is_fallback(enum route route)
{
    return route >= ROUTE_OVER_LIMIT && route < ROUTE_FAILED;
}

static inline bool route_is_within_node(enum route route)
{
    return route >= ROUTE_COLL_FLAGGED && route <= ROUTE_NODE_SPILL;
}

static inline bool route_is_staged(enum route route)
{
    return route >= ROUTE_STAGED && route <= ROUTE_MIRRORED;
}

struct route_text {
    const char *name;
    const char *description;
    const char *advice; /* why it takes time, and what to change; NULL if that is the next one's */
};

extern const struct route_text route_texts[ROUTE_COUNT];

const char *route_advice(enum route route);

#endif
