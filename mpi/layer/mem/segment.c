/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/segment.h"

#include "base/layer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

struct header {
    _Atomic uint64_t end; /* the first offset that was never used */
    alignas(256) char root[];
};

/* A range of the file that this process has freed. Its size is a power of two. */
struct hole {
    struct hole *next;
    uint64_t offset;
};

static int file = -1;
static size_t page_size;
static struct extent header;
static atomic_size_t counted;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct hole *holes[sizeof(size_t) * CHAR_BIT]; /* by the logarithm of their size */

static size_t whole_pages(size_t size)
{
    return (size + page_size - 1) / page_size * page_size;
}

/* The file is sparse, so rounding a range up costs no memory. */
static int order_of(size_t size)
{
    return (int) (sizeof(long) * CHAR_BIT) - __builtin_clzl(whole_pages(size) - 1);
}

static uint64_t take_offset(int order)
{
    pthread_mutex_lock(&lock);
    struct hole *hole = holes[order];
    holes[order] = hole ? hole->next : NULL;
    pthread_mutex_unlock(&lock);
    uint64_t size = UINT64_C(1) << order, offset = hole ? hole->offset : 0;
    free(hole);

    _Atomic uint64_t *end = &((struct header *) header.memory)->end;
    for (uint64_t before = *end; offset == 0;) {
        uint64_t aligned = (before + size - 1) & -size;
        offset = atomic_compare_exchange_weak(end, &before, aligned + size) ? aligned : 0;
    }
    return offset;
}

static void return_offset(uint64_t offset, int order)
{
    struct hole *hole = malloc(sizeof *hole);
    if (hole) {
        pthread_mutex_lock(&lock);
        *hole = (struct hole){holes[order], offset};
        holes[order] = hole;
        pthread_mutex_unlock(&lock);
    }
}

static bool commit(uint64_t offset, size_t size)
{
    /* Past this limit the kernel would end the process, not just refuse. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || offset + size > limit.rlim_cur) {
        return false;
    }
    return TEMP_FAILURE_RETRY(fallocate(file, 0, (off_t) offset, (off_t) size)) == 0;
}

bool segment_map(uint64_t offset, size_t size, struct extent *extent)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, (off_t) offset);
    if (memory == MAP_FAILED) {
        return false;
    }
    madvise(memory, size,
            MADV_DONTFORK); /* or a child would keep the memory of a job that is over */
    *extent = (struct extent){.offset = offset, .size = size, .memory = memory};
    return true;
}

void segment_unmap(struct extent *extent)
{
    if (extent->memory) {
        munmap(extent->memory, extent->size);
    }
    *extent = (struct extent){0};
}

bool segment_alloc(size_t size, enum segment_need need, struct extent *extent)
{
    if (file < 0) {
        return false;
    }
    struct extent made = {.size = size, .counted = need == SEGMENT_OPTIONAL};
    size_t pages = whole_pages(size);
    if (!made.counted || atomic_fetch_add(&counted, pages) + pages <= layer.shared_limit) {
        made.offset = take_offset(order_of(size));
        if (commit(made.offset, pages) && segment_map(made.offset, size, extent)) {
            extent->counted = made.counted;
            return true;
        }
    }
    segment_free(&made);
    return false;
}

void segment_free(struct extent *extent)
{
    /* Only a range that was emptied reads as zero again. */
    if (extent->offset != 0 &&
        fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t) extent->offset,
                  (off_t) whole_pages(extent->size)) == 0) {
        return_offset(extent->offset, order_of(extent->size));
    }
    if (extent->counted) {
        counted -= whole_pages(extent->size);
    }
    segment_unmap(extent);
}

size_t segment_resident(void)
{
    struct stat status;
    return file >= 0 && fstat(file, &status) == 0 ? (size_t) status.st_blocks * S_BLKSIZE : 0;
}

/* A record lock: unlike a process id it means the same in every container, and is not reused. */
static struct flock lock_at(int index)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = index, .l_len = 1};
}

bool segment_hold_lock(int index)
{
    struct flock range = lock_at(index);
    return fcntl(file, F_SETLK, &range) == 0;
}

bool segment_lock_is_held(int index)
{
    struct flock range = lock_at(index);
    return fcntl(file, F_GETLK, &range) != 0 || range.l_type != F_UNLCK;
}

/* The root is large and mostly unused, so its pages are left to be made as they are touched. */
void *segment_open(int fd, size_t root_size)
{
    page_size = (size_t) sysconf(_SC_PAGESIZE);
    size_t size = whole_pages(sizeof(struct header) + root_size);
    bool is_new = fd < 0;
    file = is_new ? memfd_create("agate-node", MFD_CLOEXEC) : fd;
    if (file < 0 ||
        (is_new &&
         (fchmod(file, S_IRUSR | S_IWUSR) != 0 || !commit(size - page_size, page_size))) ||
        !segment_map(0, size, &header)) {
        segment_close();
        return NULL;
    }
    struct header *start = header.memory;
    if (is_new) {
        atomic_init(&start->end, size);
    }
    return start->root;
}

int segment_fd(void)
{
    return file;
}

void segment_disown(void)
{
    if (file >= 0) {
        close(file);
    }
    file = -1;
}

void segment_close(void)
{
    segment_unmap(&header);
    segment_disown();
    counted = 0;
    for (size_t order = 0; order < sizeof holes / sizeof(struct hole *); order++) {
        for (struct hole *next; holes[order]; holes[order] = next) {
            next = holes[order]->next;
            free(holes[order]);
        }
    }
}
