/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/stage.h"

#include "core/comm.h"
#include "mem/typemap.h"
#include "transport/gpu_support.h"

enum { MIRROR_ALIGNMENT = 64 };

const char stage_reason_for_no_layout[] =
    "the datatype has too many blocks for a device buffer, or was made by a constructor that the "
    "layer does not know";

/* A null handle is the library's to report, and has no handler for the layer to call. */
static bool is_null(struct subject subject)
{
    return (subject.kind == SUBJECT_COMM && (!subject.comm || subject.comm == MPI_COMM_NULL)) ||
           (subject.kind == SUBJECT_WINDOW && subject.window == MPI_WIN_NULL) ||
           (subject.kind == SUBJECT_FILE && subject.file == MPI_FILE_NULL);
}

bool call_may_have_device_buffers(const struct call *call)
{
    return layer.inspects_buffers && call->error == MPI_SUCCESS && !is_null(call->subject) &&
           !(call->subject.kind == SUBJECT_COMM && comm_is_host_only(call->subject.comm));
}

bool call_find_type(struct call *call, const struct operand *operand, struct buffer *buffer)
{
    MPI_Datatype handle = *operand->type;
    if (buffer->type || operand->count <= 0 || !handle || handle == MPI_DATATYPE_NULL) {
        return buffer->type != NULL;
    }
    struct datatype *type = datatype_of(handle);
    MPI_Count size;
    if (!type) {
        return call_out_of_memory(call);
    }
    buffer->type =
        !__builtin_mul_overflow(operand->count, type->size, &size) && size > 0 ? type : NULL;
    return buffer->type != NULL;
}

/* Flattened: with the pointer query, this is all that a host message pays. */
__attribute__((flatten)) void call_locate_quietly(struct call *call, const struct operand *operand,
                                                  struct buffer *buffer)
{
    /* Field by field, since compilers clear a struct of this size with an instruction that is slow
     * to start. */
    buffer->address = *operand->address;
    buffer->count = operand->count;
    buffer->type = NULL;
    buffer->context = (struct context){0};
    buffer->is_uniform = buffer->is_managed = false;
    buffer->region = (struct region){0};
    if (call_may_have_device_buffers(call) && call_find_type(call, operand, buffer) &&
        !call_check(call, buffer_locate(buffer))) {
        buffer->type = NULL;
        buffer->context.device = NULL;
    }
}

void call_locate(struct call *call, const struct operand *operand, struct buffer *buffer)
{
    call_locate_quietly(call, operand, buffer);
    report_if_on_host(buffer);
}

bool call_add_staging(struct call *call)
{
    if (!call->staging) {
        call->staging = staging_create();
    }
    return call->staging || call_out_of_memory(call);
}

bool call_accepts_type(struct call *call, struct datatype *type)
{
    if (!type->layout) {
        return call_fail(call, MPI_ERR_TYPE, stage_reason_for_no_layout);
    }
    if (call->error == MPI_SUCCESS && call->subject.kind == SUBJECT_COMM) {
        call->error = datatype_check_committed(type, call->subject.comm);
    } else if (call->error == MPI_SUCCESS && datatype_is_known_uncommitted(type)) {
        call_fail(call, MPI_ERR_TYPE, "the datatype has not been committed");
    }
    return call->error == MPI_SUCCESS;
}

bool call_describe(struct call *call, struct buffer *buffer)
{
    if (buffer->region.size > 0 ||
        (call_accepts_type(call, buffer->type) && call_check(call, buffer_describe(buffer)))) {
        return true;
    }
    region_release(&buffer->region);
    buffer->region.size = 0;
    return false;
}

MPI_Datatype call_packed_type(struct call *call, struct datatype *type)
{
    MPI_Datatype packed = datatype_packed(type);
    if (packed == MPI_DATATYPE_NULL) {
        call_fail(call, MPI_ERR_NO_MEM, "out of host memory for the packed datatype");
    }
    return packed;
}

static bool takes_device(const struct call *call, const struct buffer *buffer)
{
    return call->may_be_direct && buffer->context.device &&
           library_takes_device(buffer->context.device);
}

bool call_goes_direct(const struct call *call, const struct buffer *buffer, const char *start,
                      size_t size)
{
    return takes_device(call, buffer) && library_takes_buffer(start, size);
}

/* A network card waits for no stream, and the route must not change what a program means. */
void stage_make_direct(struct stage *stage)
{
    stage->load.size = stage->store.size = 0;
    stage->route = ROUTE_DIRECT;
}

bool call_take_memory(struct call *call, struct stage *stage, size_t size)
{
    bool is_direct = takes_device(call, &stage->user);
    bool is_on_device = is_direct && pool_take(&stage->block, POOL_DEVICE_PLAIN,
                                               stage->user.context.device, size, true);
    if (!is_on_device && !staging_take_memory(call->staging, stage, size)) {
        return call_out_of_memory(call);
    }
    if (is_direct && !is_on_device) {
        report_count(ROUTE_NOT_DIRECT, size);
    }
    stage->block_size = size;
    stage->host.base = stage->block.memory;
    stage->host.size = stage->user.region.size;
    stage->route = is_on_device                ? ROUTE_DIRECT_PACKED
                   : stage->user.region.layout ? ROUTE_PACKED
                                               : ROUTE_STAGED;
    return true;
}

static bool stage_packed(struct call *call, const struct operand *operand, struct stage *stage)
{
    *operand->type = call_packed_type(call, stage->user.type);
    if (call->error != MPI_SUCCESS || !call_take_memory(call, stage, stage->user.region.size)) {
        return false;
    }
    *operand->address = stage->host.base;
    return true;
}

static bool stage_mirrored(struct call *call, const struct operand *operand, struct stage *stage)
{
    const struct datatype *type = stage->user.type;
    ptrdiff_t lower = type->true_lower;
    size_t span = stage->user.region.size;
    if (!datatype_is_contiguous(type, operand->count)) {
        agate_layout_info_t info = layout_info(stage->user.region.layout);
        lower = info.lower;
        span = (size_t) info.upper - (size_t) info.lower;
    }

    /* An operator expects the program's alignment, and may touch the last element's padding. */
    size_t skew = (uintptr_t) address_plus(*operand->address, lower) % MIRROR_ALIGNMENT;
    size_t padding = type->extent == type->size ? 0 : MIRROR_ALIGNMENT;
    if (!call_take_memory(call, stage, skew + span + padding)) {
        return false;
    }
    *operand->address = address_plus(stage->block.memory + skew, -lower);
    stage->route = stage->route == ROUTE_PACKED ? ROUTE_MIRRORED : stage->route;
    return call_check(call, region_init(&stage->host, *operand->address, operand->count, type));
}

struct stage *call_add_stage(struct call *call, struct buffer *buffer, unsigned how)
{
    if (!call_describe(call, buffer) || !call_add_staging(call)) {
        region_release(&buffer->region);
        return NULL;
    }
    call->staging->is_speculative = how & STAGE_SPECULATIVE;
    struct stage *stage = staging_add_stage(call->staging);
    stage->user = *buffer;
    buffer->region = (struct region){0};
    stage->load.size = how & STAGE_READ ? stage->user.region.size : 0;
    stage->store.size = how & STAGE_WRITE ? stage->user.region.size : 0;
    return stage;
}

struct stage *call_stage_buffer(struct call *call, const struct operand *operand,
                                struct buffer *buffer, unsigned how)
{
    struct stage *stage = call_add_stage(call, buffer, how);
    if (!stage) {
        return NULL;
    }
    stage->is_counted = !buffer->context.device;
    if (!(how & STAGE_NEEDS_COPY) && datatype_is_contiguous(buffer->type, operand->count) &&
        call_goes_direct(call, &stage->user, stage->user.region.base, stage->user.region.size)) {
        stage_make_direct(stage);
        return stage;
    }
    return (how & STAGE_MIRROR ? stage_mirrored : stage_packed)(call, operand, stage) ? stage
                                                                                      : NULL;
}
