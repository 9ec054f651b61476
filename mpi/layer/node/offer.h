/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes the ticket for a device message. */
#ifndef AGATE_MPI_NODE_OFFER_H
#define AGATE_MPI_NODE_OFFER_H

#include "fetch.h"
#include "outbox.h"

enum offer_manner {
    OFFER_AMONG_OTHERS, /* nothing is copied until someone waits, and then in one batch */
    OFFER_ALONE,        /* the caller is about to wait for just this one */
    OFFER_COPY          /* the data is moved out at once, or else there is no offer */
};

/* Sets `outgoing`, which takes over the buffer's region, or
 * to NULL if the message must be staged. */
agate_status_t offer_make(struct delivery *buffer, int member, enum offer_manner manner,
                          struct outgoing **outgoing);

/* Once the token is posted. By then the buffer's default stream has been waited for: a lone message
 * does that here, and makes its copy, while the token travels. */
void offer_follow_up(struct outgoing *outgoing);

/* For an offer whose token was never posted. */
void offer_withdraw(struct outgoing *outgoing);

#endif
