/* SPDX-License-Identifier: BSD-3-Clause */
/* The program may free a datatype or an operator once its call has returned, which may be before
 * the layer shows that handle to the library. So such a free is put off while the handle is held.
 */
#ifndef AGATE_MPI_MEM_HOLD_H
#define AGATE_MPI_MEM_HOLD_H

#include "pmpi/library.h"

#include <stdbool.h>

/* They return false if memory ran out. */
bool hold_type(MPI_Datatype type);
bool hold_op(MPI_Op op);

void hold_release_type(MPI_Datatype type);
void hold_release_op(MPI_Op op);

/* MPI_Type_free and MPI_Op_free. The last release frees one that is held. */
int hold_free_type(MPI_Datatype *type);
int hold_free_op(MPI_Op *op);

void holds_stop(void);

#endif
