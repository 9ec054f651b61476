/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes and frees the layer's windows. Each function raises its failure as the call's. */
#ifndef AGATE_MPI_RMA_CREATE_H
#define AGATE_MPI_RMA_CREATE_H

#include "base/call.h"
#include "rma/memory.h"

/* Collective. Returns false if the window is to be the library's, as it is if no rank has device
 * memory. Otherwise it sets `args->base`, if it has allocated that, and `*handle`. */
bool window_try_create(struct call *call, struct window_args *args, MPI_Win *handle);

/* Collective, once the library has made the dynamic window. If it fails, that takes no device
 * memory. */
void window_accompany(MPI_Comm comm, bool has_no_locks, MPI_Win handle);

/* `window` may be NULL. Returns false if the memory is for the library to attach. */
bool window_try_attach(struct call *call, struct rma_window *window, void *base, MPI_Aint size);

/* Collective. Returns whether the library has a window left to free, as for a dynamic one. */
bool window_free(struct call *call, struct rma_window *window, MPI_Win *handle);

/* Collective, while the library still works: frees those that the program has not. */
void windows_conclude(void);

#endif
