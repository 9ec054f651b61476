/* SPDX-License-Identifier: BSD-3-Clause */
/* The ranges that a rank exposes in a window. */
#ifndef AGATE_MPI_RMA_EXPOSED_H
#define AGATE_MPI_RMA_EXPOSED_H

#include "mem/fence.h"
#include "rma/window.h"

/* Describes a range as a buffer of bytes, which holds nothing. */
bool range_locate(struct buffer *buffer, const void *base, size_t size, struct failure *failure);

/* The library can reach managed memory, but only by moving its pages to the host. A dynamic window
 * leaves it there all the same, since the library has no limits on its ranges. */
enum layer_need { LAYER_UNWANTED, LAYER_PREFERRED, LAYER_NEEDED };

static inline enum layer_need range_need(const struct buffer *buffer)
{
    return !buffer->context.device ? LAYER_UNWANTED
           : buffer->is_managed    ? LAYER_PREFERRED
                                   : LAYER_NEEDED;
}

bool exposed_add(struct rma_window *window, const struct buffer *buffer, struct failure *failure);

/* The first returns whether there was a range at that address. */
bool exposed_remove(struct rma_window *window, const void *base);
void exposed_remove_all(struct rma_window *window);

/* For a range that the library has attached to a dynamic window, or detached. */
void exposed_add_in_library(struct rma_window *window, const void *base, size_t size);
void exposed_remove_in_library(struct rma_window *window, const void *base);

/* Both are for a rank of this node. The first finds the layer's range that holds an address;
 * `context` may be NULL, and is set only for this rank's own. The second says whether an access may
 * be to the library's ranges. */
bool exposed_find(struct rma_window *window, int rank, uint64_t address, struct exposed *found,
                  struct context *context);
bool exposed_may_be_in_library(struct rma_window *window, int rank, uint64_t lower, uint64_t upper);

static inline bool exposed_holds(const struct exposed *exposed, uint64_t lower, uint64_t upper)
{
    return lower >= exposed->address && upper >= lower && upper - exposed->address <= exposed->size;
}

/* Sets MPI_ERR_RMA_RANGE. `exposed` is the range in which the access begins, or NULL. */
void failure_set_outside(struct failure *failure, const struct exposed *exposed, uint64_t lower,
                         uint64_t upper);

/* Waits for the work that is on the default streams of this rank's ranges. The other two are its
 * halves. */
void exposed_follow_default_streams(struct rma_window *window, struct failure *failure);
void exposed_record_fence(struct rma_window *window, struct fence *fence, struct failure *failure);
void exposed_await_fence(struct fence *fence, struct failure *failure);

#endif
