/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/signal.h"

#include "mem/pool.h"

#include <stdlib.h>

enum { SIGNALS_AT_ONCE = 128, STATES_SIZE = SIGNALS_AT_ONCE * AGATE_ENDPOINT_STATE_SIZE };

struct signal_block {
    struct signal_block *next;
    struct block signals, states;
};

static bool take_states(struct block *states, enum pool_kind kind, agate_device_t *device)
{
    if (pool_take(states, kind, device, STATES_SIZE, true) && !block_clear(states, STATES_SIZE)) {
        pool_return(states);
    }
    return states->memory;
}

/* On a full device, kernels keep their state across the bus. */
static bool grow(struct signal_pool *pool)
{
    struct signal_block *added = calloc(1, sizeof *added);
    if (!added) {
        return false;
    }
    if (!pool_take(&added->signals, POOL_PINNED, pool->device,
                   SIGNALS_AT_ONCE * sizeof(struct signal), true) ||
        (pool->has_states && !take_states(&added->states, POOL_DEVICE, pool->device) &&
         !take_states(&added->states, POOL_PINNED, pool->device))) {
        pool_return(&added->signals);
        free(added);
        return false;
    }
    added->next = pool->blocks;
    pool->blocks = added;
    struct signal *signals = (struct signal *) added->signals.memory;
    for (size_t i = 0; i < SIGNALS_AT_ONCE; i++) {
        char *state =
            pool->has_states ? added->states.memory + i * AGATE_ENDPOINT_STATE_SIZE : NULL;
        signals[i] = (struct signal){.state = state, .next = pool->unused};
        pool->unused = &signals[i];
    }
    return true;
}

struct signal *signal_take(struct signal_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    struct signal *signal = pool->unused || grow(pool) ? pool->unused : NULL;
    if (signal) {
        pool->unused = signal->next;
        signal->reached = signal->released = 0;
    }
    pthread_mutex_unlock(&pool->lock);
    return signal;
}

void signal_return(struct signal_pool *pool, struct signal *signal)
{
    pthread_mutex_lock(&pool->lock);
    signal->next = pool->unused;
    pool->unused = signal;
    pthread_mutex_unlock(&pool->lock);
}

void signal_pool_empty(struct signal_pool *pool)
{
    for (struct signal_block *next; pool->blocks; pool->blocks = next) {
        next = pool->blocks->next;
        pool_return(&pool->blocks->signals);
        pool_return(&pool->blocks->states);
        free(pool->blocks);
    }
    pool->unused = NULL;
}
