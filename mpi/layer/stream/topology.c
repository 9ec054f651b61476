/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/topology.h"

#include <stdlib.h>

/* `numbers` holds two arrays, of those two lengths, and room for what else the library writes. */
bool topology_read(struct topology *topology, MPI_Comm comm)
{
    *topology = (struct topology){.kind = MPI_UNDEFINED};
    int *counts = topology->counts;
    REAL(MPI_Topo_test)(comm, &topology->kind);
    if (topology->kind == MPI_CART) {
        REAL(MPI_Cartdim_get)(comm, &counts[0]);
        counts[1] = counts[0];
    } else if (topology->kind == MPI_GRAPH) {
        REAL(MPI_Graphdims_get)(comm, &counts[0], &counts[1]);
    } else if (topology->kind == MPI_DIST_GRAPH) {
        REAL(MPI_Dist_graph_neighbors_count)(comm, &counts[0], &counts[1], &(int){0});
    }
    int *first = topology->numbers = calloc(2 * ((size_t) counts[0] + counts[1]) + 1, sizeof(int));
    if (!first) {
        return false;
    }
    int *second = first + counts[0], *rest = second + counts[1];
    if (topology->kind == MPI_CART) {
        REAL(MPI_Cart_get)(comm, counts[0], first, second, rest);
    } else if (topology->kind == MPI_GRAPH) {
        REAL(MPI_Graph_get)(comm, counts[0], counts[1], first, second);
    } else if (topology->kind == MPI_DIST_GRAPH) {
        REAL(MPI_Dist_graph_neighbors)
        (comm, counts[0], first, rest, counts[1], second, rest + counts[0]);
    }
    return true;
}

void topology_release(struct topology *topology)
{
    free(topology->numbers);
}

int topology_copy_comm(const struct topology *topology, MPI_Comm comm, MPI_Comm *copy)
{
    if (!topology || topology->kind == MPI_UNDEFINED) {
        return REAL(MPI_Comm_split)(comm, 0, 0, copy);
    }
    const int *counts = topology->counts, *first = topology->numbers;
    const int *second = first + counts[0], *weights = second + counts[1];
    if (topology->kind == MPI_CART) {
        return REAL(MPI_Cart_create)(comm, counts[0], first, second, false, copy);
    }
    return topology->kind == MPI_GRAPH
               ? REAL(MPI_Graph_create)(comm, counts[0], first, second, false, copy)
               : REAL(MPI_Dist_graph_create_adjacent)(comm, counts[0], first, weights, counts[1],
                                                      second, weights + counts[0], MPI_INFO_NULL,
                                                      false, copy);
}
