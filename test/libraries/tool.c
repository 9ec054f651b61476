/* SPDX-License-Identifier: BSD-3-Clause */
/* A tool that defines WRAPPED, and takes the function of that name from the handle of LIBRARY.
 * Given the wrong one, it would call itself without end, or hand the library a device buffer. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

#ifndef WRAPPED
#define WRAPPED MPI_Isend
#define LIBRARY "libmpi.so"
#endif
#define TEXT(name) #name
#define TEXT_OF(name) TEXT(name)

int WRAPPED(const void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
            MPI_Request *request)
{
    __typeof__(&MPI_Isend) next = dlsym(dlopen(LIBRARY, RTLD_LAZY), TEXT_OF(WRAPPED));
    puts("the tool saw a send");
    return next(buffer, count, type, peer, tag, comm, request);
}
