/* SPDX-License-Identifier: BSD-3-Clause */
/* What the layer knows of a datatype. Worked out once, and kept on the type until it is freed. */
#ifndef AGATE_MPI_DATATYPE_H
#define AGATE_MPI_DATATYPE_H

#include "../library.h"

#include <agate/agate.h>

struct datatype {
    MPI_Datatype handle;
    MPI_Count size;
    MPI_Count extent;
    MPI_Count true_lower;
    agate_layout_t *layout; /* of one element; NULL if the type is beyond libagate */
    bool contiguous;        /* one element is one block */
    bool scattered;         /* its blocks may lie in several allocations */
    bool padded_pair;       /* it holds a pair such as MPI_DOUBLE_INT */
    atomic_bool committed;  /* the library was seen to accept it */
    _Atomic(MPI_Datatype) twin;
};

/* Valid until the user frees the type, so for the current call. NULL if memory ran out. */
struct datatype *datatype_of(MPI_Datatype handle);

/* Whether `count` elements are one block. */
static inline bool datatype_is_contiguous(const struct datatype *type, MPI_Count count)
{
    return type->contiguous && (count == 1 || type->extent == type->size);
}

/* The type that describes the packed form (see twin.h); MPI_DATATYPE_NULL on failure. */
MPI_Datatype datatype_twin(struct datatype *type);

/* The library checks that a type is committed, but is shown only the twin. This has it check the
 * type itself, and returns the error that it raised on `comm`. */
int datatype_check_committed(struct datatype *type, MPI_Comm comm);

void datatypes_start(void);
/* Frees the twins of predefined types, while the library is still there to do it. */
void datatypes_free_twins(void);
void datatypes_stop(void);

#endif
