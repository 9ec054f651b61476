/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel of <agate/endpoint.h>, less its loops and barriers, which are the component's. Until a
 * task is the last, an endpoint's threads do this:
 *
 *     a thread of each    await_message(). If that fails, the first group's calls fetch() until it
 *     group               has a task, and passes on any that the others' find_message() cannot get
 *     all threads         copy()
 *     one thread          finish(), once all groups have copied
 *
 * After the last task's finish(), the endpoint's state may be another's. */
#ifndef AGATE_KERNEL_ENDPOINT_H
#define AGATE_KERNEL_ENDPOINT_H

#include <agate/endpoint.h>
#include <agate/kernel_pack.h>
#include <agate/kernel_sync.h>

/* A command's words have an address, an offset and a size, and the last also these. */
#define AGATE_COMMAND_IS_LAST (UINT64_C(1) << 55)
#define AGATE_COMMAND_BINDS (UINT64_C(1) << 54) /* the offset is the control's address */
#define AGATE_COMMAND_FLAGS                                                                        \
    (AGATE_CHANNEL_PARKS | AGATE_CHANNEL_ONE_DEVICE) /* before their shift */
#define AGATE_COMMAND_SIZE ((UINT64_C(1) << AGATE_COMMAND_FLAGS_SHIFT) - 1)
enum { AGATE_COMMAND_FLAGS_SHIFT = 52, AGATE_COMMAND_NUMBER_SHIFT = 56 };

/* A channel begins with the count of each end's messages. */
enum { AGATE_CHANNEL_UNIT = 256, AGATE_CHANNEL_HEAD = 2 * AGATE_CHANNEL_UNIT };

typedef struct agate_endpoint_task {
    uint64_t packed, offset, size;
    uint64_t channel, number; /* of a message; `channel` is 0 for a command */
    uint8_t is_last;
    uint8_t flags; /* the channel's */
} agate_endpoint_task_t;

typedef struct agate_endpoint_state {
    /* The binding, if `id` is the endpoint's. */
    uint64_t id, channel, control, size;
    uint64_t messages;
    uint32_t flags;
    uint32_t commands;

    /* The component's, for an endpoint that has several groups of threads. */
    uint64_t unclaimed, is_finished;
    agate_endpoint_task_t task;
    uint32_t copied;
} agate_endpoint_state_t;

#define AGATE_ENDPOINT_STATE(item, member)                                                         \
    AGATE_KERNEL_MEMBER((item)->state, agate_endpoint_state_t, member)
#define AGATE_MAILBOX(item, member) AGATE_KERNEL_MEMBER((item)->mailbox, agate_mailbox_t, member)

AGATE_KERNEL_FUNCTION agate_endpoint_state_t *
agate_endpoint_state(const agate_kernel_endpoint_t *item)
{
    return (agate_endpoint_state_t *) AGATE_KERNEL_ADDRESS(item->state,
                                                           sizeof(agate_endpoint_state_t));
}

AGATE_KERNEL_FUNCTION uint64_t agate_channel_pitch(uint64_t size)
{
    return (size + AGATE_CHANNEL_UNIT - 1) / AGATE_CHANNEL_UNIT * AGATE_CHANNEL_UNIT;
}

/* `shown` is what the mailbox says already. */
AGATE_KERNEL_FUNCTION void agate_endpoint_show(const agate_kernel_endpoint_t *item, uint32_t *shown,
                                               uint32_t need)
{
    if (*shown != need) {
        AGATE_KERNEL_STORE(uint32_t, AGATE_MAILBOX(item, waiting), need);
    }
    *shown = need;
}

/* The next message, should the endpoint be bound. */
AGATE_KERNEL_FUNCTION agate_endpoint_task_t
agate_endpoint_next_message(const agate_endpoint_state_t *state)
{
    uint64_t slot = state->messages % AGATE_CHANNEL_DEPTH * agate_channel_pitch(state->size);
    agate_endpoint_task_t message = {state->channel + AGATE_CHANNEL_HEAD + slot,
                                     0,
                                     state->size,
                                     state->channel,
                                     state->messages,
                                     1,
                                     (uint8_t) state->flags};
    return message;
}

AGATE_KERNEL_FUNCTION int agate_endpoint_is_ready(const agate_kernel_endpoint_t *item,
                                                  const agate_endpoint_task_t *message)
{
    uint64_t count = message->channel + (item->unpack ? 0 : AGATE_CHANNEL_UNIT);
    uint64_t other = message->flags & AGATE_CHANNEL_ONE_DEVICE ? agate_kernel_device_acquire(count)
                                                               : agate_kernel_acquire(count);
    return item->unpack ? other > message->number : message->number - other < AGATE_CHANNEL_DEPTH;
}

/* Polls the channel that the item names, if any, and returns whether its next message is ready. The
 * first poll need not wait for the state to be loaded. */
AGATE_KERNEL_FUNCTION int agate_endpoint_await_message(const agate_kernel_endpoint_t *item,
                                                       uint32_t polls, agate_endpoint_task_t *task)
{
    if (item->channel == 0) {
        return 0;
    }
    agate_endpoint_task_t message = agate_endpoint_next_message(agate_endpoint_state(item));
    message.channel = item->channel;
    message.flags = item->flags;
    while (polls > 0 && !agate_endpoint_is_ready(item, &message)) {
        polls--;
    }
    *task = message;
    return polls > 0;
}

/* For a group other than the first, which may be binding the endpoint meanwhile. */
AGATE_KERNEL_FUNCTION int agate_endpoint_find_message(const agate_kernel_endpoint_t *item,
                                                      agate_endpoint_task_t *task)
{
    if (agate_kernel_device_acquire(AGATE_ENDPOINT_STATE(item, id)) != item->id) {
        return 0;
    }
    *task = agate_endpoint_next_message(agate_endpoint_state(item));
    return agate_endpoint_is_ready(item, task);
}

/* One store says both that the command is done and that the run has ended, which saves a fence. */
AGATE_KERNEL_FUNCTION void agate_endpoint_acknowledge(const agate_kernel_endpoint_t *item,
                                                      int is_last)
{
    uint32_t commands = ++agate_endpoint_state(item)->commands;
    agate_kernel_fence();
    if (is_last && item->run != 0) {
        agate_kernel_store_halves(AGATE_MAILBOX(item, done), commands, item->run);
    } else {
        AGATE_KERNEL_STORE(uint32_t, AGATE_MAILBOX(item, done), commands);
    }
}

/* The words are read together, and each says for itself whether it is new. Only the last is an
 * acquire, which would hold up any load after it. */
AGATE_KERNEL_FUNCTION int agate_endpoint_fetch_command(const agate_kernel_endpoint_t *item,
                                                       uint32_t *shown, agate_endpoint_task_t *task)
{
    agate_endpoint_state_t *state = agate_endpoint_state(item);
    uint64_t number = (uint64_t) (state->commands + 1) << AGATE_COMMAND_NUMBER_SHIFT, words[3];
    if (item->unpack) { /* a receiver's command is seldom there before it asks */
        agate_endpoint_show(item, shown, AGATE_ENDPOINT_ASKING);
    }
    AGATE_FOR_EACH (i, 3) {
        uint64_t word = AGATE_MAILBOX(item, command) + i * sizeof *words;
        words[i] =
            (i < 2 ? AGATE_KERNEL_LOAD(uint64_t, word) : agate_kernel_acquire(word)) ^ number;
    }
    if ((words[0] | words[1] | words[2]) >> AGATE_COMMAND_NUMBER_SHIFT != 0) {
        agate_endpoint_show(item, shown, AGATE_ENDPOINT_ASKING);
        return 0;
    }
    AGATE_KERNEL_STORE(uint32_t, AGATE_MAILBOX(item, gate), 0);
    agate_endpoint_show(item, shown, AGATE_ENDPOINT_IDLE);
    agate_endpoint_task_t command = {words[0], words[1], words[2] & AGATE_COMMAND_SIZE,
                                     0,        0,        (words[2] & AGATE_COMMAND_IS_LAST) != 0,
                                     0};
    *task = command;
    if (!(words[2] & AGATE_COMMAND_BINDS)) {
        return 1;
    }
    state->channel = words[0];
    state->control = words[1];
    state->size = command.size;
    state->messages = 0;
    state->flags = (words[2] >> AGATE_COMMAND_FLAGS_SHIFT) & AGATE_COMMAND_FLAGS;
    agate_kernel_device_fence();
    AGATE_KERNEL_STORE(uint64_t, AGATE_ENDPOINT_STATE(item, id), item->id);
    agate_endpoint_acknowledge(item, 0);
    return 0;
}

/* `shown` starts as AGATE_ENDPOINT_BUSY if the stream has parked, and else as 0. A bound endpoint
 * reads the host's memory, which is slow, only if it `may_look`. */
AGATE_KERNEL_FUNCTION int agate_endpoint_fetch(const agate_kernel_endpoint_t *item, uint32_t *shown,
                                               int may_look, agate_endpoint_task_t *task)
{
    const agate_endpoint_state_t *state = agate_endpoint_state(item);
    agate_endpoint_task_t message = agate_endpoint_next_message(state); /* loaded with the id */
    if (state->id != item->id) {
        return agate_endpoint_fetch_command(item, shown, task);
    }

    /* In this order: what the peer did before it closed still counts. */
    int is_closed =
        may_look && AGATE_KERNEL_LOAD(uint32_t, state->control + !item->unpack * sizeof(uint32_t));
    if (is_closed) {
        agate_kernel_fence();
    }
    if (agate_endpoint_is_ready(item, &message)) {
        *task = message;
        agate_endpoint_show(item, shown, AGATE_ENDPOINT_IDLE);
        return 1;
    }
    if (may_look && !is_closed) {
        agate_endpoint_show(item, shown, AGATE_ENDPOINT_WAITING);
    }
    return is_closed && agate_endpoint_fetch_command(item, shown, task);
}

AGATE_KERNEL_FUNCTION int agate_endpoint_is_strided(const agate_kernel_endpoint_t *item)
{
    return item->layout.rank > 0 || item->layout.blocks != 0;
}

/* Whether a launch suits the smaller kernel. */
AGATE_KERNEL_FUNCTION int agate_endpoints_are_few(const agate_endpoint_args_t *args)
{
    int are_few = args->count <= AGATE_KERNEL_FEW_ENDPOINTS;
    for (uint32_t i = 0; are_few && i < args->count; i++) {
        are_few = !agate_endpoint_is_strided(&args->items[i]);
    }
    return are_few;
}

/* For an endpoint that is not strided. */
AGATE_KERNEL_FUNCTION void agate_endpoint_copy_block(const agate_kernel_endpoint_t *item,
                                                     const agate_endpoint_task_t *task,
                                                     uint32_t thread, uint32_t threads)
{
    uint64_t own = item->layout.base + task->offset;
    agate_kernel_copy_t copy = {item->unpack ? own : task->packed,
                                item->unpack ? task->packed : own, task->size};
    if (task->size > 0) {
        agate_kernel_copy_share(copy, thread, threads);
    }
}

AGATE_KERNEL_FUNCTION void agate_endpoint_copy(const agate_kernel_endpoint_t *item,
                                               const agate_endpoint_task_t *task, uint32_t thread,
                                               uint32_t threads)
{
    uint32_t bits = (uint32_t) (item->word_size | task->packed | task->offset);
    agate_kernel_pack_t pack = {task->packed - task->offset, task->offset,
                                task->offset + task->size, bits & (0 - bits), item->unpack};
    if (agate_endpoint_is_strided(item)) {
        agate_kernel_pack(&item->layout, pack, thread, threads);
    } else {
        agate_endpoint_copy_block(item, task, thread, threads);
    }
}

AGATE_KERNEL_FUNCTION void agate_endpoint_finish(const agate_kernel_endpoint_t *item,
                                                 const agate_endpoint_task_t *task)
{
    if (task->channel == 0) {
        agate_endpoint_acknowledge(item, task->is_last);
        return;
    }
    agate_endpoint_state_t *state = agate_endpoint_state(item);
    if (task->flags & AGATE_CHANNEL_PARKS) {
        uint64_t gates = AGATE_KERNEL_MEMBER(state->control, agate_channel_control_t, gates);
        uint32_t slot = (uint32_t) (task->number % AGATE_CHANNEL_DEPTH);
        agate_kernel_set_gate(gates + item->unpack * sizeof(uint32_t), slot, 0);
        agate_kernel_set_gate(gates + !item->unpack * sizeof(uint32_t), slot, 1);
    }
    agate_kernel_fence_within(task->flags & AGATE_CHANNEL_ONE_DEVICE);
    AGATE_KERNEL_STORE(uint64_t, task->channel + (item->unpack ? AGATE_CHANNEL_UNIT : 0),
                       task->number + 1);
    state->messages = task->number + 1;

    /* On one device and with no gates, the run has written nothing that the host reads. */
    if (item->run != 0) {
        agate_kernel_fence_within(task->flags == AGATE_CHANNEL_ONE_DEVICE);
        AGATE_KERNEL_STORE(uint32_t, AGATE_MAILBOX(item, ended), item->run);
    }
}

#undef AGATE_MAILBOX

#endif
