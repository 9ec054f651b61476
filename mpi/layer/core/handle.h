/* SPDX-License-Identifier: BSD-3-Clause */
/* The table from the program's MPI_Request handles to the layer's requests. */
#ifndef AGATE_MPI_CORE_HANDLE_H
#define AGATE_MPI_CORE_HANDLE_H

#include "pmpi/library.h"
#include "util/hash.h"

#include <stdbool.h>

struct request;

struct handle {
    struct hash_node by_value;
    MPI_Request value;
    struct request *request; /* NULL while it is spare */
    struct handle *next_spare;
};

extern atomic_size_t handles_in_use;

/* Changes whenever a value that may have been the library's becomes the layer's. */
extern atomic_uint handles_generation;

static inline bool handles_any(void)
{
    return atomic_load_explicit(&handles_in_use, memory_order_relaxed) > 0;
}

/* NULL if memory ran out. A call gets it before it posts anything, which cannot be taken back. */
struct handle *handle_attach(struct request *request);

/* Gives one that the program has not seen yet to another request. */
void handle_move(struct handle *handle, struct request *request);

/* NULL is ignored. */
void handle_detach(struct handle *handle);

/* NULL for a request of the library's. */
struct request *handle_find(MPI_Request value);

/* The same for an array. Returns how many are the layer's. */
int handles_find(int count, const MPI_Request *values, struct request **requests);

/* Passes each request that has a handle, under the engine's lock. */
void handles_visit(void (*visit)(const struct request *request, void *argument), void *argument);

/* While the library still works. */
void handles_free_spares(void);

/* After it has ended, with its last attribute callback: passes `take` each request that the program
 * has left, whose handle then goes. */
void handles_stop(void (*take)(struct request *request));

#endif
