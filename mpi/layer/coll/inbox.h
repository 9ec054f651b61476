/* SPDX-License-Identifier: BSD-3-Clause */
/* The device memory to which the ranks of a node communicator send the operands of flagged
 * reductions. It holds nothing else, so a flag that has not been used yet is never found there. */
#ifndef AGATE_MPI_COLL_INBOX_H
#define AGATE_MPI_COLL_INBOX_H

#include "transport/transport.h"

enum { INBOX_SIZE = 128 << 10 };

/* A zeroed one has no memory yet. */
struct inbox {
    struct exposure exposure;
    struct remote_key key;
    agate_device_t *device;
    uint32_t flag; /* the latest, which is the same on every rank */
    int calls;     /* that could have used it; see inbox_rest() */
};

/* For a call that could use it on that device. NULL if it is not ready. */
const struct remote_key *inbox_offer(struct inbox *inbox, agate_device_t *device);

/* After a call that it was of no use to: it is not offered again for a while. */
void inbox_rest(struct inbox *inbox);

/* No peer's kernel may be writing to it. */
void inbox_release(struct inbox *inbox);

#endif
