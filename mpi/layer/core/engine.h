/* SPDX-License-Identifier: BSD-3-Clause */
/* What all of the engine shares: its lock, and its own objects in the library. */
#ifndef AGATE_MPI_CORE_ENGINE_H
#define AGATE_MPI_CORE_ENGINE_H

#include "base/layer.h"
#include "pmpi/library.h"

#include <pthread.h>
#include <stdint.h>

struct engine {
    _Atomic uintptr_t owner; /* of the lock */
    unsigned depth;
    atomic_bool is_threaded;        /* several threads of the program may be in MPI at once */
    atomic_bool is_thread_multiple; /* and the library lets the layer's threads call it too */
    int tag_bound;
};

extern struct engine engine;

extern THREAD_LOCAL char engine_thread_tag;

/* An address, and so none of the small numbers that share a field with it. */
static inline uintptr_t engine_thread(void)
{
    return (uintptr_t) &engine_thread_tag;
}

void engine_lock_contended(void);

/* Guards the request table, the match queues, the FIFOs and the lists that hand work to a progress
 * hook. It is never held across a wait, a driver call or a call of the library's that may run an
 * error handler. It is recursive, since the library may call the layer while it posts a message. */
static inline void engine_lock(void)
{
    uintptr_t owner = 0;
    if (!atomic_compare_exchange_strong_explicit(&engine.owner, &owner, engine_thread(),
                                                 memory_order_acquire, memory_order_relaxed) &&
        owner != engine_thread()) {
        engine_lock_contended();
    }
    engine.depth++;
}

static inline void engine_unlock(void)
{
    if (--engine.depth == 0) {
        atomic_store_explicit(&engine.owner, 0, memory_order_release);
    }
}

/* A communicator of this process alone, on which the layer may make requests. Unless it is
 * MPI_COMM_SELF its errors return, and it is a periodic grid of one dimension. */
MPI_Comm engine_self_comm(void);

/* Held around a collective on that, by which the layer learns how the library behaves. */
extern pthread_mutex_t engine_probe_lock;

/* The group that the local rank table's ranks are in, or MPI_GROUP_NULL. */
MPI_Group engine_world_group(void);

/* A receive that never completes, or MPI_REQUEST_NULL. */
MPI_Request engine_unmatched_request(void);

/* Lets the library make progress, once. */
void engine_drive_library(void);

/* After MPI_Init. The second makes the private objects, which a job with no devices does without.
 * Open MPI 4 makes no communicator while a copy of an older one is under way, so that cannot be
 * left to their first use. */
void engine_join_world(void);
void engine_open_world(void);
void engine_leave_world(void);

/* After each MPI_Session_init. The layer opens one session of its own, since the program may end
 * its sessions in any order. Returns the library's error. */
int engine_join_session(MPI_Session session, bool is_first_user);
void engine_leave_sessions(void);

#endif
