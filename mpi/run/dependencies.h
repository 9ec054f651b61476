/* SPDX-License-Identifier: BSD-3-Clause */
/* The shared libraries that the loader would load, found by the rules of ld.so(8) from the files
 * alone. `ldd` would run the interpreter that a file names, which may be any program. */
#ifndef AGATE_RUN_DEPENDENCIES_H
#define AGATE_RUN_DEPENDENCIES_H

#include "../layer/pmpi/image.h"

/* In the order of loading. A library that cannot be found is left out. */
struct dependency {
    struct dependency *next;
    const struct dependency *needed_by;
    struct image image;
    const char *requested_as;
    char path[];
};

/* The program, what LD_PRELOAD names, and all that those need. NULL if it is not an ELF file. */
struct dependency *dependencies_of(const char *program);

/* Adds what the program's dlopen(name) would. False if there is no such library. */
bool dependencies_add(struct dependency *program, const char *name);

void dependencies_free(struct dependency *program);

#endif
