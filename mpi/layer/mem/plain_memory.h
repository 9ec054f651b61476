/* SPDX-License-Identifier: BSD-3-Clause */
/* Host memory that is known as such without asking a driver, whose answer costs a quarter of a
 * short message's latency and takes a lock that all threads share. */
#ifndef AGATE_MPI_MEM_PLAIN_MEMORY_H
#define AGATE_MPI_MEM_PLAIN_MEMORY_H

#include <stdbool.h>

/* Whether the address is in the program's static data, the heap below the break, or the calling
 * thread's stack. Memory from mmap() may be a device's tomorrow, so it is never vouched for. */
bool is_plain_memory(const void *address);

#endif
