/* SPDX-License-Identifier: BSD-3-Clause */
/* A mode is one of these two, or the number of the first call that the layer makes.
 *
 * A rank counts its call before it reads the mode, and whoever settles a pending switch reads the
 * counts after that is pending. So the switch comes after every call that went to the library. */
#include "coll/mode.h"

static const uint64_t in_library = 0, pending = UINT64_MAX;

static _Atomic uint64_t *own_calls(const struct node_comm *node_comm)
{
    return &node_comm->record->blocks[node_comm->local_rank].calls;
}

/* Any rank that finds the switch pending settles it, so that none waits for another. */
static uint64_t read_mode(const struct node_comm *node_comm, _Atomic uint64_t *mode)
{
    uint64_t found = *mode, first = 1;
    if (found != pending) {
        return found;
    }
    for (int i = 0; i < node_comm->ranks; i++) {
        uint64_t calls = node_comm->record->blocks[i].calls;
        first = MAX(first, calls + 1);
    }
    return atomic_compare_exchange_strong(mode, &found, first) ? first : found;
}

bool mode_count_call(struct node_comm *node_comm, enum coll_type type, bool is_persistent,
                     bool wants_device)
{
    _Atomic uint64_t *mode = &node_comm->record->modes[is_persistent][type];

    /* Before it counts the call, which may then be the first. */
    if (wants_device) {
        if (*mode == in_library) {
            atomic_compare_exchange_strong(mode, &(uint64_t){in_library}, pending);
        }
        read_mode(node_comm, mode);
    }
    uint64_t number = ++*own_calls(node_comm), first = read_mode(node_comm, mode);
    return first != in_library && number >= first;
}

void mode_forget_call(struct node_comm *node_comm)
{
    --*own_calls(node_comm);
}

uint64_t mode_call_number(const struct node_comm *node_comm)
{
    return *own_calls(node_comm);
}
