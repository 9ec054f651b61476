/* SPDX-License-Identifier: BSD-3-Clause */
/* A packed datatype has the type signature of another and no gaps: it describes the packed form.
 * With it the library sees the user's own count, size and signature, so it picks the algorithm that
 * the other ranks pick, converts file data, and fills in the same status. */
#ifndef AGATE_MPI_MEM_PACKED_TYPE_H
#define AGATE_MPI_MEM_PACKED_TYPE_H

#include "pmpi/library.h"

#include <stdbool.h>

/* A new committed type, or MPI_DATATYPE_NULL on failure. `type` must not be empty. */
MPI_Datatype packed_type_create(MPI_Datatype type);

/* Whether its signature is `length` times one predefined `element`. False if memory ran out. */
bool type_is_one_run(MPI_Datatype type, MPI_Datatype *element, int *length);

#endif
