/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef TEST_DRIVERS_CUDA_POOL_H
#define TEST_DRIVERS_CUDA_POOL_H

#include "standin.h"

CUresult pool_free_imported(const struct sim_region *region);

#endif
