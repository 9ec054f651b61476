/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds a Python's mpi4py from the layout of its installation, without starting it. A program can
 * change its own search path, so the result is only what is likely. */
#ifndef AGATE_RUN_PYTHON_H
#define AGATE_RUN_PYTHON_H

#include "dependencies.h"

/* Adds to the interpreter's dependencies what `from mpi4py import MPI` would load. `path` is the
 * interpreter as it is started, which in a virtual environment is a link. */
void python_add_mpi4py(const char *path, struct dependency *interpreter);

#endif
