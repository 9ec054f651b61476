/* SPDX-License-Identifier: BSD-3-Clause */
#include "across.h"

#include "between.h"
#include "network.h"
#include "within.h"

enum { LEADER = 0 }; /* its seat */

static unsigned library_failed(struct call *call, int error)
{
    call_fail(call, error_class_of(error), "the MPI library failed between the nodes");
    return OBJECTION_FAILED;
}

/* Returns the bitwise or of every rank's objections. */
static unsigned vote(struct call *call, struct team *team, unsigned objections, uint64_t signature)
{
    objections |= call->error != MPI_SUCCESS ? OBJECTION_FAILED : 0;
    objections |= team_is_retired(team) ? OBJECTION_OUT_OF_STEP : 0;
    int error = agreement_reach(&team->agreement, team->peers, signature, &objections);
    if (error != MPI_SUCCESS) {
        return library_failed(call, error);
    }
    if (objections & OBJECTION_OUT_OF_STEP) {
        team_retire(team);
        network.may_have_strays = true;
    }
    return objections;
}

/* Wrong data must not pass for a result on another node. */
static bool all_is_well(struct call *call, struct team *team)
{
    return !team->is_broken && (vote(call, team, 0, 0) == 0 || team_share_failure(call));
}

static void run_alltoall(struct call *call, struct team *team, const struct pattern *pattern,
                         const struct freight *freight)
{
    struct plan plan;
    plan_init(&plan, pattern, team->peers, EACH, EACH);
    between_load(call, pattern, team->peers, team->nodes, freight);
    within_run(call, team, &plan);
    if (!team->is_broken) {
        between_ranks(call, pattern, team->peers, team->nodes, freight);
    }
    if (all_is_well(call, team)) {
        between_store(call, pattern, team->peers, team->nodes, freight);
    }
}

static void bring_to_leader(struct call *call, struct team *team, const struct pattern *pattern,
                            const struct freight *freight)
{
    int from = seat_of(team->peers, pattern->from);
    if (from == NO_SEAT) {
        return;
    }
    struct plan plan;
    if (pattern->to != OTHERS) {
        plan_init(&plan, pattern, team->peers, from, LEADER);
        plan.sides[OUTPUT] = &freight->side;
        within_run(call, team, &plan);
        return;
    }
    /* The node that a broadcast starts on is finished at once. */
    plan_init(&plan, pattern, team->peers, from, OTHERS);
    within_run(call, team, &plan);
    if (team->seat == LEADER && call->error == MPI_SUCCESS) {
        const struct side *own = &pattern->sides[from == LEADER ? INPUT : OUTPUT];
        call_check(call, region_copy(&freight->side.region, &own->region,
                                     (struct range){0, pattern->size}));
    }
}

static void hand_out(struct call *call, struct team *team, const struct pattern *pattern,
                     const struct freight *freight)
{
    int to = seat_of(team->peers, pattern->to);
    if (to == NO_SEAT || (to == OTHERS && seat_of(team->peers, pattern->from) != NO_SEAT)) {
        return;
    }
    struct plan plan;
    plan_init(&plan, pattern, team->peers, LEADER, to == OTHERS ? ALL : to);
    plan.sides[INPUT] = &freight->side;
    within_run(call, team, &plan);
}

static void run(struct call *call, struct team *team, const struct pattern *pattern,
                const struct freight *freight)
{
    report_count(ROUTE_COLL_ACROSS, pattern->size);
    if (pattern->from == EACH && pattern->to == EACH) {
        run_alltoall(call, team, pattern, freight);
        return;
    }
    bring_to_leader(call, team, pattern, freight);
    if (team->seat == LEADER && !team->is_broken) {
        between_leaders(call, pattern, team->nodes, freight);
    }
    if (all_is_well(call, team)) {
        hand_out(call, team, pattern, freight);
    }
}

/* A program with only host buffers never gets as far as to ask where the others are. */
static unsigned find_nodes(struct call *call, struct team *team, bool is_assembled,
                           uint64_t signature)
{
    struct nodes *nodes = is_assembled ? nodes_create(team->peers) : NULL;
    unsigned own = !is_assembled ? OBJECTION_NO_MATCH : !nodes ? OBJECTION_NO_ROOM : 0;
    unsigned objections = vote(call, team, own, signature);
    if (nodes && objections == 0) {
        int error = nodes_discover(nodes, team->peers);
        if (error == MPI_SUCCESS) {
            team->nodes = nodes;
            return objections;
        }
        objections = library_failed(call, error);
    }
    nodes_destroy(nodes);
    return objections;
}

bool across_run(struct call *call, struct team *team, const struct pattern *pattern,
                uint64_t signature, enum route *fallback)
{
    unsigned objections = team->nodes ? 0 : find_nodes(call, team, pattern != NULL, signature);
    bool has_run = false;
    if (team->nodes) {
        struct freight freight = {0};
        unsigned own = !pattern ? OBJECTION_NO_MATCH
                       : freight_prepare(&freight, pattern, team->peers, team->nodes)
                           ? 0
                           : OBJECTION_NO_ROOM;
        objections |= vote(call, team, own, signature);
        has_run = pattern && objections == 0;
        if (has_run) {
            run(call, team, pattern, &freight);
        }
        freight_release(&freight);
    }
    /* A rank that has failed will not come to the library, so the call fails on all. But when the
     * ranks are out of step, some have not heard of the failure, and go to the library anyway. */
    if ((objections & (OBJECTION_FAILED | OBJECTION_OUT_OF_STEP)) == OBJECTION_FAILED) {
        team_share_failure(call);
    }
    if (pattern) {
        *fallback = objections & OBJECTION_NO_ROOM ? ROUTE_COLL_TOO_LARGE : ROUTE_COLL_MIXED;
    }
    return has_run;
}
