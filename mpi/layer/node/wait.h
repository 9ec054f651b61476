/* SPDX-License-Identifier: BSD-3-Clause */
/* Waiting for another member by polling:
 *
 *     struct wait wait = {0};
 *     while (!arrived()) {
 *         if (!wait_step(&wait, member)) {
 *             return call_fail(call, MPI_ERR_OTHER, wait_failure);
 *         }
 *     }
 */
#ifndef AGATE_MPI_NODE_WAIT_H
#define AGATE_MPI_NODE_WAIT_H

#include "node.h"

struct wait {
    unsigned steps;
    uint64_t started; /* these two are nanoseconds, as from wait_clock() */
    uint64_t checked;
};

extern const char wait_failure[];

uint64_t wait_clock(void);

/* Lets the core rest, or after a while gives it away. Calls neither MPI nor a driver, so any
 * thread may. Returns true every few milliseconds, when it is time to see if a peer has died. */
bool wait_pause(struct wait *wait);

/* Also keeps this rank's other messages moving, the library's and the node's, since the member
 * may be waiting for one of them. Returns false if that member has died. */
bool wait_step(struct wait *wait, int member);

#endif
