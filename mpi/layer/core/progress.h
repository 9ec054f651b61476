/* SPDX-License-Identifier: BSD-3-Clause */
/* Moves the work that no call is waiting for. Each part of the layer that has any registers a hook.
 * The hooks run in every call that has to poll, and on the progress thread, which sleeps until a
 * peer or a hook needs it. So nothing depends on what the program does next. */
#ifndef AGATE_MPI_CORE_PROGRESS_H
#define AGATE_MPI_CORE_PROGRESS_H

#include "base/backoff.h"
#include "base/layer.h"

enum progress_caller { PROGRESS_IN_CALL, PROGRESS_ON_THREAD };

/* How soon a hook has to run again, if the program makes no call. */
enum progress_need { PROGRESS_IDLE, PROGRESS_LATER, PROGRESS_SHORTLY, PROGRESS_SOON };

/* Waits for no kernel and no peer. Several threads may run it at once, and it may be entered again
 * from the library. On the progress thread it may call a driver, but the library only if
 * `engine.is_thread_multiple`. */
typedef enum progress_need progress_hook(enum progress_caller caller);

/* Set by a thread of the layer's own that makes MPI calls, beside which the program may be doing
 * anything. */
extern THREAD_LOCAL bool progress_is_in_background;

void progress_register(progress_hook *hook);

/* Runs each hook once. */
void progress(void);

/* One step of a wait: also rests, and now and then drives the library, since the peer may be
 * waiting for one of its messages. Returns as backoff_pause() does. */
bool progress_step(struct backoff *backoff);

/* Returns whether the thread is running. */
bool progress_thread_start(void);

/* Has a member's hooks look for news. Only the second makes a system call, which wakes its thread.
 * NO_MEMBER is this process, member or not. */
void progress_ring(int member);
void progress_wake(int member);

/* Changes whenever this process is rung. */
unsigned progress_rings(void);

/* Stops the thread, and forgets the hooks. */
void progress_stop(void);

#endif
