/* SPDX-License-Identifier: BSD-3-Clause */
/* The records that one member writes for another, in the order of its sends. A queue is made when
 * a pair first needs it, and grows when it is full, so a sender never waits for room. The caller
 * holds the operations' lock. */
#ifndef AGATE_MPI_NODE_QUEUE_H
#define AGATE_MPI_NODE_QUEUE_H

#include "node.h"

enum {
    NO_TICKET = -1, /* the empty message is the program's own */
    WITHDRAWN = -2  /* the last record of this envelope has no message: the library refused it */
};

/* Says what the next empty message of an envelope stands for. */
struct record {
    uint64_t comm;
    int32_t tag;
    int32_t ticket;
};

/* Leaves room for a withdrawal, which therefore cannot fail. Otherwise fails only when the host
 * is out of memory. */
bool queue_push(int to, struct record record);

/* The oldest record from a member, or NULL. Valid until queue_pop(). Sets `failed` if there may be
 * one that cannot be read for lack of memory. */
const struct record *queue_peek(int from, bool *failed);
void queue_pop(int from);

/* The members that have a queue to this one. */
int queue_senders(const int **members);

bool queues_start(void);
void queues_stop(void);

#endif
