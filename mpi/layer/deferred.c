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
    bool is_listed;
    bool has_request;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, deferred) pending = TAILQ_HEAD_INITIALIZER(pending);
static _Atomic uint64_t listed;

bool deferred_create(struct transfer *transfer, struct subject owner, int target)
{
    transfer->deferred = malloc(sizeof *transfer->deferred);
    if (transfer->deferred) {
        *transfer->deferred =
            (struct deferred){.owner = owner, .target = target, .transfer = transfer};
    }
    return transfer->deferred != NULL;
}

void deferred_list(struct transfer *transfer, bool has_request)
{
    struct deferred *deferred = transfer->deferred;
    pthread_mutex_lock(&lock);
    deferred->number = listed++;
    deferred->is_listed = true;
    deferred->has_request = has_request;
    TAILQ_INSERT_TAIL(&pending, deferred, link);
    pthread_mutex_unlock(&lock);
}

static void unlist(struct deferred *deferred)
{
    if (deferred->is_listed) {
        TAILQ_REMOVE(&pending, deferred, link);
        deferred->is_listed = false;
    }
}

void deferred_destroy(struct deferred *deferred)
{
    if (deferred) {
        pthread_mutex_lock(&lock);
        unlist(deferred);
        pthread_mutex_unlock(&lock);
        free(deferred);
    }
}

uint64_t deferred_mark(void)
{
    return listed;
}

static bool same_owner(struct subject a, struct subject b)
{
    return a.kind == b.kind && (a.kind == SUBJECT_FILE ? a.file == b.file : a.window == b.window);
}

struct transfer *deferred_on_file(struct subject file)
{
    pthread_mutex_lock(&lock);
    const struct deferred *deferred = TAILQ_FIRST(&pending);
    while (deferred && !same_owner(deferred->owner, file)) {
        deferred = TAILQ_NEXT(deferred, link);
    }
    struct transfer *transfer = deferred ? deferred->transfer : NULL;
    pthread_mutex_unlock(&lock);
    return transfer;
}

agate_status_t deferred_complete(struct subject owner, int target, uint64_t mark)
{
    if (mark == 0) {
        return AGATE_SUCCESS;
    }
    agate_status_t result = AGATE_SUCCESS;
    struct transfer *finished = NULL;
    /* Held throughout: a thread that finds its operation gone must find its data there. */
    pthread_mutex_lock(&lock);
    struct deferred *deferred = TAILQ_FIRST(&pending);
    while (deferred && deferred->number < mark) {
        struct deferred *next = TAILQ_NEXT(deferred, link);
        if (same_owner(deferred->owner, owner) &&
            (target == EVERY_TARGET || target == deferred->target)) {
            agate_status_t status = transfer_deliver_early(deferred->transfer, MPI_SUCCESS, NULL);
            result = result == AGATE_SUCCESS ? status : result;
            unlist(deferred);
            if (!deferred->has_request) {
                deferred->transfer->next = finished;
                finished = deferred->transfer;
            }
        }
        deferred = next;
    }
    pthread_mutex_unlock(&lock);
    transfers_destroy(finished);
    return result;
}
