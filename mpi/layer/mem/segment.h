/* SPDX-License-Identifier: BSD-3-Clause */
/* Host memory that the ranks of a node share. It is all one nameless file, so it does not count
 * against /dev/shm, only those ranks can reach it, and it goes with the last of them however that
 * one ends. Any rank allocates; any other maps what it is told the offset of. */
#ifndef AGATE_MPI_MEM_SEGMENT_H
#define AGATE_MPI_MEM_SEGMENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed one is empty, and may be freed or unmapped. */
struct extent {
    uint64_t offset; /* the same for every rank, and never 0 */
    size_t size;
    void *memory;
    bool counted; /* against mpi_shared_limit */
};

enum segment_need {
    SEGMENT_OPTIONAL, /* there is a slower way: refused past mpi_shared_limit */
    SEGMENT_NEEDED
};

/* Gives zeroed memory that is really there, so touching it cannot raise SIGBUS. If `size` is a
 * power of two, the offset is a multiple of it. */
bool segment_alloc(size_t size, enum segment_need need, struct extent *extent);

/* Gives the memory back, whoever allocated it. No rank may have it mapped afterwards. */
void segment_free(struct extent *extent);

bool segment_map(uint64_t offset, size_t size, struct extent *extent);
void segment_unmap(struct extent *extent);

/* The bytes that the whole node holds now. */
size_t segment_resident(void);

/* Each rank holds a lock of its own, which the kernel takes away when the process ends. */
bool segment_hold_lock(int index);
bool segment_lock_is_held(int index);

/* With -1, makes the file. Takes `fd` over, and returns the `root_size` bytes that every rank sees
 * at the start, or NULL. */
void *segment_open(int fd, size_t root_size);
int segment_fd(void);
void segment_close(void);

/* In a forked child, which has none of the mappings. */
void segment_disown(void);

#endif
