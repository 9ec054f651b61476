/* SPDX-License-Identifier: BSD-3-Clause */
/* The handles of shared memory, for the legacy calls and for pools. */
#ifndef TEST_DRIVERS_CUDA_HANDLE_H
#define TEST_DRIVERS_CUDA_HANDLE_H

#include "standin.h"

#include "test/drivers/common/file_handle.h"

/* Fills 64 bytes at `out`. */
CUresult handle_of_memory(CUdeviceptr base, agate_memory_origin_t origin, void *out);
CUresult handle_open_memory(struct lent_file handle, agate_memory_origin_t origin, uintptr_t tag,
                            CUdeviceptr *address);

CUresult duplicate_fd(int fd, int *copy);

#endif
