/* SPDX-License-Identifier: BSD-3-Clause */
/* Parts of the node's segment that are never freed, each mapped once and then remembered. */
#ifndef AGATE_MPI_MEM_VIEW_H
#define AGATE_MPI_MEM_VIEW_H

#include "mem/segment.h"

#include <agate/agate.h>

/* NULL if it cannot be mapped. An offset always comes with the same size. With a `device`, it is
 * also pinned if it can be, which a reset of the device undoes. Without one, no driver is called.
 */
void *view_of(uint64_t offset, size_t size, agate_device_t *device);

/* Allocates such a part, and returns its offset or 0. */
uint64_t view_alloc(size_t size, enum segment_need need);

/* Before libagate stops. */
void views_unpin(void);

/* Before the segment is closed. */
void views_stop(void);

#endif
