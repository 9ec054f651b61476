/* SPDX-License-Identifier: BSD-3-Clause */
/* The sender's copies: out of the program's buffer, to wherever the receiver can have the data. */
#ifndef AGATE_MPI_NODE_DISPATCH_H
#define AGATE_MPI_NODE_DISPATCH_H

#include "outbox.h"

/* A message whose ticket the caller has in TICKET_MOVING. */
struct job {
    struct outgoing *outgoing;
    bool was_asked; /* by the receiver, which will take it in pieces */
    bool may_spill;
    bool follows_default; /* nothing has waited for the default stream yet; only for a lone job */

    void *target;
    agate_mapping_t *mapping; /* of the receiver's buffer, if that is the target */
    struct parcel parcel;
};

/* Does the jobs, in as few batches as it can, and hands each ticket on. One that was not asked for
 * and finds no room is offered again. */
void dispatch(struct job *jobs, size_t count, enum store_thread thread);

#endif
