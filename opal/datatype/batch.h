/* SPDX-License-Identifier: BSD-3-Clause */
/* Which items of a batch of copies suit a kernel. */
#ifndef OPAL_DATATYPE_BATCH_H
#define OPAL_DATATYPE_BATCH_H

#include "accelerator/pointer.h"

#include <agate/copy.h>

struct batch_check {
    const struct context *context;
    size_t count;
    struct pointer dst, src; /* of the item before, which are usually this one's too */
};

#define BATCH_CHECK(context, count)                                                                \
    ((struct batch_check){context, count, PAGEABLE_POINTER, PAGEABLE_POINTER})

/* Fails if the item is not a valid copy. */
agate_status_t batch_check_item(struct batch_check *check, const agate_copy_item_t *item,
                                bool *suits);

/* `known` is replaced unless it holds the range. */
agate_status_t batch_is_reachable(const void *ptr, size_t size, const struct context *context,
                                  struct pointer *known, bool *reachable);

#endif
