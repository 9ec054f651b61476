/* SPDX-License-Identifier: BSD-3-Clause */
/* Every decision about how device data crosses a node, for messages and collectives. Only speed
 * depends on them. protocol.c gives the reason for each. */
#ifndef AGATE_MPI_TRANSPORT_PROTOCOL_H
#define AGATE_MPI_TRANSPORT_PROTOCOL_H

#include "transport/slot.h"

struct traits {
    enum node_route route;
    size_t size;
    /* The sends that are made with no wait between them, as far as is known or expected. */
    size_t burst_size;
    int rivals;       /* the other members that take turns on this one's GPU */
    enum reach reach; /* the peers', as far as their failures have shown */
    bool is_collective;
    bool needs_kernel; /* see buffer_needs_kernel() */
    bool is_mappable;  /* one block, of memory that the peers can map */
    bool is_familiar;  /* its allocation has been used before, and may be again */
    bool is_alone;     /* a blocking send, which has no others to be batched with */
    bool shares_gpu;   /* with all the peers */
    bool has_flags;    /* the receiver's copy out of the pool can overlap the sender's into it */
};

/* On what terms the data goes from buffer to buffer. */
enum admission choose_admission(const struct traits *traits);

/* Which way it goes otherwise. PROTOCOL_NONE means that it is better staged through the library. */
enum protocol choose_bounce(const struct traits *traits);

/* Whether that is the ring, rather than staging, if there can be no pool at all. */
bool choose_ring_for_lack_of_pool(const struct traits *traits);

/* Whether a fragment may take that protocol if it does not fit where choose_bounce() said. */
bool choose_allows(const struct traits *traits, enum protocol protocol);

/* Whether a kernel should make the copy, where the driver's copy could. */
bool choose_kernel(enum protocol protocol, size_t size, int rivals, bool is_between_gpus);

/* On a GPU that the two take turns on: whether the sender should copy to the receiver's buffer
 * although the receiver could copy. `since_pull` is the nanoseconds since the sender last copied as
 * a receiver. */
bool choose_push(int sender, int receiver, uint64_t since_pull);

/* Whether each rank of an exchange fills its own output, rather than one rank of its GPU all of
 * them. */
bool choose_pull(const struct traits *traits);

/* Whether the send completes only once it is matched. A library does the same for a large host
 * message, and it bounds what a fast sender can pile up in shared memory. */
bool choose_synchronous(size_t size);

/* How long, in nanoseconds, one side waits for the other before it takes a slower protocol. Each is
 * about what that one costs, so waiting at most doubles the time. */
uint64_t choose_patience_to_move(size_t size);
uint64_t choose_patience_to_spill(size_t size);
uint64_t choose_patience_to_pull(void);

/* How long a receiver with `size` bytes to fetch waits for one more message to fetch with them. */
uint64_t choose_patience_to_batch(size_t size);

/* How long a sender waits for a receiver that is busy with other messages. */
uint64_t choose_patience_with_busy_peer(void);

/* How long a sender that has nowhere to put the data waits for its receiver, before it fails. */
uint64_t choose_patience_for_memory(void);

#endif
