/* SPDX-License-Identifier: BSD-3-Clause */
#include "candidate.h"

#include "../node/digest.h"
#include "across.h"
#include "everywhere.h"
#include "network.h"
#include "shared.h"
#include "within.h"
#include "workspace.h"

static uint64_t across_size = NEVER_ACROSS;

int candidates_start(const char *call)
{
    if (node.size > 0) {
        operators_start();
    }
    return everywhere_agree(call, &across_size);
}

void candidates_stop(void)
{
    workspaces_stop();
    shared_stop();
    network_stop();
    across_size = NEVER_ACROSS;
}

static void locate(struct call *call, const struct candidate *candidate, agate_device_t **devices)
{
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        const struct buffer *buffer = &candidate->buffers[direction];
        agate_status_t status = buffer->count > 0 ? region_locate(buffer->address, buffer->count,
                                                                  buffer->type, &devices[direction])
                                                  : AGATE_SUCCESS;
        if (status != AGATE_SUCCESS) {
            call_check(call, status);
        }
    }
}

static void report_host_buffers(const struct candidate *candidate)
{
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        const struct buffer *buffer = &candidate->buffers[direction];
        if (buffer->count > 0 && !(direction == INPUT && candidate->is_in_place)) {
            report_add(ROUTE_HOST, buffer->count * buffer->type->size);
        }
    }
}

static bool overlap(const struct region *a, const struct region *b)
{
    return !a->layout && !b->layout &&
           ((uintptr_t) a->base - (uintptr_t) b->base < b->size ||
            (uintptr_t) b->base - (uintptr_t) a->base < a->size);
}

/* Returns false if the buffers are not fit to be used as they are. */
static bool describe_sides(struct call *call, const struct candidate *candidate, struct side *sides)
{
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        const struct buffer *buffer = &candidate->buffers[direction];
        struct region *region = &sides[direction].region;
        if (buffer->count > 0 &&
            (!buffer->type->layout || datatype_is_known_uncommitted(buffer->type) ||
             !call_check(call, region_init(region, buffer->address, buffer->count, buffer->type)) ||
             (!region->base && !region->layout))) {
            return false;
        }
    }
    const struct buffer *input = &candidate->buffers[INPUT], *output = &candidate->buffers[OUTPUT];
    bool is_aliased = input->address == output->address && input->type == output->type;
    return candidate->is_in_place || input->count == 0 || output->count == 0 ||
           !(is_aliased || overlap(&sides[INPUT].region, &sides[OUTPUT].region));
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

static void run_within_node(struct call *call, struct team *team, const struct pattern *pattern)
{
    struct plan plan;
    plan_init(&plan, pattern, team->peers, pattern->from, pattern->to);
    within_run(call, team, &plan);
}

static struct pattern pattern_of(const struct candidate *candidate, const struct peers *peers,
                                 agate_device_t *const *devices)
{
    struct pattern pattern = {.from = candidate->from,
                              .to = candidate->to,
                              .size = candidate->size,
                              .counts = candidate->counts,
                              .arithmetic = candidate->arithmetic,
                              .sides = {{.device = devices[INPUT]}, {.device = devices[OUTPUT]}},
                              .device = devices[INPUT] ? devices[INPUT] : devices[OUTPUT]};
    if (candidate->is_in_place && pattern.to == EACH) {
        pattern.sides[OUTPUT].is_over_input = true;
    } else if (candidate->is_in_place && pattern.from == EACH) {
        pattern.sides[INPUT].offset = pattern.size / peers->size * peers->rank;
    }
    return pattern;
}

/* Returns whether the call is over on all the ranks.
 * Not inlined, so that a call on host buffers does not pay for its frame. */
__attribute__((noinline)) static bool try_on_device(struct call *call, struct team *team,
                                                    const struct candidate *candidate,
                                                    agate_device_t *const *devices,
                                                    enum route *fallback)
{
    const struct peers *peers = team->peers;
    struct pattern pattern = pattern_of(candidate, peers, devices);
    uint64_t signature = signature_of(&pattern, peers->size);
    bool is_fit = call->error == MPI_SUCCESS && peers->count <= MAX_SEATS && !candidate->is_odd &&
                  describe_sides(call, candidate, pattern.sides);
    bool is_assembled = false, all_have_failed = false;
    if (is_fit) {
        is_assembled = team_assemble(call, team, signature, fallback);
        all_have_failed = call->error != MPI_SUCCESS;
    } else if (call->error != MPI_SUCCESS) {
        all_have_failed = team_assemble_to_fail(call, team);
    } else {
        *fallback = peers->count > MAX_SEATS ? ROUTE_COLL_TOO_LARGE : ROUTE_COLL_UNSUITED;
        team_pass(team);
    }

    bool has_run = is_assembled;
    if (peers->count < peers->size && !team->is_broken) {
        has_run = across_run(call, team, is_assembled ? &pattern : NULL, signature, fallback);
        all_have_failed = call->error != MPI_SUCCESS;
    } else if (is_assembled) {
        run_within_node(call, team, &pattern);
    }
    team_disband(team);
    region_release(&pattern.sides[INPUT].region);
    region_release(&pattern.sides[OUTPUT].region);
    return has_run || all_have_failed;
}

bool candidate_try(struct call *call, struct peers *peers, const struct candidate *candidate,
                   enum route *fallback)
{
    bool spans_nodes = peers->count < peers->size;
    if (spans_nodes && candidate->size < across_size) {
        *fallback = across_size == NEVER_ACROSS ? ROUTE_COLL_STRANGERS : NO_FALLBACK;
        return true;
    }
    struct team *team = team_of(call, peers);
    if (!team) {
        return false;
    }
    if (team_is_retired(team)) {
        *fallback = ROUTE_COLL_MIXED;
        return true;
    }
    call->has_passed = true;
    agate_device_t *devices[DIRECTIONS] = {NULL};
    bool is_asked = call_may_have_device_buffers(call);
    if (is_asked) {
        locate(call, candidate, devices);
    }
    if (devices[INPUT] || devices[OUTPUT] || call->error != MPI_SUCCESS) {
        call->is_served = try_on_device(call, team, candidate, devices, fallback);
        call->has_passed = !call->is_served;
        return !call->is_served && call->error == MPI_SUCCESS;
    }
    team_pass(team);
    if (spans_nodes) {
        across_run(call, team, NULL, 0, fallback);
        call->is_served = call->error != MPI_SUCCESS;
        call->has_passed = !call->is_served;
    }
    if (candidate->is_odd) {
        return true;
    }
    if (layer.report && is_asked) {
        report_host_buffers(candidate);
    }
    return false;
}
