/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef AGATE_MPI_STREAM_THREAD_LEVEL_H
#define AGATE_MPI_STREAM_THREAD_LEVEL_H

#include <stdbool.h>

/* Whether the program, or a library that it has loaded, calls MPIX_Stream_create. The proxy thread
 * then needs MPI_THREAD_MULTIPLE, which programs written for MPICH do not ask for, and which all
 * others should not pay for. */
bool program_uses_streams(void);

#endif
