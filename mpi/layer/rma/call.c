/* SPDX-License-Identifier: BSD-3-Clause */
#include "rma/call.h"

#include "mem/contents.h"
#include "rma/exposed.h"
#include "rma/operation.h"
#include "rma/sync.h"
#include "sched/operators.h"
#include "transport/net.h"
#include "transport/stage.h"

static bool is_null(MPI_Datatype type)
{
    return !type || type == MPI_DATATYPE_NULL;
}

static bool check_type(struct call *call, MPI_Count count, MPI_Datatype handle)
{
    struct datatype *type = is_null(handle) ? NULL : datatype_of(handle);
    return count < 0         ? call_fail(call, MPI_ERR_COUNT, "a count is negative")
           : is_null(handle) ? call_fail(call, MPI_ERR_TYPE, "a datatype is null")
           : !type           ? call_out_of_memory(call)
           : datatype_is_known_uncommitted(type)
               ? call_fail(call, MPI_ERR_TYPE, "a datatype is not committed")
               : type->size == 0 || call_accepts_type(call, type);
}

/* The address wraps round if it is out of range, and the bounds then show that. */
static bool describe_target(struct call *call, const struct peer *peer, const struct rma_args *args,
                            struct whole *whole)
{
    const struct datatype *type = datatype_of(args->type);
    struct region *region = &whole->region;
    MPI_Aint offset;
    if (__builtin_mul_overflow(args->displacement, peer->unit, &offset) ||
        __builtin_mul_overflow(args->count, type->size, &region->size)) {
        return call_fail(call, MPI_ERR_RMA_RANGE,
                         "the displacement or the size of the access overflows");
    }
    region->base = address_plus((char *) peer->base, offset);
    agate_layout_info_t info = AGATE_SIZED(agate_layout_info_t);
    if (region->size == 0 || datatype_is_contiguous(type, args->count)) {
        region->base = address_plus(region->base, type->true_lower);
        info.upper = (ptrdiff_t) region->size;
    } else if (call_check(call, agate_layout_repeat(type->layout, args->count, type->extent,
                                                    &region->layout))) {
        agate_layout_get_info(region->layout, &info);
    }
    whole->lower = (uintptr_t) region->base + (uintptr_t) info.lower;
    whole->upper = (uintptr_t) region->base + (uintptr_t) info.upper;
    return call->error == MPI_SUCCESS;
}

static bool may_be_attached(const struct rma_window *window, const struct rma_args *args)
{
    return args->target >= 0 && args->target < window->size && args->count > 0 &&
           !is_null(args->type) && window_may_have_attached(window, args->target);
}

/* Returns false for the library's memory. A target on another node checks the bounds itself. */
static bool find_range(struct call *call, struct rma_window *window, const struct whole *whole)
{
    const struct peer *peer = &window->peers[whole->target];
    struct exposed exposed = {.address = peer->base, .size = peer->size};
    struct failure failure = {0};
    bool is_found = true;
    if (window_is_dynamic(window) && !peer->control) {
        struct packet question = {PACKET_LOOK_UP, .lower = whole->lower, .upper = whole->upper};
        bool is_in_library = packet_ask(window, whole->target, question, &failure);
        return !call_take_failure(call, &failure) || !is_in_library;
    }
    if (window_is_dynamic(window) &&
        !(is_found = exposed_find(window, whole->target, whole->lower, &exposed, NULL)) &&
        exposed_may_be_in_library(window, whole->target, whole->lower, whole->upper)) {
        return false;
    }
    if (whole->region.size > 0 &&
        !(is_found && exposed_holds(&exposed, whole->lower, whole->upper))) {
        failure_set_outside(&failure, is_found ? &exposed : NULL, whole->lower, whole->upper);
    }
    call_take_failure(call, &failure);
    return true;
}

static bool find_action(struct call *call, const struct rma_args *args, struct action *action)
{
    const struct datatype *type = datatype_of(args->type);
    *action = (struct action){args->kind, args->has_result, {.element_size = 1}};
    if (args->kind == RMA_SWAP) {
        action->arithmetic.element_size = type->size;
        return (datatype_is_plain(type) && type->contiguous && type->size <= LONGEST_SWAPPED) ||
               call_fail(call, MPI_ERR_TYPE, "it takes only a predefined integer or logical type");
    }
    if (args->kind != RMA_ACCUMULATE || type->size == 0) {
        return true;
    }
    if (args->op != MPI_REPLACE && !(args->op == MPI_NO_OP && args->has_result)) {
        return arithmetic_of(type, args->op, &action->arithmetic) ||
               call_fail(call, MPI_ERR_OP,
                         "the operator is not a predefined one that takes the datatype");
    }
    action->kind = args->op == MPI_REPLACE ? RMA_REPLACE : RMA_FETCH;
    if (!is_null(type->basic.handle)) { /* an element must not be cut */
        action->arithmetic.element_size = MAX(type_size(type->basic.handle), 1);
    }
    return true;
}

static bool describe_operand(struct call *call, struct rma_args *args, enum operand_role role,
                             struct operation *operation)
{
    struct buffer *buffer = &operation->whole.operands[role];
    struct operand operand = OPERAND(args->operands[role].address, args->operands[role].count,
                                     args->operands[role].type);
    struct failure failure = {0};
    if (!check_type(call, operand.count, *operand.type)) {
        return false;
    }
    call_locate_quietly(call, &operand, buffer);
    if (call->error == MPI_SUCCESS && call_find_type(call, &operand, buffer) &&
        buffer_size(buffer) > 0 && call_describe(call, buffer)) {
        fence_record(&operation->fence, &buffer->context, &failure);
    }
    return call_take_failure(call, &failure);
}

/* Libraries take MPI_INT for MPI_INT32_T and the like, so only the arithmetic has to agree. */
static bool origin_matches(const struct rma_args *args, const struct whole *whole)
{
    struct arithmetic own;
    return whole->size % whole->action.arithmetic.element_size == 0 &&
           (whole->action.kind != RMA_ACCUMULATE || whole->size == 0 ||
            (arithmetic_of(whole->operands[ORIGIN].type, args->op, &own) &&
             own.type == whole->action.arithmetic.type));
}

/* As with a message, what is written to may be longer than what is read. */
static bool describe_operands(struct call *call, struct rma_args *args, struct operation *operation)
{
    struct whole *whole = &operation->whole;
    for (enum operand_role role = ORIGIN; role < ROLES; role++) {
        if (action_has(&whole->action, role) && !describe_operand(call, args, role, operation)) {
            return false;
        }
    }
    whole->size = action_has(&whole->action, ORIGIN) ? whole->operands[ORIGIN].region.size
                                                     : whole->region.size;
    if (whole->size > whole->region.size ||
        (whole->action.has_result && whole->size > whole->operands[RESULT].region.size)) {
        return call_fail(call, MPI_ERR_TRUNCATE, "the data does not fit where it is to be written");
    }
    return origin_matches(args, whole) ||
           call_fail(call, MPI_ERR_TYPE, "the origin's datatype does not match the target's");
}

/* Returns false if the call is the library's. */
static bool describe(struct call *call, struct rma_args *args, struct operation *operation)
{
    struct rma_window *window = operation->window;
    struct whole *whole = &operation->whole;
    struct failure failure = {0};
    if (args->target < 0 || args->target >= window->size) {
        call_fail(call, MPI_ERR_RANK, "the target is no rank of the window");
    } else if (args->displacement < 0 && !window_is_dynamic(window)) {
        call_fail(call, MPI_ERR_DISP, "the displacement is negative");
    } else if (check_type(call, args->count, args->type) &&
               describe_target(call, &window->peers[args->target], args, whole) &&
               !find_range(call, window, whole)) {
        return false;
    }
    if (call->error == MPI_SUCCESS && find_action(call, args, &whole->action) &&
        describe_operands(call, args, operation)) {
        sync_admit(window, args->target, &failure);
        call_take_failure(call, &failure);
    }
    return true;
}

/* Returns whether the library may make the access. */
static bool admit_to_library(struct call *call, struct rma_window *window, int target)
{
    struct failure failure = {0};
    if (!window->library_locks && target >= 0 && target < window->size) {
        window->peers[target].is_accessed_by_library = true;
        sync_admit(window, target, &failure);
    }
    return call_take_failure(call, &failure);
}

bool rma_try(struct call *call, struct rma_window *window, struct rma_args args,
             MPI_Request *request)
{
    if (window_is_dynamic(window) && !may_be_attached(window, &args)) {
        return !admit_to_library(call, window, args.target);
    }
    struct operation *operation = operation_create(window, args.target);
    bool is_own = !operation || args.target == MPI_PROC_NULL || describe(call, &args, operation);
    if (!operation) {
        call_out_of_memory(call);
    } else if (!is_own || call->error != MPI_SUCCESS ||
               (request && !call_attach_handle(call, &operation->base))) {
        request_destroy(&operation->base);
    } else {
        if (request) {
            *request = operation->base.handle->value;
        }
        operation_start(operation);
    }
    call_refuse(call);
    return is_own || !admit_to_library(call, window, args.target);
}

void rma_leave_to_library(struct call *call, MPI_Win handle, int target)
{
    struct rma_window *window = window_find(handle);
    if (window && window_is_dynamic(window)) {
        admit_to_library(call, window, target);
    } else if (window) {
        call_fail(call, MPI_ERR_UNSUPPORTED_OPERATION,
                  "it does not take a window on device memory");
    }
}
