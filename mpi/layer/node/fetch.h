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

    size_t size;           /* how much of the message fits the buffer */
    uint64_t postponed_at; /* not 0 if it has to be fetched again */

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

/* Returns when each has its data or its failure, or is postponed. That waits for the senders'
 * copies, but not for anything that their programs do, nor long for the work on their default
 * streams, which may itself be waiting for this rank. `count` is at most COPIES_AT_ONCE. */
void fetch(struct delivery **deliveries, size_t count);

/* Whether it is too early to fetch it again. */
bool fetch_is_postponed(const struct delivery *delivery);

#endif
