/* SPDX-License-Identifier: BSD-3-Clause */
/* The pinned words in which a stream's flagged copies report to the host. Pinning is slow and
 * unpinning waits, so each context has one block, which its streams divide. */
#ifndef OPAL_ACCELERATOR_OUTCOMES_H
#define OPAL_ACCELERATOR_OUTCOMES_H

#include "accelerator/block.h"

/* Guarded by its context's lock. */
struct outcome_pool {
    struct block block;
    uint64_t taken; /* a bit for each slot */
    bool has_failed;
};

/* A stream's word, and what is known of its latest launch. */
struct outcome {
    _Atomic uint32_t *word; /* or NULL */
    uint32_t slot, ticket;
    int64_t query_from_ns;
};

/* Returns whether the stream has its word. The caller may not be using pinned memory; see
 * pin_lock.h. */
bool outcome_take(struct context *context, struct outcome *outcome);

/* For a launch: the value that it is to store, and then, once it is queued with that many bytes to
 * move, the note that it will. */
static inline uint32_t outcome_next_ticket(const struct outcome *outcome)
{
    return outcome->ticket + 2;
}
void outcome_expect(struct outcome *outcome, size_t bytes);

/* The stream is idle. */
void outcome_give_back(struct context *context, struct outcome *outcome);

/* When the context is retired. The block goes once no stream has a word of it. */
void outcome_pool_drain(struct context *context);

#endif
