/* SPDX-License-Identifier: BSD-3-Clause */
/* The pinned words by which a stream and the proxy thread pass one operation between them. */
#ifndef AGATE_MPI_STREAM_SIGNAL_H
#define AGATE_MPI_STREAM_SIGNAL_H

#include <agate/agate.h>
#include <pthread.h>
#include <stdint.h>

/* One side sets a flag to 1 and the other sets it back, so a graph can replay that. */
struct signal {
    agate_mailbox_t mailbox;
    uint32_t reached;  /* by the stream: the earlier work is done, and any input is on the host */
    uint32_t released; /* by the proxy: the stream may go on */
    void *state;       /* of the endpoint that has the mailbox; may be NULL */
    struct signal *next;
};

/* One stream's. Only the program's threads use it. */
struct signal_pool {
    pthread_mutex_t lock;
    agate_device_t *device;
    bool has_states;
    struct signal *unused;
    struct signal_block *blocks;
};

/* NULL if no memory can be pinned. */
struct signal *signal_take(struct signal_pool *pool);
void signal_return(struct signal_pool *pool, struct signal *signal);

void signal_pool_empty(struct signal_pool *pool);

#endif
