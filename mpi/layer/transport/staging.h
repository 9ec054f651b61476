/* SPDX-License-Identifier: BSD-3-Clause */
/* The staged buffers of one operation, from its call to its completion: device buffers for which
 * the library gets host memory. */
#ifndef AGATE_MPI_TRANSPORT_STAGING_H
#define AGATE_MPI_TRANSPORT_STAGING_H

#include "base/report.h"
#include "mem/pool.h"
#include "sched/sched.h"

/* Host memory that one operation after another uses, in an order that a stream keeps. */
struct reused_block;

/* NULL is ignored. */
void reused_block_release(struct reused_block *reused);

/* One of the program's buffers and the memory that stands in for it. For a GPU-aware library that
 * is device memory, or there is none. */
struct stage {
    struct buffer user;
    struct region host;
    struct block block;
    size_t block_size;
    struct reused_block *reused; /* NULL if `block` is its own */
    struct range load;           /* copied to the host when the operation starts */
    struct range store;          /* copied back when it completes */
    enum route route;
    bool is_counted; /* already, as a host buffer */
    enum half half;  /* the host copy holds these as floats while the library has it */

    /* A vector collective's rewritten arguments, which the library may read until completion. */
    void *displacements;
    MPI_Datatype *types;
    MPI_Datatype *own_types;
    int own_type_count;
};

enum { MAX_STAGES = 3 }; /* MPI_Compare_and_swap */

/* See epoch.h. */
struct epoch_entry {
    TAILQ_ENTRY(epoch_entry) link;
    struct subject owner;
    int target;
    int users;
    uint64_t number;
    bool is_used, is_listed;
};

struct staging {
    atomic_int references;
    int stage_count;
    bool is_receive;     /* the status says how much of `store` arrived */
    bool is_speculative; /* the message will most likely take the node-local route instead */
    bool is_file_read;   /* the status says how much of `store` was read, or more */
    bool has_begun;      /* by call_begin() */
    bool is_storing;
    atomic_flag is_polled;
    bool has_digest; /* see staging_watch_output() */
    uint64_t digest;
    MPI_Status *status; /* of a blocking call */
    MPI_Status own_status;
    struct reused_block **reusable; /* in its call: one for each stage to use or replace, or NULL */
    struct epoch_entry epoch;
    struct fence fence;
    struct sched sched;
    struct step steps[MAX_STAGES + 1];
    struct stage stages[MAX_STAGES];
};

/* With one reference. NULL if memory ran out. */
struct staging *staging_create(void);

/* NULL is ignored. */
void staging_release(struct staging *staging);

struct stage *staging_add_stage(struct staging *staging);

/* Gives a stage its host memory. Fails only if the host is out of memory. */
bool staging_take_memory(struct staging *staging, struct stage *stage, size_t size);

/* The stage that has the operation's output, or NULL. */
const struct stage *staging_output(const struct staging *staging);

/* A stage's part in the two halves of the operation's schedule. `limit` is as in a copy step. */
void stage_add_load(const struct stage *stage, struct sched *sched);
void stage_add_store(const struct stage *stage, struct sched *sched, size_t at_most,
                     const uint64_t *limit);

/* Convert the 16-bit floats of the host copies: after the loads, and before the stores. */
void staging_widen(const struct staging *staging);
void staging_round(const struct staging *staging);

/* In the call that starts the operation: records the fence, and adds the loads to its own schedule,
 * in which a failure is noted too. */
void staging_begin(struct staging *staging, bool is_blocking);

/* Counts its buffers in the report. */
void staging_count(const struct staging *staging);

/* Stores the output, given the error and status that the library completed the operation with. The
 * caller repeats this until it returns true, and any number of threads may. */
bool staging_finish(struct staging *staging, int error, const MPI_Status *status,
                    struct failure *failure);

/* For a speculative one whose host memory was not needed. */
void staging_note_unused(const struct staging *staging);

/* UCX reports a truncated receive as full, and writes none of it. A canary at the end of the host
 * copy shows that, so that what the memory held before does not reach the program. */
void staging_set_canary(const struct staging *staging);

/* How much of a receive's host copy holds its message. If it `is_suspect`, it may be truncated. */
size_t staging_bytes_received(const struct staging *staging, bool is_suspect,
                              const MPI_Status *status);

/* Spares the part of a read's buffer that lies past the end of the file. */
void staging_limit_to_read(struct staging *staging, const MPI_Status *status);

/* For when no status will say whether the library has written any output. The first loads what
 * staging_begin() does not of the output, and remembers the host copy's contents. The second copies
 * that back whole, if it has changed since. Both wait. */
void staging_watch_output(struct staging *staging);
void staging_store_if_changed(struct staging *staging);

#endif
