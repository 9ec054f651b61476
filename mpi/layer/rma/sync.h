/* SPDX-License-Identifier: BSD-3-Clause */
/* The epochs of a window of the layer's. Each function sets `failure` if it fails. Where the
 * library locks, a call that is out of place does nothing, and is left for the library to refuse.
 *
 * A target lets others at its memory only once the work on its default streams is over. An origin's
 * accesses are complete at the target, and so visible to all its streams, before any call returns
 * that ends or flushes them. */
#ifndef AGATE_MPI_RMA_SYNC_H
#define AGATE_MPI_RMA_SYNC_H

#include "rma/window.h"

/* The layer's own accesses complete at the target in either case. */
enum completion { AT_ORIGIN, AT_TARGET };

void sync_fence(struct rma_window *window, int assertions, struct failure *failure);

void sync_post(struct rma_window *window, MPI_Group group, int assertions, struct failure *failure);
void sync_start(struct rma_window *window, MPI_Group group, int assertions,
                struct failure *failure);
void sync_complete(struct rma_window *window, struct failure *failure);

/* Returns whether all origins have completed. The last function then ends the exposure epoch. */
bool sync_test(struct rma_window *window, struct failure *failure);
void sync_wait(struct rma_window *window, struct failure *failure);
void sync_end_exposure(struct rma_window *window);

void sync_lock(struct rma_window *window, int type, int target, int assertions,
               struct failure *failure);
void sync_unlock(struct rma_window *window, int target, struct failure *failure);
void sync_flush(struct rma_window *window, int target, enum completion where,
                struct failure *failure);
void sync_lock_all(struct rma_window *window, int assertions, struct failure *failure);
/* Takes the layer's lock on this rank, if that is due, once the library has taken its own. */
void sync_follow_lock_of_library(struct rma_window *window, struct failure *failure);
void sync_unlock_all(struct rma_window *window, struct failure *failure);
void sync_flush_all(struct rma_window *window, enum completion where, struct failure *failure);

/* Before an access: checks that an epoch is open, and acquires a lock that has been put off. */
bool sync_admit(struct rma_window *window, int target, struct failure *failure);

/* Whether any epoch is open but that of a fence. */
bool sync_is_in_epoch(struct rma_window *window);

#endif
