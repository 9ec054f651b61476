/* SPDX-License-Identifier: BSD-3-Clause */
/* Probes, and the receives of what they have matched. The library takes a device message from a
 * member for an empty one, and only its slot has the real size. */
#ifndef AGATE_MPI_P2P_PROBE_H
#define AGATE_MPI_P2P_PROBE_H

#include "transport/message.h"

struct probe {
    int source, tag;
    MPI_Comm comm;
    int *flag;            /* NULL if it waits */
    MPI_Message *message; /* NULL unless it matches */
    MPI_Status *status;
};

/* These return false if the library can make the call. */
bool p2p_probe(struct call *call, const struct probe *probe);

/* Blocking, unless there is a `request`. Only the buffer of `into` is used. */
bool p2p_mrecv(struct call *call, struct message *into, MPI_Message *message, MPI_Status *status,
               MPI_Request *request);

void probes_stop(void);

#endif
