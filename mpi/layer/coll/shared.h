/* SPDX-License-Identifier: BSD-3-Clause */
/* Parts of the node's segment that last until finalize, each mapped once and then remembered. */
#ifndef AGATE_MPI_COLL_SHARED_H
#define AGATE_MPI_COLL_SHARED_H

#include <stddef.h>
#include <stdint.h>

/* NULL if it cannot be mapped. An offset always comes with the same size. */
void *shared_at(uint64_t offset, size_t size);

void shared_stop(void);

#endif
