/* SPDX-License-Identifier: BSD-3-Clause */
/* One-sided calls. On a window of the library's, their device buffers are staged. */
#include "api/interpose.h"
#include "rma/call.h"
#include "rma/origin.h"
#include "transport/epoch.h"

/* Returns false if the call is the library's. */
static inline bool try_layer(struct call *call, MPI_Win window, struct rma_args args,
                             MPI_Request *request)
{
    activity_describe((struct counterpart){.role = ROLE_WINDOW}, false, request);
    if (span_is_counted()) {
        traffic_list_access(window, args.target, args.count, args.type, args.kind == RMA_GET);
    }
    struct rma_window *own = window_find(window);
    return own && rma_try(call, own, args, request);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names, types and lists. */
/* clang-format off */
#define ONE_SIDED(name, mode, parameters, arguments, ...)                                          \
    WRAP_THEN(name, mode, ON_WINDOW(window), (LIST parameters, MPI_Win window mode##_PARAMETERS),  \
              (LIST arguments, window mode##_ARGUMENTS), epoch_add(&call, target), __VA_ARGS__)

#define TRY_LAYER(mode, ...)                                                                       \
    if (try_layer(&call, window, (struct rma_args){__VA_ARGS__}, mode##_REQUEST)) {                \
        return call.error;                                                                         \
    }

#define AT_TARGET(elements, datatype) .target = target, displacement, elements, datatype
#define TARGET_PARAMETERS(Count)                                                                   \
    int target, MPI_Aint displacement, Count target_count, MPI_Datatype target_type
#define TARGET_ARGUMENTS target, displacement, target_count, target_type
#define STAGE(buffer, elements, datatype, how)                                                     \
    rma_stage(&call, OPERAND(buffer, elements, datatype),                                          \
              (struct target){target, target_count, target_type}, how)

#define MOVE(name, Count, Displacement, mode, Buffer, how)                                         \
    ONE_SIDED(name, mode, (Buffer buf, Count count, MPI_Datatype type, TARGET_PARAMETERS(Count)),  \
              (buf, count, type, TARGET_ARGUMENTS),                                                \
              TRY_LAYER(mode, how == STAGE_READ ? RMA_PUT : RMA_GET, how == STAGE_WRITE,           \
                        .operands[how == STAGE_READ ? ORIGIN : RESULT] = {buf, count, type},       \
                        AT_TARGET(target_count, target_type))                                      \
              rma_stage_move(&call, OPERAND(buf, count, type),                                     \
                             (struct target){target, target_count, target_type}, how))

#define ACCUMULATE(name, Count, Displacement, mode)                                                \
    ONE_SIDED(name, mode,                                                                          \
              (const void *buf, Count count, MPI_Datatype type, TARGET_PARAMETERS(Count),          \
               MPI_Op op),                                                                         \
              (buf, count, type, TARGET_ARGUMENTS, op),                                            \
              TRY_LAYER(mode, RMA_ACCUMULATE, false, op, {{buf, count, type}},                     \
                        AT_TARGET(target_count, target_type))                                      \
              rma_check_operator(&call, target_type, op);                                          \
              STAGE(buf, count, type, STAGE_READ))

#define GET_ACCUMULATE(name, Count, Displacement, mode)                                            \
    ONE_SIDED(name, mode,                                                                          \
              (const void *buf, Count count, MPI_Datatype type, void *result, Count result_count,  \
               MPI_Datatype result_type, TARGET_PARAMETERS(Count), MPI_Op op),                     \
              (buf, count, type, result, result_count, result_type, TARGET_ARGUMENTS, op),         \
              TRY_LAYER(mode, RMA_ACCUMULATE, true, op,                                            \
                        {{buf, count, type}, [RESULT] = {result, result_count, result_type}},      \
                        AT_TARGET(target_count, target_type))                                      \
              rma_check_operator(&call, target_type, op);                                          \
              target_count = (Count) rma_flatten_target(target_count, &target_type);               \
              STAGE(buf, op == MPI_NO_OP ? 0 : count, type, STAGE_READ);                           \
              STAGE(result, result_count, result_type, STAGE_WRITE))

EACH_WIDTH(MOVE, MPI_Put, LOCAL, const void *, STAGE_READ)
EACH_WIDTH(MOVE, MPI_Rput, NONBLOCKING, const void *, STAGE_READ)
EACH_WIDTH(MOVE, MPI_Get, LOCAL, void *, STAGE_WRITE)
EACH_WIDTH(MOVE, MPI_Rget, NONBLOCKING, void *, STAGE_WRITE)
EACH_WIDTH(ACCUMULATE, MPI_Accumulate, LOCAL)
EACH_WIDTH(ACCUMULATE, MPI_Raccumulate, NONBLOCKING)
EACH_WIDTH(GET_ACCUMULATE, MPI_Get_accumulate, LOCAL)
EACH_WIDTH(GET_ACCUMULATE, MPI_Rget_accumulate, NONBLOCKING)

/* Intel MPI's extensions, which also raise a counter at the target. */
#ifdef MPICH_ABI
#define NOTIFYING(name, Count, Displacement, Buffer, how)                                          \
    ONE_SIDED(name, LOCAL,                                                                         \
              (Buffer buf, Count count, MPI_Datatype type, TARGET_PARAMETERS(Count), int counter), \
              (buf, count, type, TARGET_ARGUMENTS, counter),                                       \
              rma_leave_to_library(&call, window, target); STAGE(buf, count, type, how))

EACH_WIDTH(NOTIFYING, MPIX_Put_notify, const void *, STAGE_READ)
EACH_WIDTH(NOTIFYING, MPIX_Get_notify, void *, STAGE_WRITE)
#endif

/* A buffer that MPI_NO_OP ignores is replaced too, since Open MPI's osc/ucx reads it all the same. */
ONE_SIDED(MPI_Fetch_and_op, LOCAL,
          (const void *buf, void *result, MPI_Datatype type, int target, MPI_Aint displacement,
           MPI_Op op),
          (buf, result, type, target, displacement, op),
          TRY_LAYER(LOCAL, RMA_ACCUMULATE, true, op, {{buf, 1, type}, [RESULT] = {result, 1, type}},
                    AT_TARGET(1, type))
          rma_check_operator(&call, type, op);
          rma_stage_element(&call, &buf, type, target, op == MPI_NO_OP ? 0 : STAGE_READ);
          rma_stage_element(&call, (const void **) &result, type, target, STAGE_WRITE))

ONE_SIDED(MPI_Compare_and_swap, LOCAL,
          (const void *buf, const void *compare, void *result, MPI_Datatype type, int target,
           MPI_Aint displacement),
          (buf, compare, result, type, target, displacement),
          TRY_LAYER(LOCAL, RMA_SWAP, true,
                    .operands = {{buf, 1, type}, {compare, 1, type}, {result, 1, type}}, AT_TARGET(1, type))
          rma_stage_element(&call, &buf, type, target, STAGE_READ);
          rma_stage_element(&call, &compare, type, target, STAGE_READ);
          rma_stage_element(&call, (const void **) &result, type, target, STAGE_WRITE))
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */
