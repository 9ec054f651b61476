/* SPDX-License-Identifier: BSD-3-Clause */
/* The predefined operators and the datatypes that libagate can reduce. */
#ifndef AGATE_MPI_SCHED_OPERATORS_H
#define AGATE_MPI_SCHED_OPERATORS_H

#include "sched/sched.h"

/* How to reduce the packed form of `type`. False for a user's operator, for a type of several basic
 * types, and for a pair that neither the standard nor the library defines. */
bool arithmetic_of(const struct datatype *type, MPI_Op op, struct arithmetic *arithmetic);

/* Whether a reduction of a derived type or of 16-bit floats may be left to the library as it is. */
bool library_reduces(const struct datatype *type);

#endif
