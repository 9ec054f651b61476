/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef OPAL_DATATYPE_LAYOUT_H
#define OPAL_DATATYPE_LAYOUT_H

#include "datatype/block_list.h"

#include <agate/layout.h>

struct agate_layout {
    agate_kernel_layout_t shape; /* its base is an offset, and its table is the host's */
    struct block_list *list;     /* NULL if the element is contiguous */
    size_t size;
    int64_t lower, upper;
};

static inline bool layout_is_contiguous(const agate_layout_t *layout)
{
    return layout->list == NULL && layout->shape.rank == 0;
}

/* Cannot fail, and holds no reference. */
agate_layout_t layout_of_range(int64_t offset, size_t size);

#endif
