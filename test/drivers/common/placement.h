/* SPDX-License-Identifier: BSD-3-Clause */
/* Which of a machine's GPUs a process sees, and whose memory it can map. GPUs are numbered in the
 * same way for every process, and ordinals by what one process sees.
 *
 * STANDIN_PER_RANK  gives each rank of an MPI job the GPU that has the number of its local rank:
 *                   "ordered": it sees all GPUs, in their order
 *                   "first":   it sees all, and its own is device 0
 *                   "only":    it sees no other, as with CUDA_VISIBLE_DEVICES=$LOCAL_RANK
 * STANDIN_PEERS     "all" (the default): any GPU maps any other's memory
 *                   "legacy": a hidden GPU's memory is mapped only by the legacy IPC calls
 *                   "none":   no GPU has access to another
 * STANDIN_MACHINE   a number that goes into the UUIDs, to keep one test's GPUs from another's */
#ifndef TEST_DRIVERS_COMMON_PLACEMENT_H
#define TEST_DRIVERS_COMMON_PLACEMENT_H

#include <stdbool.h>
#include <stdint.h>

enum { PLACEMENT_HIDDEN = -1 };

/* Returns how many of the GPUs this process sees. */
int placement_start(int gpu_count);

/* After that, narrows them to the list in a variable such as CUDA_VISIBLE_DEVICES, which ends at
 * its first bad entry. It takes STANDIN_HEEDS_VISIBLE=1, since an inherited list is for real GPUs.
 */
int placement_restrict(const char *variable);

int placement_gpu(int ordinal);

/* PLACEMENT_HIDDEN for a GPU that this process does not see. */
int placement_ordinal(int gpu);

/* Tells a device from every other, on this machine or another. */
uint64_t placement_serial(int ordinal);

/* Whether this rank has a GPU of its own, and it is not this one. */
bool placement_is_foreign(int ordinal);

enum placement_way { PLACEMENT_LEGACY, PLACEMENT_BY_DESCRIPTOR };

bool placement_reaches(int ordinal, int gpu, enum placement_way way);

#endif
