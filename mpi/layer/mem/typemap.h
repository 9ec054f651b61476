/* SPDX-License-Identifier: BSD-3-Clause */
/* Translates a datatype into a libagate layout. */
#ifndef AGATE_MPI_MEM_TYPEMAP_H
#define AGATE_MPI_MEM_TYPEMAP_H

#include "pmpi/library.h"

#include <agate/agate.h>
#include <stdbool.h>

struct typemap_traits {
    bool listed;      /* some displacements come from a list, and so may lead anywhere */
    bool padded_pair; /* some element is a pair with padding */
    bool ran_out;     /* of memory, so another try may succeed */
};

/* The layout of one element; NULL if it is beyond libagate's limits or memory ran out. */
agate_layout_t *typemap_layout(MPI_Datatype type, struct typemap_traits *traits);

agate_layout_info_t layout_info(const agate_layout_t *layout);

#endif
