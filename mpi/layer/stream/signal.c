/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/signal.h"

#include "mem/pool.h"
#include "mem/view.h"
#include "sched/sched.h"

#include <pthread.h>
#include <stdlib.h>

enum { SIGNALS_AT_ONCE = 128 };

struct signal_block {
    struct signal_block *next;
    struct block block;
};

struct signal_pool {
    struct signal_pool *next;
    agate_device_t *device;
    const struct signal *first;
    struct signal *unused;
};

/* Only the program's threads take it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct signal_pool *pools;
static struct signal_block *blocks;

static bool grow(struct signal_pool *pool)
{
    struct signal_block *added = calloc(1, sizeof *added);
    if (!added || !pool_take(&added->block, POOL_PINNED, pool->device,
                             SIGNALS_AT_ONCE * sizeof(struct signal), true)) {
        free(added);
        return false;
    }
    added->next = blocks;
    blocks = added;
    struct signal *signals = (struct signal *) added->block.memory;
    for (int i = 0; i < SIGNALS_AT_ONCE; i++) {
        signals[i] = (struct signal){.next = pool->unused};
        pool->unused = &signals[i];
    }
    pool->first = pool->first ? pool->first : signals;
    return true;
}

struct signal_pool *signal_pool_of(agate_device_t *device)
{
    pthread_mutex_lock(&lock);
    struct signal_pool *pool = pools;
    while (pool && (pool->device != device || !is_pinned(pool->first))) {
        pool = pool->next;
    }
    if (!pool && (pool = malloc(sizeof *pool))) {
        *pool = (struct signal_pool){.next = pools, .device = device};
        if (grow(pool)) {
            pools = pool;
        } else {
            free(pool);
            pool = NULL;
        }
    }
    pthread_mutex_unlock(&lock);
    return pool;
}

struct signal *signal_take(struct signal_pool *pool)
{
    pthread_mutex_lock(&lock);
    struct signal *signal = pool->unused || grow(pool) ? pool->unused : NULL;
    if (signal) {
        pool->unused = signal->next;
        /* A stream compares cyclically, so a flag that no wait has raised must not fall far behind.
         */
        flag_store(&signal->released, signal->round++);
    }
    pthread_mutex_unlock(&lock);
    return signal;
}

void signal_return(struct signal_pool *pool, struct signal *signal)
{
    pthread_mutex_lock(&lock);
    signal->next = pool->unused;
    pool->unused = signal;
    pthread_mutex_unlock(&lock);
}

void signal_pools_stop(void)
{
    for (struct signal_pool *next; pools; pools = next) {
        next = pools->next;
        free(pools);
    }
    for (struct signal_block *next; blocks; blocks = next) {
        next = blocks->next;
        pool_return(&blocks->block);
        free(blocks);
    }
}
