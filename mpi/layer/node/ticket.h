/* SPDX-License-Identifier: BSD-3-Clause */
/* A ticket is how the two ends of a device message get its data across, once the library has
 * matched them. It lies in the sender's outbox, in shared memory. */
#ifndef AGATE_MPI_NODE_TICKET_H
#define AGATE_MPI_NODE_TICKET_H

#include "node.h"

/* The side that is named owns the ticket's other fields. Where none is, either side may take the
 * ticket, by a compare-and-swap.
 *
 *     OFFERED -> CLAIMED -> DONE             the receiver copies from the sender's buffer
 *     OFFERED -> MOVING -> MOVED -> DONE     the sender will not wait, and moves the data out
 *     CLAIMED -> ASKED -> MOVING -> PUSHED   the sender copies to the receiver's buffer
 *     MOVED -> ASKED -> MOVING -> MOVED      the next piece, or the same one by another way */
enum ticket_state {
    TICKET_OFFERED, /* the data is still in the sender's buffer */
    TICKET_CLAIMED, /* receiver */
    TICKET_ASKED,   /* for what `wish` says */
    TICKET_MOVING,  /* sender */
    TICKET_MOVED,   /* receiver: `parcel` is ready */
    TICKET_PUSHED,  /* receiver: its buffer has the data */
    TICKET_FAILED,  /* receiver: the sender could not read its buffer */
    TICKET_DONE     /* sender */
};

enum way {
    WAY_NONE,  /* nowhere that the receiver can reach */
    WAY_PEER,  /* the sender's own buffer */
    WAY_POOL,  /* its device pool */
    WAY_RING,  /* its pinned shared memory */
    WAY_SPILL, /* shared memory made for this message */
};

/* Where some bytes of the message can be read. */
struct parcel {
    enum way way;
    uint64_t first, size;
    uint64_t offset;               /* in the ring or the segment; or the sender's own address */
    agate_descriptor_t descriptor; /* of device memory */
};

/* Which bytes the receiver still needs. */
struct wish {
    uint64_t first, size;
    bool needs_host_memory;
    bool has_target; /* they may be written straight to it */
    agate_descriptor_t target;
};

/* A lone sender offers its buffer first and waits for its default stream after, so that the token
 * travels and the receiver gets ready meanwhile. */
enum readiness { BUFFER_READY, BUFFER_BUSY, BUFFER_FAILED };

struct ticket {
    alignas(CACHE_LINE) atomic_uint state;
    _Atomic enum readiness readiness;
    uint64_t size;
    uint64_t gpu; /* the sender's */
    struct parcel parcel;
    struct wish wish;
};

/* What a member's `outbox` is the offset of. */
struct outbox {
    uint64_t size;
    _Atomic uint64_t ring; /* an offset in the segment, or 0 until it is needed */
    uint64_t ring_size;
    struct ticket tickets[];
};

static inline enum ticket_state ticket_state(const struct ticket *ticket)
{
    return atomic_load_explicit(&ticket->state, memory_order_acquire);
}

static inline void ticket_set(struct ticket *ticket, enum ticket_state state)
{
    atomic_store_explicit(&ticket->state, state, memory_order_release);
}

static inline bool ticket_take(struct ticket *ticket, unsigned from, enum ticket_state to)
{
    return ticket_state(ticket) == from &&
           atomic_compare_exchange_strong(&ticket->state, &from, to);
}

#endif
