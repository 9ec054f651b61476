/* SPDX-License-Identifier: BSD-3-Clause */
/* A datatype's twin has its type signature and no gaps: it describes the packed form. With it the
 * library sees the user's own count, size and signature, so it picks the algorithm that the other
 * ranks pick, converts file data, and fills in the same status. */
#ifndef AGATE_MPI_TWIN_H
#define AGATE_MPI_TWIN_H

#include "../library.h"

#include <stdbool.h>

/* A new committed type, or MPI_DATATYPE_NULL on failure. `type` must not be empty. */
MPI_Datatype twin_create(MPI_Datatype type);

/* Whether its signature is `length` times one predefined `element`. False if memory ran out. */
bool type_is_one_run(MPI_Datatype type, MPI_Datatype *element, int *length);

#endif
