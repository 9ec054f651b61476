/* SPDX-License-Identifier: BSD-3-Clause */
/* The part of an operation that takes one access, one packet or one call of the library's. The
 * caller holds the window's lock. */
#ifndef AGATE_MPI_RMA_PIECE_H
#define AGATE_MPI_RMA_PIECE_H

#include "rma/packet.h"
#include "rma/window.h"

/* What a piece needs to know of its operation. */
struct whole {
    int target;
    struct action action;
    struct buffer operands[ROLES];
    struct region region; /* at the target's own addresses */
    uint64_t lower, upper;
    size_t size;

    enum rma_route route;
    struct context context; /* of a mapped one */
    ptrdiff_t shift;        /* from the target's addresses to this process's */
    size_t issued;
    int piece_count; /* that are under way */
    struct failure failure;
};

/* Begins the next one. Returns false if that has to wait for others to end. */
bool piece_begin(struct rma_window *window, struct whole *whole);

/* Unless a call `is_waiting`, a put that the library has is not completed. */
void pieces_poll(struct rma_window *window, bool is_waiting);

/* Sends a packet with no data to another node, and waits for the reply. The caller does not hold
 * the lock. Returns whether a look-up has found the memory to be the library's. */
bool packet_ask(struct rma_window *window, int target, struct packet packet,
                struct failure *failure);

#endif
