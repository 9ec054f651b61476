/* SPDX-License-Identifier: BSD-3-Clause */
#include "deferred.h"

#include <stdlib.h>
#include <sys/queue.h>

struct deferred {
    TAILQ_ENTRY(deferred) link;
    struct subject owner;
    int target;
    uint64_t number;
    struct transfer *transfer;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, deferred) pending = TAILQ_HEAD_INITIALIZER(pending);
static _Atomic uint64_t listed;

struct deferred *deferred_create(struct subject owner, int target)
{
    struct deferred *deferred = malloc(sizeof *deferred);
    if (deferred) {
        *deferred = (struct deferred){.owner = owner, .target = target};
    }
    return deferred;
}

void deferred_add(struct deferred *deferred, struct transfer *transfer)
{
    if (!transfer) {
        free(deferred);
        return;
    }
    deferred->transfer = transfer_retain(transfer);
    pthread_mutex_lock(&lock);
    deferred->number = listed++;
    TAILQ_INSERT_TAIL(&pending, deferred, link);
    pthread_mutex_unlock(&lock);
}

uint64_t deferred_mark(void)
{
    return listed;
}

static bool same_owner(struct subject a, struct subject b)
{
    return a.kind == b.kind && (a.kind == SUBJECT_FILE ? a.file == b.file : a.window == b.window);
}

agate_status_t deferred_complete(struct subject owner, int target, uint64_t mark)
{
    if (mark == 0) {
        return AGATE_SUCCESS;
    }
    agate_status_t result = AGATE_SUCCESS;
    /* Held throughout: a thread that finds its operation gone must find its data there. */
    pthread_mutex_lock(&lock);
    struct deferred *deferred = TAILQ_FIRST(&pending);
    while (deferred && deferred->number < mark) {
        struct deferred *next = TAILQ_NEXT(deferred, link);
        if (same_owner(deferred->owner, owner) &&
            (target == EVERY_TARGET || target == deferred->target)) {
            agate_status_t status = transfer_deliver(deferred->transfer, MPI_SUCCESS, NULL);
            result = result == AGATE_SUCCESS ? status : result;
            transfer_release(deferred->transfer);
            TAILQ_REMOVE(&pending, deferred, link);
            free(deferred);
        }
        deferred = next;
    }
    pthread_mutex_unlock(&lock);
    return result;
}
