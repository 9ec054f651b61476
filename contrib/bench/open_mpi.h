/* SPDX-License-Identifier: BSD-3-Clause */
/* The accelerator component of a stock, CUDA-aware Open MPI 5.0, loaded into this process. */
#ifndef BENCH_OPEN_MPI_H
#define BENCH_OPEN_MPI_H

#include <stddef.h>
#include <stdint.h>

struct open_mpi {
    int (*check_addr)(const void *ptr, int *device, uint64_t *flags);
    int (*mem_copy)(int dst_device, int src_device, void *dst, const void *src, size_t size,
                    int way);
    int (*mem_move)(int dst_device, int src_device, void *dst, const void *src, size_t size,
                    int way);
    int (*finalize)(void);
};

/* Exits unless the library is that, and recognises `device_memory`. */
struct open_mpi open_mpi_start(const char *libmpi, const void *device_memory);

#endif
