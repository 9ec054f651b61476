/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/activity.h"

#include "base/digest.h"

#include <pthread.h>
#include <unistd.h>

enum { REQUEST_NOTES = 512 };

THREAD_LOCAL struct activity activity;
_Atomic uint64_t activity_asked_at;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, activity) threads;
static pthread_key_t exit_key;
static bool has_exit_key;

/* Threads that write one entry at once leave a mixture, which only a description shows. */
static struct note {
    _Atomic(MPI_Request) request;
    _Atomic(const char *) call;
    _Atomic(MPI_Comm) comm;
    _Atomic enum role role;
    atomic_int peer, tag;
} notes[REQUEST_NOTES];

static void unlist(void *own)
{
    pthread_mutex_lock(&lock);
    LIST_REMOVE((struct activity *) own, link);
    pthread_mutex_unlock(&lock);
}

void activity_list(void)
{
    activity.is_listed = true;
    activity.thread_id = gettid();
    pthread_mutex_lock(&lock);
    has_exit_key = has_exit_key || pthread_key_create(&exit_key, unlist) == 0;
    if (has_exit_key && pthread_setspecific(exit_key, &activity) == 0) {
        LIST_INSERT_HEAD(&threads, &activity, link);
    }
    pthread_mutex_unlock(&lock);
}

static struct note *note_of(MPI_Request request)
{
    return &notes[digest_add(0, (uintptr_t) request) % REQUEST_NOTES];
}

void activity_note_request(MPI_Request request)
{
    struct note *note = note_of(request);
    atomic_store_explicit(&note->request, request, memory_order_relaxed);
    atomic_store_explicit(&note->call, activity.call, memory_order_relaxed);
    atomic_store_explicit(&note->comm, activity.with.comm, memory_order_relaxed);
    atomic_store_explicit(&note->role, activity.with.role, memory_order_relaxed);
    atomic_store_explicit(&note->peer, activity.with.peer, memory_order_relaxed);
    atomic_store_explicit(&note->tag, activity.with.tag, memory_order_relaxed);
}

const char *activity_find_request(MPI_Request request, struct counterpart *with)
{
    const struct note *note = note_of(request);
    *with = (struct counterpart){note->role, note->peer, note->tag, note->comm};
    return note->request == request ? note->call : NULL;
}

void activities_visit(void (*visit)(const struct activity *activity, void *argument),
                      void *argument)
{
    const struct activity *each;
    pthread_mutex_lock(&lock);
    LIST_FOREACH (each, &threads, link) {
        struct activity copy = *each;
        visit(&copy, argument);
    }
    pthread_mutex_unlock(&lock);
}

void activities_disown(void)
{
    lock = (pthread_mutex_t) PTHREAD_MUTEX_INITIALIZER;
}
