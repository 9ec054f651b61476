/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory of the sender's own that holds a parcel: in the pool, in the ring, or spilled. */
#ifndef AGATE_MPI_NODE_STORE_H
#define AGATE_MPI_NODE_STORE_H

#include "../report.h"
#include "pool.h"
#include "segment.h"
#include "ticket.h"

/* The courier neither allocates device memory nor pins, which could create a context. */
enum store_thread { STORE_ON_CALLER, STORE_ON_COURIER };

/* Must stay where it is while it holds anything. A zeroed one is empty. */
struct store {
    struct pool_block block;
    bool in_ring;
    struct span ring_span;
    struct extent spill;
};

/* Sets up what a parcel of `size` bytes would need. Returns whether that way exists at all. */
bool store_prepare(enum way way, agate_device_t *device, size_t size, enum reach reach);

/* Finds room for `parcel->size` bytes by `parcel->way`, and fills in how the receiver gets there.
 * Returns where to write them, or NULL. */
void *store_take(struct store *store, agate_device_t *device, enum reach reach,
                 struct parcel *parcel);

void store_release_host_memory(struct store *store);
void store_release(struct store *store);

enum route route_of_way(enum way way);

void stores_start(struct outbox *outbox);
void stores_stop(void);

#endif
