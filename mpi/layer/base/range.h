/* SPDX-License-Identifier: BSD-3-Clause */
/* Named ranges for a profiler: NVTX, and ROCTx. The profiler brings the library. */
#ifndef AGATE_MPI_BASE_RANGE_H
#define AGATE_MPI_BASE_RANGE_H

#include <stdbool.h>

/* Returns whether a profiler is there. The others may be called only if one is. */
bool ranges_start(void);

/* Ranges nest on each thread. */
void range_push(const char *name);
void range_pop(void);
void range_mark(const char *name);

#endif
