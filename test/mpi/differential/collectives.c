/* SPDX-License-Identifier: BSD-3-Clause */
#include "differential.h"

#if defined(OPEN_MPI) && !defined(HAVE_MPI_4_CALLS)
#include <mpi-ext.h>
#define PERSISTENT(name, ...) MPIX_##name##_init(__VA_ARGS__)
#elif defined(HAVE_MPI_4_CALLS)
#define PERSISTENT(name, ...) ANY_WIDTH(MPI_##name##_init, __VA_ARGS__)
#else
#define PERSISTENT(name, ...) MPI_ERR_UNSUPPORTED_OPERATION
#define WITHOUT_PERSISTENT
#endif

#define ENQUEUE(name, ...)                                                                         \
    (large ? MPIX(name##_enqueue_c)(__VA_ARGS__) : MPIX(name##_enqueue)(__VA_ARGS__))

/* Runs a collective in a random one of its three forms. A stream has the last two. */
#define RUN(name, immediate, ...)                                                                  \
    do {                                                                                           \
        MPI_Request request = MPI_REQUEST_NULL;                                                    \
        enum mode mode = choose_mode(#name);                                                       \
        MUST(is_queued &&mode == NONBLOCKING ? ON_STREAM(ENQUEUE(name, __VA_ARGS__))               \
             : mode == BLOCKING              ? ANY_WIDTH(MPI_##name, __VA_ARGS__)                  \
             : mode == NONBLOCKING           ? ANY_WIDTH(MPI_##immediate, __VA_ARGS__, &request)   \
                                   : PERSISTENT(name, __VA_ARGS__, MPI_INFO_NULL, &request));      \
        finish(#name, mode, &request);                                                             \
    } while (0)

enum { TOPOLOGIES = 4 };
enum mode { BLOCKING, NONBLOCKING, REUSABLE };

static MPI_Comm halves, inter, topologies[TOPOLOGIES];
static MPI_Op user_op;

/* The buffer that a persistent collective must read anew at each start. */
static struct buffer *input;

static enum mode choose_mode(const char *name)
{
#ifdef WITHOUT_PERSISTENT
    enum mode mode = pick(REUSABLE);
#else
    enum mode mode = pick(REUSABLE + 1);
#endif
    mode = on_streams && mode == BLOCKING ? NONBLOCKING : mode;
    note("  %s, mode %d", name, mode);
    return mode;
}

static int start_and_wait(MPI_Request *request)
{
    int error = MPIX(Start_enqueue)(request);
    return error != MPI_SUCCESS ? error : MPIX(Wait_enqueue)(request, MPI_STATUS_IGNORE);
}

static void finish(const char *name, enum mode mode, MPI_Request *request)
{
    if (mode == NONBLOCKING && on_streams) {
        MUST(MPI_Wait(request, MPI_STATUS_IGNORE));
    } else if (mode == NONBLOCKING) {
        complete(1, request, NULL, NULL);
    }
    /* At each restart, old MPICH drops a reference to the datatype that it does not hold. */
    /* MVAPICH's scatter delivers nothing to the other ranks when it is restarted. */
    int rounds = OLD_MPICH || (strcmp(name, "Scatter") == 0 && library_is(MVAPICH)) ? 1 : 2;
    for (int round = 0; mode == REUSABLE && round < rounds; round++) {
        if (!OLD_MPICH) { /* which reads some inputs when the request is made */
            buffer_refill(input);
        }
        if (is_queued) {
            MUST(ON_STREAM(start_and_wait(request)));
        } else {
            MUST(MPI_Start(request));
            MUST(MPI_Wait(request, MPI_STATUS_IGNORE));
        }
    }
    if (mode == REUSABLE) {
        MUST(MPI_Request_free(request));
    }
}

/* Goes by the datatype that it is given, as it would on the user's own buffers. */
static void xor_elements(void *in, void *inout, int *count, MPI_Datatype *type)
{
    static unsigned char a[1 << 19], b[1 << 19];
    int size = 0, position = 0;
    MUST(MPI_Pack(in, *count, *type, a, sizeof a, &size, MPI_COMM_SELF));
    MUST(MPI_Pack(inout, *count, *type, b, sizeof b, &position, MPI_COMM_SELF));
    for (int i = 0; i < size; i++) {
        b[i] ^= a[i] ^ (unsigned char) extent_of(*type);
    }
    position = 0;
    MUST(MPI_Unpack(b, size, &position, inout, *count, *type, MPI_COMM_SELF));
}

void groups_start(void)
{
    MUST(MPI_Op_create(xor_elements, 1, &user_op));
    MUST(MPI_Comm_split(world, world_rank % 2, 0, &halves));
    MUST(MPI_Intercomm_create(halves, 0, world, 1 - world_rank % 2, 7, &inter));
    MUST(MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN));

    /* A line with open ends, a star, a line that runs one way, and a ring in which each rank is
     * also its own neighbour. A queued call pairs two edges to one rank as the standard says, where
     * the library may not. */
    int periods[] = {!on_streams || world_size > 2, !on_streams};
    MUST(MPI_Cart_create(world, 2, (int[]){world_size, 1}, periods, 0, &topologies[3]));
    MUST(MPI_Cart_create(world, 2, (int[]){world_size, 1}, (int[]){0, 0}, 0, &topologies[0]));
    int ends[MAX_RANKS], edges[2 * MAX_RANKS] = {0};
    for (int i = 0; i < world_size; i++) {
        ends[i] = world_size - 1 + i;
        edges[i] = (i + 1) % world_size;
    }
    MUST(MPI_Graph_create(world, world_size, ends, edges, 0, &topologies[1]));
    int weight = 1;
    MUST(MPI_Dist_graph_create_adjacent(world, world_rank > 0, (int[]){world_rank - 1}, &weight,
                                        world_rank + 1 < world_size, (int[]){world_rank + 1},
                                        &weight, MPI_INFO_NULL, 0, &topologies[2]));
    stream_adopt(&world);
    stream_adopt(&inter);
    for (int i = 0; i < TOPOLOGIES; i++) {
        stream_adopt(&topologies[i]);
    }
}

void groups_stop(void)
{
    for (int i = 0; i < TOPOLOGIES; i++) {
        MUST(MPI_Comm_free(&topologies[i]));
    }
    MUST(MPI_Comm_free(&inter));
    MUST(MPI_Comm_free(&halves));
    MUST(MPI_Op_free(&user_op));
}

struct group {
    MPI_Comm comm;
    bool is_inter, is_root, is_root_first, in_place;
    int rank, size, peers, root;
};

static struct group random_group(bool may_be_inter)
{
    struct group group = {.is_inter = CHANCE(4) && may_be_inter};
    group.comm = group.is_inter ? inter : world;
    group.in_place = CHANCE(3) && !group.is_inter;
    MUST(MPI_Comm_rank(group.comm, &group.rank));
    MUST(MPI_Comm_size(group.comm, &group.size));
    group.peers = group.is_inter ? world_size - group.size : world_size;
    int root = pick(world_size);
    group.is_root = root == world_rank;
    group.is_root_first = root < (group.is_inter ? 2 : 1);
    group.root = !group.is_inter              ? root
                 : root % 2 != world_rank % 2 ? root / 2
                 : group.is_root              ? MPI_ROOT
                                              : MPI_PROC_NULL;
    note("  inter %d, in place %d", group.is_inter, group.in_place);
    return group;
}

/* A buffer of blocks in reverse order with gaps between, described in every way that MPI has. */
struct spread {
    struct buffer *buffer;
    MPI_Datatype types[MAX_RANKS];
    int counts[MAX_RANKS], places[MAX_RANKS], offsets[MAX_RANKS];
    MPI_Count wide_counts[MAX_RANKS];
    MPI_Aint wide_places[MAX_RANKS], wide_offsets[MAX_RANKS];
};

#define EITHER(spread, field) (large ? (void *) (spread).wide_##field : (void *) (spread).field)
#define VARYING(spread) EITHER(spread, counts), EITHER(spread, places), (spread).types[0]
#define TYPED(spread) EITHER(spread, counts), EITHER(spread, offsets), (spread).types
#define WIDELY_TYPED(spread) EITHER(spread, counts), (spread).wide_offsets, (spread).types

/* Block i has (i + skew) % 3 times `count` elements, or with a negative skew just `count`. */
static struct spread spread_out(int blocks, int count, MPI_Datatype type, int skew)
{
    struct spread spread = {.types[0] = type};
    int at = 1, gap = pick(2);
    for (int i = blocks - 1; i >= 0; i--) {
        spread.types[i] = type;
        spread.wide_counts[i] = spread.counts[i] = skew < 0 ? count : (i + skew) % 3 * count;
        spread.wide_places[i] = spread.places[i] = at;
        spread.wide_offsets[i] = spread.offsets[i] = at * (int) extent_of(type);
        at += spread.counts[i] + gap;
    }
    spread.buffer = buffer_for(at + blocks * count, type);
    return spread;
}

/* Gives every other block another datatype of the same signature. */
static void vary_types(struct spread *spread, int blocks)
{
    MPI_Datatype same;
    MUST(MPI_Type_contiguous(1, spread->types[0], &same));
    same = keep_type(same);
    for (int i = 1; i < blocks; i += 2) {
        spread->types[i] = same;
    }
}

static bool starts_at_zero(MPI_Datatype type)
{
    MPI_Aint lower, extent;
    MUST(MPI_Type_get_true_extent(type, &lower, &extent));
    return lower == 0;
}

static void all_to_all(struct group g, int count, MPI_Datatype type)
{
    /* In place, MPICH 3 overruns its own scratch memory if the type does not start at zero. And
     * after an empty block, Open MPI's nonblocking forms overwrite a long one while they send it.
     */
    g.in_place = g.in_place && (starts_at_zero(type) || !library_is(MPICH_3));
    int kind = pick(3), skew = g.in_place && !ANY_MPICH && g.size > 2 ? -1 : g.rank;
    struct spread out = spread_out(g.peers, count, type, skew);
    struct spread in = spread_out(g.peers, count, type, skew);
    const void *send = g.in_place ? MPI_IN_PLACE : out.buffer->data;
    void *receive = in.buffer->data;
    input = g.in_place ? in.buffer : out.buffer;
    if (kind == 0) {
        RUN(Alltoall, Ialltoall, send, count, type, receive, count, type, g.comm);
    } else if (kind == 1) {
        RUN(Alltoallv, Ialltoallv, send, VARYING(out), receive, VARYING(in), g.comm);
    } else {
        vary_types(&in, g.peers);
        RUN(Alltoallw, Ialltoallw, send, TYPED(out), receive, TYPED(in), g.comm);
    }
}

void step_collective(void)
{
    struct group g = random_group(true);
    MPI_Datatype type = random_type();
    int count = random_count(type), kind = pick(10);
    if (kind >= 7) {
        all_to_all(g, count, type);
        return;
    }
    if (kind == 1 && !starts_at_zero(type) && library_is(INTEL_MPI)) {
        kind = 2; /* its MPI_Gather overruns its own scratch memory */
    }
    if (kind == 0 && g.is_inter && ANY_MPICH && !g.is_root_first) {
        kind = 3; /* its MPI_Ibcast between groups fails unless the root's rank is 0 */
    }
    struct spread all = spread_out(g.peers, count, type, 1);
    int own = (g.rank + 1) % 3 * count;
    struct buffer *part = buffer_for(2 * count, type);
    void *whole = all.buffer->data;
    void *mine = g.in_place && (g.is_root || kind >= 5) ? MPI_IN_PLACE : part->data;
    input = mine == MPI_IN_PLACE || (g.is_root && (kind == 3 || kind == 4)) ? all.buffer : part;
    if (kind == 0) {
        RUN(Bcast, Ibcast, part->data, count, type, g.root, g.comm);
    } else if (kind == 1) {
        RUN(Gather, Igather, mine, count, type, whole, count, type, g.root, g.comm);
    } else if (kind == 2) {
        RUN(Gatherv, Igatherv, mine, own, type, whole, VARYING(all), g.root, g.comm);
    } else if (kind == 3) {
        RUN(Scatter, Iscatter, whole, count, type, mine, count, type, g.root, g.comm);
    } else if (kind == 4) {
        RUN(Scatterv, Iscatterv, whole, VARYING(all), mine, own, type, g.root, g.comm);
    } else if (kind == 5) {
        RUN(Allgather, Iallgather, mine, count, type, whole, count, type, g.comm);
    } else {
        RUN(Allgatherv, Iallgatherv, mine, own, type, whole, VARYING(all), g.comm);
    }
}

void step_neighbors(void)
{
    MPI_Comm comm = topologies[pick(TOPOLOGIES)];
    MPI_Datatype type = random_type();
    int count = random_count(type), kind = pick(5), blocks = world_size > 4 ? world_size : 4;
    struct spread out = spread_out(blocks, count, type, -1),
                  in = spread_out(blocks, count, type, -1);
    void *send = out.buffer->data, *receive = in.buffer->data;
    input = out.buffer;
    if (OLD_MPICH && kind == 4 && comm == topologies[2]) {
        kind = 3; /* it receives nothing by MPI_Neighbor_alltoallw if a rank only receives */
    }
    if (kind == 0) {
        RUN(Neighbor_allgather, Ineighbor_allgather, send, count, type, receive, count, type, comm);
    } else if (kind == 1) {
        RUN(Neighbor_allgatherv, Ineighbor_allgatherv, send, count, type, receive, VARYING(in),
            comm);
    } else if (kind == 2) {
        RUN(Neighbor_alltoall, Ineighbor_alltoall, send, count, type, receive, count, type, comm);
    } else if (kind == 3) {
        RUN(Neighbor_alltoallv, Ineighbor_alltoallv, send, VARYING(out), receive, VARYING(in),
            comm);
    } else {
        vary_types(&in, blocks);
        RUN(Neighbor_alltoallw, Ineighbor_alltoallw, send, WIDELY_TYPED(out), receive,
            WIDELY_TYPED(in), comm);
    }
}

/* In MPI_Reduce, and MPICH in MPI_Allreduce, the libraries overrun their own scratch memory with
 * any other. */
static MPI_Datatype random_type_starting_at_zero(void)
{
    MPI_Datatype type = random_type();
    return starts_at_zero(type) ? type : random_type_starting_at_zero();
}

void step_reduction(void)
{
    int kind = pick(7), flavour = pick(stays_on_device ? 3 : 4);
    struct group g = random_group(kind < 2);
    const MPI_Datatype types[] = {
        MPI_DOUBLE, MPI_UNSIGNED, MPI_SHORT_INT,
        kind == 0 || (ANY_MPICH && kind == 1) ? random_type_starting_at_zero() : random_type()};
    const MPI_Op ops[] = {MPI_MAX, MPI_SUM, MPI_MAXLOC, user_op};
    MPI_Datatype type = types[flavour];
    MPI_Op op = ops[flavour];
    int count = random_count(type) / (kind == 4 || kind == 5 ? world_size : 1) + 1;
    struct spread out = spread_out(world_size, count, type, 1);
    struct buffer *in = buffer_for(2 * world_size * count, type);
    void *send = g.in_place && (kind > 0 || g.is_root) ? MPI_IN_PLACE : out.buffer->data;
    input = send == MPI_IN_PLACE ? in : out.buffer;
    note("  flavour %d", flavour);
    if (kind == 0) {
        RUN(Reduce, Ireduce, send, in->data, count, type, op, g.root, g.comm);
    } else if (kind == 1) {
        RUN(Allreduce, Iallreduce, send, in->data, count, type, op, g.comm);
    } else if (kind == 2) {
        RUN(Scan, Iscan, send, in->data, count, type, op, g.comm);
    } else if (kind == 3) {
        RUN(Exscan, Iexscan, send, in->data, count, type, op, g.comm);
    } else if (kind == 4) {
        RUN(Reduce_scatter_block, Ireduce_scatter_block, send, in->data, count, type, op, g.comm);
    } else if (kind == 5) {
        RUN(Reduce_scatter, Ireduce_scatter, send, in->data, EITHER(out, counts), type, op, g.comm);
    } else {
        MUST(ANY_WIDTH(MPI_Reduce_local, out.buffer->data, in->data, count, type, op));
    }

    /* Where the standard leaves contents open, compare only the result, or nothing. */
    if ((kind == 4 || kind == 5) && g.in_place) {
        int own = kind == 4 ? count : out.counts[g.rank];
        MUST(MPI_Gather(in->data, own, type, out.buffer->data, own, type, 0, MPI_COMM_SELF));
        buffer_refill(in);
    } else if (kind == 3 && g.rank == 0) {
        buffer_refill(in);
    }
}
