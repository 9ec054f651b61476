/* SPDX-License-Identifier: BSD-3-Clause */
/* The datatypes that <agate/mpix.h> supplies. */
#include "api/interpose.h"

#include <agate/mpix.h>

static MPI_Datatype supply(enum half half)
{
    return layer.active && !layer.is_forked ? half_datatype(half) : MPI_DATATYPE_NULL;
}

EXPORTED MPI_Datatype MPIX_Type_float16(void)
{
    return supply(HALF_FLOAT16);
}

EXPORTED MPI_Datatype MPIX_Type_bfloat16(void)
{
    return supply(HALF_BFLOAT16);
}
