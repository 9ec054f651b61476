/* SPDX-License-Identifier: BSD-3-Clause */
/* The RTS headers that one member writes for another, in the order of its sends. A FIFO is made
 * when a pair first needs it, and grows when it is full, so a sender never waits for room. The
 * caller holds the engine's lock.
 *
 * Every empty message gets a header, the program's own too. A count of them for each tag would grow
 * with every tag ever used. */
#ifndef AGATE_MPI_TRANSPORT_FIFO_H
#define AGATE_MPI_TRANSPORT_FIFO_H

#include <stdbool.h>
#include <stdint.h>

enum {
    HEADER_EMPTY = 0, /* the empty message is the program's own */
    HEADER_WITHDRAWN =
        1, /* the last header of this envelope has no message: the library refused it */
};

/* Says what the next empty message of an envelope stands for. */
struct header {
    uint64_t comm;
    uint64_t slot; /* an offset in the segment, or one of the above */
    int32_t tag;
};

/* Leaves room for a withdrawal, which therefore cannot fail. Otherwise fails only when the host is
 * out of memory. */
bool fifo_push(int to, struct header header);

/* The oldest header from a member, or NULL. Valid until fifo_pop(). Sets `failed` if there may be
 * one that cannot be read for lack of memory. */
const struct header *fifo_peek(int from, bool *failed);
void fifo_pop(int from);

/* The members that have a FIFO to this one. */
int fifo_senders(const int **members);

/* Whether any has. Needs no lock. */
bool fifos_exist(void);

void fifos_stop(void);

#endif
