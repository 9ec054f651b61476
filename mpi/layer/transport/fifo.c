/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/fifo.h"

#include "boot/node.h"
#include "mem/segment.h"

#include <stdalign.h>

enum { FIRST_SIZE = 4096 };

/* One writer and one reader. When it is full the writer moves on to one twice as large, and the
 * reader frees this one once it has caught up. */
struct fifo {
    alignas(CACHE_LINE) _Atomic uint64_t written;
    _Atomic uint64_t successor;
    uint64_t next_new; /* in the reader's list of those that it has yet to map */
    int writer;
    alignas(CACHE_LINE) _Atomic uint64_t read;
    alignas(CACHE_LINE) struct header headers[];
};

static struct pair {
    struct extent out, in;
    uint64_t known_read; /* of `out`, so that the writer seldom touches the reader's line */
} pairs[MAX_MEMBERS];

static int senders[MAX_MEMBERS];
static int sender_count;
static atomic_bool has_senders;
static uint64_t unmapped; /* the rest of a list that was taken from `new_fifo` */

static uint64_t capacity(const struct extent *extent)
{
    return (extent->size - sizeof(struct fifo)) / sizeof(struct header);
}

static void announce(const struct extent *extent, int to)
{
    struct fifo *fifo = extent->memory;
    _Atomic uint64_t *list = &node_member(to)->new_fifo;
    fifo->writer = node.self;
    for (uint64_t first = *list;
         fifo->next_new = first, !atomic_compare_exchange_weak(list, &first, extent->offset);) {
    }
}

static bool make_room(struct pair *pair, int to, uint64_t headers)
{
    struct fifo *fifo = pair->out.memory;
    if (fifo && fifo->written + headers - pair->known_read > capacity(&pair->out)) {
        pair->known_read = fifo->read;
    }
    if (fifo && fifo->written + headers - pair->known_read <= capacity(&pair->out)) {
        return true;
    }
    struct extent larger;
    if (!segment_alloc(fifo ? 2 * pair->out.size : FIRST_SIZE, SEGMENT_NEEDED, &larger)) {
        return false;
    }
    if (fifo) {
        fifo->successor = larger.offset;
    } else {
        announce(&larger, to);
    }
    segment_unmap(&pair->out);
    pair->out = larger;
    pair->known_read = 0;
    return true;
}

bool fifo_push(int to, struct header header)
{
    struct pair *pair = &pairs[to];
    if (!make_room(pair, to, header.slot == HEADER_WITHDRAWN ? 1 : 2)) {
        return false;
    }
    struct fifo *fifo = pair->out.memory;
    uint64_t written = atomic_load_explicit(&fifo->written, memory_order_relaxed);
    fifo->headers[written % capacity(&pair->out)] = header;
    atomic_store_explicit(&fifo->written, written + 1, memory_order_release);
    return true;
}

/* Returns false if some are left, for lack of memory. */
static bool map_new(void)
{
    while (unmapped != 0 || node_self()->new_fifo != 0) {
        has_senders = true;
        unmapped = unmapped != 0 ? unmapped : atomic_exchange(&node_self()->new_fifo, 0);
        struct extent extent;
        if (!segment_map(unmapped, FIRST_SIZE, &extent)) {
            return false;
        }
        const struct fifo *fifo = extent.memory;
        pairs[fifo->writer].in = extent;
        senders[sender_count++] = fifo->writer;
        unmapped = fifo->next_new;
    }
    return true;
}

const struct header *fifo_peek(int from, bool *failed)
{
    struct extent *in = &pairs[from].in;
    *failed = !in->memory && !map_new() && !in->memory;
    while (in->memory) {
        struct fifo *fifo = in->memory;
        /* In this order: nothing is written once there is a successor. */
        uint64_t successor = fifo->successor;
        uint64_t read = atomic_load_explicit(&fifo->read, memory_order_relaxed);
        if (read != fifo->written) {
            return &fifo->headers[read % capacity(in)];
        }
        struct extent larger;
        if (successor == 0 || !segment_map(successor, 2 * in->size, &larger)) {
            *failed = successor != 0;
            break;
        }
        segment_free(in);
        *in = larger;
    }
    return NULL;
}

void fifo_pop(int from)
{
    struct fifo *fifo = pairs[from].in.memory;
    uint64_t read = atomic_load_explicit(&fifo->read, memory_order_relaxed);
    atomic_store_explicit(&fifo->read, read + 1, memory_order_release);
}

int fifo_senders(const int **members)
{
    map_new();
    *members = senders;
    return sender_count;
}

bool fifos_exist(void)
{
    return node.table && (node_self()->new_fifo != 0 || has_senders);
}

void fifos_stop(void)
{
    for (int member = 0; member < node_count(); member++) {
        segment_unmap(&pairs[member].out);
        segment_unmap(&pairs[member].in);
    }
    sender_count = 0;
    has_senders = false;
}
