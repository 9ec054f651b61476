/* SPDX-License-Identifier: BSD-3-Clause */
#include "remote.h"

#include "comm.h"
#include "layer.h"
#include "node/node.h"

#include <pthread.h>
#include <stdlib.h>

/* The peers in a communicator that are on this node. */
struct neighbours {
    bool are_all;
    int count;
    int ranks[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int keyval;

static int on_free(MPI_Comm comm, int key, void *neighbours, void *extra)
{
    (void) comm, (void) key, (void) extra;
    free(neighbours);
    return MPI_SUCCESS;
}

void remotes_start(void)
{
    REAL(MPI_Comm_create_keyval)(comm_attribute_stays, on_free, &keyval, NULL);
}

static struct neighbours *find_neighbours(MPI_Comm comm)
{
    const int *world_ranks;
    int count = node_world_ranks(&world_ranks), inter, peer_count;
    struct neighbours *found = calloc(1, sizeof *found + count * sizeof *found->ranks);
    if (!found) {
        return NULL;
    }
    MPI_Group world, peers;
    REAL(MPI_Comm_group)(MPI_COMM_WORLD, &world);
    REAL(MPI_Comm_test_inter)(comm, &inter);
    (inter ? REAL(MPI_Comm_remote_group) : REAL(MPI_Comm_group))(comm, &peers);
    REAL(MPI_Group_size)(peers, &peer_count);
    for (int i = 0; i < count; i++) {
        int *peer = &found->ranks[found->count];
        REAL(MPI_Group_translate_ranks)(world, 1, &world_ranks[i], peers, peer);
        found->count += *peer != MPI_UNDEFINED;
    }
    found->are_all = found->count == peer_count;
    REAL(MPI_Group_free)(&peers);
    REAL(MPI_Group_free)(&world);
    return found;
}

/* NULL if memory ran out. */
static const struct neighbours *neighbours_of(MPI_Comm comm)
{
    struct neighbours *neighbours = NULL;
    int is_known = 0;
    pthread_mutex_lock(&lock);
    REAL(MPI_Comm_get_attr)(comm, keyval, &neighbours, &is_known);
    if (!is_known && (neighbours = find_neighbours(comm)) &&
        REAL(MPI_Comm_set_attr)(comm, keyval, neighbours) != MPI_SUCCESS) {
        free(neighbours);
        neighbours = NULL;
    }
    pthread_mutex_unlock(&lock);
    return neighbours;
}

bool rank_is_remote(MPI_Comm comm, int rank)
{
    const struct neighbours *neighbours = layer.has_world ? neighbours_of(comm) : NULL;
    bool is_remote = !neighbours || !neighbours->are_all;
    for (int i = 0; neighbours && i < neighbours->count; i++) {
        is_remote &= neighbours->ranks[i] != rank;
    }
    return is_remote;
}
