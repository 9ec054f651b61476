/* SPDX-License-Identifier: BSD-3-Clause */
/* Which ranks of a communicator are beyond this node's members: on other nodes, or without the
 * layer. Only the library can reach those. */
#ifndef AGATE_MPI_REMOTE_H
#define AGATE_MPI_REMOTE_H

#include "library.h"

#include <stdbool.h>

/* For MPI_ANY_SOURCE, whether some rank is. */
bool rank_is_remote(MPI_Comm comm, int rank);

void remotes_start(void);

#endif
