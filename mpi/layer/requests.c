/* SPDX-License-Identifier: BSD-3-Clause */
#include "requests.h"

atomic_size_t requests_listed;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct hash_table table;

static void unlist(struct transfer *transfer)
{
    hash_remove(&table, &transfer->by_request);
    requests_listed--;
}

void requests_add(struct transfer *transfer, MPI_Request request)
{
    pthread_mutex_lock(&lock);
    transfer->request = request;
    hash_insert(&table, &transfer->by_request, (uintptr_t) request);
    requests_listed++;
    pthread_mutex_unlock(&lock);
}

void requests_remove(struct transfer *transfer)
{
    pthread_mutex_lock(&lock);
    unlist(transfer);
    pthread_mutex_unlock(&lock);
}

static struct transfer *find(MPI_Request request, bool claim)
{
    if (!requests_any()) {
        return NULL;
    }
    pthread_mutex_lock(&lock);
    struct transfer *transfer = (struct transfer *) hash_find(&table, (uintptr_t) request);
    if (transfer && claim && !transfer->persistent) {
        unlist(transfer);
    }
    pthread_mutex_unlock(&lock);
    return transfer;
}

struct transfer *requests_find(MPI_Request request)
{
    return find(request, false);
}

struct transfer *requests_claim(MPI_Request request)
{
    return find(request, true);
}

void requests_stop(void)
{
    for (struct hash_node *each = hash_take_all(&table), *next; each; each = next) {
        next = each->next;
        transfer_destroy((struct transfer *) each);
    }
    requests_listed = 0;
}
