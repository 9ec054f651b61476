/* SPDX-License-Identifier: BSD-3-Clause */
/* One end of a strided copy: a layout at an address, and what kind of memory that is. */
#ifndef OPAL_DATATYPE_SIDE_H
#define OPAL_DATATYPE_SIDE_H

#include "accelerator/pointer.h"
#include "datatype/layout.h"

struct side {
    agate_kernel_layout_t shape; /* with an absolute base, and the host's table */
    struct block_list *list;
    struct pointer pointer; /* of its device memory, if it has any */
    bool mixed;             /* it has device memory, and is not all in that allocation */
};

/* The result holds for bytes [begin, end) of the packed form. */
agate_status_t side_of_layout(const void *base, const agate_layout_t *layout, uint64_t begin,
                              uint64_t end, struct side *side);

/* Contiguous memory that holds bytes [begin, end) of the packed form. */
agate_status_t side_of_packed(const void *packed, uint64_t begin, uint64_t end, struct side *side);

/* The same, for memory whose kind is known. */
struct side side_of_buffer(const void *packed, uint64_t begin, const struct pointer *pointer);

/* Whether a kernel in the context may touch all of bytes [begin, end). */
agate_status_t side_reachable(const struct side *side, uint64_t begin, uint64_t end,
                              const struct context *context, bool *reachable);

/* Shortens a run at `ptr` to where it passes into another allocation, as no one copy may. */
agate_status_t side_fit_copy(const struct side *side, const void *ptr, size_t *size);

/* A power of two divides every block's address and size if it divides this. */
uint64_t side_low_bits(const struct side *side);

static inline bool side_is_contiguous(const struct side *side)
{
    return side->list == NULL && side->shape.rank == 0;
}

#endif
