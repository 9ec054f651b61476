/* SPDX-License-Identifier: BSD-3-Clause */
#include "team.h"

#include "../node/digest.h"
#include "../node/wait.h"
#include "network.h"
#include "nodes.h"
#include "shared.h"
#include "workspace.h"

#include <stdlib.h>

static const uint64_t retired = UINT64_C(1) << 63; /* a position that no rank reaches */

/* A seat's `refusals` is this many times their number, plus a digest of their positions. */
#define ONE_REFUSAL (UINT64_C(1) << 32)

struct team *team_create(struct call *call, struct peers *peers)
{
    struct team *team = calloc(1, sizeof *team + peers->count * sizeof *team->desks);
    if (!team) {
        call_out_of_memory(call);
        return NULL;
    }
    team->peers = peers;
    while (peers->local[team->seat].rank != peers->rank) {
        team->seat++;
    }
    /* The communicators of one split share an id, but no rank. */
    uint64_t name = digest_add(peers->id, peers->local[0].member);
    if (directory_enter(name, team->seat, peers->count, &team->record) == ENTRY_FAILED) {
        free(team);
        call_fail(call, MPI_ERR_OTHER, "the node's shared memory is out of reach");
        return NULL;
    }
    peers->team = team;
    return team;
}

void team_destroy(struct team *team)
{
    if (!team) {
        return;
    }
    if (team->record) {
        directory_leave(team->record);
    }
    nodes_destroy(team->nodes);
    free(team);
}

bool team_share_failure(struct call *call)
{
    return call_fail(call, MPI_ERR_OTHER, "the collective failed on another rank");
}

static bool keep_waiting(struct call *call, struct team *team, int seat, struct wait *wait)
{
    if (wait_step(wait, team->peers->local[seat].member)) {
        return true;
    }
    team->is_broken = true;
    return call_fail(call, MPI_ERR_OTHER, wait_failure);
}

static bool await(struct call *call, struct team *team, int seat, const _Atomic uint64_t *counter,
                  uint64_t value)
{
    struct wait wait = {0};
    while (atomic_load_explicit(counter, memory_order_acquire) < value) {
        if (!keep_waiting(call, team, seat, &wait)) {
            return false;
        }
    }
    return true;
}

/* No rank can be more than one meeting ahead of another, so two words of news are enough. */
unsigned team_meet(struct call *call, struct team *team, unsigned news)
{
    struct seat *seats = team->record->seats;
    uint64_t meeting = ++team->meetings;
    news |= call->error != MPI_SUCCESS ? NEWS_FAILURE : 0;
    seats[team->seat].news[meeting % 2] = news;
    atomic_store_explicit(&seats[team->seat].meeting, meeting, memory_order_release);
    for (int i = 0; i < team->peers->count; i++) {
        /* Even after a death, since the living may still be writing to this rank's memory. */
        bool came = await(call, team, i, &seats[i].meeting, meeting);
        news |= came ? seats[i].news[meeting % 2] : NEWS_FAILURE;
    }
    if (news & NEWS_FAILURE) {
        team_share_failure(call);
    }
    return news;
}

static uint64_t add_refusal(uint64_t refusals, uint64_t position)
{
    return (refusals / ONE_REFUSAL + 1) * ONE_REFUSAL +
           digest_add(refusals, position) % ONE_REFUSAL;
}

/* Whether a rank that is behind this one has skipped a call, and so may never catch up. */
static bool has_other_refusals(const struct seat *other, uint64_t own)
{
    uint64_t refusals = other->refusals;
    return refusals != own && refusals / ONE_REFUSAL >= own / ONE_REFUSAL;
}

/* A rank that has gone on to a later call either passed, or saw another pass. `before` is the
 * position from which this rank came to the call. */
static bool all_have_joined(struct call *call, struct team *team, uint64_t before)
{
    const struct seat *seats = team->record->seats;
    uint64_t refusals = seats[team->seat].refusals;
    for (int i = 0; i < team->peers->count; i++) {
        struct wait wait = {0};
        while (seats[i].position <= before && !has_other_refusals(&seats[i], refusals)) {
            if (!keep_waiting(call, team, i, &wait)) {
                return false;
            }
        }
        if (seats[i].refusals != refusals) {
            team_retire(team);
            return false;
        }
        if (seats[i].joined != team->position) {
            return false;
        }
    }
    return true;
}

/* All ranks see the same seats. So if those are as they were last time, they need not meet. */
static unsigned inspect_seats(struct call *call, struct team *team, uint64_t signature)
{
    unsigned news = 0;
    for (int i = 0; i < team->peers->count; i++) {
        const struct seat *seat = &team->record->seats[i];
        if (team->desks[i].offset != seat->workspace || !team->desks[i].desk) {
            team->all_know_desks = false;
            team->desks[i].offset = seat->workspace;
            team->desks[i].desk =
                seat->workspace ? shared_at(seat->workspace, sizeof(struct desk)) : NULL;
        }
        news |= team->desks[i].desk ? 0 : NEWS_NO_DESK;
        news |= seat->signature == signature ? 0 : NEWS_NO_MATCH;
    }
    if (news != 0 || !team->all_know_desks) {
        news = team_meet(call, team, news);
        team->all_know_desks = news == 0;
    }
    return news;
}

bool team_is_retired(const struct team *team)
{
    return team->position >= retired;
}

void team_retire(struct team *team)
{
    team->position = retired;
    team_pass(team);
}

void team_note_refusal(struct team *team, bool has_passed)
{
    if (team_is_retired(team)) {
        return;
    }
    bool retires = has_passed || ++team->position % CALL_STEP == CALL_STEP - 1;
    if (team->record) {
        struct seat *own = &team->record->seats[team->seat];
        own->refusals = add_refusal(own->refusals, team->position);
        own->position = team->position;
    }
    if (retires) {
        team_retire(team);
    }
    if (network.is_open && team->peers->count < team->peers->size) {
        agreement_note_refusal(&team->agreement, team->peers, retires);
    }
}

bool team_assemble(struct call *call, struct team *team, uint64_t signature, enum route *fallback)
{
    if (!team->record) {
        *fallback = ROUTE_COLL_NO_SHARED;
        return false;
    }
    struct seat *own = &team->record->seats[team->seat];
    team->workspace = workspace_take();
    own->workspace = team->workspace ? team->workspace->extent.offset : 0;
    own->signature = signature;
    uint64_t before = team->position;
    atomic_store_explicit(&own->joined, team_count_call(team), memory_order_release);
    atomic_store_explicit(&own->position, team->position, memory_order_release);
    unsigned news =
        all_have_joined(call, team, before) ? inspect_seats(call, team, signature) : NEWS_NO_MATCH;
    *fallback = news & NEWS_NO_DESK ? ROUTE_COLL_NO_SHARED : ROUTE_COLL_MIXED;
    return news == 0;
}

/* A signature that is like no other rank's makes them all meet. */
bool team_assemble_to_fail(struct call *call, struct team *team)
{
    enum route fallback;
    uint64_t meetings = team->meetings;
    team_assemble(call, team, digest_add(0, team->seat), &fallback);
    return team->meetings > meetings;
}

void team_disband(struct team *team)
{
    workspace_return(team->workspace);
    team->workspace = NULL;
}
