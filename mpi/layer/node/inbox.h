/* SPDX-License-Identifier: BSD-3-Clause */
/* This member's view of the others' outboxes, each mapped when it is first needed. */
#ifndef AGATE_MPI_NODE_INBOX_H
#define AGATE_MPI_NODE_INBOX_H

#include "ticket.h"

/* NULL if the outbox cannot be mapped for lack of memory. */
struct ticket *inbox_ticket(int member, int index);

/* The member's ring, pinned for `device` unless that is NULL; NULL if it cannot be mapped. */
const char *inbox_ring(int member, agate_device_t *device);

bool inboxes_start(void);
void inboxes_stop(void);

#endif
