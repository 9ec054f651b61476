/* SPDX-License-Identifier: BSD-3-Clause */
/* Probes for messages that a member may have sent, whose real size only their ticket has. */
#ifndef AGATE_MPI_NODE_PROBE_H
#define AGATE_MPI_NODE_PROBE_H

#include "operation.h"

/* Any of the four probes: it waits unless there is a `flag`, and matches if there is a `message`.
 */
int probe_locally(struct call *call, struct peers *peers, int source, int tag, int *flag,
                  MPI_Message *message, MPI_Status *status);

/* The receive for a matched device message, or NULL if it is no such thing. */
struct operation *probe_claim(const MPI_Message *message);

/* Posts that receive. If it fails the message stays matched. */
void probe_post(struct call *call, struct operation *receive, const struct operand *operand,
                MPI_Message *message, MPI_Request *request);

void probes_stop(void);

#endif
