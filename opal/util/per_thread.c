/* SPDX-License-Identifier: BSD-3-Clause */
#include "util/per_thread.h"

#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void give_up(void *argument)
{
    struct thread_record *record = argument;
    *record->holder = NULL;
    record->taken = false;
}

static struct thread_record *find_or_add(struct per_thread *records)
{
    struct thread_record *record = records->first;
    while (record != NULL && record->taken) {
        record = record->next;
    }
    size_t size = (records->record_size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    if (record == NULL && (record = aligned_alloc(CACHE_LINE, size)) != NULL) {
        memset(record, 0, size);
        record->next = records->first;
        records->first = record;
    }
    return record;
}

void per_thread_take(struct per_thread *records, struct thread_record **holder)
{
    pthread_mutex_lock(&lock);
    records->has_key = records->has_key || pthread_key_create(&records->thread_end, give_up) == 0;
    struct thread_record *record = records->has_key ? find_or_add(records) : NULL;
    if (record != NULL && pthread_setspecific(records->thread_end, record) == 0) {
        record->taken = true;
        record->holder = holder;
        *holder = record;
    }
    pthread_mutex_unlock(&lock);
}
