/* SPDX-License-Identifier: BSD-3-Clause */
/* Chooses the route of a point-to-point message. Every send and receive, of every mode, comes
 * through here, so this is where a new route goes. */
#ifndef AGATE_MPI_MESSAGE_H
#define AGATE_MPI_MESSAGE_H

#include "call.h"

/* The peer of a matched receive, whose call names neither it nor a communicator. */
#define PEER_MATCHED MPI_UNDEFINED

void message_send(struct call *call, const struct operand *operand, int destination);
void message_receive(struct call *call, const struct operand *operand, int source);

/* For one buffer that is sent and then received into. */
void message_replace(struct call *call, const struct operand *operand, int destination, int source);

#endif
