/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/handle.h"

#include "core/engine.h"

#include <stdlib.h>

enum { MOST_SPARES = 4096 };

atomic_size_t handles_in_use;
atomic_uint handles_generation;

/* Under the engine's lock. Spare handles stay in the table. */
static struct hash_table table;
static struct handle *spares;
static size_t spare_count;

#ifdef MPICH_ABI
/* MPICH has room for only so many requests, so a handle takes none. The values that follow the null
 * one are invalid there. */
enum { MOST_HANDLES = 1 << 26 };

static bool may_be_ours(MPI_Request value)
{
    return value > MPI_REQUEST_NULL && value < MPI_REQUEST_NULL + MOST_HANDLES;
}

static bool make_value(MPI_Request *value)
{
    static int last;
    do {
        last = last % (MOST_HANDLES - 1) + 1;
        *value = MPI_REQUEST_NULL + last;
    } while (hash_find(&table, (uintptr_t) *value));
    return true;
}

static void free_value(MPI_Request value)
{
    (void) value;
}
#else
/* An inactive request of the library's, so that it converts to a Fortran handle and back. */
static bool may_be_ours(MPI_Request value)
{
    return value != MPI_REQUEST_NULL;
}

static bool make_value(MPI_Request *value)
{
    handles_generation++;
    return REAL(MPI_Send_init)(NULL, 0, MPI_BYTE, 0, 0, engine_self_comm(), value) == MPI_SUCCESS;
}

static void free_value(MPI_Request value)
{
    if (layer.active) {
        REAL(MPI_Request_free)(&value);
    }
}
#endif

static struct handle *create(void)
{
    struct handle *handle = malloc(sizeof *handle);
    if (!handle || !make_value(&handle->value)) {
        free(handle);
        return NULL;
    }
    hash_insert(&table, &handle->by_value, (uintptr_t) handle->value);
    return handle;
}

static void destroy(struct handle *handle)
{
    hash_remove(&table, &handle->by_value);
    free_value(handle->value);
    free(handle);
}

static void count_use(int change)
{
    size_t count = atomic_load_explicit(&handles_in_use, memory_order_relaxed);
    atomic_store_explicit(&handles_in_use, count + change, memory_order_relaxed);
}

struct handle *handle_attach(struct request *request)
{
    engine_lock();
    struct handle *handle = spares;
    if (handle) {
        spares = handle->next_spare;
        spare_count--;
    } else {
        handle = create();
    }
    if (handle) {
        handle->request = request;
        count_use(1);
    }
    engine_unlock();
    return handle;
}

void handle_move(struct handle *handle, struct request *request)
{
    engine_lock();
    handle->request = request;
    engine_unlock();
}

void handle_detach(struct handle *handle)
{
    if (!handle) {
        return;
    }
    engine_lock();
    handle->request = NULL;
    count_use(-1);
    if (spare_count < MOST_SPARES) {
        handle->next_spare = spares;
        spares = handle;
        spare_count++;
    } else {
        destroy(handle);
    }
    engine_unlock();
}

static struct request *find(MPI_Request value)
{
    const struct handle *handle =
        may_be_ours(value) ? (struct handle *) hash_find(&table, (uintptr_t) value) : NULL;
    return handle ? handle->request : NULL;
}

struct request *handle_find(MPI_Request value)
{
    if (!handles_any() || !may_be_ours(value)) {
        return NULL;
    }
    engine_lock();
    struct request *request = find(value);
    engine_unlock();
    return request;
}

int handles_find(int count, const MPI_Request *values, struct request **requests)
{
    int found = 0;
    engine_lock();
    for (int i = 0; i < count; i++) {
        requests[i] = find(values[i]);
        found += requests[i] != NULL;
    }
    engine_unlock();
    return found;
}

void handles_visit(void (*visit)(const struct request *request, void *argument), void *argument)
{
    engine_lock();
    for (struct hash_node *each = NULL; (each = hash_next(&table, each));) {
        if (((struct handle *) each)->request) {
            visit(((struct handle *) each)->request, argument);
        }
    }
    engine_unlock();
}

void handles_free_spares(void)
{
    engine_lock();
    for (struct handle *next; spares; spares = next) {
        next = spares->next_spare;
        destroy(spares);
    }
    spare_count = 0;
    engine_unlock();
}

void handles_stop(void (*take)(struct request *request))
{
    for (struct hash_node *each = hash_take_all(&table), *next; each; each = next) {
        next = each->next;
        if (((struct handle *) each)->request) {
            take(((struct handle *) each)->request);
        }
        free(each);
    }
    spares = NULL;
    spare_count = 0;
    handles_in_use = 0;
}
