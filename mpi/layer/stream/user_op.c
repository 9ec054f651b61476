/* SPDX-License-Identifier: BSD-3-Clause */
#include "user_op.h"

#include "stream.h"

#include <stdlib.h>

/* Under streams_lock. */
static struct held {
    struct held *next;
    MPI_Op op;
    size_t count;
    bool is_freed;
} * held_ops;

static struct held **link_to(MPI_Op op)
{
    struct held **link = &held_ops;
    while (*link && (*link)->op != op) {
        link = &(*link)->next;
    }
    return link;
}

bool user_op_hold(MPI_Op op)
{
    pthread_mutex_lock(&streams_lock);
    struct held **link = link_to(op);
    struct held *held = *link = *link ? *link : calloc(1, sizeof **link);
    if (held) {
        held->op = op;
        held->count++;
    }
    pthread_mutex_unlock(&streams_lock);
    return held != NULL;
}

void user_op_release(MPI_Op op)
{
    pthread_mutex_lock(&streams_lock);
    struct held **link = link_to(op), *held = *link;
    bool is_last = held && --held->count == 0;
    if (is_last) {
        *link = held->next;
    }
    pthread_mutex_unlock(&streams_lock);
    if (is_last) {
        if (held->is_freed) {
            REAL(MPI_Op_free)(&op);
        }
        free(held);
    }
}

bool user_op_free_later(MPI_Op op)
{
    pthread_mutex_lock(&streams_lock);
    struct held *held = *link_to(op);
    if (held) {
        held->is_freed = true;
    }
    pthread_mutex_unlock(&streams_lock);
    return held != NULL;
}
