/* SPDX-License-Identifier: BSD-3-Clause */
/* The collectives. Each line of the table at the end defines the blocking, nonblocking,
 * persistent and queued form of one, in both widths. */
#include "api/interpose.h"
#include "coll/coll.h"
#include "coll/local.h"
#include "coll/staged.h"
#include "stream/persistent.h"
#include "stream/start.h"

/* What a stream runs in place of a call. It takes ints, if the library has no large-count form. */
struct library_form {
    int (*call_library)(const struct coll_args *args, MPI_Request *request);
    bool is_large;
};

static struct coll_args as_queued(struct coll_args args, struct library_form nonblocking)
{
    args.mode = COLL_NONBLOCKING;
    args.is_queued = true;
    args.call_library = nonblocking.call_library;
    args.is_large = nonblocking.is_large;
    return args;
}

static inline void describe(const struct coll_args *args, MPI_Request *made)
{
    static const enum action_on_operation actions[] = {[COLL_BLOCKING] = AWAITS_IT,
                                                       [COLL_NONBLOCKING] = STARTS_IT,
                                                       [COLL_PERSISTENT] = PREPARES_IT};
    describe_operation((struct counterpart){ROLE_COLLECTIVE, .comm = args->comm},
                       actions[args->mode], made);
    if (span_is_counted()) {
        traffic_list_collective(args);
    }
}

static int enqueue(const char *name, struct coll_args args, struct library_form nonblocking)
{
    struct call call = {.name = name};
    call.subject = args.comm && args.comm != MPI_COMM_NULL ? ON_COMM(args.comm) : ON_NOTHING;
    args = as_queued(args, nonblocking);
    describe(&args, NULL);
    if (call_require_mpi(&call)) {
        start_collective(&call, &args);
    }
    return call.error;
}

static int init(struct call *call, struct coll_args *args, struct library_form nonblocking,
                MPI_Request *handle)
{
    struct comm *comm = comm_find(args->comm);
    if (!stream_comm_of(comm) || !handle) {
        return coll_async(call, args, handle);
    }
    struct coll_args on_stream = as_queued(*args, nonblocking);
    struct stream_persistent *persistent = stream_persistent_create(call, &on_stream, comm);
    if (!persistent) {
        return call_refuse(call);
    }
    int error = coll_async(call, args, handle);
    stream_persistent_attach(persistent, error == MPI_SUCCESS ? handle_find(*handle) : NULL);
    return error;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names, types and lists. */
/* clang-format off */

/* Each part of a signature has its PARAMETERS, the ARGUMENTS that pass those on, its FIELDS in struct
 * coll_args, and the STORED arguments that are read back from there. */
#define ROOTED_PARAMETERS int root,
#define ROOTED_ARGUMENTS root,
#define ROOTED_FIELDS root
#define ROOTED_STORED args->root,
#define ROOTLESS_PARAMETERS
#define ROOTLESS_ARGUMENTS
#define ROOTLESS_FIELDS 0
#define ROOTLESS_STORED

/* The ways of describing a buffer, for `side` send or receive: blocks that are all ALIKE, that VARY
 * in count and place, or that are TYPED one by one (with WIDE displacements in every width). */
#define ALIKE_PARAMETERS(side, Count, Displacement) Count side##count, MPI_Datatype side##type
#define ALIKE_ARGUMENTS(side) side##count, side##type
#define ALIKE_FIELDS(side) {side##buf, side##count, side##type, NULL, NULL, NULL, 0, 0, false}
#define ALIKE_STORED(side, Count) (Count) args->side.count, args->side.type

#define VARY_PARAMETERS(side, Count, Displacement)                                                 \
    const Count side##counts[], const Displacement side##displs[], MPI_Datatype side##type
#define VARY_ARGUMENTS(side) side##counts, side##displs, side##type
#define VARY_FIELDS(side)                                                                          \
    {side##buf, 0, side##type, side##counts, side##displs, NULL,                                   \
     sizeof *side##counts, sizeof *side##displs, false}
#define VARY_STORED(side, Count) args->side.counts, args->side.displacements, args->side.type

#define TYPED_PARAMETERS(side, Count, Displacement)                                                \
    const Count side##counts[], const Displacement side##displs[], const MPI_Datatype side##types[]
#define TYPED_ARGUMENTS(side) side##counts, side##displs, side##types
#define TYPED_FIELDS(side)                                                                         \
    {side##buf, 0, 0, side##counts, side##displs, side##types,                                     \
     sizeof *side##counts, sizeof *side##displs, true}
#define TYPED_STORED(side, Count) args->side.counts, args->side.displacements, args->side.types

#define WIDE_PARAMETERS(side, Count, Displacement) TYPED_PARAMETERS(side, Count, MPI_Aint)
#define WIDE_ARGUMENTS TYPED_ARGUMENTS
#define WIDE_FIELDS TYPED_FIELDS
#define WIDE_STORED TYPED_STORED

#define NO_BUFFER {NULL, 0, 0, NULL, NULL, NULL, 0, 0, false}

/* A reduction has ONE count, or one for EACH rank. */
#define ONE_PARAMETERS(Count) Count count
#define ONE_FIELDS(buf) {buf, count, type, NULL, NULL, NULL, 0, 0, false}
#define ONE_STORED(Count) (Count) args->send.count
#define EACH_PARAMETERS(Count) const Count count[]
#define EACH_FIELDS(buf) {buf, 0, type, count, NULL, NULL, sizeof *count, 0, false}
#define EACH_STORED(Count) args->send.counts

#define BLOCKING_STORED
#define BLOCKING_RUN(name) coll_blocking(&call, &args)
#define BLOCKING_INFO 0
#define NONBLOCKING_STORED , request
#define NONBLOCKING_RUN(name) coll_async(&call, &args, request)
#define NONBLOCKING_INFO 0
#define PERSISTENT_STORED , args->info, request
#define PERSISTENT_RUN(name) init(&call, &args, nonblocking_of_##name(), request)
#define PERSISTENT_INFO info
#define PERSISTENT_REQUEST request

#define DEFINE(name, mode, ...) mode##_DEFINE(name, mode, __VA_ARGS__)
#define BLOCKING_DEFINE DEFINE_STANDARD
#define NONBLOCKING_DEFINE DEFINE_STANDARD
#define PERSISTENT_DEFINE DEFINE_STANDARD

#define QUEUED_DEFINE(name, mode, parameters, arguments, stored, kind, ...)                        \
    INTERPOSE(name, (LIST parameters MPI_Comm comm), (LIST arguments comm))                        \
    {                                                                                              \
        struct coll_args args = {kind, __VA_ARGS__, comm, 0, COLL_NONBLOCKING, false, true, NULL}; \
        return enqueue(#name, args, nonblocking_of_##name());                                      \
    }

/* A reduction may need the layer even in a job with no devices, for its 16-bit floats. */
#define DEFINE_STANDARD(name, mode, parameters, arguments, stored, kind, ...)                      \
    static int call_##name(const struct coll_args *args, MPI_Request *request);                    \
    INTERPOSE(name, (LIST parameters MPI_Comm comm mode##_PARAMETERS),                             \
              (LIST arguments comm mode##_ARGUMENTS))                                              \
    {                                                                                              \
        REQUIRE(name, ON_COMM(comm))                                                               \
        struct coll_args args = {kind, __VA_ARGS__, comm, mode##_INFO, COLL_##mode,                \
                                 IS_LARGE(name), false, call_##name};                              \
        describe(&args, mode##_REQUEST);                                                           \
        if (!layer.inspects_buffers && !node.is_open &&                                            \
            (kind < COLL_REDUCE || datatype_is_known_plain(args.send.type))) {                     \
            return REAL(name)(LIST arguments comm mode##_ARGUMENTS);                               \
        }                                                                                          \
        struct call call = CALL(name, ON_COMM(comm));                                              \
        return mode##_RUN(name);                                                                   \
    }                                                                                              \
    static int call_##name(const struct coll_args *args, MPI_Request *request)                     \
    {                                                                                              \
        (void) request;                                                                            \
        return REAL(name)(LIST stored args->comm mode##_STORED);                                   \
    }

#define BCAST(name, Count, Displacement, mode, kind)                                               \
    DEFINE(name, mode, (void *buf, Count count, MPI_Datatype type, int root,),                     \
           (buf, count, type, root,),                                                              \
           ((void *) args->send.address, ALIKE_STORED(send, Count), args->root,),                  \
           kind, root, ONE_FIELDS(buf), NO_BUFFER, 0)

#define EXCHANGE(name, Count, Displacement, mode, kind, Send, Receive, Root)                       \
    DEFINE(name, mode,                                                                             \
           (const void *sendbuf, Send##_PARAMETERS(send, Count, Displacement),                     \
            void *receivebuf, Receive##_PARAMETERS(receive, Count, Displacement),                  \
            Root##_PARAMETERS),                                                                    \
           (sendbuf, Send##_ARGUMENTS(send), receivebuf, Receive##_ARGUMENTS(receive),             \
            Root##_ARGUMENTS),                                                                     \
           (args->send.address, Send##_STORED(send, Count), (void *) args->receive.address,        \
            Receive##_STORED(receive, Count), Root##_STORED),                                      \
           kind, Root##_FIELDS, Send##_FIELDS(send), Receive##_FIELDS(receive), 0)

#define REDUCTION(name, Count, Displacement, mode, kind, Counts, Root)                             \
    DEFINE(name, mode,                                                                             \
           (const void *sendbuf, void *recvbuf, Counts##_PARAMETERS(Count), MPI_Datatype type,     \
            MPI_Op op, Root##_PARAMETERS),                                                         \
           (sendbuf, recvbuf, count, type, op, Root##_ARGUMENTS),                                  \
           (args->send.address, (void *) args->receive.address, Counts##_STORED(Count),            \
            args->send.type, args->op, Root##_STORED),                                             \
           kind, Root##_FIELDS, Counts##_FIELDS(sendbuf), Counts##_FIELDS(recvbuf), op)

#define LOCAL_REDUCTION(name, Count, ...)                                                          \
    WRAP(name, LOCAL, ON_NOTHING,                                                                  \
         (const void *in, void *inout, Count count, MPI_Datatype type, MPI_Op op),                 \
         (in, inout, count, type, op),                                                             \
         if (local_try_reduce(&call, &OPERAND(in, count, type), &OPERAND(inout, count, type), op)) \
             return call_end(&call, NULL);                                                         \
         coll_stage_local(&call, OPERAND(in, count, type), OPERAND(inout, count, type)))

#define NONBLOCKING_OF(name, nonblocking)                                                          \
    static struct library_form nonblocking_of_##name(void)                                         \
    {                                                                                              \
        return (struct library_form){call_##nonblocking, false};                                   \
    }

#define EACH_NONBLOCKING_OF(name, nonblocking)                                                     \
    NONBLOCKING_OF(name, nonblocking)                                                              \
    static struct library_form nonblocking_of_##name##_c(void)                                     \
    {                                                                                              \
        return LIBRARY_HAS(nonblocking##_c) ? (struct library_form){call_##nonblocking##_c, true}  \
                                            : nonblocking_of_##name();                             \
    }

/* Open MPI 4 has the persistent collectives as an extension. */
#ifdef OPEN_MPI
#define EXTENSION(define, name, nonblocking, ...)                                                  \
    NONBLOCKING_OF(name, nonblocking) define(name, int, int, PERSISTENT, __VA_ARGS__)
#else
#define EXTENSION(define, name, ...)
#endif

#define COLLECTIVE(define, name, nonblocking, persistent, extension, queued, ...)                  \
    EACH_WIDTH(define, name, BLOCKING, __VA_ARGS__)                                                \
    EACH_WIDTH(define, nonblocking, NONBLOCKING, __VA_ARGS__)                                      \
    EACH_NONBLOCKING_OF(persistent, nonblocking)                                                   \
    EACH_WIDTH(define, persistent, PERSISTENT, __VA_ARGS__)                                        \
    EXTENSION(define, extension, nonblocking, __VA_ARGS__)                                         \
    EACH_NONBLOCKING_OF(queued, nonblocking)                                                       \
    EACH_WIDTH(define, queued, QUEUED, __VA_ARGS__)

#define BARRIER(name, Count, Displacement, mode, kind)                                             \
    DEFINE(name, mode, (), (), (), kind, 0, NO_BUFFER, NO_BUFFER, 0)

BARRIER(MPI_Barrier, , , BLOCKING, COLL_BARRIER)
BARRIER(MPI_Ibarrier, , , NONBLOCKING, COLL_BARRIER)
NONBLOCKING_OF(MPI_Barrier_init, MPI_Ibarrier)
BARRIER(MPI_Barrier_init, , , PERSISTENT, COLL_BARRIER)
EXTENSION(BARRIER, MPIX_Barrier_init, MPI_Ibarrier, COLL_BARRIER)
NONBLOCKING_OF(MPIX_Barrier_enqueue, MPI_Ibarrier)
BARRIER(MPIX_Barrier_enqueue, , , QUEUED, COLL_BARRIER)
COLLECTIVE(BCAST, MPI_Bcast, MPI_Ibcast, MPI_Bcast_init, MPIX_Bcast_init, MPIX_Bcast_enqueue,
           COLL_BCAST)
COLLECTIVE(EXCHANGE, MPI_Gather, MPI_Igather, MPI_Gather_init, MPIX_Gather_init,
           MPIX_Gather_enqueue, COLL_GATHER, ALIKE, ALIKE, ROOTED)
COLLECTIVE(EXCHANGE, MPI_Gatherv, MPI_Igatherv, MPI_Gatherv_init, MPIX_Gatherv_init,
           MPIX_Gatherv_enqueue, COLL_GATHER, ALIKE, VARY, ROOTED)
COLLECTIVE(EXCHANGE, MPI_Scatter, MPI_Iscatter, MPI_Scatter_init, MPIX_Scatter_init,
           MPIX_Scatter_enqueue, COLL_SCATTER, ALIKE, ALIKE, ROOTED)
COLLECTIVE(EXCHANGE, MPI_Scatterv, MPI_Iscatterv, MPI_Scatterv_init, MPIX_Scatterv_init,
           MPIX_Scatterv_enqueue, COLL_SCATTER, VARY, ALIKE, ROOTED)
COLLECTIVE(EXCHANGE, MPI_Allgather, MPI_Iallgather, MPI_Allgather_init, MPIX_Allgather_init,
           MPIX_Allgather_enqueue, COLL_ALLGATHER, ALIKE, ALIKE, ROOTLESS)
COLLECTIVE(EXCHANGE, MPI_Allgatherv, MPI_Iallgatherv, MPI_Allgatherv_init, MPIX_Allgatherv_init,
           MPIX_Allgatherv_enqueue, COLL_ALLGATHER, ALIKE, VARY, ROOTLESS)
COLLECTIVE(EXCHANGE, MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init, MPIX_Alltoall_init,
           MPIX_Alltoall_enqueue, COLL_ALLTOALL, ALIKE, ALIKE, ROOTLESS)
COLLECTIVE(EXCHANGE, MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init, MPIX_Alltoallv_init,
           MPIX_Alltoallv_enqueue, COLL_ALLTOALL, VARY, VARY, ROOTLESS)
COLLECTIVE(EXCHANGE, MPI_Alltoallw, MPI_Ialltoallw, MPI_Alltoallw_init, MPIX_Alltoallw_init,
           MPIX_Alltoallw_enqueue, COLL_ALLTOALL, TYPED, TYPED, ROOTLESS)
COLLECTIVE(EXCHANGE, MPI_Neighbor_allgather, MPI_Ineighbor_allgather, MPI_Neighbor_allgather_init,
           MPIX_Neighbor_allgather_init, MPIX_Neighbor_allgather_enqueue, COLL_NEIGHBOR_ALLGATHER,
           ALIKE, ALIKE, ROOTLESS)
COLLECTIVE(EXCHANGE, MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv,
           MPI_Neighbor_allgatherv_init, MPIX_Neighbor_allgatherv_init,
           MPIX_Neighbor_allgatherv_enqueue, COLL_NEIGHBOR_ALLGATHER, ALIKE, VARY, ROOTLESS)
COLLECTIVE(EXCHANGE, MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, MPI_Neighbor_alltoall_init,
           MPIX_Neighbor_alltoall_init, MPIX_Neighbor_alltoall_enqueue, COLL_NEIGHBOR_ALLTOALL,
           ALIKE, ALIKE, ROOTLESS)
COLLECTIVE(EXCHANGE, MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, MPI_Neighbor_alltoallv_init,
           MPIX_Neighbor_alltoallv_init, MPIX_Neighbor_alltoallv_enqueue, COLL_NEIGHBOR_ALLTOALL,
           VARY, VARY, ROOTLESS)
COLLECTIVE(EXCHANGE, MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, MPI_Neighbor_alltoallw_init,
           MPIX_Neighbor_alltoallw_init, MPIX_Neighbor_alltoallw_enqueue, COLL_NEIGHBOR_ALLTOALL,
           WIDE, WIDE, ROOTLESS)
COLLECTIVE(REDUCTION, MPI_Reduce, MPI_Ireduce, MPI_Reduce_init, MPIX_Reduce_init,
           MPIX_Reduce_enqueue, COLL_REDUCE, ONE, ROOTED)
COLLECTIVE(REDUCTION, MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init, MPIX_Allreduce_init,
           MPIX_Allreduce_enqueue, COLL_ALLREDUCE, ONE, ROOTLESS)
COLLECTIVE(REDUCTION, MPI_Scan, MPI_Iscan, MPI_Scan_init, MPIX_Scan_init, MPIX_Scan_enqueue,
           COLL_SCAN, ONE, ROOTLESS)
COLLECTIVE(REDUCTION, MPI_Exscan, MPI_Iexscan, MPI_Exscan_init, MPIX_Exscan_init,
           MPIX_Exscan_enqueue, COLL_EXSCAN, ONE, ROOTLESS)
COLLECTIVE(REDUCTION, MPI_Reduce_scatter, MPI_Ireduce_scatter, MPI_Reduce_scatter_init,
           MPIX_Reduce_scatter_init, MPIX_Reduce_scatter_enqueue, COLL_REDUCE_SCATTER, EACH,
           ROOTLESS)
COLLECTIVE(REDUCTION, MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block,
           MPI_Reduce_scatter_block_init, MPIX_Reduce_scatter_block_init,
           MPIX_Reduce_scatter_block_enqueue, COLL_REDUCE_SCATTER, ONE, ROOTLESS)
EACH_WIDTH(LOCAL_REDUCTION, MPI_Reduce_local, )
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */
