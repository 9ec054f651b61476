/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel of <agate/endpoint.h>, less its loops and barriers, which are the component's. Until a
 * task is the last, an endpoint's threads do this:
 *
 *     the first thread    fetch(), until it has a task, which it passes to the other groups
 *     all threads         copy()
 *     one thread          finish(), once all groups have copied
 *
 * The last thread to use the endpoint's state then calls end(). */
#ifndef AGATE_KERNEL_ENDPOINT_H
#define AGATE_KERNEL_ENDPOINT_H

#include <agate/endpoint.h>
#include <agate/kernel_sync.h>
#include <agate/kernels.h>

/* A command's words have an address, an offset and a size, and the last also these. */
#define AGATE_COMMAND_IS_LAST (UINT64_C(1) << 55)
#define AGATE_COMMAND_BINDS (UINT64_C(1) << 54) /* the offset is the control's address */
#define AGATE_COMMAND_PARKS (UINT64_C(1) << 53)
#define AGATE_COMMAND_SIZE (AGATE_COMMAND_PARKS - 1)
enum { AGATE_COMMAND_NUMBER_SHIFT = 56 };

/* A channel begins with the count of each end's messages. */
enum { AGATE_CHANNEL_UNIT = 256, AGATE_CHANNEL_HEAD = 2 * AGATE_CHANNEL_UNIT };

typedef struct agate_endpoint_task {
    uint64_t packed, offset, size;
    uint32_t is_last, is_message;
} agate_endpoint_task_t;

typedef struct agate_endpoint_state {
    /* The binding, if `id` is the endpoint's. */
    uint64_t id, channel, control, size;
    uint64_t messages;
    uint32_t parks;
    uint32_t commands;

    /* The component's, for an endpoint that has several groups of threads. */
    uint64_t unclaimed, is_finished;
    agate_endpoint_task_t task;
    uint32_t copied, left;
} agate_endpoint_state_t;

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

AGATE_KERNEL_FUNCTION int agate_endpoint_fetch_message(const agate_kernel_endpoint_t *item,
                                                       agate_endpoint_task_t *task)
{
    const agate_endpoint_state_t *state = agate_endpoint_state(item);
    agate_endpoint_task_t message = {state->channel + AGATE_CHANNEL_HEAD +
                                         state->messages % AGATE_CHANNEL_DEPTH *
                                             agate_channel_pitch(state->size),
                                     0, state->size, 1, 1};
    uint64_t own = state->messages;
    uint64_t other = agate_kernel_acquire(state->channel + (item->unpack ? 0 : AGATE_CHANNEL_UNIT));
    *task = message;
    return item->unpack ? other > own : own - other < AGATE_CHANNEL_DEPTH;
}

AGATE_KERNEL_FUNCTION void agate_endpoint_acknowledge(const agate_kernel_endpoint_t *item)
{
    uint32_t commands = ++agate_endpoint_state(item)->commands;
    agate_kernel_fence();
    AGATE_KERNEL_STORE(uint32_t, AGATE_MAILBOX(item, done), commands);
}

/* The words are read together, and each says for itself whether it is new. */
AGATE_KERNEL_FUNCTION int agate_endpoint_fetch_command(const agate_kernel_endpoint_t *item,
                                                       uint32_t *shown, agate_endpoint_task_t *task)
{
    agate_endpoint_state_t *state = agate_endpoint_state(item);
    uint64_t number = (uint64_t) (state->commands + 1) << AGATE_COMMAND_NUMBER_SHIFT, words[3];
    agate_endpoint_show(item, shown, AGATE_ENDPOINT_ASKING);
    AGATE_KERNEL_UNROLL
    for (uint32_t i = 0; i < 3; i++) {
        words[i] =
            AGATE_KERNEL_LOAD(uint64_t, AGATE_MAILBOX(item, command) + i * sizeof *words) ^ number;
    }
    if ((words[0] | words[1] | words[2]) >> AGATE_COMMAND_NUMBER_SHIFT != 0) {
        return 0;
    }
    agate_kernel_fence();
    AGATE_KERNEL_STORE(uint32_t, AGATE_MAILBOX(item, gate), 0);
    agate_endpoint_show(item, shown, AGATE_ENDPOINT_IDLE);
    agate_endpoint_task_t command = {words[0], words[1], words[2] & AGATE_COMMAND_SIZE,
                                     (words[2] & AGATE_COMMAND_IS_LAST) != 0, 0};
    *task = command;
    if (!(words[2] & AGATE_COMMAND_BINDS)) {
        return 1;
    }
    state->id = item->id;
    state->channel = words[0];
    state->control = words[1];
    state->size = command.size;
    state->messages = 0;
    state->parks = (words[2] & AGATE_COMMAND_PARKS) != 0;
    agate_endpoint_acknowledge(item);
    return 0;
}

/* `shown` starts as AGATE_ENDPOINT_BUSY if the stream has parked, and else as 0. A bound endpoint
 * reads the host's memory, which is slow, only if it `may_look`. */
AGATE_KERNEL_FUNCTION int agate_endpoint_fetch(const agate_kernel_endpoint_t *item, uint32_t *shown,
                                               int may_look, agate_endpoint_task_t *task)
{
    const agate_endpoint_state_t *state = agate_endpoint_state(item);
    if (state->id != item->id) {
        return agate_endpoint_fetch_command(item, shown, task);
    }

    /* In this order: what the peer did before it closed still counts. */
    int is_closed =
        may_look && AGATE_KERNEL_LOAD(uint32_t, state->control + !item->unpack * sizeof(uint32_t));
    if (is_closed) {
        agate_kernel_fence();
    }
    if (agate_endpoint_fetch_message(item, task)) {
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

/* For a strided endpoint, by one thread of each group: the task's whole words. */
AGATE_KERNEL_FUNCTION void agate_endpoint_plan(const agate_kernel_endpoint_t *item,
                                               const agate_endpoint_task_t *task,
                                               agate_layout_copy_args_t *words)
{
    agate_kernel_layout_t *flat = item->unpack ? &words->src : &words->dst;
    uint64_t bits = item->word_size | task->packed | task->offset;
    *(item->unpack ? &words->dst : &words->src) = item->layout;
    flat->base = task->packed - task->offset;
    flat->element_size = task->offset + task->size;
    flat->blocks = 0;
    flat->rank = 0;
    words->word_size = (uint32_t) (bits & (0 - bits));
    words->begin = task->offset;
    words->end = task->offset + (task->size & (0 - (uint64_t) words->word_size));
}

AGATE_KERNEL_FUNCTION void agate_endpoint_copy(const agate_kernel_endpoint_t *item,
                                               const agate_endpoint_task_t *task,
                                               const agate_layout_copy_args_t *words,
                                               uint32_t thread, uint32_t threads)
{
    if (task->size > 0 && !agate_endpoint_is_strided(item)) {
        uint64_t own = item->layout.base + task->offset;
        agate_kernel_copy_t copy = {item->unpack ? own : task->packed,
                                    item->unpack ? task->packed : own, task->size};
        agate_kernel_copy_share(copy, thread, threads);
    } else if (task->size > 0) {
        if (words->end > words->begin) {
            agate_kernel_layout_copy(words, thread, threads);
        }
        for (uint64_t at = words->end + thread; at < task->offset + task->size; at += threads) {
            agate_word_store(agate_kernel_locate(&words->dst, at).origin + at, 1,
                             agate_word_load(agate_kernel_locate(&words->src, at).origin + at, 1));
        }
    }
}

AGATE_KERNEL_FUNCTION void agate_endpoint_finish(const agate_kernel_endpoint_t *item,
                                                 const agate_endpoint_task_t *task)
{
    if (!task->is_message) {
        agate_endpoint_acknowledge(item);
        return;
    }
    agate_endpoint_state_t *state = agate_endpoint_state(item);
    uint64_t messages = state->messages++, channel = state->channel;
    if (state->parks) {
        uint64_t gates = AGATE_KERNEL_MEMBER(state->control, agate_channel_control_t, gates);
        uint32_t slot = (uint32_t) (messages % AGATE_CHANNEL_DEPTH);
        agate_kernel_set_gate(gates + item->unpack * sizeof(uint32_t), slot, 0);
        agate_kernel_set_gate(gates + !item->unpack * sizeof(uint32_t), slot, 1);
    }
    agate_kernel_fence();
    AGATE_KERNEL_STORE(uint64_t, channel + (item->unpack ? AGATE_CHANNEL_UNIT : 0), messages + 1);
}

AGATE_KERNEL_FUNCTION void agate_endpoint_end(const agate_kernel_endpoint_t *item)
{
    if (item->run != 0) {
        agate_kernel_fence();
        AGATE_KERNEL_STORE(uint32_t, AGATE_MAILBOX(item, ended), item->run);
    }
}

#undef AGATE_MAILBOX

#endif
