/* SPDX-License-Identifier: BSD-3-Clause */
/* Every decision about how device data crosses a node. Only speed depends on them. */
#ifndef AGATE_MPI_TRANSPORT_PROTOCOL_H
#define AGATE_MPI_TRANSPORT_PROTOCOL_H

#include "transport/slot.h"

struct traits {
    size_t size;
    bool needs_kernel; /* strided or managed, which a copy engine does not take alone */
    bool is_mappable;  /* one block, of memory that the receiver can map */
    bool is_familiar;  /* its allocation has been sent from before, and may be again */
    bool is_alone;     /* a blocking send, which has no others to be batched with */
    bool takes_turns;  /* the two ranks share a time-sliced GPU */
    enum reach reach;  /* the receiver's, as far as its failures have shown */
};

/* PROTOCOL_NONE means that the message is better staged through the library. */
enum protocol choose_protocol(const struct traits *traits);

/* Whether a fragment may take that protocol if it does not fit where choose_protocol() said. */
bool choose_allows(enum protocol protocol);

/* On a GPU that the two take turns on: whether the sender should copy to the receiver's buffer
 * although the receiver could copy. `since_pull` is the nanoseconds since the sender last copied as
 * a receiver. */
bool choose_push(int sender, int receiver, uint64_t since_pull);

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

/* How long a sender that has nowhere to put the data waits for its receiver, before it fails. */
uint64_t choose_patience_for_memory(void);

#endif
