/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads and checks the arguments of a one-sided call on a window of the layer's. */
#ifndef AGATE_MPI_RMA_CALL_H
#define AGATE_MPI_RMA_CALL_H

#include "base/call.h"
#include "rma/window.h"

struct rma_args {
    enum rma_kind kind; /* RMA_ACCUMULATE for any operator */
    bool has_result;
    MPI_Op op;
    struct {
        const void *address;
        MPI_Count count;
        MPI_Datatype type;
    } operands[ROLES];
    int target;
    MPI_Aint displacement;
    MPI_Count count;
    MPI_Datatype type;
};

/* Returns false if the call is the library's, as one on the host memory of a dynamic window is.
 * `request` is NULL for a call that has none. */
bool rma_try(struct call *call, struct rma_window *window, struct rma_args args,
             MPI_Request *request);

/* For a library's extension that the layer does not have. */
void rma_leave_to_library(struct call *call, MPI_Win handle, int target);

#endif
