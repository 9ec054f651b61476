/* SPDX-License-Identifier: BSD-3-Clause */
#include "queue.h"

#include "segment.h"

#include <stdlib.h>

enum { FIRST_SIZE = 4096 };

/* One writer and one reader. When it is full the writer moves on to one twice as large, and the
 * reader frees this one once it has caught up. */
struct queue {
    alignas(CACHE_LINE) _Atomic uint64_t written;
    _Atomic uint64_t successor;
    alignas(CACHE_LINE) _Atomic uint64_t read;
    alignas(CACHE_LINE) struct record records[];
};

struct pair {
    struct extent out, in;
    uint64_t known_read; /* of `out`, so that the writer seldom touches the reader's line */
};

static struct pair *pairs;
static int *senders;
static unsigned sender_count;

static uint64_t capacity(const struct extent *extent)
{
    return (extent->size - sizeof(struct queue)) / sizeof(struct record);
}

static bool make_room(struct pair *pair, int to, uint64_t records)
{
    struct queue *queue = pair->out.memory;
    if (queue && queue->written + records - pair->known_read > capacity(&pair->out)) {
        pair->known_read = queue->read;
    }
    if (queue && queue->written + records - pair->known_read <= capacity(&pair->out)) {
        return true;
    }
    struct extent larger;
    if (!segment_alloc(queue ? 2 * pair->out.size : FIRST_SIZE, SEGMENT_NEEDED, &larger)) {
        return false;
    }
    if (queue) {
        queue->successor = larger.offset;
    } else {
        node_link(node.rank, to)->queue = larger.offset;
        node.members[to].senders++;
    }
    segment_unmap(&pair->out);
    pair->out = larger;
    pair->known_read = 0;
    return true;
}

bool queue_push(int to, struct record record)
{
    struct pair *pair = &pairs[to];
    if (!make_room(pair, to, record.ticket == WITHDRAWN ? 1 : 2)) {
        return false;
    }
    struct queue *queue = pair->out.memory;
    uint64_t written = atomic_load_explicit(&queue->written, memory_order_relaxed);
    queue->records[written % capacity(&pair->out)] = record;
    atomic_store_explicit(&queue->written, written + 1, memory_order_release);
    return true;
}

static bool connect_from(int from)
{
    uint64_t offset = node_link(from, node.rank)->queue;
    if (offset == 0) {
        return true;
    }
    if (!segment_map(offset, FIRST_SIZE, &pairs[from].in)) {
        return false;
    }
    senders[sender_count++] = from;
    return true;
}

const struct record *queue_peek(int from, bool *failed)
{
    struct extent *in = &pairs[from].in;
    *failed = !in->memory && !connect_from(from);
    while (in->memory) {
        struct queue *queue = in->memory;
        /* In this order: nothing is written once there is a successor. */
        uint64_t successor = queue->successor;
        uint64_t read = atomic_load_explicit(&queue->read, memory_order_relaxed);
        if (read != queue->written) {
            return &queue->records[read % capacity(in)];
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

void queue_pop(int from)
{
    struct queue *queue = pairs[from].in.memory;
    uint64_t read = atomic_load_explicit(&queue->read, memory_order_relaxed);
    atomic_store_explicit(&queue->read, read + 1, memory_order_release);
}

int queue_senders(const int **members)
{
    for (int from = 0; from < node.size && sender_count < node_self()->senders; from++) {
        if (!pairs[from].in.memory) {
            connect_from(from);
        }
    }
    *members = senders;
    return (int) sender_count;
}

bool queues_start(void)
{
    pairs = calloc(node.size, sizeof *pairs);
    senders = calloc(node.size, sizeof *senders);
    return pairs && senders;
}

void queues_stop(void)
{
    for (int i = 0; pairs && i < node.size; i++) {
        segment_unmap(&pairs[i].out);
        segment_unmap(&pairs[i].in);
    }
    free(pairs);
    free(senders);
    pairs = NULL;
    senders = NULL;
    sender_count = 0;
}
