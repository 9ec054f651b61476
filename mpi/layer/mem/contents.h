/* SPDX-License-Identifier: BSD-3-Clause */
/* The arguments that a datatype was made with, read back in the order its constructor took them,
 * alike for the int and the large-count constructors. */
#ifndef AGATE_MPI_MEM_CONTENTS_H
#define AGATE_MPI_MEM_CONTENTS_H

#include "pmpi/library.h"

#include <stdbool.h>

struct contents {
    int combiner;
    MPI_Count type_count;
    MPI_Datatype *types;

    bool large;
    int *ints;
    MPI_Aint *addresses;
    MPI_Count *counts;
    size_t next_int, next_address, next_count;
};

/* An argument, or an array of them. */
struct numbers {
    const void *values;
    size_t width;
};

static inline MPI_Count number_at(struct numbers numbers, MPI_Count index)
{
    return numbers.width == sizeof(int) ? ((const int *) numbers.values)[index]
                                        : ((const MPI_Count *) numbers.values)[index];
}

_Static_assert(sizeof(MPI_Aint) == sizeof(MPI_Count), "the layer needs 64-bit addresses");

int type_combiner(MPI_Datatype type);

/* A predefined type has no contents, and is never freed. */
bool type_is_predefined(MPI_Datatype type);
MPI_Count type_size(MPI_Datatype type);
MPI_Count type_extent(MPI_Datatype type);

/* For a pair with padding, such as MPI_SHORT_INT, gives its first member and its int's offset. */
bool type_is_padded_pair(MPI_Datatype type, MPI_Datatype *value, MPI_Aint *index_offset);

/* For a type that is not predefined. */
bool contents_open(MPI_Datatype type, struct contents *contents);
void contents_close(struct contents *contents);

/* Each takes the next `count` arguments: those that are always int, those that the large-count
 * constructor widens, and those that are in bytes. */
struct numbers contents_ints(struct contents *contents, MPI_Count count);
struct numbers contents_counts(struct contents *contents, MPI_Count count);
struct numbers contents_bytes(struct contents *contents, MPI_Count count);

#endif
