/* SPDX-License-Identifier: BSD-3-Clause */
/* The predefined operators and datatypes that libagate can reduce. */
#ifndef AGATE_MPI_COLL_OPERATORS_H
#define AGATE_MPI_COLL_OPERATORS_H

#include "base/call.h"
#include "sched/sched.h"

/* False unless the standard defines the pair, so that the library judges all the others; or
 * with the error raised, if memory ran out. */
bool arithmetic_of(struct call *call, MPI_Datatype type, MPI_Op op, struct arithmetic *arithmetic);

#endif
