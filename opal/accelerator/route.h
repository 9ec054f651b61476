/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts which way each operation went, so that the user can see a slow path being taken. */
#ifndef OPAL_ACCELERATOR_ROUTE_H
#define OPAL_ACCELERATOR_ROUTE_H

#include <agate/base.h>

enum route {
    ROUTE_COPY_HOST,
    ROUTE_COPY_DRIVER,
    ROUTE_COPY_STAGED,
    ROUTE_COPY_THREADED,
    ROUTE_COPY_ACROSS_VENDORS,
    ROUTE_MOVE_SCRATCH,
    ROUTE_WAIT_ON_HOST,
    ROUTE_ALLOC_POOL,
    ROUTE_ALLOC_EMULATED,
    ROUTE_LAYOUT_KERNEL,
    ROUTE_LAYOUT_2D,
    ROUTE_LAYOUT_BLOCKS,
    ROUTE_LAYOUT_HOST,
    ROUTE_BATCH_KERNEL,
    ROUTE_BATCH_COPIES,
    ROUTE_FLAGGED_KERNEL,
    ROUTE_FLAGGED_REDUCE,
    ROUTE_HANDOFF_KERNEL,
    ROUTE_HANDOFF_COPIES,
    ROUTE_REDUCE_KERNEL,
    ROUTE_REDUCE_HOST,
    ROUTE_REGISTER_MISS,
    ROUTE_MAPPING_HIT,
    ROUTE_MAPPING_MISS,
    ROUTE_COUNT
};

void route_count(enum route route, size_t bytes);
void routes_reset(void);

#endif
