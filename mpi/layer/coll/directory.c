/* SPDX-License-Identifier: BSD-3-Clause */
#include "directory.h"

#include "../node/segment.h"
#include "../node/wait.h"
#include "shared.h"

#include <string.h>

/* A link is the offset of a chunk, which is that of a page, plus the number of a record in it. */
enum { CHUNK_RECORDS = 64, BUCKETS = 256, NO_DIRECTORY = 1 };

struct directory {
    atomic_int holder; /* of the lock: a member plus one */
    uint64_t spare;
    uint64_t forming[BUCKETS]; /* the records that some rank has yet to find */

    /* Ranks that come later must be refused too, although there may be memory by then. So the
     * ranks of a communicator add up to zero here, and until they have, no record is made. */
    uint64_t refusals;
};

static size_t record_size(void)
{
    return sizeof(struct record) + node.size * sizeof(struct seat);
}

static struct record *record_at(uint64_t link)
{
    size_t index = link % CHUNK_RECORDS;
    char *chunk = shared_at(link - index, CHUNK_RECORDS * record_size());
    return chunk ? (struct record *) (chunk + index * record_size()) : NULL;
}

static uint64_t directory_offset(void)
{
    _Atomic uint64_t *root = &node.members[0].directory;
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
    struct directory *directory = shared_at(directory_offset(), sizeof *directory);
    struct wait wait = {0};
    int holder = 0;
    while (directory && !atomic_compare_exchange_weak(&directory->holder, &holder, node.rank + 1)) {
        if (wait_pause(&wait) && holder > 0 && node_peer_died(holder - 1)) {
            return NULL;
        }
        holder = 0;
    }
    return directory;
}

static void add_chunk(struct directory *directory)
{
    struct extent extent;
    if (!segment_alloc(CHUNK_RECORDS * record_size(), SEGMENT_OPTIONAL, &extent)) {
        return;
    }
    for (size_t i = 0; i < CHUNK_RECORDS; i++) {
        struct record *record = (struct record *) ((char *) extent.memory + i * record_size());
        record->link = extent.offset + i;
        record->next = directory->spare;
        directory->spare = record->link;
    }
    segment_unmap(&extent);
}

/* Makes a record at the end of a list. */
static struct record *append(struct directory *directory, uint64_t *end, uint64_t name, int count)
{
    if (directory->spare == 0) {
        add_chunk(directory);
    }
    struct record *record = directory->spare != 0 ? record_at(directory->spare) : NULL;
    if (record) {
        directory->spare = record->next;
        *record = (struct record){name, record->link, .awaited = count, .users = count};
        memset(record->seats, 0, count * sizeof *record->seats);
        *end = record->link;
    }
    return record;
}

static enum entry enter(struct directory *directory, uint64_t name, int seat, int count,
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
        directory->refusals += seat == 0 ? name * (count - 1) : -name;
        return ENTRY_REFUSED;
    }
    if (--record->awaited == 0) {
        *link = record->next;
    }
    *found = record;
    return ENTRY_GRANTED;
}

enum entry directory_enter(uint64_t name, int seat, int count, struct record **record)
{
    if (directory_offset() == NO_DIRECTORY) {
        return ENTRY_REFUSED;
    }
    struct directory *directory = lock_directory();
    if (!directory) {
        return ENTRY_FAILED;
    }
    enum entry entry = enter(directory, name, seat, count, record);
    directory->holder = 0;
    return entry;
}

void directory_leave(struct record *record)
{
    struct directory *directory = --record->users == 0 ? lock_directory() : NULL;
    if (directory) {
        record->next = directory->spare;
        directory->spare = record->link;
        directory->holder = 0;
    }
}
