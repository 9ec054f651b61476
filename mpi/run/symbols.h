/* SPDX-License-Identifier: BSD-3-Clause */
/* Questions about the symbols of programs and libraries. A file that cannot be read has none. */
#ifndef AGATE_RUN_SYMBOLS_H
#define AGATE_RUN_SYMBOLS_H

#include "../layer/pmpi/image.h"

/* Whether `library` and `candidate` both export a function that `layer` does not. */
bool covers_more(const char *candidate, const char *layer, const char *library);

/* Whether an MPI library was linked into the program's own file, as far as its symbols show. */
bool contains_mpi(const struct image *program);

#endif
