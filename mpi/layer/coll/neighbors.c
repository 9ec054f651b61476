/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/neighbors.h"

#include "core/engine.h"

#include <stdlib.h>
#include <string.h>

static void destroy(struct comm_part *part)
{
    free(part);
}

static void count_edges(const struct comm *comm, int topology, int counts[DIRECTIONS])
{
    int number = 0;
    if (topology == MPI_DIST_GRAPH) {
        REAL(MPI_Dist_graph_neighbors_count)
        (comm->handle, &counts[OUTPUT], &counts[INPUT], &number);
    } else if (topology == MPI_GRAPH) {
        REAL(MPI_Graph_neighbors_count)(comm->handle, comm->rank, &number);
        counts[INPUT] = counts[OUTPUT] = number;
    } else {
        REAL(MPI_Cartdim_get)(comm->handle, &number);
        counts[INPUT] = counts[OUTPUT] = 2 * number;
    }
}

/* Lists the destinations and then the sources. There must be room after them for their weights. */
static void list_ranks(const struct comm *comm, int topology, const int counts[DIRECTIONS], int *to)
{
    int *from = to + counts[INPUT], *weights = from + counts[OUTPUT];
    if (topology == MPI_DIST_GRAPH) {
        REAL(MPI_Dist_graph_neighbors)
        (comm->handle, counts[OUTPUT], from, weights, counts[INPUT], to, weights + counts[OUTPUT]);
        return;
    }
    if (topology == MPI_GRAPH) {
        REAL(MPI_Graph_neighbors)(comm->handle, comm->rank, counts[INPUT], to);
    }
    for (int i = 0; topology == MPI_CART && i < counts[INPUT]; i += 2) {
        REAL(MPI_Cart_shift)(comm->handle, i / 2, 1, &to[i], &to[i + 1]);
    }
    memcpy(from, to, counts[INPUT] * sizeof *to);
}

/* On a grid, what leaves one way arrives from the other. A graph's edges pair up in order. */
static int tag_of(int topology, enum direction direction, const int *ranks, int index)
{
    if (topology == MPI_CART) {
        return direction == INPUT ? index ^ 1 : index;
    }
    int earlier = 0;
    for (int i = 0; i < index; i++) {
        earlier += ranks[i] == ranks[index];
    }
    return earlier;
}

static struct neighbors *find(const struct comm *comm, int topology)
{
    int counts[DIRECTIONS] = {0};
    count_edges(comm, topology, counts);
    size_t total = (size_t) counts[INPUT] + counts[OUTPUT];
    struct neighbors *found =
        calloc(1, sizeof *found + total * (sizeof(struct edge) + 2 * sizeof(int) + sizeof(bool)));
    if (!found) {
        return NULL;
    }
    struct edge *edges = (struct edge *) (found + 1);
    int *ranks = (int *) (edges + total);
    bool *absent = (bool *) (ranks + 2 * total);
    list_ranks(comm, topology, counts, ranks);
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        int count = found->sides[direction].count = counts[direction];
        found->sides[direction].edges = edges;
        for (int i = 0; i < count; i++) {
            edges[i] = (struct edge){ranks[i], tag_of(topology, direction, ranks, i), false};
            absent[i] = ranks[i] == MPI_PROC_NULL;
            edges[i].is_twin = topology == MPI_CART && !absent[i] && ranks[i] == ranks[i ^ 1];
            found->has_twins |= edges[i].is_twin;
            found->sides[direction].absent = absent[i] ? absent : found->sides[direction].absent;
        }
        edges += count;
        ranks += count;
        absent += count;
    }
    found->part.destroy = destroy;
    return found;
}

const struct neighbors *neighbors_of(struct call *call, struct comm *comm)
{
    int topology = MPI_UNDEFINED;
    if (!comm->parts[PART_NEIGHBORS] &&
        REAL(MPI_Topo_test)(comm->handle, &topology) == MPI_SUCCESS && topology != MPI_UNDEFINED &&
        !(comm->parts[PART_NEIGHBORS] = (struct comm_part *) find(comm, topology))) {
        call_out_of_memory(call);
    }
    return (struct neighbors *) comm->parts[PART_NEIGHBORS];
}

enum form { FORM_ALIKE, FORM_VARYING, FORM_TYPED, FORMS };

/* Makes an all-to-all of two bytes, in a dimension of one rank. */
static bool probe_twins(enum form form, bool is_blocking)
{
    const int counts[] = {1, 1}, places[] = {0, 1};
    const MPI_Aint offsets[] = {0, 1};
    const MPI_Datatype types[] = {MPI_BYTE, MPI_BYTE};
    char sent[] = {0, 1}, received[] = {1, 0};
    MPI_Comm comm = engine_self_comm();
    MPI_Request request = MPI_REQUEST_NULL;
#define PROBE(name, ...)                                                                           \
    (is_blocking ? REAL(MPI_Neighbor_##name)(__VA_ARGS__, comm)                                    \
                 : REAL(MPI_Ineighbor_##name)(__VA_ARGS__, comm, &request))
    if (form == FORM_ALIKE) {
        PROBE(alltoall, sent, 1, MPI_BYTE, received, 1, MPI_BYTE);
    } else if (form == FORM_VARYING) {
        PROBE(alltoallv, sent, counts, places, MPI_BYTE, received, counts, places, MPI_BYTE);
    } else {
        PROBE(alltoallw, sent, counts, offsets, types, received, counts, offsets, types);
    }
#undef PROBE
    REAL(MPI_Wait)(&request, MPI_STATUS_IGNORE);
    return received[0] == sent[0];
}

/* A persistent call pairs them as the nonblocking one does, and in MPICH 4.0 it could hang; see
 * message_validate(). */
bool library_pairs_twins_in_order(const struct coll_args *args)
{
    enum { UNKNOWN, NO, YES };
    static atomic_int answers[2][FORMS];
    bool is_blocking = args->mode == COLL_BLOCKING;
    enum form form = args->send.has_types                ? FORM_TYPED
                     : args->send.displacement_width > 0 ? FORM_VARYING
                                                         : FORM_ALIKE;
    atomic_int *answer = &answers[is_blocking][form];
    if (*answer == UNKNOWN && engine_self_comm() != MPI_COMM_SELF) {
        pthread_mutex_lock(&engine_probe_lock);
        *answer = probe_twins(form, is_blocking) ? YES : NO;
        pthread_mutex_unlock(&engine_probe_lock);
    }
    return *answer == YES;
}

static int call_varying_form(const struct coll_args *args, MPI_Request *request)
{
    const struct coll_buffer *send = &args->send, *receive = &args->receive;
    return REAL(MPI_Ineighbor_alltoallv)(
        send->address, send->counts, send->displacements, send->type, (void *) receive->address,
        receive->counts, receive->displacements, receive->type, args->comm, request);
}

/* Gives a buffer arrays of its own, in which each twin edge has the other's block if they `swap`.
 */
static void list_blocks(struct coll_buffer *buffer, const struct edge *edges, int count, bool swaps,
                        MPI_Count *arrays)
{
    MPI_Count *counts = arrays, *places = counts + count;
    MPI_Datatype *types = (MPI_Datatype *) (places + count);
    struct numbers given = {buffer->displacements, buffer->displacement_width};
    for (int i = 0; i < count; i++) {
        int from = swaps && edges[i].is_twin ? i ^ 1 : i;
        counts[i] = given.width > 0 ? number_at(coll_counts(buffer), from) : buffer->count;
        places[i] = given.width > 0 ? number_at(given, from) : from * buffer->count;
        types[i] = buffer->has_types ? buffer->types[from] : buffer->type;
    }
    buffer->counts = counts;
    buffer->displacements = places;
    buffer->types = buffer->has_types ? types : NULL;
    buffer->count_width = buffer->displacement_width = sizeof(MPI_Count);
}

bool neighbors_cross_twins(struct call *call, struct coll_args *args, struct comm *comm,
                           void **arrays)
{
    const struct neighbors *neighbors = (struct neighbors *) comm->parts[PART_NEIGHBORS];
    *arrays = NULL;
    if (args->type != COLL_NEIGHBOR_ALLTOALL || !neighbors->has_twins ||
        !library_pairs_twins_in_order(args)) {
        return true;
    }
    int count = neighbors->sides[INPUT].count;
    size_t length = 3 * (size_t) count;
    MPI_Count *memory = *arrays = calloc(DIRECTIONS * length, sizeof *memory);
    if (!memory) {
        return call_out_of_memory(call);
    }
    if (args->send.displacement_width == 0) {
        args->call_library = call_varying_form;
        args->is_large = false;
    }
    list_blocks(&args->receive, NULL, count, false, memory + length);
    struct coll_args varying = *args;
    varying.send = args->receive;
    list_blocks(&args->send, neighbors->sides[INPUT].edges, count,
                library_pairs_twins_in_order(&varying), memory);
    return true;
}
