/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/hold.h"

#include "base/layer.h"
#include "util/hash.h"

#include <pthread.h>
#include <stdlib.h>

struct hold {
    struct hash_node by_handle;
    size_t holders;
    size_t frees; /* MPI_Type_get_contents may give a handle that the program has already */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct hash_table types, ops;

static bool add(struct hash_table *table, uintptr_t handle)
{
    pthread_mutex_lock(&lock);
    struct hold *hold = (struct hold *) hash_find(table, handle);
    if (!hold && (hold = calloc(1, sizeof *hold))) {
        hash_insert(table, &hold->by_handle, handle);
    }
    if (hold) {
        hold->holders++;
    }
    pthread_mutex_unlock(&lock);
    return hold != NULL;
}

/* Returns how many frees are now due. */
static size_t release(struct hash_table *table, uintptr_t handle)
{
    size_t frees = 0;
    pthread_mutex_lock(&lock);
    struct hold *hold = (struct hold *) hash_find(table, handle);
    if (hold && --hold->holders == 0) {
        frees = hold->frees;
        hash_remove(table, &hold->by_handle);
        free(hold);
    }
    pthread_mutex_unlock(&lock);
    return layer.active ? frees : 0;
}

static bool put_off_free(struct hash_table *table, uintptr_t handle)
{
    pthread_mutex_lock(&lock);
    struct hold *hold = (struct hold *) hash_find(table, handle);
    if (hold) {
        hold->frees++;
    }
    pthread_mutex_unlock(&lock);
    return hold != NULL;
}

bool hold_type(MPI_Datatype type)
{
    return add(&types, (uintptr_t) type);
}

bool hold_op(MPI_Op op)
{
    return add(&ops, (uintptr_t) op);
}

void hold_release_type(MPI_Datatype type)
{
    for (size_t due = release(&types, (uintptr_t) type); due > 0; due--) {
        REAL(MPI_Type_free)(&(MPI_Datatype){type});
    }
}

void hold_release_op(MPI_Op op)
{
    if (release(&ops, (uintptr_t) op) > 0) {
        REAL(MPI_Op_free)(&op);
    }
}

int hold_free_type(MPI_Datatype *type)
{
    if (!type || !put_off_free(&types, (uintptr_t) *type)) {
        return REAL(MPI_Type_free)(type);
    }
    *type = MPI_DATATYPE_NULL;
    return MPI_SUCCESS;
}

int hold_free_op(MPI_Op *op)
{
    if (!op || !put_off_free(&ops, (uintptr_t) *op)) {
        return REAL(MPI_Op_free)(op);
    }
    *op = MPI_OP_NULL;
    return MPI_SUCCESS;
}

void holds_stop(void)
{
    hash_free_all(&types);
    hash_free_all(&ops);
}
