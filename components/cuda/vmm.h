/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that is mapped into a reserved range. It belongs to no context, and none need be current.
 */
#ifndef CUDA_VMM_H
#define CUDA_VMM_H

#include "ops.h"

#define BY_FD CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

agate_status_t vmm_export(int ordinal, void *base, int *fd);

/* Maps the tokens' allocations, `size` bytes in all, back to back. */
agate_status_t vmm_import(int ordinal, const agate_share_token_t *tokens, size_t count, size_t size,
                          CUdeviceptr *address);

/* Gives up a reserved range, of which the first `mapped` bytes are mapped. */
void vmm_unmap(CUdeviceptr address, size_t mapped, size_t reserved);

#endif
