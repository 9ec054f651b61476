/* SPDX-License-Identifier: BSD-3-Clause */
/* The ranks of a communicator that are on this node, and how they agree to run a collective there.
 *
 * Each counts the calls that could run on the node. At each, it either passes, which takes one
 * store and no wait, or assembles, which waits until all have assembled or one has passed. So a
 * program with only host buffers never waits here.
 *
 * A call that is refused before it is counted moves the rank's position too, and ends the wait of
 * any rank for which that call was good. Ranks whose refusals differ cannot tell whose calls go
 * together, so they retire, which is to pass for ever. A rank that has passed and whose call is
 * then refused retires at once: another may have seen it pass, and be waiting in the library. */
#ifndef AGATE_MPI_COLL_TEAM_H
#define AGATE_MPI_COLL_TEAM_H

#include "../call.h"
#include "../node/peers.h"
#include "../report.h"
#include "agreement.h"
#include "directory.h"

/* A position is this many times the calls counted, plus the refusals since the last of them. */
enum { CALL_STEP = 1 << 16 };

/* The ranks take their seats in order of rank. */
struct team {
    const struct peers *peers;
    int seat;
    struct record *record; /* NULL, on all of them, if there was no shared memory for it */
    uint64_t position;
    uint64_t meetings;
    bool is_broken;      /* one of them has died */
    struct nodes *nodes; /* see nodes.h; NULL until a call has needed it */
    struct agreement agreement;

    struct workspace *workspace; /* while the team is assembled */
    bool all_know_desks;         /* every rank has mapped those below */
    struct {
        uint64_t offset;
        struct desk *desk;
    } desks[];
};

/* Made at first use. NULL, with the error raised, if that fails. */
struct team *team_create(struct call *call, struct peers *peers);

static inline struct team *team_of(struct call *call, struct peers *peers)
{
    return peers->team ? peers->team : team_create(call, peers);
}

/* NULL is ignored. */
void team_destroy(struct team *team);

static inline uint64_t team_count_call(struct team *team)
{
    return team->position = (team->position / CALL_STEP + 1) * CALL_STEP;
}

static inline void team_pass(struct team *team)
{
    if (team->record) {
        atomic_store_explicit(&team->record->seats[team->seat].position, team_count_call(team),
                              memory_order_release);
    }
}

/* Tells the others, on every node, that a call has failed on this rank without them. */
void team_note_refusal(struct team *team, bool has_passed);

void team_retire(struct team *team);
bool team_is_retired(const struct team *team);

/* True on all the ranks or on none; if not, `fallback` says why. They must give the same
 * `signature`. Pairs with team_disband() either way. */
bool team_assemble(struct call *call, struct team *team, uint64_t signature, enum route *fallback);

/* In its place, once the call has failed: the others would wait in the library for this rank, so
 * it fails on them too. Returns false if they could not be told, as one has passed. */
bool team_assemble_to_fail(struct call *call, struct team *team);

/* Only after a meeting that followed the last use of another's desk. */
void team_disband(struct team *team);

enum news {
    NEWS_FAILURE = 1 << 0, /* team_meet() adds this itself if the call has failed */
    NEWS_NO_MATCH = 1 << 1,
    NEWS_NO_DESK = 1 << 2,
    NEWS_WANTS_RING = 1 << 3,
    NEWS_WANTS_DEVICE = 1 << 4,
    NEWS_POOL_FULL = 1 << 5,
    NEWS_UNMAPPED = 1 << 6,
};

/* A barrier for an assembled team, which returns the bitwise or of what all brought. If that
 * holds NEWS_FAILURE, the call has failed on every one of them. */
unsigned team_meet(struct call *call, struct team *team, unsigned news);

/* Fails the call because it failed elsewhere. */
bool team_share_failure(struct call *call);

#endif
