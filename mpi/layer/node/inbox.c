/* SPDX-License-Identifier: BSD-3-Clause */
#include "inbox.h"

#include "pin.h"
#include "segment.h"

#include <pthread.h>
#include <stdlib.h>

struct view {
    _Atomic(void *) memory; /* the extent's, for reading without the lock */
    struct extent extent;
};

struct inbox {
    struct view outbox, ring;
    struct pin pin;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct inbox *inboxes;

static void *look_at(struct view *view, uint64_t offset, size_t size)
{
    pthread_mutex_lock(&lock);
    if (!view->memory && segment_map(offset, size, &view->extent)) {
        view->memory = view->extent.memory;
    }
    pthread_mutex_unlock(&lock);
    return view->memory;
}

static struct outbox *outbox_of(int member)
{
    struct outbox *outbox = inboxes[member].outbox.memory;
    struct extent header;
    if (!outbox && segment_map(node.members[member].outbox, sizeof *outbox, &header)) {
        size_t size = ((const struct outbox *) header.memory)->size;
        outbox = look_at(&inboxes[member].outbox, header.offset, size);
        segment_unmap(&header);
    }
    return outbox;
}

struct ticket *inbox_ticket(int member, int index)
{
    struct outbox *outbox = outbox_of(member);
    return outbox ? &outbox->tickets[index] : NULL;
}

const char *inbox_ring(int member, agate_device_t *device)
{
    struct inbox *inbox = &inboxes[member];
    const struct outbox *outbox = inbox->outbox.memory;
    void *ring = inbox->ring.memory;
    if (!ring) {
        ring = look_at(&inbox->ring, outbox->ring, outbox->ring_size);
    }
    if (ring && device) {
        pin_refresh(&inbox->pin, device, ring, inbox->ring.extent.size);
    }
    return ring;
}

bool inboxes_start(void)
{
    inboxes = calloc(node.size, sizeof *inboxes);
    return inboxes != NULL;
}

void inboxes_stop(void)
{
    for (int i = 0; inboxes && i < node.size; i++) {
        pin_release(&inboxes[i].pin);
        segment_unmap(&inboxes[i].ring.extent);
        segment_unmap(&inboxes[i].outbox.extent);
    }
    free(inboxes);
    inboxes = NULL;
}
