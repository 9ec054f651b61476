/* SPDX-License-Identifier: BSD-3-Clause */
/* The irregular part of a layout, in the form that kernels read. Immutable once finished. */
#ifndef OPAL_DATATYPE_BLOCK_LIST_H
#define OPAL_DATATYPE_BLOCK_LIST_H

#include <agate/base.h>
#include <agate/kernel_args.h>

#include <stdatomic.h>

/* Every driver maps device memory in address ranges of its own that are at least this large. */
enum { DEVICE_RANGE_SIZE = 64 << 10 };

struct block_list {
    atomic_size_t references;
    size_t count, capacity;
    uint64_t size;                /* of the packed element */
    agate_kernel_block_t *blocks; /* once finished, followed by the end mark and the guide */
    size_t table_size, guide_offset;
    uint32_t guide_shift;
    uint64_t low_bits; /* of every block's offset and size, or-ed together */
    /* The first and last byte of each group of blocks that lies DEVICE_RANGE_SIZE from the next:
     * the places to ask whether the blocks are in different kinds of memory. */
    int64_t *edges;
    size_t edge_count;
};

agate_status_t block_list_new(struct block_list **list);

/* Joins a block to the one before it if they touch. Nothing overflows: the caller has checked. */
agate_status_t block_list_append(struct block_list *list, int64_t offset, uint64_t size);

uint64_t block_list_size_of(const struct block_list *list, size_t index);

/* For a list of two blocks or more. */
agate_status_t block_list_finish(struct block_list *list);

/* Points `shape` at a copy of the list's table. */
void block_list_bind(const struct block_list *list, const void *table,
                     agate_kernel_layout_t *shape);

/* Both take NULL. */
struct block_list *block_list_retain(struct block_list *list);
void block_list_release(struct block_list *list);

#endif
