/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/kernel_check.h"

#include "datatype/reduce_host.h"
#include "util/base.h"

#include <agate/kernel_endpoint.h>
#include <agate/kernel_group.h>
#include <agate/kernel_ops.h>

#include <string.h>

enum { SIZE = 1536, ROW = 24, PITCH = 48, ODD_SIZE = SIZE - 5 };

/* Each is the likeliest to show one fault of a compiler: fused products, flushed subnormals, a
 * wrong rounding, sign or alignment. */
static const struct {
    const char *name;
    agate_type_t type;
    agate_op_t op;
    size_t element_size;
} reductions[] = {
    {"product of complex floats", AGATE_COMPLEX_FLOAT, AGATE_OP_PROD, 8},
    {"product of complex doubles", AGATE_COMPLEX_DOUBLE, AGATE_OP_PROD, 16},
    {"sum of floats", AGATE_FLOAT, AGATE_OP_SUM, 4},
    {"sum of halves", AGATE_HALF, AGATE_OP_SUM, 2},
    {"maximum of bytes", AGATE_INT8, AGATE_OP_MAX, 1},
    {"minloc of doubles", AGATE_DOUBLE_INT32, AGATE_OP_MINLOC, 12},
};

enum {
    PACK = COUNT_OF(reductions),
    BATCH,
    HANDOFF,
    FLAGGED_COPY,
    GROUP,
    ENDPOINT,
    FLAGGED_SUM,
    GROUP_SUM,
    TRIALS
};

static const char *const protocol_names[TRIALS] = {
    [HANDOFF] = "handoff",         [FLAGGED_COPY] = "flagged copy",
    [GROUP] = "group's copy",      [ENDPOINT] = "endpoint's copy",
    [FLAGGED_SUM] = "flagged sum", [GROUP_SUM] = "group's flagged sum"};

enum { PARTIES = 2, FLAG = 6, SLOT_SIZE = 4 * AGATE_KERNEL_FLAGGED_PIECES * AGATE_PIECE_SIZE };

/* What the kernels that wait and signal work with. Whatever one waits for is there before it runs.
 */
struct protocols {
    unsigned char inboxes[2][PARTIES][SLOT_SIZE];
    unsigned char buffers[PARTIES][PARTIES * AGATE_GROUP_LINK_SIZE + AGATE_GROUP_DEPTH * SIZE];
    agate_endpoint_state_t state;
    agate_mailbox_t mailbox;
    uint64_t tile_flag;
    uint32_t ready, signal, copy_outcome, sum_outcome, launches;
    agate_group_control_t control;
};

struct memory {
    unsigned char operands[2][SIZE], results[TRIALS][SIZE];
    struct protocols protocols;
};

/* In every floating type the numbers are finite: near 1 at first, and near 0 in the last third. */
static void fill_operands(struct memory *memory)
{
    uint32_t random = 1;
    for (size_t i = 0; i < sizeof memory->operands; i++) {
        random = random * 1664525 + 1013904223;
        unsigned char byte = random >> 24, exponent = i % SIZE < SIZE / 3 * 2 ? 0x3f : 0;
        memory->operands[i / SIZE][i % SIZE] = i % 2 == 0 ? byte : (byte & 0x80) | exponent;
    }
    memset(memory->results, 0, sizeof memory->results);
    memset(&memory->protocols, 0, sizeof memory->protocols);
}

static agate_kernel_layout_t first_operand(const struct memory *memory)
{
    return (agate_kernel_layout_t){.base = (uintptr_t) memory->operands[0], .element_size = SIZE};
}

static agate_status_t queue_handoff(struct context *context, struct memory *memory,
                                    agate_vendor_stream_t stream)
{
    struct protocols *with = &memory->protocols;
    agate_handoff_args_t args = {1,
                                 {{.layout = first_operand(memory),
                                   .packed = (uintptr_t) memory->results[HANDOFF],
                                   .size = SIZE,
                                   .wait = (uintptr_t) &with->ready,
                                   .signal = (uintptr_t) &with->signal,
                                   .wait_value = FLAG,
                                   .signal_value = FLAG,
                                   .word_size = 8}}};
    with->ready = FLAG;
    return IN_CONTEXT(context, launch_handoff, &args, stream);
}

static agate_status_t queue_flagged_copy(struct context *context, struct memory *memory,
                                         agate_vendor_stream_t stream)
{
    agate_flagged_copy_args_t args = {.outcome = (uintptr_t) &memory->protocols.copy_outcome,
                                      .ticket = FLAG,
                                      .groups = 1,
                                      .tiles = 1,
                                      .count = 1,
                                      .items = {{.dst = (uintptr_t) memory->results[FLAGGED_COPY],
                                                 .src = (uintptr_t) memory->operands[0],
                                                 .flags = (uintptr_t) &memory->protocols.tile_flag,
                                                 .value = FLAG,
                                                 .size = SIZE}}};
    return IN_CONTEXT(context, launch_flagged_copy, &args, stream);
}

/* One party sends, and then the other receives. */
static agate_status_t queue_group(struct context *context, struct memory *memory,
                                  agate_vendor_stream_t stream)
{
    struct protocols *with = &memory->protocols;
    agate_group_args_t args = {
        .groups = 1,
        .first_step = AGATE_GROUP_SEND,
        .end_step = AGATE_GROUP_SEND + 1,
        .parties = PARTIES,
        .lanes = 1,
        .slot_size = SIZE,
        .slots_offset = PARTIES * AGATE_GROUP_LINK_SIZE,
        .to = 1 << 1,
        .from = 1 << 0,
        .buffers = {(uintptr_t) with->buffers[0], (uintptr_t) with->buffers[1]},
        .controls = {(uintptr_t) &with->control, (uintptr_t) &with->control},
        .sends[1] = {(uintptr_t) memory->operands[0], SIZE, SIZE, FLAG},
        .receives[0] = {(uintptr_t) memory->results[GROUP], SIZE, SIZE, FLAG}};
    with->control.abort = 1; /* so that a wait ends */
    TRY(IN_CONTEXT(context, launch_group, &args, stream));
    args.own = 1;
    args.first_step = AGATE_GROUP_RECEIVE;
    args.end_step = AGATE_GROUP_RECEIVE + 1;
    return IN_CONTEXT(context, launch_group, &args, stream);
}

static agate_status_t queue_endpoint(struct context *context, struct memory *memory,
                                     agate_vendor_stream_t stream)
{
    struct protocols *with = &memory->protocols;
    uint64_t first = UINT64_C(1) << AGATE_COMMAND_NUMBER_SHIFT;
    agate_endpoint_args_t args = {.count = 1,
                                  .items = {{.layout = first_operand(memory),
                                             .mailbox = (uintptr_t) &with->mailbox,
                                             .state = (uintptr_t) &with->state,
                                             .id = 1,
                                             .run = FLAG,
                                             .word_size = 8}},
                                  .end_groups = {1}};
    with->mailbox = (agate_mailbox_t){.command = {first | (uintptr_t) memory->results[ENDPOINT],
                                                  first, first | AGATE_COMMAND_IS_LAST | SIZE}};
    return IN_CONTEXT(context, launch_endpoints, &args, stream);
}

/* The kernel is both parties, so it adds the operand to itself. */
static agate_flagged_reduce_args_t flagged_sum(struct memory *memory, int trial)
{
    uintptr_t inbox = (uintptr_t) memory->protocols.inboxes[trial - FLAGGED_SUM];
    return (agate_flagged_reduce_args_t){.outcome = (uintptr_t) &memory->protocols.sum_outcome,
                                         .ticket = FLAG,
                                         .dst = (uintptr_t) memory->results[trial],
                                         .src = (uintptr_t) memory->operands[0],
                                         .inbox = inbox,
                                         .size = SIZE,
                                         .slot_size = SLOT_SIZE,
                                         .flag = FLAG,
                                         .parties = PARTIES,
                                         .operands = PARTIES,
                                         .type = AGATE_FLOAT,
                                         .op = AGATE_OP_SUM,
                                         .outgoing = {inbox, inbox + SLOT_SIZE}};
}

static bool has_protocols(const struct context *context)
{
    const agate_component_ops_t *ops = context->ops;
    return ops->launch_handoff && ops->launch_flagged_reduce && ops->launch_group;
}

static agate_status_t queue_protocols(struct context *context, struct memory *memory,
                                      agate_vendor_stream_t stream)
{
    agate_flagged_reduce_args_t sum = flagged_sum(memory, FLAGGED_SUM);
    agate_group_flagged_args_t group_sum = {(uintptr_t) &memory->protocols.launches,
                                            (uintptr_t) &memory->protocols.control,
                                            flagged_sum(memory, GROUP_SUM)};
    TRY(queue_handoff(context, memory, stream));
    TRY(queue_flagged_copy(context, memory, stream));
    TRY(queue_group(context, memory, stream));
    TRY(queue_endpoint(context, memory, stream));
    TRY(IN_CONTEXT(context, launch_flagged_reduce, &sum, stream));
    return IN_CONTEXT(context, launch_group_flagged, &group_sum, stream);
}

static const char *find_wrong_protocol(const struct memory *memory)
{
    const struct protocols *with = &memory->protocols;
    const bool has_signalled[TRIALS] = {
        [HANDOFF] = with->signal == FLAG,
        [FLAGGED_COPY] = with->tile_flag == FLAG && with->copy_outcome == FLAG,
        [GROUP] = true, /* or the second party would have had nothing */
        [ENDPOINT] = with->mailbox.done == 1 && with->mailbox.ended == FLAG,
        [FLAGGED_SUM] = with->sum_outcome == FLAG,
        [GROUP_SUM] = with->launches == 1};
    const unsigned char *operand = memory->operands[0];
    unsigned char sum[SIZE];
    reduce_on_host(&(struct host_reduction){(void *[]){sum}, (const void *[]){operand, operand}, 1,
                                            PARTIES, SIZE, sizeof(float), AGATE_FLOAT,
                                            AGATE_OP_SUM});
    for (int trial = HANDOFF; trial < TRIALS; trial++) {
        if (!has_signalled[trial] ||
            memcmp(trial >= FLAGGED_SUM ? sum : operand, memory->results[trial], SIZE) != 0) {
            return protocol_names[trial];
        }
    }
    return NULL;
}

static agate_status_t queue_trials(struct context *context, struct memory *memory,
                                   agate_vendor_stream_t stream)
{
    uintptr_t a = (uintptr_t) memory->operands[0], b = (uintptr_t) memory->operands[1];
    for (size_t i = 0; i < COUNT_OF(reductions); i++) {
        agate_reduce_args_t args = {SIZE,
                                    reductions[i].type,
                                    reductions[i].op,
                                    2,
                                    1,
                                    {a, b},
                                    {(uintptr_t) memory->results[i]}};
        if (agate_pair_size(args.type) == 0) {
            TRY(IN_CONTEXT(context, launch_reduce, &args, stream));
        } else if (context->ops->launch_reduce_pairs != NULL) {
            TRY(IN_CONTEXT(context, launch_reduce_pairs, &args, stream));
        }
    }
    agate_layout_copy_args_t pack = {
        .dst = {.base = (uintptr_t) memory->results[PACK], .element_size = SIZE},
        .src =
            {.base = a, .element_size = ROW, .rank = 1, .count = {SIZE / ROW}, .stride = {PITCH}},
        .end = SIZE,
        .word_size = 8};
    TRY(IN_CONTEXT(context, launch_layout_copy, &pack, stream));
    agate_batch_copy_args_t batch = {
        .groups = 1, .count = 1, .items = {{(uintptr_t) memory->results[BATCH], b + 1, ODD_SIZE}}};
    TRY(IN_CONTEXT(context, launch_batch_copy, &batch, stream));
    return has_protocols(context) ? queue_protocols(context, memory, stream) : AGATE_SUCCESS;
}

/* The name of the first trial that went wrong, or NULL. */
static const char *find_difference(const struct context *context, const struct memory *memory)
{
    unsigned char expected[SIZE] = {0};
    memcpy(expected, memory->operands[1] + 1, ODD_SIZE);
    if (memcmp(expected, memory->results[BATCH], SIZE) != 0) {
        return "batch of copies";
    }
    for (size_t row = 0; row < SIZE / ROW; row++) {
        if (memcmp((const char *) memory + row * PITCH, memory->results[PACK] + row * ROW, ROW) !=
            0) {
            return "strided copy";
        }
    }
    for (size_t i = 0; i < COUNT_OF(reductions); i++) {
        reduce_on_host(&(struct host_reduction){
            (void *[]){expected}, (const void *[]){memory->operands[0], memory->operands[1]}, 1, 2,
            SIZE, reductions[i].element_size, reductions[i].type, reductions[i].op});
        bool has_run =
            agate_pair_size(reductions[i].type) == 0 || context->ops->launch_reduce_pairs != NULL;
        if (has_run && memcmp(expected, memory->results[i], SIZE) != 0) {
            return reductions[i].name;
        }
    }
    return has_protocols(context) ? find_wrong_protocol(memory) : NULL;
}

static agate_status_t run_trials(struct context *context, struct memory *memory)
{
    agate_vendor_stream_t stream;
    TRY(IN_CONTEXT(context, stream_create, &stream));
    agate_status_t queued = queue_trials(context, memory, stream);
    agate_status_t waited = AT_MOST_TWICE(IN_CONTEXT(context, stream_sync, stream));
    RELEASE_IN_CONTEXT(context, stream_destroy, stream);
    return waited != AGATE_SUCCESS ? waited : queued;
}

agate_status_t kernels_check(struct context *context)
{
    agate_device_t *device = context->device;
    if (!(device->component->descriptor.flags & AGATE_COMPONENT_CHECK_KERNELS) ||
        device->kernels_are_checked) {
        return AGATE_SUCCESS;
    }
    if (context->retired) {
        return FAIL(AGATE_ERR_CONTEXT_GONE, "its context has gone");
    }
    if (context->check_memory.ptr == NULL) {
        agate_vendor_allocation_t request = {.kind = AGATE_MEMORY_PINNED,
                                             .size = sizeof(struct memory)};
        TRY(block_alloc(context, &request, BLOCK_PLAIN, NULL, &context->check_memory));
    }
    struct memory *memory = context->check_memory.ptr;
    fill_operands(memory);
    TRY(run_trials(context, memory));
    const char *wrong = find_difference(context, memory);
    if (wrong != NULL) {
        return FAIL(AGATE_ERR_UNSUPPORTED,
                    "in a check, their %s differed from the host's; please report this with the "
                    "output of agate-conformance %s",
                    wrong, device->component->plugin->name);
    }
    device->kernels_are_checked = true;
    return AGATE_SUCCESS;
}
