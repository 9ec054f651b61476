/* SPDX-License-Identifier: BSD-3-Clause */
/* What the layer knows of a datatype. Worked out once, and kept on the type until it is freed. */
#ifndef AGATE_MPI_MEM_DATATYPE_H
#define AGATE_MPI_MEM_DATATYPE_H

#include "mem/typemap.h"

#include <agate/agate.h>
#include <stdbool.h>
#include <stdint.h>

/* Host and device memory never share a page. */
enum { SMALLEST_PAGE = 4096 };

struct datatype {
    MPI_Datatype handle;
    MPI_Count size;
    MPI_Count extent;
    MPI_Count true_lower;
    MPI_Count true_upper;   /* set only with `layout` */
    agate_layout_t *layout; /* of one element; NULL if the type is beyond libagate */
    bool contiguous;        /* one element is one block */
    bool scattered;         /* its two ends do not tell where the other blocks are */
    bool padded_pair;       /* it holds a pair such as MPI_DOUBLE_INT */
    atomic_bool committed;  /* the library was seen to accept it */
    _Atomic(MPI_Datatype) packed;
    struct basic_type basic;                      /* set only with `layout` */
    atomic_uint asked_operators, taken_operators; /* by the library; see sched/operators.c */
};

/* Every host message looks its type up, and an attribute is too slow for that. Predefined types
 * never go away, so they live in a table that is read without a lock. */
enum { PREDEFINED_SLOTS = 1024 };
extern _Atomic(struct datatype *) predefined_types[PREDEFINED_SLOTS];

/* The slot that holds `handle`, or the empty one where it belongs. */
static inline _Atomic(struct datatype *) *predefined_slot(MPI_Datatype handle,
                                                          struct datatype **type)
{
    size_t index = (uintptr_t) handle * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    for (;; index++) {
        _Atomic(struct datatype *) *slot = &predefined_types[index % PREDEFINED_SLOTS];
        *type = atomic_load_explicit(slot, memory_order_acquire);
        if (!*type || (*type)->handle == handle) {
            return slot;
        }
    }
}

struct datatype *datatype_find_or_describe(MPI_Datatype handle);

/* Valid until the user frees the type, so for the current call. NULL if memory ran out. */
static inline struct datatype *datatype_of(MPI_Datatype handle)
{
    struct datatype *type;
    predefined_slot(handle, &type);
    return type ? type : datatype_find_or_describe(handle);
}

/* Whether `count` elements are one block. */
static inline bool datatype_is_contiguous(const struct datatype *type, MPI_Count count)
{
    return type->contiguous && (count == 1 || type->extent == type->size);
}

/* Whether it is a predefined type other than a 16-bit float. */
static inline bool datatype_is_plain(const struct datatype *type)
{
    return type->basic.handle == type->handle && type->basic.half == HALF_NONE;
}

/* The same at the cost of one lookup, which misses a type at its first use. */
static inline bool datatype_is_known_plain(MPI_Datatype handle)
{
    struct datatype *type;
    predefined_slot(handle, &type);
    return type && datatype_is_plain(type);
}

/* The type that describes the packed form (see packed_type.h); MPI_DATATYPE_NULL on failure. */
MPI_Datatype datatype_packed(struct datatype *type);

/* The library checks that a type is committed, but is shown only the packed datatype. This has it
 * check the type itself, and returns the error that it raised on `comm`. */
int datatype_check_committed(struct datatype *type, MPI_Comm comm);

/* The same question for a call with no communicator, with no error raised. */
bool datatype_is_known_uncommitted(struct datatype *type);

void datatypes_start(void);
/* Gives datatype_is_known_uncommitted() a communicator whose errors return, or takes that away. */
void datatypes_check_on(const MPI_Comm *comm);

/* Frees the packed forms of predefined types, while the library is still there to do it. */
void datatypes_free_packed(void);
void datatypes_stop(void);

#endif
