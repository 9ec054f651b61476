/* SPDX-License-Identifier: BSD-3-Clause */
/* Each context's bounded pools of staging chunks. A chunk is one thread's at a time, and may come
 * back while queued work still uses it. */
#ifndef OPAL_ACCELERATOR_SCRATCH_H
#define OPAL_ACCELERATOR_SCRATCH_H

#include "accelerator/block.h"

#include <pthread.h>
#include <sys/queue.h>

/* A thread that needs both takes device chunks first, and never takes a kind twice. */
enum scratch_kind { SCRATCH_DEVICE, SCRATCH_PINNED, SCRATCH_KINDS };

enum { DEVICE_CHUNK_SIZE = 8 << 20, PINNED_CHUNK_SIZE = 2 << 20 };

struct chunk {
    struct block block;
    enum scratch_kind kind;
    struct marker *last_use;
    const agate_stream_t *parked_user; /* if that use may be behind a wait; only for comparing */
    TAILQ_ENTRY(chunk) link;
};

/* Guarded by its context's lock. */
struct scratch_pool {
    TAILQ_HEAD(, chunk) idle; /* those known to be unused come first */
    size_t taken, existing, limit;
    pthread_cond_t returned;
};

void scratch_pool_init(struct scratch_pool *pool, enum scratch_kind kind);
void scratch_pool_destroy(struct scratch_pool *pool);
void scratch_drain(struct context *context);

/* Takes `count` chunks, at most 2, all or none. At the limit it waits for other threads. Pinned
 * chunks are then free for the host to use, and device chunks for work queued on `stream`. */
agate_status_t scratch_take(agate_stream_t *stream, enum scratch_kind kind, size_t count,
                            struct chunk **chunks);

/* Notes that the work now queued on `stream` uses the chunk. Where that cannot be marked, as on a
 * full device, it is waited for. */
agate_status_t chunk_mark_used(struct chunk *chunk, agate_stream_t *stream);

/* Waits on the host for that work. */
agate_status_t chunk_wait(struct chunk *chunk);

/* Gives back a chunk that the work queued on `stream` may still use. Returns `status`, the outcome
 * of that work's queueing. */
agate_status_t scratch_give(agate_stream_t *stream, struct chunk *chunk, agate_status_t status);

/* The same for work that has been waited for, unless `status` is a failure. */
agate_status_t scratch_give_idle(agate_stream_t *stream, size_t count, struct chunk **chunks,
                                 agate_status_t status);

#endif
