/* SPDX-License-Identifier: BSD-3-Clause */
/* The layer's dlsym(), at which rebind.h points references once an MPI library is loaded. A program
 * that looks an MPI function up in the library's own handle, as Python's ctypes and MPI.jl do, is
 * given the layer's; one that looks for a function which the library lacks is not given the
 * layer's. Every other lookup is the C library's, unchanged. */
#ifndef AGATE_MPI_LOOKUP_H
#define AGATE_MPI_LOOKUP_H

#include <stdbool.h>

extern bool layer_came_privately;

/* What `name` would be bound to if the layer came just ahead of the object that defines it as
 * `theirs`: a profiler's definition if one precedes the layer, or else `ours`. */
void *lookup_target(const char *name, const void *theirs, void *ours);

/* On a processor for which the layer has none, this is the C library's. */
void *lookup_own_dlsym(void);

/* Asks the loader nothing, so it may be called while the loaded objects are being listed. */
void *lookup_libc_dlsym(void);

#endif
