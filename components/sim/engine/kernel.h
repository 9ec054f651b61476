/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the kernels' bodies, with every access checked. Include it before them. */
#ifndef SIM_ENGINE_KERNEL_H
#define SIM_ENGINE_KERNEL_H

#include "internal.h"

void *kernel_access(uint64_t address, uint64_t size);
#define AGATE_KERNEL_ADDRESS(address, size) kernel_access(address, size)
#define AGATE_KERNEL_WORD(address, size)                                                           \
    kernel_access((address) % (size) == 0 ? (address) : 0, size)

/* For a work's step. A bad access ends `body`, and breaks the context. */
bool kernel_run(bool (*body)(void *args), void *args);

/* Counts a launch, and queues it. `stream` may be NULL, for a bad handle. */
sim_result_t submit(struct stream *stream, bool (*step)(void *), const void *args, size_t size);

#endif
