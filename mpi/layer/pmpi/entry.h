/* SPDX-License-Identifier: BSD-3-Clause */
/* A table of the MPI functions that the layer defines, whether or not this build exports them. The
 * linker gathers its rows from the files that define them. */
#ifndef AGATE_MPI_ENTRY_H
#define AGATE_MPI_ENTRY_H

#include <stdbool.h>

struct entry_point {
    const char *shifted_name; /* PMPI_X */
    void *plain, *shifted;    /* the layer's MPI_X and PMPI_X */
};

/* The alignment is stated, since a larger one would leave gaps between rows. */
#define ENTRY_POINT(name)                                                                          \
    __attribute__((                                                                                \
        used, section("entry_points"),                                                             \
        aligned(sizeof(void *)))) static const struct entry_point entry_point_of_##name = {        \
        "P" #name, (void *) (name), (void *) P##name}

/* The row for MPI_X or PMPI_X, or NULL. Quick for a name that is not MPI's. */
const struct entry_point *entry_point_find(const char *name);

/* The layer's function under that one of the row's two names. */
static inline void *entry_point_named(const struct entry_point *entry, const char *name)
{
    return name[0] == 'P' ? entry->shifted : entry->plain;
}

/* Whether the function is of use only over a library that has it too. The others are extensions
 * that the layer may provide by itself. */
bool entry_point_needs_library(const struct entry_point *entry);

#endif
