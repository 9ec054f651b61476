/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/progress.h"

#include "base/report.h"
#include "boot/node.h"
#include "core/engine.h"
#include "mem/fence.h"
#include "util/quiet_thread.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { MOST_HOOKS = 16, CALLS_PER_WATCH = 16, LATER_NS = 100000000, SHORTLY_NS = 200000 };

static _Atomic(progress_hook *) hooks[MOST_HOOKS + 1];

THREAD_LOCAL bool progress_is_in_background;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_t thread;
static atomic_bool is_running, must_stop;
static atomic_uint own_doorbell; /* of a process that is no member */

void progress_register(progress_hook *hook)
{
    progress_hook *found = NULL;
    for (int i = 0; !atomic_compare_exchange_strong(&hooks[i], &found, hook) && found != hook;
         i++) {
        found = NULL;
    }
}

static enum progress_need run_hooks(enum progress_caller caller)
{
    enum progress_need most = PROGRESS_IDLE;
    progress_hook *hook;
    for (int i = 0; (hook = hooks[i]); i++) {
        enum progress_need need = hook(caller);
        most = need > most ? need : most;
    }
    return most;
}

void progress(void)
{
    static THREAD_LOCAL unsigned calls;
    if (++calls % CALLS_PER_WATCH == 0) {
        node_watch();
    }
    struct account outer = report_enter((struct account){0});
    run_hooks(PROGRESS_IN_CALL);
    report_leave(outer);
    if (layer.report) {
        report_note_poll();
    }
}

bool progress_step(struct backoff *backoff)
{
    progress();
    bool is_slow_step = backoff_pause(backoff);
    if (is_slow_step) {
        engine_drive_library();
    }
    if (is_slow_step && layer.report && report_wants_sample(backoff->now)) {
        report_sample(backoff->now, fence_latest_is_pending());
    }
    return is_slow_step;
}

static atomic_uint *doorbell_of(int member)
{
    return !node.table ? &own_doorbell
                       : &node_member(member == NO_MEMBER ? node.self : member)->doorbell;
}

static void *run(void *unused)
{
    activity_ignore_thread();
    atomic_uint *doorbell = doorbell_of(NO_MEMBER);
    struct backoff backoff = {0};
    for (unsigned rings = *doorbell; !must_stop; rings = *doorbell) {
        enum progress_need need = run_hooks(PROGRESS_ON_THREAD);
        if (need == PROGRESS_SOON) {
            backoff_sleep(&backoff);
        } else {
            struct timespec later = {.tv_nsec = need == PROGRESS_LATER ? LATER_NS : SHORTLY_NS};
            syscall(SYS_futex, doorbell, FUTEX_WAIT, rings, need != PROGRESS_IDLE ? &later : NULL,
                    NULL, 0);
            backoff = (struct backoff){0};
        }
    }
    return unused;
}

bool progress_thread_start(void)
{
    if (!is_running) {
        pthread_mutex_lock(&lock);
        is_running = is_running || quiet_thread_create(&thread, run, NULL) == 0;
        pthread_mutex_unlock(&lock);
    }
    return is_running;
}

void progress_ring(int member)
{
    ++*doorbell_of(member);
}

void progress_wake(int member)
{
    progress_ring(member);
    syscall(SYS_futex, doorbell_of(member), FUTEX_WAKE, 1, NULL, NULL, 0);
}

unsigned progress_rings(void)
{
    return *doorbell_of(NO_MEMBER);
}

void progress_stop(void)
{
    if (is_running) {
        must_stop = true;
        progress_wake(NO_MEMBER);
        pthread_join(thread, NULL);
    }
    is_running = false;
    must_stop = false;
    for (int i = 0; i < MOST_HOOKS; i++) {
        hooks[i] = NULL;
    }
}
