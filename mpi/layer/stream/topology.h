/* SPDX-License-Identifier: BSD-3-Clause */
/* A private copy of a communicator with the same topology, on which the library can run its
 * neighbourhood collectives. MPI_Comm_dup would call the program's attribute callbacks. */
#ifndef AGATE_MPI_STREAM_TOPOLOGY_H
#define AGATE_MPI_STREAM_TOPOLOGY_H

#include "pmpi/library.h"

#include <stdbool.h>

struct topology {
    int kind;
    int counts[2];
    int *numbers;
};

/* Returns false if memory ran out, and pairs with topology_release() either way. */
bool topology_read(struct topology *topology, MPI_Comm comm);
void topology_release(struct topology *topology);

/* Collective. With NULL the copy has no topology. Returns the library's error. */
int topology_copy_comm(const struct topology *topology, MPI_Comm comm, MPI_Comm *copy);

#endif
