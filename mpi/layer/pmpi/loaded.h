/* SPDX-License-Identifier: BSD-3-Clause */
/* Searches the objects that are loaded in this process, in the order of their loading. For those
 * that it started with, that is the order in which the loader looks for symbols. */
#ifndef AGATE_MPI_LOADED_H
#define AGATE_MPI_LOADED_H

#include "image.h"

typedef bool (*loaded_test_t)(const struct image *object, const void *argument);

/* Gives the first object that passes `test`, which must not load or unload any. */
bool loaded_find(loaded_test_t test, const void *argument, struct image *found);

bool loaded_find_holder(const void *pointer, struct image *found);

/* The first object after `object` that exports the name. */
bool loaded_find_next_export(const struct image *object, const char *name, struct image *found);

/* The first of the object's direct dependencies that exports the name. */
bool loaded_find_needed_export(const struct image *object, const char *name, struct image *found);

/* The first MPI library, of any ABI. An interpreter opens it privately, and under any name. */
bool loaded_find_library(struct image *found);

/* Whether the object is this layer; or any layer, since a program that links one may be given its
 * "-all" build too, by agate-run. */
bool loaded_is_self(const struct image *object);
bool loaded_is_a_layer(const struct image *object);

/* Whether the object that holds `pointer` was loaded before this layer. */
bool loaded_before_self(const void *pointer);

#endif
