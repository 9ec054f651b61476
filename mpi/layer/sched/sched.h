/* SPDX-License-Identifier: BSD-3-Clause */
/* A schedule: the steps of an operation, in order. A builder only adds steps. The host executor
 * (host.h) or the stream executor (stream.h) then runs them.
 *
 * Copies and reductions that follow each other are queued together, and run in order unless they
 * `may_batch`. Every other step waits for those before it. After a failure the copies and
 * reductions are skipped, but the other steps still run, since peers wait for them. */
#ifndef AGATE_MPI_SCHED_SCHED_H
#define AGATE_MPI_SCHED_SCHED_H

#include "base/flag.h"
#include "base/report.h"
#include "boot/node.h"
#include "mem/copy.h"

struct sched;

/* Returns false to be called again. It may add steps, which run before those that were to follow.
 */
typedef bool sched_function(void *argument);

struct arithmetic {
    agate_type_t type;
    agate_op_t op;
    size_t element_size;
};

/* The least multiple of `power`, a power of two, that holds whole elements. */
static inline size_t arithmetic_unit(const struct arithmetic *arithmetic, size_t power)
{
    size_t size = MAX(arithmetic->element_size, 1);
    return power * (size >> __builtin_ctzl(size));
}

struct copy_step {
    struct region to, from;
    struct range range;
    const uint64_t *limit; /* unless NULL, no more bytes are copied than this says at the time */
    bool may_batch;
};

/* Folds the sources, in order, into each of the targets. With one source it is a copy. */
struct reduce_step {
    void **targets, **sources;
    size_t target_count, source_count;
    size_t size;
    struct arithmetic arithmetic;
};

/* A flag is reached once (int32_t) (*flag - value) >= 0, so a counter may wrap around. */
struct flag_step {
    uint32_t *flag;
    uint32_t value;
    int member; /* whose death ends a wait on the host, or NO_MEMBER */
};

struct step {
    enum step_kind {
        STEP_FENCE,
        STEP_COPY,
        STEP_REDUCE,
        STEP_FLAGGED_REDUCE,
        STEP_SIGNAL,
        STEP_WAIT,
        STEP_CALL
    } kind;
    const struct context
        *context; /* of a copy or a reduction; NULL or with no device for the CPU */
    union {
        struct copy_step copy;
        struct reduce_step reduce;
        struct {
            const agate_flagged_reduce_t *reduction;
            bool *is_queued;
        } flagged;
        struct flag_step flag;
        struct {
            sched_function *function;
            void *argument;
        } call;
    };
};

struct sched {
    /* The owner's. Steps are added at the front, and those that the host executor has yet to run
     * are at the back, from `next` on. */
    struct step *steps;
    int capacity, added, next;

    struct fence *fence; /* which the device steps follow; may be NULL */
    bool is_blocking;    /* its call waits for it, so a stream may wait for the fence */
    struct failure failure;
    struct account account;

    struct device_work work;
    bool work_follows_fence;
};

static inline void sched_init(struct sched *sched, struct step *steps, int capacity,
                              struct fence *fence)
{
    *sched = (struct sched){.steps = steps,
                            .capacity = capacity,
                            .next = capacity,
                            .fence = fence,
                            .account = report_keep_account()};
}

/* How many more steps may be added. */
static inline int sched_room(const struct sched *sched)
{
    return sched->next - sched->added;
}

static inline struct step *sched_add(struct sched *sched, enum step_kind kind,
                                     const struct context *context)
{
    struct step *step = &sched->steps[sched->added++];
    step->kind = kind;
    step->context = context && context->device ? context : NULL;
    return step;
}

/* Waits for the fence, as before another process is let at the buffers. */
static inline void sched_add_fence(struct sched *sched)
{
    sched_add(sched, STEP_FENCE, NULL);
}

/* An empty range adds no step, but there must be room for one. */
static inline struct copy_step *sched_add_copy(struct sched *sched, const struct context *context,
                                               struct region to, struct region from,
                                               struct range range)
{
    struct step *step = sched_add(sched, STEP_COPY, context);
    step->copy = (struct copy_step){to, from, range, NULL, false};
    sched->added -= range.size == 0;
    return &step->copy;
}

static inline void sched_add_reduce(struct sched *sched, const struct context *context,
                                    struct reduce_step reduce)
{
    sched_add(sched, STEP_REDUCE, context)->reduce = reduce;
}

/* For the host executor only, and as the last step of its launch. The step after it finds in the
 * schedule's `work` whether it has timed out. */
static inline void sched_add_flagged_reduce(struct sched *sched, const struct context *context,
                                            const agate_flagged_reduce_t *reduction,
                                            bool *is_queued)
{
    struct step *step = sched_add(sched, STEP_FLAGGED_REDUCE, context);
    step->flagged.reduction = reduction;
    step->flagged.is_queued = is_queued;
    *is_queued = false;
}

static inline void sched_add_signal(struct sched *sched, uint32_t *flag, uint32_t value)
{
    sched_add(sched, STEP_SIGNAL, NULL)->flag = (struct flag_step){flag, value, NO_MEMBER};
}

static inline void sched_add_wait(struct sched *sched, uint32_t *flag, uint32_t value, int member)
{
    sched_add(sched, STEP_WAIT, NULL)->flag = (struct flag_step){flag, value, member};
}

/* For the host executor only. */
static inline void sched_add_call(struct sched *sched, sched_function *function, void *argument)
{
    struct step *step = sched_add(sched, STEP_CALL, NULL);
    step->call.function = function;
    step->call.argument = argument;
}

/* The range that a copy takes at this moment. */
static inline struct range copy_step_range(const struct copy_step *copy)
{
    struct range range = copy->range;
    range_limit(&range, copy->limit ? *copy->limit : SIZE_MAX);
    return range;
}

#endif
