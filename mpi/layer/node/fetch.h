/* SPDX-License-Identifier: BSD-3-Clause */
/* The receiver's side of a ticket: gets the data into the program's buffer. */
#ifndef AGATE_MPI_NODE_FETCH_H
#define AGATE_MPI_NODE_FETCH_H

#include "copies.h"
#include "failure.h"
#include "segment.h"
#include "ticket.h"

struct delivery {
    /* The caller's to fill in. */
    struct site site;
    bool is_scattered;
    int sender;
    struct ticket *ticket;
    struct failure failure; /* if it is set already, the message is dropped */

    size_t size; /* how much of the message fits the buffer */

    /* While it is fetched. */
    size_t received;
    enum way way;
    bool takes_turns;
    bool has_asked;
    const struct delivery *before; /* in the same fetch, or NULL */
    bool has_followed;             /* the default stream */
    bool is_over;
    uint64_t asked_at;
    agate_registration_t *registration; /* of the buffer, while the sender may write to it */
    agate_mapping_t *mapping;
    struct extent spill;
    const void *data; /* of the parcel that is about to be copied */
};

/* Returns when each has its data or its failure. That waits for the senders' copies, but not for
 * anything that their programs do. `count` is at most COPIES_AT_ONCE. */
void fetch(struct delivery **deliveries, size_t count);

#endif
