/* SPDX-License-Identifier: BSD-3-Clause */
/* The pinned flags by which a stream and the proxy thread pass one operation between them. */
#ifndef AGATE_MPI_STREAM_SIGNAL_H
#define AGATE_MPI_STREAM_SIGNAL_H

#include <agate/agate.h>
#include <stdint.h>

/* A flag is raised by storing `round`, and is never lowered. So a signal can be used again, though
 * a stream has yet to pass an earlier wait on it. */
struct signal {
    uint32_t round;
    uint32_t reached;   /* by the stream: the earlier work is done, and any input is on the host */
    uint32_t released;  /* by the proxy: the stream may go on */
    uint32_t delivered; /* by the stream: it has copied the output from the host */
    uint64_t length;    /* of that output */
    struct signal *next;
};

/* A device's signal pool, which lasts until finalize. NULL if no memory can be pinned. */
struct signal_pool *signal_pool_of(agate_device_t *device);

/* NULL likewise. */
struct signal *signal_take(struct signal_pool *pool);
void signal_return(struct signal_pool *pool, struct signal *signal);

void signal_pools_stop(void);

#endif
