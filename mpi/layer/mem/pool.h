/* SPDX-License-Identifier: BSD-3-Clause */
/* All the memory in which the layer holds data. Pinning, mapping and freeing cost far more than a
 * message, so it is kept in slabs, which grow on demand up to a limit. At the limit, an idle slab
 * of any device gives way to the one that is needed, if it can be freed without a wait.
 *
 * A rank has one ring for all its receivers, so that the pinned memory of a node grows only with
 * the number of its ranks. */
#ifndef AGATE_MPI_MEM_POOL_H
#define AGATE_MPI_MEM_POOL_H

#include "mem/arena.h"
#include "mem/segment.h"

#include <agate/agate.h>

enum pool_kind {
    POOL_PAGEABLE, /* costs nothing until it is touched, and has no limit */
    POOL_PINNED,   /* up to mpi_pinned_limit */
    POOL_DEVICE,   /* up to mpi_device_limit; outlives a reset of the device, if the vendor can */
    POOL_DEVICE_PLAIN,   /* within the same limit, for a peer that can map only plain allocations */
    POOL_DEVICE_FLAGGED, /* as POOL_DEVICE: one small slab a device, with flags for its blocks */
    POOL_RING,           /* in the node's segment: one slab of mpi_ring_size */
    POOL_SHARED,         /* in the segment, up to mpi_shared_limit */
    POOL_SHARED_NEEDED,  /* the same past that limit, for want of a slower way */
    POOL_SPILL,          /* in the segment, made for one block and freed with it */
    POOL_KINDS
};

static inline bool pool_is_on_device(enum pool_kind kind)
{
    return kind >= POOL_DEVICE && kind <= POOL_DEVICE_FLAGGED;
}

enum { POOL_LARGEST_FLAGGED = 4 << 20 };

/* Must stay where it is until it is returned. A zeroed one is empty. */
struct block {
    char *memory;
    enum pool_kind kind;
    struct slab *slab;
    struct span span;
};

/* Never waits. Unless it `may_grow`, it allocates no device memory and pins nothing, and so makes
 * no context for the calling thread. `device` is the one to allocate on or to pin for, or NULL. */
bool pool_take(struct block *block, enum pool_kind kind, agate_device_t *device, size_t size,
               bool may_grow);

/* Host memory to stand in for a buffer on `device`: pinned if it can be, and otherwise pageable,
 * which the report counts as a fallback. Fails only if the host is out of memory. */
bool pool_take_host(struct block *block, agate_device_t *device, size_t size);

void pool_return_block(struct block *block);

static inline void pool_return(struct block *block)
{
    if (block->slab) {
        pool_return_block(block);
    }
}

/* Before a pageable block that was written to is returned: gives its pages back if they are many.
 */
void pool_discard(const struct block *block);

/* Whether a block of device memory outlives a reset of the device. */
bool block_is_durable(const struct block *block);

/* Whether a block that has been held for a while has not been lost to one. */
bool block_is_valid(const struct block *block);

/* Zeroes the start of a block of device memory, and waits for that. */
bool block_clear(const struct block *block, size_t size);

/* Those of a POOL_DEVICE_FLAGGED block, for a flagged copy. They start as 0, and hold nothing else.
 */
uint64_t *block_flags(const struct block *block);

/* The part of the segment that holds a shared block. */
const struct extent *block_extent(const struct block *block);

/* Whether any block is taken, of those that share a limit with that kind. Flagged ones do not
 * count, since some are held for long. */
bool pool_is_in_use(enum pool_kind kind);

/* The bytes that count against the limit of that kind, now and at most. */
size_t pool_size(enum pool_kind kind);
size_t pool_peak(enum pool_kind kind);

/* Frees the slabs. Peers may have the shared ones mapped, so those go only with the segment. */
void pool_stop(bool shared_too);

#endif
