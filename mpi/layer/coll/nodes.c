/* SPDX-License-Identifier: BSD-3-Clause */
#include "nodes.h"

#include "agreement.h"
#include "network.h"

#include <pthread.h>
#include <stdlib.h>

enum { INT_ARRAYS = 4 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, nodes) all = LIST_HEAD_INITIALIZER(all);
static int last_tag;

static bool is_in_use(int tag)
{
    const struct nodes *nodes = LIST_FIRST(&all);
    while (nodes && nodes->tag != tag) {
        nodes = LIST_NEXT(nodes, link);
    }
    return nodes != NULL;
}

/* Threads may be in collectives on different communicators at once. */
static void take_tag(struct nodes *nodes)
{
    pthread_mutex_lock(&lock);
    do {
        nodes->tag = last_tag = last_tag < network.last_tag ? last_tag + 1 : network.first_tag;
    } while (is_in_use(nodes->tag));
    LIST_INSERT_HEAD(&all, nodes, link);
    pthread_mutex_unlock(&lock);
}

struct nodes *nodes_create(const struct peers *peers)
{
    size_t ranks = peers->size;
    size_t each = 2 * sizeof(MPI_Request) + sizeof(struct address) + INT_ARRAYS * sizeof(int);
    struct nodes *nodes = calloc(1, sizeof *nodes + ranks * each);
    if (nodes) {
        nodes->requests = (MPI_Request *) (nodes + 1);
        nodes->leaders = (struct address *) (nodes->requests + 2 * ranks);
        nodes->of_rank = (int *) (nodes->leaders + ranks);
        nodes->counts = nodes->of_rank + ranks;
        nodes->offsets = nodes->counts + ranks;
        nodes->ends = nodes->offsets + ranks;
        for (size_t i = 0; i < 2 * ranks; i++) {
            nodes->requests[i] = MPI_REQUEST_NULL;
        }
        take_tag(nodes);
    }
    return nodes;
}

/* The leaders found so far are few beside the ranks, and the latest is the likeliest. */
static int find_node(const struct nodes *nodes, int world_rank)
{
    int found = nodes->count - 1;
    while (found >= 0 &&
           network.node_of[nodes->leaders[found].world_rank] != network.node_of[world_rank]) {
        found--;
    }
    return found;
}

static void find_leaders(struct nodes *nodes, const struct peers *peers)
{
    int *ranks = nodes->counts, *world_ranks = nodes->offsets;
    for (int rank = 0; rank < peers->size; rank++) {
        ranks[rank] = rank;
    }
    peers_world_ranks(peers, peers->size, ranks, world_ranks);
    for (int rank = 0; rank < peers->size; rank++) {
        int found = find_node(nodes, world_ranks[rank]);
        if (found < 0) {
            found = nodes->count++;
            nodes->leaders[found].world_rank = world_ranks[rank];
        }
        nodes->of_rank[rank] = found;
    }
    nodes->own = nodes->of_rank[peers->rank];
    nodes->is_leader = peers->local[0].rank == peers->rank;
}

int nodes_discover(struct nodes *nodes, const struct peers *peers)
{
    find_leaders(nodes, peers);
    int error = MPI_SUCCESS;
    for (int step = 1; nodes->is_leader && step < nodes->count && error == MPI_SUCCESS; step++) {
        const struct address *to = &nodes->leaders[(nodes->own + step) % nodes->count];
        struct address *from = &nodes->leaders[(nodes->own + nodes->count - step) % nodes->count];
        uint64_t tag = (uint64_t) nodes->tag;
        error = agreement_shift(peers, to->world_rank, from->world_rank, &tag);
        from->tag = (int) tag;
    }
    return error;
}

int nodes_begin_exchange(struct nodes *nodes, int other, struct parcel out, struct parcel in)
{
    struct address address = nodes->leaders[other];
    int error = MPI_SUCCESS;
    if (in.size > 0) {
        error = REAL(MPI_Irecv)(in.memory, in.size, MPI_BYTE, address.world_rank, nodes->tag,
                                network.comm, &nodes->requests[other]);
    }
    if (out.size > 0 && error == MPI_SUCCESS) {
        error = REAL(MPI_Isend)(out.memory, out.size, MPI_BYTE, address.world_rank, address.tag,
                                network.comm, &nodes->requests[nodes->count + other]);
    }
    return error;
}

/* One by one, so that an error leaves none of them using the memory. */
int nodes_finish_exchanges(struct nodes *nodes)
{
    int first_error = MPI_SUCCESS;
    for (int i = 0; i < 2 * nodes->count; i++) {
        int error = REAL(MPI_Wait)(&nodes->requests[i], MPI_STATUS_IGNORE);
        first_error = first_error == MPI_SUCCESS ? error : first_error;
    }
    return first_error;
}

void nodes_destroy(struct nodes *nodes)
{
    if (nodes) {
        pthread_mutex_lock(&lock);
        LIST_REMOVE(nodes, link);
        pthread_mutex_unlock(&lock);
    }
    free(nodes);
}
