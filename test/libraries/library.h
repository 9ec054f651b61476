/* SPDX-License-Identifier: BSD-3-Clause */
/* For tests that must keep clear of a fault that one library has on host memory too. */
#ifndef AGATE_TEST_LIBRARY_H
#define AGATE_TEST_LIBRARY_H

#include <mpi.h>
#include <stdbool.h>
#include <string.h>

/* How each begins its version text. MVAPICH's header has no macro that tells it from MPICH. */
#define INTEL_MPI "Intel(R) MPI"
#define MVAPICH "MVAPICH"
#define MPICH_3 "MPICH Version:\t3."

static inline bool library_is(const char *name)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    return MPI_Get_library_version(version, &length) == MPI_SUCCESS &&
           strncmp(version, name, strlen(name)) == 0;
}

#endif
