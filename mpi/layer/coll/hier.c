/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/hier.h"

enum { LEADER = 0 }; /* its local rank */

static struct sched *sched_of(const struct hier *hier)
{
    return hier->node_comm->sched;
}

static void add_call(struct hier *hier, sched_function *function)
{
    sched_add_call(sched_of(hier), function, hier);
}

/* NO_RANK for a rank on another node. EACH and ALL stay as they are. */
static int local_rank_of(const struct hier *hier, int rank)
{
    const struct comm *comm = hier->node_comm->comm;
    for (int local = 0; local < comm->local_count; local++) {
        if (comm->local[local].rank == rank) {
            return local;
        }
    }
    return rank < 0 ? rank : NO_RANK;
}

/* With the leader's copy in place of the side `replaced`, unless that is DIRECTIONS. */
static void add_intra(struct hier *hier, int from, int to, enum direction replaced)
{
    const struct side *sides = hier->pattern->sides;
    struct flow flow = {from, to, {&sides[INPUT], &sides[OUTPUT]}};
    if (replaced != DIRECTIONS) {
        flow.sides[replaced] = hier->node_comm->local_rank == LEADER ? &hier->inter.side : NULL;
    }
    intra_add(hier->intra, flow);
}

static bool finish_agreement(void *argument)
{
    struct hier *hier = argument;
    int error;
    if (!agreement_poll(&hier->node_comm->agreement, &hier->vetoes, &error)) {
        return false;
    }
    inter_check(sched_of(hier), error);
    hier->vetoes = error == MPI_SUCCESS ? hier->vetoes : VETO_FAILED;
    if (hier->vetoes & VETO_OUT_OF_STEP) {
        node_comm_retire(hier->node_comm);
        network.may_have_strays = true;
    }
    return true;
}

static void agree_then(struct hier *hier, unsigned vetoes, uint64_t signature, sched_function *next)
{
    struct node_comm *node_comm = hier->node_comm;
    vetoes |= failure_is_set(&sched_of(hier)->failure) ? VETO_FAILED : 0;
    vetoes |= node_comm_is_retired(node_comm) ? VETO_OUT_OF_STEP : 0;
    agreement_begin(&node_comm->agreement, node_comm->comm, signature, vetoes);
    add_call(hier, finish_agreement);
    add_call(hier, next);
}

static bool is_alltoall(const struct hier *hier)
{
    return hier->pattern->from == EACH && hier->pattern->to == EACH;
}

static bool hand_out(void *argument)
{
    struct hier *hier = argument;
    int to = local_rank_of(hier, hier->pattern->to);
    if (hier->vetoes != 0) {
        node_comm_share_failure(hier->node_comm);
    } else if (is_alltoall(hier)) {
        inter_add_stores(&hier->inter);
    } else if (to != NO_RANK && local_rank_of(hier, hier->pattern->from) < 0) {
        add_intra(hier, LEADER, to, INPUT);
    }
    return true;
}

/* Wrong data must not pass for a result on another node. */
static bool confirm(void *argument)
{
    agree_then(argument, 0, 0, hand_out);
    return true;
}

static bool cross_nodes(void *argument)
{
    struct hier *hier = argument;
    if (hier->node_comm->is_broken) {
        return true;
    }
    if (is_alltoall(hier)) {
        inter_add_alltoall(&hier->inter);
    } else if (hier->node_comm->local_rank == LEADER) {
        inter_add_leaders(&hier->inter);
    }
    add_call(hier, confirm);
    return true;
}

static void bring_to_leader(struct hier *hier)
{
    const struct pattern *pattern = hier->pattern;
    int from = local_rank_of(hier, pattern->from);
    if (from == NO_RANK) {
        return;
    }
    if (pattern->type != COLL_BCAST) {
        add_intra(hier, from, LEADER, OUTPUT);
        return;
    }
    /* The node that a broadcast starts on is finished at once. */
    add_intra(hier, from, ALL, DIRECTIONS);
    if (hier->node_comm->local_rank == LEADER) {
        const struct buffer *own = &pattern->sides[from == LEADER ? INPUT : OUTPUT].buffer;
        sched_add_copy(sched_of(hier), &own->context, hier->inter.side.buffer.region, own->region,
                       (struct range){0, pattern->size});
    }
}

/* A rank that has failed will not come to the library, so the call fails on all. But when the ranks
 * are out of step, some have not heard of the failure, and go to the library anyway. */
static bool decline(struct hier *hier)
{
    if ((hier->vetoes & (VETO_FAILED | VETO_OUT_OF_STEP)) == VETO_FAILED) {
        node_comm_share_failure(hier->node_comm);
    }
    if (hier->pattern) {
        hier->node_comm->fallback =
            hier->vetoes & VETO_NO_ROOM ? ROUTE_COLL_TOO_LARGE : ROUTE_COLL_MIXED;
    }
    return true;
}

static bool run(void *argument)
{
    struct hier *hier = argument;
    hier->has_run = hier->pattern && hier->vetoes == 0;
    if (!hier->has_run) {
        return decline(hier);
    }
    report_count(ROUTE_COLL_ACROSS, hier->pattern->size);
    if (is_alltoall(hier)) {
        inter_add_loads(&hier->inter);
        add_intra(hier, EACH, EACH, DIRECTIONS);
    } else {
        bring_to_leader(hier);
    }
    add_call(hier, cross_nodes);
    return true;
}

static bool release(void *argument)
{
    inter_release(&((struct hier *) argument)->inter);
    return true;
}

static void prepare(struct hier *hier)
{
    struct node_comm *node_comm = hier->node_comm;
    if (!hier->pattern) {
        agree_then(hier, VETO_NO_MATCH, 0, run);
        return;
    }
    bool has_room = inter_prepare(&hier->inter, sched_of(hier), hier->pattern, node_comm->comm,
                                  node_comm->leaders);
    agree_then(hier, has_room ? 0 : VETO_NO_ROOM, node_comm->signature, run);
    add_call(hier, release);
}

static bool discover_leaders(void *argument)
{
    struct hier *hier = argument;
    int error = MPI_SUCCESS;
    if (hier->vetoes == 0 && !leaders_discover(hier->new_leaders, hier->node_comm->comm, &error)) {
        return false;
    }
    inter_check(sched_of(hier), error);
    if (hier->vetoes != 0 || error != MPI_SUCCESS) {
        leaders_destroy(hier->new_leaders);
        return decline(hier);
    }
    hier->node_comm->leaders = hier->new_leaders;
    prepare(hier);
    return true;
}

void hier_add(struct hier *hier, struct node_comm *node_comm, struct intra *intra,
              const struct pattern *pattern)
{
    hier->node_comm = node_comm;
    hier->pattern = pattern;
    hier->intra = intra;
    hier->has_agreed = true;
    if (node_comm->leaders) {
        prepare(hier);
        return;
    }
    /* A program with only host buffers never gets as far as to ask where the others are. */
    hier->new_leaders = pattern ? leaders_create(node_comm->comm) : NULL;
    agree_then(hier,
               !pattern             ? VETO_NO_MATCH
               : !hier->new_leaders ? VETO_NO_ROOM
                                    : 0,
               node_comm->signature, discover_leaders);
}
