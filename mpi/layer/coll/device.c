/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/device.h"

#include "base/digest.h"
#include "coll/hier.h"
#include "core/request.h"
#include "sched/host.h"

/* A barrier's steps, and the copies of an all-to-all of 8 ranks in one launch. */
enum { MOST_STEPS = 2 * MAX_LOCAL_RANKS + 32 };

struct device_coll {
    struct request base;
    struct sched sched;
    struct fence fence;
    struct node_comm *node_comm;
    const struct pattern *pattern; /* NULL unless it is fit for the device */
    bool has_run;
    struct hier hier;
    struct intra intra;
    struct step steps[MOST_STEPS];
};

static enum request_progress progress_coll(struct request *request, bool is_urgent)
{
    (void) is_urgent;
    return sched_poll(&((struct device_coll *) request)->sched) ? REQUEST_COMPLETE
                                                                : REQUEST_PENDING;
}

static const struct request_ops ops = {.progress = progress_coll};

static bool overlap(const struct region *a, const struct region *b)
{
    return !a->layout && !b->layout &&
           ((uintptr_t) a->base - (uintptr_t) b->base < b->size ||
            (uintptr_t) b->base - (uintptr_t) a->base < a->size);
}

/* Returns false if the buffers are not fit to be used as they are. */
static bool describe_sides(struct call *call, struct pattern *pattern)
{
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        struct buffer *buffer = &pattern->sides[direction].buffer;
        if (buffer->count > 0 &&
            (!buffer->type->layout || datatype_is_known_uncommitted(buffer->type) ||
             !call_check(call, buffer_describe(buffer)) ||
             (!buffer->region.base && !buffer->region.layout))) {
            return false;
        }
    }
    const struct buffer *input = &pattern->sides[INPUT].buffer,
                        *output = &pattern->sides[OUTPUT].buffer;
    return pattern->is_in_place || input->count == 0 || output->count == 0 ||
           !((input->address == output->address && input->type == output->type) ||
             overlap(&input->region, &output->region));
}

static void complete_pattern(struct pattern *pattern, const struct comm *comm)
{
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        struct side *side = &pattern->sides[direction];
        side->buffer.region = (struct region){0};
        side->buffer.is_uniform = false;
        side->is_over_input = direction == OUTPUT && pattern->is_in_place && pattern->to == EACH;
        side->offset = direction == INPUT && pattern->is_in_place && pattern->to == ALL &&
                               pattern->from == EACH
                           ? pattern->size / comm->peer_count * comm->rank
                           : 0;
    }
    const struct context *input = &pattern->sides[INPUT].buffer.context;
    pattern->context = input->device ? input : &pattern->sides[OUTPUT].buffer.context;
}

/* Ranks that disagree on these have made a mistake, which is the library's to report. */
static uint64_t signature_of(const struct pattern *pattern, int ranks)
{
    uint64_t signature = digest_add(digest_add(pattern->size, pattern->from), pattern->to);
    signature = digest_add(digest_add(signature, pattern->arithmetic.type), pattern->arithmetic.op);
    for (int rank = 0; pattern->counts.values && rank < ranks; rank++) {
        signature = digest_add(signature, number_at(pattern->counts, rank));
    }
    return signature;
}

static void record_fence(struct call *call, struct device_coll *coll, const struct pattern *pattern)
{
    const struct context *output = &pattern->sides[OUTPUT].buffer.context;
    fence_record(&coll->fence, pattern->context, &coll->sched.failure);
    if (!contexts_match(pattern->context, output)) {
        fence_record(&coll->fence, output, &coll->sched.failure);
    }
    call_raise(call, &coll->sched.failure);
}

static bool after_assembly(void *argument)
{
    struct device_coll *coll = argument;
    struct node_comm *node_comm = coll->node_comm;
    const struct comm *comm = node_comm->comm;
    const struct pattern *pattern = node_comm->is_assembled ? coll->pattern : NULL;
    if (comm->local_count < comm->peer_count && !node_comm->is_broken) {
        hier_add(&coll->hier, node_comm, &coll->intra, pattern);
    } else if (pattern) {
        coll->has_run = true;
        intra_add(&coll->intra);
    }
    return true;
}

/* Not inlined, so that a call on host buffers does not pay for its frame. */
__attribute__((noinline)) bool coll_try_on_device(struct call *call, struct node_comm *node_comm,
                                                  struct pattern *pattern, enum route *fallback)
{
    struct comm *comm = node_comm->comm;
    struct device_coll coll; /* too large to clear for each call */
    request_init(&coll.base, &ops, NULL);
    coll.fence = (struct fence){0};
    sched_init(&coll.sched, coll.steps, MOST_STEPS, &coll.fence);
    coll.sched.is_blocking = true;
    coll.node_comm = node_comm;
    coll.has_run = coll.hier.has_run = coll.hier.has_agreed = false;
    node_comm_begin(node_comm, &coll.sched);

    bool has_room = comm->local_count <= MAX_LOCAL_RANKS, is_fit = false;
    if (pattern) {
        complete_pattern(pattern, comm);
        is_fit = call->error == MPI_SUCCESS && has_room && !pattern->is_odd &&
                 describe_sides(call, pattern);
    }
    if (is_fit) {
        record_fence(call, &coll, pattern);
    }
    coll.pattern = is_fit && call->error == MPI_SUCCESS ? pattern : NULL;
    failure_set_raised(&coll.sched.failure, call->error);

    /* The others would wait in the library for a rank that has failed, so the call fails on them
     * too. A signature that is like no other rank's makes them all meet. */
    uint32_t barriers = node_comm->barriers;
    bool has_failed = call->error != MPI_SUCCESS;
    if (pattern && (coll.pattern || has_failed)) {
        bool has_workspace =
            node_comm_join(node_comm, has_failed ? digest_add(0, node_comm->local_rank)
                                                 : signature_of(pattern, comm->peer_count));
        if (coll.pattern && has_workspace && comm->local_count == comm->peer_count) {
            intra_init(&coll.intra, node_comm, pattern, pattern->from, pattern->to);
            intra_add_early_load(&coll.intra);
        }
        node_comm_add_assembly(node_comm);
    } else {
        node_comm->fallback = has_room ? ROUTE_COLL_UNSUITED : ROUTE_COLL_TOO_LARGE;
        node_comm_pass(node_comm);
    }
    sched_add_call(&coll.sched, after_assembly, &coll);
    request_wait(&coll.base);
    if (!has_failed && node_comm->barriers == barriers && !node_comm->is_broken &&
        !coll.hier.has_agreed) {
        failure_clear(
            &coll.sched.failure); /* of an early load, in a call that the library will make */
    }

    call_raise(call, &coll.sched.failure);
    bool all_have_failed = call->error != MPI_SUCCESS &&
                           (!has_failed || coll.hier.has_agreed || node_comm->barriers != barriers);
    *fallback = node_comm->fallback;
    node_comm_end(node_comm);
    failure_clear(&coll.sched.failure);
    fence_reset(&coll.fence);
    for (enum direction direction = INPUT; pattern && direction <= OUTPUT; direction++) {
        region_release(&pattern->sides[direction].buffer.region);
    }
    return coll.has_run || coll.hier.has_run || all_have_failed;
}
