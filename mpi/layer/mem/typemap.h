/* SPDX-License-Identifier: BSD-3-Clause */
/* Translates a datatype into a libagate layout. */
#ifndef AGATE_MPI_MEM_TYPEMAP_H
#define AGATE_MPI_MEM_TYPEMAP_H

#include "mem/half.h"

#include <agate/agate.h>
#include <stdbool.h>

/* The one predefined type that a datatype is made of. Its size is 0 if there are several. */
struct basic_type {
    MPI_Datatype handle;
    MPI_Count size;
    enum half half;
};

/* Whether it is a 16-bit float of the layer's own, which the library knows only as an integer. */
static inline bool basic_type_is_supplied(const struct basic_type *basic)
{
    return basic->half != HALF_NONE && basic->handle == MPI_UINT16_T;
}

struct typemap_traits {
    struct basic_type basic;
    bool listed;      /* some displacements come from a list, and so may lead anywhere */
    bool padded_pair; /* some element is a pair with padding */
    bool ran_out;     /* of memory, so another try may succeed */
};

/* The layout of one element; NULL if it is beyond libagate's limits or memory ran out. */
agate_layout_t *typemap_layout(MPI_Datatype type, struct typemap_traits *traits);

agate_layout_info_t layout_info(const agate_layout_t *layout);

#endif
