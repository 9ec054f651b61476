/* SPDX-License-Identifier: BSD-3-Clause */
#include "requests.h"

#include <stdlib.h>

enum { FIRST_BUCKETS = 64 };

atomic_size_t requests_listed;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct transfer *first_buckets[FIRST_BUCKETS];
static struct transfer **buckets = first_buckets;
static size_t bucket_count = FIRST_BUCKETS;

static struct transfer **bucket_of(MPI_Request request)
{
    uint64_t hash = (uintptr_t) request * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    return &buckets[hash & (bucket_count - 1)];
}

static void link_in(struct transfer *transfer)
{
    struct transfer **bucket = bucket_of(transfer->request);
    transfer->next = *bucket;
    *bucket = transfer;
}

static void unlink_from(struct transfer *transfer)
{
    struct transfer **link = bucket_of(transfer->request);
    while (*link != transfer) {
        link = &(*link)->next;
    }
    *link = transfer->next;
    requests_listed--;
}

/* Empties the table into a list, and makes `replacement` the table. */
static struct transfer *replace_buckets(struct transfer **replacement, size_t count)
{
    struct transfer *all = NULL;
    for (size_t i = 0; i < bucket_count; i++) {
        while (buckets[i]) {
            struct transfer *transfer = buckets[i];
            buckets[i] = transfer->next;
            transfer->next = all;
            all = transfer;
        }
    }
    if (buckets != first_buckets) {
        free(buckets);
    }
    buckets = replacement;
    bucket_count = count;
    return all;
}

/* Without memory the chains just get longer: listing a posted request cannot be allowed to fail. */
static void grow(void)
{
    struct transfer **larger = calloc(4 * bucket_count, sizeof(struct transfer *));
    struct transfer *transfer = larger ? replace_buckets(larger, 4 * bucket_count) : NULL;
    while (transfer) {
        struct transfer *next = transfer->next;
        link_in(transfer);
        transfer = next;
    }
}

void requests_add(struct transfer *transfer, MPI_Request request)
{
    pthread_mutex_lock(&lock);
    if (++requests_listed > bucket_count) {
        grow();
    }
    transfer->request = request;
    link_in(transfer);
    pthread_mutex_unlock(&lock);
}

void requests_remove(struct transfer *transfer)
{
    pthread_mutex_lock(&lock);
    unlink_from(transfer);
    pthread_mutex_unlock(&lock);
}

static struct transfer *find(MPI_Request request, bool claim)
{
    if (!requests_any()) {
        return NULL;
    }
    pthread_mutex_lock(&lock);
    struct transfer *transfer = *bucket_of(request);
    while (transfer && transfer->request != request) {
        transfer = transfer->next;
    }
    if (transfer && claim && !transfer->persistent) {
        unlink_from(transfer);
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
    transfers_destroy(replace_buckets(first_buckets, FIRST_BUCKETS));
    requests_listed = 0;
}
