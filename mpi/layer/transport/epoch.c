/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/epoch.h"

#include "core/progress.h"

#include <pthread.h>

/* An entry stays listed while any thread is storing its output, so a thread that finds its
 * operation gone finds its data there. The list holds a reference. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, epoch_entry) pending = TAILQ_HEAD_INITIALIZER(pending);
static _Atomic uint64_t added;

static struct staging *staging_of(struct epoch_entry *entry)
{
    return CONTAINER_OF(entry, struct staging, epoch);
}

void epoch_add(struct call *call, int target)
{
    if (!call->staging || call->error != MPI_SUCCESS) {
        return;
    }
    call->staging->references++;
    pthread_mutex_lock(&lock);
    call->staging->epoch = (struct epoch_entry){.owner = call->subject,
                                                .target = target,
                                                .number = added++,
                                                .is_used = true,
                                                .is_listed = true};
    TAILQ_INSERT_TAIL(&pending, &call->staging->epoch, link);
    pthread_mutex_unlock(&lock);
}

void epoch_remove(struct staging *staging)
{
    pthread_mutex_lock(&lock);
    bool is_removed = staging->epoch.is_listed && staging->epoch.users == 0;
    if (is_removed) {
        TAILQ_REMOVE(&pending, &staging->epoch, link);
        staging->epoch.is_listed = false;
    }
    pthread_mutex_unlock(&lock);
    staging_release(is_removed ? staging : NULL);
}

uint64_t epoch_mark(void)
{
    return added;
}

static struct epoch_entry *next_from(struct epoch_entry *entry, struct subject owner, int target,
                                     uint64_t mark)
{
    for (; entry && entry->number < mark; entry = TAILQ_NEXT(entry, link)) {
        bool is_owners = entry->owner.kind == owner.kind &&
                         (owner.kind == SUBJECT_FILE ? entry->owner.file == owner.file
                                                     : entry->owner.window == owner.window);
        if (is_owners && (target == EVERY_TARGET || target == entry->target)) {
            entry->users++;
            return entry;
        }
    }
    return NULL;
}

struct staging *epoch_on_file(struct subject file)
{
    pthread_mutex_lock(&lock);
    struct epoch_entry *entry = next_from(TAILQ_FIRST(&pending), file, EVERY_TARGET, UINT64_MAX);
    if (entry) {
        entry->users--;
    }
    pthread_mutex_unlock(&lock);
    return entry ? staging_of(entry) : NULL;
}

void epoch_complete(struct call *call, struct subject owner, int target, uint64_t mark)
{
    if (mark == 0) {
        return;
    }
    struct failure failure = {0};
    pthread_mutex_lock(&lock);
    struct epoch_entry *entry = next_from(TAILQ_FIRST(&pending), owner, target, mark);
    pthread_mutex_unlock(&lock);
    while (entry) {
        struct staging *staging = staging_of(entry);
        for (struct backoff backoff = {0}; !staging_finish(staging, MPI_SUCCESS, NULL, &failure);) {
            progress_step(&backoff);
        }
        pthread_mutex_lock(&lock);
        struct epoch_entry *next = next_from(TAILQ_NEXT(entry, link), owner, target, mark);
        bool is_last_user = --entry->users == 0;
        if (is_last_user) {
            TAILQ_REMOVE(&pending, entry, link);
            entry->is_listed = false;
        }
        pthread_mutex_unlock(&lock);
        staging_release(is_last_user ? staging : NULL);
        entry = next;
    }
    call_take_failure(call, &failure);
}

void epochs_stop(void)
{
    for (struct epoch_entry *entry; (entry = TAILQ_FIRST(&pending));) {
        TAILQ_REMOVE(&pending, entry, link);
        staging_release(staging_of(entry));
    }
}
