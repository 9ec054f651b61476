/* SPDX-License-Identifier: BSD-3-Clause */
/* The pinned flags by which a stream and the helper pass one errand between them. */
#ifndef AGATE_MPI_STREAM_CELL_H
#define AGATE_MPI_STREAM_CELL_H

#include <agate/agate.h>

/* A flag is raised by storing `round`, and is never lowered. So a cell can be used again, though a
 * stream has yet to pass an earlier wait on it. */
struct cell {
    uint32_t round;
    uint32_t reached;   /* by the stream: the earlier work is done, and any input is on the host */
    uint32_t released;  /* by the helper: the stream may go on */
    uint32_t delivered; /* by the stream: it has copied the output from the host */
    uint64_t length;    /* of that output */
    struct cell *next;
};

static inline uint32_t flag_load(const uint32_t *flag)
{
    return __atomic_load_n(flag, __ATOMIC_ACQUIRE);
}

static inline void flag_store(uint32_t *flag, uint32_t value)
{
    __atomic_store_n(flag, value, __ATOMIC_RELEASE);
}

/* A device's store of cells, which lasts until finalize. NULL if no memory can be pinned. */
struct cells *cells_of(agate_device_t *device);

/* NULL likewise. */
struct cell *cell_take(struct cells *cells);
void cell_return(struct cells *cells, struct cell *cell);

void cells_stop(void);

#endif
