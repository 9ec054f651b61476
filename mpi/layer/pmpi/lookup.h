/* SPDX-License-Identifier: BSD-3-Clause */
/* The layer's dlsym(). A program that looks an MPI function up in the library's own handle, as
 * Python's ctypes and MPI.jl do, is given the layer's; one that looks for a function which the
 * library lacks is not given the layer's. Every other lookup is the C library's, unchanged. */
#ifndef AGATE_MPI_LOOKUP_H
#define AGATE_MPI_LOOKUP_H

/* For code that may run while a sanitizer's runtime is starting. */
#if __has_attribute(disable_sanitizer_instrumentation)
#define UNINSTRUMENTED __attribute__((disable_sanitizer_instrumentation))
#else
#define UNINSTRUMENTED __attribute__((no_sanitize("address", "thread", "undefined")))
#endif

void *lookup_own_dlsym(void);
void *lookup_libc_dlsym(void);

#endif
