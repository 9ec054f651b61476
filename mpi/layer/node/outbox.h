/* SPDX-License-Identifier: BSD-3-Clause */
/* The sender's side of the device messages under way: their tickets, and the memory that holds
 * their data. Any thread may call these, the courier too; none calls MPI. */
#ifndef AGATE_MPI_NODE_OUTBOX_H
#define AGATE_MPI_NODE_OUTBOX_H

#include "chooser.h"
#include "copies.h"
#include "failure.h"
#include "store.h"

/* How far the sender will go to be done with its buffer while the receiver has not come. */
enum urge { URGE_WAIT, URGE_MOVE, URGE_SPILL };

/* Whoever has the ticket in TICKET_MOVING may change this. */
struct outgoing {
    TAILQ_ENTRY(outgoing) link;
    struct ticket *ticket;
    int index; /* of the ticket */
    int peer;
    struct traits traits;
    bool is_offered_in_place; /* the data stays in the buffer unless the receiver is late */
    bool awaits_follow_up;
    enum way way;                       /* the last one that it took */
    agate_registration_t *registration; /* of the buffer, if that was offered */

    /* The program's buffer, or once that is released the pool block, from byte `source_first`. */
    struct site source;
    size_t source_first;
    struct store store;

    uint64_t refused_at; /* when a spill first found no memory */
    _Atomic enum urge urge;
    atomic_bool is_released; /* the program's buffer is no longer needed */
    bool is_counted;
    bool is_detached;
    struct failure failure;
};

/* NULL, with the reason in the report, if the message must be staged. The ticket is not yet set. */
struct outgoing *outbox_take(size_t size);

/* Whether the program may have its buffer back. */
bool outgoing_is_released(const struct outgoing *outgoing);

/* The send is over, or nobody will ask. The rest goes when the receiver is done. */
void outgoing_detach(struct outgoing *outgoing);

/* Ends the send with this thread's latest failure in libagate. Its buffer is not read again. */
void outgoing_fail(struct outgoing *outgoing, agate_status_t status);

/* Takes the ticket back from a receiver that has died. */
void outgoing_recall(struct outgoing *outgoing);

/* Has the next outbox_serve() move the data out, unless the receiver gets there first. */
void outgoing_urge(struct outgoing *outgoing, enum urge urge);

/* Does what the receivers have asked for, and what was urged. */
void outbox_serve(enum store_thread thread);

/* Whether a message is under way. */
bool outbox_is_busy(void);

void outbox_stop(void);

#endif
