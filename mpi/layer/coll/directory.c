/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/directory.h"

#include "base/backoff.h"
#include "mem/view.h"

#include <string.h>

/* Small records share a chunk, and a larger one is a chunk by itself. */
enum { CHUNK_ORDER = 14, ORDERS = 32, BUCKETS = 256, NO_DIRECTORY = 1 };

struct directory {
    atomic_int holder; /* of the lock: a member plus one */
    uint64_t spare[ORDERS];
    uint64_t forming[BUCKETS]; /* the records that some rank has yet to find */

    /* Ranks that come later must be refused too, although there may be memory by then. So each
     * refused rank adds a share here, such that the shares of one communicator sum to zero. No
     * record is made until all have been added. */
    uint64_t refusals;
};

static size_t chunk_size(int order)
{
    return (size_t) 1 << MAX(order, CHUNK_ORDER);
}

static struct record *record_at(uint64_t place)
{
    size_t size = chunk_size((int) (place % ORDERS));
    uint64_t offset = place - place % ORDERS;
    char *chunk = view_of(offset - offset % size, size, NULL);
    return chunk ? (struct record *) (chunk + offset % size) : NULL;
}

static uint64_t directory_offset(void)
{
    _Atomic uint64_t *root = &node.table->directory;
    if (*root == 0) {
        struct extent extent = {0};
        bool made = segment_alloc(sizeof(struct directory), SEGMENT_NEEDED, &extent);
        if (atomic_compare_exchange_strong(root, &(uint64_t){0},
                                           made ? extent.offset : NO_DIRECTORY)) {
            segment_unmap(&extent);
        } else {
            segment_free(&extent);
        }
    }
    return *root;
}

/* NULL if it cannot be mapped, or a member died with the lock. */
static struct directory *lock_directory(void)
{
    struct directory *directory = view_of(directory_offset(), sizeof *directory, NULL);
    struct backoff backoff = {0};
    int holder = 0;
    while (directory && !atomic_compare_exchange_weak(&directory->holder, &holder, node.self + 1)) {
        if (backoff_pause(&backoff) && holder > 0 && node_check_death(holder - 1)) {
            return NULL;
        }
        holder = 0;
    }
    return directory;
}

static void add_chunk(struct directory *directory, int order)
{
    uint64_t chunk = view_alloc(chunk_size(order), SEGMENT_OPTIONAL);
    for (uint64_t place = chunk + order; chunk != 0 && place < chunk + chunk_size(order);
         place += 1U << order) {
        record_at(place)->next = directory->spare[order];
        directory->spare[order] = place;
    }
}

/* Makes a record at the end of a list. */
static struct record *append(struct directory *directory, uint64_t *end, uint64_t name, int count)
{
    int order = 0;
    while ((size_t) 1 << order < sizeof(struct record) + count * sizeof(struct control_block)) {
        order++;
    }
    if (directory->spare[order] == 0) {
        add_chunk(directory, order);
    }
    uint64_t place = directory->spare[order];
    struct record *record = place != 0 ? record_at(place) : NULL;
    if (record) {
        directory->spare[order] = record->next;
        *record = (struct record){name, place, .awaited = count, .users = count};
        memset(record->blocks, 0, count * sizeof *record->blocks);
        *end = place;
    }
    return record;
}

static enum entry enter(struct directory *directory, uint64_t name, int local_rank, int count,
                        struct record **found)
{
    struct record *record = NULL;
    uint64_t *link = &directory->forming[name % BUCKETS];
    for (; *link != 0; link = &record->next) {
        record = record_at(*link);
        if (!record) {
            return ENTRY_FAILED;
        }
        if (record->name == name) {
            break;
        }
    }
    if (*link == 0) {
        record = directory->refusals == 0 ? append(directory, link, name, count) : NULL;
    }
    if (!record) {
        directory->refusals += local_rank == 0 ? name * (count - 1) : -name;
        return ENTRY_REFUSED;
    }
    if (--record->awaited == 0) {
        *link = record->next;
    }
    *found = record;
    return ENTRY_GRANTED;
}

enum entry directory_enter(uint64_t name, int local_rank, int count, struct record **record)
{
    if (directory_offset() == NO_DIRECTORY) {
        return ENTRY_REFUSED;
    }
    struct directory *directory = lock_directory();
    if (!directory) {
        return ENTRY_FAILED;
    }
    enum entry entry = enter(directory, name, local_rank, count, record);
    directory->holder = 0;
    return entry;
}

void directory_leave(struct record *record)
{
    struct directory *directory = --record->users == 0 ? lock_directory() : NULL;
    if (directory) {
        record->next = directory->spare[record->place % ORDERS];
        directory->spare[record->place % ORDERS] = record->place;
        directory->holder = 0;
    }
}
