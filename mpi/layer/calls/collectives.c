/* SPDX-License-Identifier: BSD-3-Clause */
/* The collectives. Each line of the tables at the end defines the blocking, nonblocking and
 * persistent form of one, in both widths. */
#include "interpose.h"

#include "../coll/coll.h"

/* Libraries do some of the work of a persistent collective when it is made, and not at each start:
 * MPICH reads some inputs, and Open MPI copies a rank's own block. */
static void load_if_persistent(struct call *call)
{
    if (call->persistent && call->transfer && call->error == MPI_SUCCESS &&
        call_check(call, transfer_load(call->transfer))) {
        call_check(call, transfer_watch_output(call->transfer));
    }
}

static inline void conclude(struct call *call, MPI_Request *request)
{
    if (call->persistent && call->transfer && call->error == MPI_SUCCESS &&
        !call_check(call, transfer_store_if_changed(call->transfer))) {
        REAL(MPI_Request_free)(request);
        call_skip(call);
    }
    coll_conclude(call);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names, types and lists. */
/* clang-format off */

/* What precedes the communicator. */
#define ROOTED_PARAMETERS int root,
#define ROOTED_ARGUMENTS root,
#define ROOTED_ROOT root
#define ROOTLESS_PARAMETERS
#define ROOTLESS_ARGUMENTS
#define ROOTLESS_ROOT 0

/* The ways of describing a buffer, for `side` send or recv: blocks that are all ALIKE, that VARY
 * in count and place, or that are TYPED one by one (with WIDE displacements in every width). */
#define ALIKE_PARAMETERS(side, Count, Displacement) Count side##count, MPI_Datatype side##type
#define ALIKE_ARGUMENTS(side) side##count, side##type
#define ALIKE_BLOCKS(side) {.operand = OPERAND(side##buf, side##count, side##type)}

#define VARY_PARAMETERS(side, Count, Displacement)                                                 \
    const Count side##counts[], const Displacement side##displs[], MPI_Datatype side##type
#define VARY_ARGUMENTS(side) side##counts, side##displs, side##type
#define VARY_BLOCKS(side) {.operand = OPERAND(side##buf, 0, side##type), PLACES(side)}

#define TYPED_PARAMETERS(side, Count, Displacement)                                                \
    const Count side##counts[], const Displacement side##displs[], const MPI_Datatype side##types[]
#define TYPED_ARGUMENTS(side) side##counts, side##displs, side##types
#define TYPED_BLOCKS(side)                                                                         \
    {.operand.address = (const void **) &side##buf, .types = &side##types, PLACES(side)}

#define WIDE_PARAMETERS(side, Count, Displacement) TYPED_PARAMETERS(side, Count, MPI_Aint)
#define WIDE_ARGUMENTS TYPED_ARGUMENTS
#define WIDE_BLOCKS TYPED_BLOCKS

#define PLACES(side)                                                                               \
    .counts = {side##counts, sizeof *side##counts},                                                \
    .displacements = (const void **) &side##displs, .displacement_width = sizeof *side##displs

#define DEFINE(name, mode, parameters, arguments, description)                                     \
    WRAP_THEN(name, mode, ON_COMM(comm), (LIST parameters MPI_Comm comm mode##_PARAMETERS),        \
              (LIST arguments comm mode##_ARGUMENTS), conclude(&call, mode##_REQUEST),               \
              description; load_if_persistent(&call))

#define BCAST(name, Count, Displacement, mode, describe, Root)                                     \
    DEFINE(name, mode, (void *buf, Count count, MPI_Datatype type, Root##_PARAMETERS),             \
           (buf, count, type, Root##_ARGUMENTS), describe(&call, &OPERAND(buf, count, type), root))

#define EXCHANGE(name, Count, Displacement, mode, describe, Send, Receive, Root)                   \
    DEFINE(name, mode,                                                                             \
           (const void *sendbuf, Send##_PARAMETERS(send, Count, Displacement),                     \
            void *recvbuf, Receive##_PARAMETERS(recv, Count, Displacement), Root##_PARAMETERS),    \
           (sendbuf, Send##_ARGUMENTS(send), recvbuf, Receive##_ARGUMENTS(recv), Root##_ARGUMENTS),\
           describe(&call, &(struct blocks) Send##_BLOCKS(send),                                   \
                    &(struct blocks) Receive##_BLOCKS(recv), Root##_ROOT))

/* A reduction has ONE count, or one for EACH rank. */
#define ONE_PARAMETERS(Count) Count count
#define ONE_COUNT count
#define ONE_COUNTS {NULL, 0}
#define EACH_PARAMETERS(Count) const Count count[]
#define EACH_COUNT 0
#define EACH_COUNTS {count, sizeof *count}

#define REDUCTION(name, Count, Displacement, mode, describe, Counts, Root)                         \
    DEFINE(name, mode,                                                                             \
           (const void *sendbuf, void *recvbuf, Counts##_PARAMETERS(Count), MPI_Datatype type,     \
            MPI_Op op, Root##_PARAMETERS),                                                         \
           (sendbuf, recvbuf, count, type, op, Root##_ARGUMENTS),                                  \
           describe(&call, (struct reduction){OPERAND(sendbuf, Counts##_COUNT, type),              \
                                              OPERAND(recvbuf, Counts##_COUNT, type),              \
                                              Counts##_COUNTS, Root##_ROOT, op}))

#define LOCAL_REDUCTION(name, Count, Displacement, describe)                                       \
    WRAP(name, BLOCKING, ON_NOTHING,                                                               \
         (const void *in, void *inout, Count count, MPI_Datatype type, MPI_Op op),                 \
         (in, inout, count, type, op),                                                             \
         describe(&call, (struct reduction){.send = OPERAND(in, count, type),                      \
                                            .receive = OPERAND(inout, count, type)}))

/* Open MPI 4 has the persistent collectives as an extension. */
#ifdef OPEN_MPI
#define EXTENSION(define, name, ...) define(MPIX_##name##_init, int, int, PERSISTENT, __VA_ARGS__)
#else
#define EXTENSION(define, name, ...)
#endif

#define FORMS(define, name, immediate, blocking, ...)                                              \
    EACH_WIDTH(define, MPI_##name, BLOCKING, LIST blocking)                                        \
    EACH_WIDTH(define, MPI_##immediate, NONBLOCKING, __VA_ARGS__)                                  \
    EACH_WIDTH(define, MPI_##name##_init, PERSISTENT, __VA_ARGS__)                                 \
    EXTENSION(define, name, __VA_ARGS__)

#define COLLECTIVE(define, name, immediate, ...)                                                   \
    FORMS(define, name, immediate, (__VA_ARGS__), __VA_ARGS__)

/* One whose blocking form can stay on the device. */
#define ON_DEVICE(define, name, immediate, job, ...)                                               \
    FORMS(define, name, immediate, (coll_##job, __VA_ARGS__), collective_##job, __VA_ARGS__)

ON_DEVICE(BCAST,     Bcast,          Ibcast,          bcast,          ROOTED)
ON_DEVICE(EXCHANGE,  Allgather,      Iallgather,      allgather,      ALIKE, ALIKE, ROOTLESS)
ON_DEVICE(EXCHANGE,  Alltoall,       Ialltoall,       alltoall,       ALIKE, ALIKE, ROOTLESS)
ON_DEVICE(REDUCTION, Reduce,         Ireduce,         reduce,         ONE,  ROOTED)
ON_DEVICE(REDUCTION, Allreduce,      Iallreduce,      allreduce,      ONE,  ROOTLESS)
ON_DEVICE(REDUCTION, Reduce_scatter, Ireduce_scatter, reduce_scatter, EACH, ROOTLESS)
ON_DEVICE(REDUCTION, Reduce_scatter_block, Ireduce_scatter_block, reduce_scatter, ONE, ROOTLESS)

COLLECTIVE(EXCHANGE, Gather,     Igather,     collective_gather,    ALIKE, ALIKE, ROOTED)
COLLECTIVE(EXCHANGE, Gatherv,    Igatherv,    collective_gather,    ALIKE, VARY,  ROOTED)
COLLECTIVE(EXCHANGE, Scatter,    Iscatter,    collective_scatter,   ALIKE, ALIKE, ROOTED)
COLLECTIVE(EXCHANGE, Scatterv,   Iscatterv,   collective_scatter,   VARY,  ALIKE, ROOTED)
COLLECTIVE(EXCHANGE, Allgatherv, Iallgatherv, collective_allgather, ALIKE, VARY,  ROOTLESS)
COLLECTIVE(EXCHANGE, Alltoallv,  Ialltoallv,  collective_alltoall,  VARY,  VARY,  ROOTLESS)
COLLECTIVE(EXCHANGE, Alltoallw,  Ialltoallw,  collective_alltoall,  TYPED, TYPED, ROOTLESS)

COLLECTIVE(EXCHANGE, Neighbor_allgather,  Ineighbor_allgather,
           collective_neighbor_allgather, ALIKE, ALIKE, ROOTLESS)
COLLECTIVE(EXCHANGE, Neighbor_allgatherv, Ineighbor_allgatherv,
           collective_neighbor_allgather, ALIKE, VARY,  ROOTLESS)
COLLECTIVE(EXCHANGE, Neighbor_alltoall,   Ineighbor_alltoall,
           collective_neighbor_alltoall,  ALIKE, ALIKE, ROOTLESS)
COLLECTIVE(EXCHANGE, Neighbor_alltoallv,  Ineighbor_alltoallv,
           collective_neighbor_alltoall,  VARY,  VARY,  ROOTLESS)
COLLECTIVE(EXCHANGE, Neighbor_alltoallw,  Ineighbor_alltoallw,
           collective_neighbor_alltoall,  WIDE,  WIDE,  ROOTLESS)

COLLECTIVE(REDUCTION, Scan,   Iscan,   collective_allreduce, ONE, ROOTLESS)
COLLECTIVE(REDUCTION, Exscan, Iexscan, collective_exscan,    ONE, ROOTLESS)

EACH_WIDTH(LOCAL_REDUCTION, MPI_Reduce_local, collective_reduce_local)

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */
