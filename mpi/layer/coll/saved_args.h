/* SPDX-License-Identifier: BSD-3-Clause */
/* A collective's arguments, kept past its call. The program may free its datatypes and operator
 * meanwhile, and Fortran's bindings pass temporary arrays. */
#ifndef AGATE_MPI_COLL_SAVED_ARGS_H
#define AGATE_MPI_COLL_SAVED_ARGS_H

#include "coll/args.h"
#include "core/comm.h"

/* A zeroed one holds nothing. */
struct saved_args {
    void *arrays;
    MPI_Datatype *types;
    int held_types;
    MPI_Op op;
    bool holds_op;
};

/* Points `args` at copies of its arrays, whose numbers become ints unless it `is_large`. Raises its
 * failure, and pairs with saved_args_release() either way. */
bool args_save(struct call *call, struct coll_args *args, struct comm *comm,
               struct saved_args *saved);
void saved_args_release(struct saved_args *saved);

#endif
