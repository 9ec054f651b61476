/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/reduction.h"

#include "sched/operators.h"

struct conversion conversion_for(struct call *call, MPI_Datatype handle, MPI_Op op,
                                 bool all_convert)
{
    struct conversion none = {0};
    if (!layer.active || !handle || handle == MPI_DATATYPE_NULL) {
        return none;
    }
    struct datatype *type = datatype_of(handle);
    if (!type) {
        call_out_of_memory(call);
        return none;
    }
    /* A rank without the layer would not convert, so it may have to be left to the library. */
    const struct basic_type *basic = &type->basic;
    bool is_half = basic->half != HALF_NONE;
    if (datatype_is_plain(type) || !arithmetic_of(type, op, &(struct arithmetic){0}) ||
        (!all_convert && library_reduces(type))) {
        return none;
    }
    struct conversion conversion = {datatype_of(is_half ? MPI_FLOAT : basic->handle),
                                    type->size / basic->size, basic->half};
    return conversion.type || call_out_of_memory(call) ? conversion : none;
}

static bool lay_out(struct call *call, struct stage *stage, const struct conversion *conversion)
{
    MPI_Count count = stage->user.count * conversion->factor;
    if (!call_take_memory(call, stage, (size_t) count * conversion->type->extent)) {
        return false;
    }
    stage->half = conversion->half;
    return stage->half != HALF_NONE ||
           call_check(call,
                      region_init(&stage->host, stage->block.memory, count, conversion->type));
}

struct stage *call_stage_reduced(struct call *call, const struct operand *operand, unsigned how,
                                 const struct conversion *conversion)
{
    if (!conversion->type) {
        return call_stage(call, operand, how | STAGE_MIRROR);
    }
    struct buffer buffer;
    call_locate_quietly(call, operand, &buffer);
    if (*operand->address == MPI_IN_PLACE || !call_find_type(call, operand, &buffer) ||
        (!*operand->address && buffer.type->true_lower == 0)) {
        return NULL;
    }
    struct stage *stage = call_add_stage(call, &buffer, how);
    if (!stage || !lay_out(call, stage, conversion)) {
        return NULL;
    }
    *operand->address = stage->block.memory;
    return stage;
}

MPI_Count call_convert_count(struct call *call, MPI_Count count, MPI_Count most,
                             const struct conversion *conversion)
{
    if (count > most / conversion->factor) {
        call_fail(call, MPI_ERR_COUNT,
                  "the reduction has more basic elements than its count can hold; use the "
                  "large-count form");
        return 0;
    }
    return count > 0 ? count * conversion->factor : count;
}
