/* SPDX-License-Identifier: BSD-3-Clause */
#include "nodes.h"

#include <stdlib.h>

enum { ARRAYS = 5, MOST_KEPT = 32 };

static atomic_int communicators;

bool nodes_may_be_kept(void)
{
    return communicators < MOST_KEPT;
}

struct nodes *nodes_create(const struct peers *peers)
{
    size_t ranks = peers->size;
    struct nodes *nodes = calloc(1, sizeof *nodes + ARRAYS * ranks * sizeof(int));
    if (nodes) {
        nodes->leaders = MPI_COMM_NULL;
        nodes->of_rank = (int *) (nodes + 1);
        nodes->counts = nodes->of_rank + ranks;
        nodes->offsets = nodes->counts + ranks;
        nodes->other_counts = nodes->offsets + ranks;
        nodes->other_offsets = nodes->other_counts + ranks;
    }
    return nodes;
}

int nodes_discover(struct nodes *nodes, const struct peers *peers)
{
    int leader = peers->local[0].rank, *of_rank = nodes->of_rank;
    int error = REAL(MPI_Allgather)(&leader, 1, MPI_INT, of_rank, 1, MPI_INT, peers->comm);
    if (error != MPI_SUCCESS) {
        return error;
    }
    for (int rank = 0; rank < peers->size; rank++) {
        of_rank[rank] = of_rank[rank] == rank ? nodes->count++ : of_rank[of_rank[rank]];
    }
    nodes->own = of_rank[peers->rank];

    MPI_Comm leaders;
    error = REAL(MPI_Comm_split)(peers->comm, peers->rank == leader ? 0 : MPI_UNDEFINED,
                                 peers->rank, &leaders);
    if (error == MPI_SUCCESS && leaders != MPI_COMM_NULL) {
        REAL(MPI_Comm_set_errhandler)(leaders, MPI_ERRORS_RETURN);
        nodes->leaders = leaders;
        communicators++;
    }
    return error;
}

void nodes_destroy(struct nodes *nodes)
{
    /* Late in MPI_Finalize it is no longer safe to call the library. */
    if (nodes && nodes->leaders != MPI_COMM_NULL && node.is_open) {
        REAL(MPI_Comm_free)(&nodes->leaders);
        communicators--;
    }
    free(nodes);
}
