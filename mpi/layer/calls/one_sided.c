/* SPDX-License-Identifier: BSD-3-Clause */
/* One-sided calls whose origin or result buffer is on a device. The origin is read during the
 * call; the result is delivered by the synchronisation, or the request, that completes it. */
#include "interpose.h"

#include "../datatype/contents.h"
#include "../quirks.h"

static struct stage *stage(struct call *call, struct operand operand, int target, unsigned how)
{
    struct place place = target == MPI_PROC_NULL ? (struct place){0} : call_locate(call, &operand);
    if (!place.device) {
        return NULL;
    }
    /* MPI_MAXLOC and MPI_MINLOC need their pairs whole. */
    return call_stage_at(call, &operand, place, how | (place.type->padded_pair ? STAGE_MIRROR : 0));
}

/* Like a receive, a buffer may be longer than what the target gives, and its tail is not ours. */
static void limit_to_target(struct stage *staged, MPI_Count count, MPI_Datatype type)
{
    size_t size;
    if (staged && type && type != MPI_DATATYPE_NULL &&
        !__builtin_mul_overflow(count, type_size(type), &size)) {
        range_limit(&staged->store, size);
    }
}

static struct stage *stage_fetch(struct call *call, struct operand origin, struct operand result,
                                 int target, MPI_Op op)
{
    if (op != MPI_NO_OP) {
        stage(call, origin, target, STAGE_READ);
    }
    return stage(call, result, target, STAGE_WRITE);
}

/* For the calls in which one datatype describes every buffer, so that it must stay as it is. One
 * that MPI_NO_OP ignores is replaced too, since Open MPI's osc/ucx reads it all the same. */
static void stage_element(struct call *call, const void **address, MPI_Datatype type, int target,
                          unsigned how)
{
    stage(call, (struct operand){address, 1, &type}, target, how | STAGE_MIRROR);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names, types and lists. */
/* clang-format off */

#define ONE_SIDED(name, mode, parameters, arguments, ...)                                          \
    WRAP(name, mode, ON_WINDOW(window),                                                            \
         (LIST parameters, MPI_Win window mode##_PARAMETERS),                                      \
         (LIST arguments, window mode##_ARGUMENTS),                                                \
         __VA_ARGS__; call_defer(&call, target))

#define TARGET_PARAMETERS(Count)                                                                   \
    int target, MPI_Aint displacement, Count target_count, MPI_Datatype target_type
#define TARGET_ARGUMENTS target, displacement, target_count, target_type

#define MOVE(name, Count, Displacement, mode, Buffer, how)                                         \
    ONE_SIDED(name, mode, (Buffer buf, Count count, MPI_Datatype type, TARGET_PARAMETERS(Count)),  \
              (buf, count, type, TARGET_ARGUMENTS),                                                \
              limit_to_target(stage(&call, OPERAND(buf, count, type), target, how),                \
                              target_count, target_type))

#define ACCUMULATE(name, Count, Displacement, mode)                                                \
    ONE_SIDED(name, mode,                                                                          \
              (const void *buf, Count count, MPI_Datatype type, TARGET_PARAMETERS(Count),          \
               MPI_Op op),                                                                         \
              (buf, count, type, TARGET_ARGUMENTS, op),                                            \
              stage(&call, OPERAND(buf, count, type), target, STAGE_READ))

#define GET_ACCUMULATE(name, Count, Displacement, mode)                                            \
    ONE_SIDED(name, mode,                                                                          \
              (const void *buf, Count count, MPI_Datatype type, void *result, Count result_count,  \
               MPI_Datatype result_type, TARGET_PARAMETERS(Count), MPI_Op op),                     \
              (buf, count, type, result, result_count, result_type, TARGET_ARGUMENTS, op),         \
              target_count = (Count) quirk_flatten_target(target_count, &target_type);             \
              limit_to_target(stage_fetch(&call, OPERAND(buf, count, type),                        \
                                          OPERAND(result, result_count, result_type), target, op), \
                              target_count, target_type))

EACH_WIDTH(MOVE, MPI_Put, BLOCKING, const void *, STAGE_READ)
EACH_WIDTH(MOVE, MPI_Rput, NONBLOCKING, const void *, STAGE_READ)
EACH_WIDTH(MOVE, MPI_Get, BLOCKING, void *, STAGE_WRITE)
EACH_WIDTH(MOVE, MPI_Rget, NONBLOCKING, void *, STAGE_WRITE)
EACH_WIDTH(ACCUMULATE, MPI_Accumulate, BLOCKING)
EACH_WIDTH(ACCUMULATE, MPI_Raccumulate, NONBLOCKING)
EACH_WIDTH(GET_ACCUMULATE, MPI_Get_accumulate, BLOCKING)
EACH_WIDTH(GET_ACCUMULATE, MPI_Rget_accumulate, NONBLOCKING)

/* Intel MPI's extensions, which also raise a counter at the target. */
#ifdef MPICH_ABI
#define NOTIFYING(name, Count, Displacement, Buffer, how)                                          \
    ONE_SIDED(name, BLOCKING,                                                                      \
              (Buffer buf, Count count, MPI_Datatype type, TARGET_PARAMETERS(Count), int counter), \
              (buf, count, type, TARGET_ARGUMENTS, counter),                                       \
              limit_to_target(stage(&call, OPERAND(buf, count, type), target, how),                \
                              target_count, target_type))

EACH_WIDTH(NOTIFYING, MPIX_Put_notify, const void *, STAGE_READ)
EACH_WIDTH(NOTIFYING, MPIX_Get_notify, void *, STAGE_WRITE)
#endif

ONE_SIDED(MPI_Fetch_and_op, BLOCKING,
          (const void *buf, void *result, MPI_Datatype type, int target, MPI_Aint displacement,
           MPI_Op op),
          (buf, result, type, target, displacement, op),
          stage_element(&call, &buf, type, target, op == MPI_NO_OP ? 0 : STAGE_READ);
          stage_element(&call, (const void **) &result, type, target, STAGE_WRITE))

ONE_SIDED(MPI_Compare_and_swap, BLOCKING,
          (const void *buf, const void *compare, void *result, MPI_Datatype type, int target,
           MPI_Aint displacement),
          (buf, compare, result, type, target, displacement),
          stage_element(&call, &buf, type, target, STAGE_READ);
          stage_element(&call, &compare, type, target, STAGE_READ);
          stage_element(&call, (const void **) &result, type, target, STAGE_WRITE))

#define ONE_TARGET(name)                                                                           \
    SYNCHRONIZATION(name, ON_WINDOW(window), target, (int target, MPI_Win window), (target, window))
#define ALL_TARGETS(name)                                                                          \
    SYNCHRONIZATION(name, ON_WINDOW(window), EVERY_TARGET, (MPI_Win window), (window))

ONE_TARGET(MPI_Win_unlock)
ONE_TARGET(MPI_Win_flush)
ONE_TARGET(MPI_Win_flush_local)
ALL_TARGETS(MPI_Win_unlock_all)
ALL_TARGETS(MPI_Win_flush_all)
ALL_TARGETS(MPI_Win_flush_local_all)
ALL_TARGETS(MPI_Win_complete)
SYNCHRONIZATION(MPI_Win_fence, ON_WINDOW(window), EVERY_TARGET,
                (int assertions, MPI_Win window), (assertions, window))

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

INTERPOSE_FREE(MPI_Win_free, MPI_Win, window, MPI_WIN_NULL)
{
    struct subject owner = ON_WINDOW(window ? *window : MPI_WIN_NULL);
    struct call call = CALL(MPI_Win_free, ON_NOTHING);
    uint64_t mark = deferred_mark();
    call.error = REAL(MPI_Win_free)(window);
    if (call.error == MPI_SUCCESS) {
        call_check(&call, deferred_complete(owner, EVERY_TARGET, mark));
    }
    return call_end(&call);
}
