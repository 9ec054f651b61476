/* SPDX-License-Identifier: BSD-3-Clause */
/* The layer's dlsym(), at which rebind.h points references once an MPI library is loaded. A program
 * that looks an MPI function up in the library's own handle, as Python's ctypes and MPI.jl do, is
 * given the layer's; one that looks for a function which the library lacks is not given the
 * layer's. Every other lookup is the C library's, unchanged. */
#ifndef AGATE_MPI_LOOKUP_H
#define AGATE_MPI_LOOKUP_H

/* On a processor for which the layer has none, this is the C library's. */
void *lookup_own_dlsym(void);

/* Asks the loader nothing, so it may be called while the loaded objects are being listed. */
void *lookup_libc_dlsym(void);

#endif
