/* SPDX-License-Identifier: BSD-3-Clause */
/* Which ranks of a communicator are members of this node, and what the members call it.
 *
 * Its id is derived from its parent's and from how many were made from that before, which every
 * rank knows without being told. MPI_COMM_WORLD has one, and so has each intracommunicator that
 * descends from it through intracommunicators. No other takes the node-local route. */
#ifndef AGATE_MPI_NODE_PEERS_H
#define AGATE_MPI_NODE_PEERS_H

#include "node.h"

struct peer {
    int rank; /* in the communicator */
    int member;
};

struct peers {
    uint64_t id;   /* never used again by any two of these members; a sibling's may be the same */
    MPI_Comm comm; /* MPI_COMM_NULL once it was freed */
    int size;      /* of the communicator */
    int rank;      /* this process's in it */
    int count;     /* of `local`, this process included */

    atomic_int references;
    atomic_bool is_described;
    _Atomic uint64_t copies, children;
    struct team *team;   /* see coll/team.h */
    struct peer local[]; /* in order of rank */
};

/* NULL if the communicator has no id. Lasts as long as the communicator, or a reference. */
struct peers *peers_of(MPI_Comm comm);

/* NO_MEMBER for a rank on another node or without the layer, and for what is no rank at all. */
int peers_member(const struct peers *peers, int rank);

/* Translates ranks of the communicator, which must not have been freed. */
void peers_world_ranks(const struct peers *peers, int count, const int *ranks, int *world_ranks);

void peers_retain(struct peers *peers);
void peers_release(struct peers *peers);

/* The id for the next communicator that all ranks of `parent` make together, or 0 if there is
 * none. Copies name themselves. */
uint64_t peers_next_id(MPI_Comm parent);

/* The same for one that the ranks of `group` alone have just made. Its members call it together. */
uint64_t peers_agree_on_id(MPI_Comm parent, MPI_Comm comm, MPI_Group group);

/* Whether memory ran out for the id of the copy that this thread has just made. Answers once. */
bool peers_copy_lacks_id(void);

/* Open MPI copies attributes in MPI_Comm_create_group too. The ranks outside the group could not
 * count such a copy, so this thread's are not counted until it passes NULL. */
void peers_ignore_copies_of(const MPI_Comm *parent);

/* Gives a new communicator its id, or with 0 takes it away: all its ranks must, before any uses
 * it. Returns false if memory ran out. */
bool peers_set_id(MPI_Comm comm, uint64_t id);

bool peers_start(void);
void peers_stop(void);

#endif
