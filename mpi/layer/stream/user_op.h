/* SPDX-License-Identifier: BSD-3-Clause */
/* The user may free an operator once the call has returned, which is before the library sees it. */
#ifndef AGATE_MPI_STREAM_USER_OP_H
#define AGATE_MPI_STREAM_USER_OP_H

#include "../library.h"

#include <stdbool.h>

/* Returns false if memory ran out. */
bool user_op_hold(MPI_Op op);
void user_op_release(MPI_Op op);

/* Whether it is held, in which case its last release frees it. */
bool user_op_free_later(MPI_Op op);

#endif
