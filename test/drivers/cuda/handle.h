/* SPDX-License-Identifier: BSD-3-Clause */
/* What goes into the driver's 64-byte handles: the name of a file that the owner has open. */
#ifndef TEST_DRIVERS_CUDA_HANDLE_H
#define TEST_DRIVERS_CUDA_HANDLE_H

#include "standin.h"

struct handle {
    int pid, fd;
    uint64_t inode; /* tells the file from a later one with the same number */
    uint64_t size, id;
};

/* Both fill 64 bytes at `out`. */
CUresult handle_of_memory(CUdeviceptr base, agate_memory_origin_t origin, void *out);
CUresult handle_of_file(int fd, void *out);

/* The caller closes `fd`. A process cannot open its own handle. */
CUresult handle_open_file(const struct handle *handle, int *fd);
CUresult handle_open_memory(const struct handle *handle, agate_memory_origin_t origin,
                            uintptr_t tag, CUdeviceptr *address);

CUresult duplicate_fd(int fd, int *copy);

#endif
