/* SPDX-License-Identifier: BSD-3-Clause */
/* Where the members of a node find the shared record of a communicator, by its name and without
 * waiting for each other. The first to ask makes it, and the last to leave gives it back. */
#ifndef AGATE_MPI_COLL_DIRECTORY_H
#define AGATE_MPI_COLL_DIRECTORY_H

#include "base/barrier.h"
#include "boot/node.h"
#include "coll/args.h"

#include <stdalign.h>

/* What one rank shows the others; see node_comm.c. Only it writes here, and as processors fetch
 * cache lines in pairs it has two to itself. */
struct control_block {
    alignas(2 * CACHE_LINE) _Atomic uint64_t position; /* the latest that it has reached */
    _Atomic uint64_t joined;   /* that of the latest call that it offered to run on the node */
    _Atomic uint64_t refusals; /* how many of its calls were refused, and which */
    _Atomic uint64_t calls;    /* see mode.h */
    uint64_t signature, size;  /* see struct arrival */
    unsigned arrival_flags;
    uint64_t workspace;                    /* its offset in the segment, or 0 */
    uint32_t workspace_start, extent_size; /* where that is in the extent that holds it */
    struct barrier barrier;
};

struct record {
    uint64_t name;
    uint64_t place; /* its offset in the segment, plus the logarithm of its size */
    uint64_t next;  /* a place too */
    int awaited;
    atomic_int users;
    atomic_int mixed_credit;               /* see node_comm_expects_mixed() */
    _Atomic uint64_t modes[2][COLL_TYPES]; /* of nonblocking and of persistent calls */
    struct control_block blocks[];         /* zero at first */
};

enum entry {
    ENTRY_GRANTED,
    ENTRY_REFUSED, /* for want of shared memory, and then to every one of the ranks */
    ENTRY_FAILED   /* to this rank alone */
};

/* Each of `count` ranks calls this once, with its own `local_rank` among them. */
enum entry directory_enter(uint64_t name, int local_rank, int count, struct record **record);
void directory_leave(struct record *record);

#endif
