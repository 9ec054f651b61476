/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/leaders.h"

#include "core/engine.h"

#include <pthread.h>
#include <stdlib.h>

enum { INT_ARRAYS = 4 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, leaders) all = LIST_HEAD_INITIALIZER(all);
static int last_tag;

static bool is_in_use(int tag)
{
    const struct leaders *leaders = LIST_FIRST(&all);
    while (leaders && leaders->tag != tag) {
        leaders = LIST_NEXT(leaders, link);
    }
    return leaders != NULL;
}

/* Threads may be in collectives on different communicators at once. */
static void take_tag(struct leaders *leaders)
{
    pthread_mutex_lock(&lock);
    do {
        leaders->tag = last_tag = last_tag < engine.tag_bound ? last_tag + 1 : CONTROL_TAG + 1;
    } while (is_in_use(leaders->tag));
    LIST_INSERT_HEAD(&all, leaders, link);
    pthread_mutex_unlock(&lock);
}

struct leaders *leaders_create(const struct comm *comm)
{
    size_t ranks = comm->peer_count;
    size_t each = 2 * sizeof(MPI_Request) + sizeof(struct leader) + INT_ARRAYS * sizeof(int);
    struct leaders *leaders = calloc(1, sizeof *leaders + ranks * each);
    if (leaders) {
        leaders->requests = (MPI_Request *) (leaders + 1);
        leaders->each = (struct leader *) (leaders->requests + 2 * ranks);
        leaders->node_of_rank = (int *) (leaders->each + ranks);
        leaders->counts = leaders->node_of_rank + ranks;
        leaders->offsets = leaders->counts + ranks;
        leaders->ends = leaders->offsets + ranks;
        for (size_t i = 0; i < 2 * ranks; i++) {
            leaders->requests[i] = MPI_REQUEST_NULL;
        }
        take_tag(leaders);
    }
    return leaders;
}

/* The leaders found so far are few beside the ranks, and the latest is the likeliest. */
static int find_node(const struct leaders *leaders, int world_rank)
{
    int found = leaders->count - 1;
    while (found >= 0 &&
           network.node_of[leaders->each[found].world_rank] != network.node_of[world_rank]) {
        found--;
    }
    return found;
}

static void find_leaders(struct leaders *leaders, const struct comm *comm)
{
    int *ranks = leaders->counts, *world_ranks = leaders->offsets;
    for (int rank = 0; rank < comm->peer_count; rank++) {
        ranks[rank] = rank;
    }
    comm_world_ranks(comm, comm->peer_count, ranks, world_ranks);
    for (int rank = 0; rank < comm->peer_count; rank++) {
        int found = find_node(leaders, world_ranks[rank]);
        if (found < 0) {
            found = leaders->count++;
            leaders->each[found].world_rank = world_ranks[rank];
        }
        leaders->node_of_rank[rank] = found;
    }
    leaders->own = leaders->node_of_rank[comm->rank];
    leaders->is_leader = comm->local[0].rank == comm->rank;
}

bool leaders_discover(struct leaders *leaders, const struct comm *comm, int *error)
{
    if (leaders->step == 0) {
        find_leaders(leaders, comm);
        leaders->step = 1;
    }
    for (*error = MPI_SUCCESS;
         leaders->is_leader && leaders->step < leaders->count && *error == MPI_SUCCESS;
         leaders->step++) {
        const struct leader *to = &leaders->each[(leaders->own + leaders->step) % leaders->count];
        struct leader *from =
            &leaders->each[(leaders->own + leaders->count - leaders->step) % leaders->count];
        uint64_t tag = (uint64_t) leaders->tag;
        if (!agreement_shift(&leaders->exchange, comm, to->world_rank, from->world_rank, &tag)) {
            return false;
        }
        from->tag = (int) tag;
        *error = leaders->exchange.error;
    }
    return true;
}

static void keep_first(int *first, int error)
{
    *first = *first == MPI_SUCCESS ? error : *first;
}

void leaders_begin_exchange(struct leaders *leaders, int other, struct share out, struct share in,
                            int *error)
{
    struct leader leader = leaders->each[other];
    if (in.size > 0) {
        keep_first(error, REAL(MPI_Irecv)(in.memory, in.size, MPI_BYTE, leader.world_rank,
                                          leaders->tag, network.comm, &leaders->requests[other]));
    }
    if (out.size > 0) {
        keep_first(error,
                   REAL(MPI_Isend)(out.memory, out.size, MPI_BYTE, leader.world_rank, leader.tag,
                                   network.comm, &leaders->requests[leaders->count + other]));
    }
}

/* One by one, so that an error leaves none of them using the memory. */
bool leaders_poll_exchanges(struct leaders *leaders, int *error)
{
    for (MPI_Request *request = leaders->requests;
         request < leaders->requests + 2 * (size_t) leaders->count; request++) {
        int done = 1, result = *request == MPI_REQUEST_NULL
                                   ? MPI_SUCCESS
                                   : REAL(MPI_Test)(request, &done, MPI_STATUS_IGNORE);
        if (result == MPI_SUCCESS && !done) {
            return false;
        }
        keep_first(error, result);
        *request = MPI_REQUEST_NULL;
    }
    return true;
}

void leaders_destroy(struct leaders *leaders)
{
    if (leaders) {
        pthread_mutex_lock(&lock);
        LIST_REMOVE(leaders, link);
        pthread_mutex_unlock(&lock);
    }
    free(leaders);
}
