/* SPDX-License-Identifier: BSD-3-Clause */
/* Device memory that other members can map, for data whose own memory they cannot. It grows on
 * demand up to mpi_device_limit, and is kept until finalize: freeing waits for every stream.
 *
 * `reach` is that of the members who will map a block. With REACH_VMM the block outlives a reset of
 * the device, if the vendor has such memory. With less it is plain memory, which does not. */
#ifndef AGATE_MPI_NODE_POOL_H
#define AGATE_MPI_NODE_POOL_H

#include "arena.h"
#include "gpu.h"

/* Must stay where it is until it is returned. A zeroed one is empty. */
struct pool_block {
    char *memory;
    struct pool_slab *slab;
    struct span span;
};

/* Takes from what the pool has already, so it is quick, and makes no context on any thread. */
bool pool_take(agate_device_t *device, size_t size, enum reach reach, struct pool_block *block);

/* Grows the pool if that makes room for `size` bytes, or else to its limit. It allocates in the
 * calling thread's context, and may wait for the device. */
void pool_grow(agate_device_t *device, size_t size, enum reach reach);

void pool_return(struct pool_block *block);

/* What it takes to map the block. */
enum reach pool_reach_needed(const struct pool_block *block);

/* The descriptor stays good until finalize. */
agate_status_t pool_export(const struct pool_block *block, agate_descriptor_t *descriptor);

size_t pool_size(void);
void pool_stop(void);

#endif
