/* SPDX-License-Identifier: BSD-3-Clause */
#include "peers.h"

#include "../coll/network.h"
#include "../coll/team.h"
#include "../live_comms.h"
#include "digest.h"

#include <pthread.h>
#include <stdlib.h>

enum { WORLD_ID = 1, CACHE_SLOTS = 4 };
enum descent { COPY, CHILD, NAMED_BY_RANK };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int keyval = MPI_KEYVAL_INVALID;

/* Every receive asks, and an attribute takes a lock of the library's. Handles are used again, so
 * the cache lasts only until any communicator comes or goes. */
static _Atomic uint64_t epoch = 1;
static _Thread_local struct cached {
    uint64_t epoch;
    MPI_Comm comm;
    struct peers *peers;
} cache[CACHE_SLOTS] __attribute__((tls_model("initial-exec")));

static struct peers *create(uint64_t id)
{
    struct peers *peers = calloc(1, sizeof *peers + node.size * sizeof *peers->local);
    if (peers) {
        peers->id = id;
        peers->references = 1;
    }
    epoch++;
    return peers;
}

void peers_retain(struct peers *peers)
{
    atomic_fetch_add_explicit(&peers->references, 1, memory_order_relaxed);
}

void peers_release(struct peers *peers)
{
    if (atomic_fetch_sub(&peers->references, 1) == 1) {
        free(peers);
    }
}

static int rank_in(MPI_Group group, MPI_Group world, int member)
{
    int rank = MPI_UNDEFINED;
    REAL(MPI_Group_translate_ranks)(world, 1, &node.members[member].world_rank, group, &rank);
    return rank;
}

static int by_rank(const void *a, const void *b)
{
    return ((const struct peer *) a)->rank - ((const struct peer *) b)->rank;
}

/* Put off until first use, since a copy may not be usable yet when it gets its id. */
static void describe(struct peers *peers, MPI_Comm comm)
{
    pthread_mutex_lock(&lock);
    if (!peers->is_described) {
        MPI_Group world, group;
        REAL(MPI_Comm_group)(MPI_COMM_WORLD, &world);
        REAL(MPI_Comm_group)(comm, &group);
        REAL(MPI_Group_size)(group, &peers->size);
        REAL(MPI_Group_rank)(group, &peers->rank);
        for (int member = 0; member < node.size; member++) {
            peers->local[peers->count] = (struct peer){rank_in(group, world, member), member};
            peers->count += peers->local[peers->count].rank != MPI_UNDEFINED;
        }
        qsort(peers->local, peers->count, sizeof *peers->local, by_rank);
        REAL(MPI_Group_free)(&group);
        REAL(MPI_Group_free)(&world);
        comm_watch(comm);
        peers->comm = comm;
        peers->is_described = true;
    }
    pthread_mutex_unlock(&lock);
}

static struct peers *attached_to(MPI_Comm comm)
{
    struct peers *peers = NULL;
    int found = 0;
    if (node.size > 0 && comm && comm != MPI_COMM_NULL) {
        REAL(MPI_Comm_get_attr)(comm, keyval, &peers, &found);
    }
    return found ? peers : NULL;
}

struct peers *peers_of(MPI_Comm comm)
{
    struct cached *cached = &cache[digest_add(0, (uintptr_t) comm) % CACHE_SLOTS];
    uint64_t now = atomic_load_explicit(&epoch, memory_order_acquire);
    if (cached->epoch != now || cached->comm != comm) {
        struct peers *peers = attached_to(comm);
        if (peers && !peers->is_described) {
            describe(peers, comm);
        }
        *cached = (struct cached){now, comm, peers};
    }
    return cached->peers;
}

int peers_member(const struct peers *peers, int rank)
{
    const struct peer *peer =
        bsearch(&(struct peer){.rank = rank}, peers->local, peers->count, sizeof *peer, by_rank);
    return peer ? peer->member : NO_MEMBER;
}

void peers_world_ranks(const struct peers *peers, int count, const int *ranks, int *world_ranks)
{
    MPI_Group world, group;
    REAL(MPI_Comm_group)(MPI_COMM_WORLD, &world);
    REAL(MPI_Comm_group)(peers->comm, &group);
    REAL(MPI_Group_translate_ranks)(group, count, ranks, world, world_ranks);
    REAL(MPI_Group_free)(&group);
    REAL(MPI_Group_free)(&world);
}

static uint64_t derive(uint64_t parent, uint64_t way, uint64_t number)
{
    uint64_t id = digest_add(digest_add(parent, way), number);
    return id == 0 ? ~id : id;
}

uint64_t peers_next_id(MPI_Comm parent)
{
    struct peers *peers = attached_to(parent);
    return peers ? derive(peers->id, CHILD, peers->children++) : 0;
}

/* Threads may make these in any order, and a count for each group and tag would grow for ever. So
 * one rank names it, in the first messages on it, which none of the program's can pass. */
static uint64_t new_name(void)
{
    static _Atomic uint64_t named;
    return derive((uint64_t) node_self()->world_rank, NAMED_BY_RANK, named++);
}

static uint64_t name_among_members(MPI_Comm comm, MPI_Group group)
{
    MPI_Group world;
    REAL(MPI_Comm_group)(MPI_COMM_WORLD, &world);
    int first = 0;
    while (rank_in(group, world, first) == MPI_UNDEFINED) {
        first++;
    }
    uint64_t id = 0;
    if (first != node.rank) {
        REAL(MPI_Recv)
        (&id, 1, MPI_UINT64_T, rank_in(group, world, first), 0, comm, MPI_STATUS_IGNORE);
    } else {
        id = new_name();
        for (int member = first + 1; member < node.size; member++) {
            int rank = rank_in(group, world, member);
            if (rank != MPI_UNDEFINED) {
                REAL(MPI_Send)(&id, 1, MPI_UINT64_T, rank, 0, comm);
            }
        }
    }
    REAL(MPI_Group_free)(&world);
    return id;
}

/* Down a binary tree. */
static uint64_t name_among_all(MPI_Comm comm)
{
    int rank, size;
    REAL(MPI_Comm_rank)(comm, &rank);
    REAL(MPI_Comm_size)(comm, &size);
    uint64_t id = 0;
    if (rank == 0) {
        id = new_name();
    } else {
        REAL(MPI_Recv)(&id, 1, MPI_UINT64_T, (rank - 1) / 2, 0, comm, MPI_STATUS_IGNORE);
    }
    for (int64_t child = 2 * (int64_t) rank + 1; child < size && (child - 1) / 2 == rank; child++) {
        REAL(MPI_Send)(&id, 1, MPI_UINT64_T, (int) child, 0, comm);
    }
    return id;
}

/* Control messages between nodes carry the id, so there all the ranks must have the same. */
uint64_t peers_agree_on_id(MPI_Comm parent, MPI_Comm comm, MPI_Group group)
{
    return !attached_to(parent) ? 0
           : network.is_open    ? name_among_all(comm)
                                : name_among_members(comm, group);
}

bool peers_set_id(MPI_Comm comm, uint64_t id)
{
    if (id == 0) {
        return !attached_to(comm) || REAL(MPI_Comm_delete_attr)(comm, keyval) == MPI_SUCCESS;
    }
    struct peers *peers = create(id);
    bool attached = peers && REAL(MPI_Comm_set_attr)(comm, keyval, peers) == MPI_SUCCESS;
    if (!attached) {
        free(peers);
    }
    epoch++;
    return attached;
}

static _Thread_local const MPI_Comm *ignored_parent;
static _Thread_local bool copy_lacks_id;

bool peers_copy_lacks_id(void)
{
    bool lacks_id = copy_lacks_id;
    copy_lacks_id = false;
    return lacks_id;
}

void peers_ignore_copies_of(const MPI_Comm *parent)
{
    ignored_parent = parent;
}

static int on_copy(MPI_Comm comm, int key, void *extra, void *in, void *out, int *copied)
{
    (void) key, (void) extra;
    if (ignored_parent && comm == *ignored_parent) {
        *copied = 0;
        return MPI_SUCCESS;
    }
    struct peers *parent = in;
    struct peers *copy = create(derive(parent->id, COPY, parent->copies++));
    *(struct peers **) out = copy;
    *copied = copy != NULL;
    /* An error from here would end the call on this rank alone, and leave the others in it. */
    copy_lacks_id = !copy;
    return MPI_SUCCESS;
}

static int on_free(MPI_Comm comm, int key, void *value, void *extra)
{
    (void) comm, (void) key, (void) extra;
    struct peers *peers = value;
    if (layer.is_forked) {
        return MPI_SUCCESS; /* the team is the parent's */
    }
    team_destroy(peers->team);
    peers->comm = MPI_COMM_NULL;
    epoch++;
    peers_release(peers);
    return MPI_SUCCESS;
}

bool peers_start(void)
{
    return REAL(MPI_Comm_create_keyval)(on_copy, on_free, &keyval, NULL) == MPI_SUCCESS &&
           peers_set_id(MPI_COMM_WORLD, WORLD_ID);
}

void peers_stop(void)
{
    epoch++;
}
