/* SPDX-License-Identifier: BSD-3-Clause */
/* The datatypes of 16-bit floats: the library's own, and those that the layer supplies. */
#ifndef AGATE_MPI_MEM_HALF_H
#define AGATE_MPI_MEM_HALF_H

#include "mem/contents.h"

#include <agate/agate.h>

enum half { HALF_NONE, HALF_FLOAT16, HALF_BFLOAT16, HALF_KINDS };

static inline agate_type_t half_agate_type(enum half half)
{
    return half == HALF_FLOAT16 ? AGATE_HALF : AGATE_BFLOAT16;
}

/* Which of them a predefined type is, and which a derived type with these contents is. */
enum half half_of_predefined(MPI_Datatype type);
enum half half_of_derived(const struct contents *contents);

/* The supplied type, which is made at first use. MPI_DATATYPE_NULL if the library refuses. */
MPI_Datatype half_datatype(enum half half);

bool half_is_supplied(MPI_Datatype type);

/* While the library still works. */
void halves_free(void);

#endif
