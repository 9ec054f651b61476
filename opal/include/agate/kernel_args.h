/* SPDX-License-Identifier: BSD-3-Clause */
/* The arguments of the kernels that a component may offer. Addresses are integers, and all
 * name memory that the stream's context reaches. Include <agate/component.h>. */
#ifndef AGATE_KERNEL_ARGS_H
#define AGATE_KERNEL_ARGS_H

#include <agate/reduce.h>

#include <stdint.h>

enum { AGATE_KERNEL_MAX_RANK = 6 };

typedef struct agate_kernel_block {
    uint64_t position; /* of its first byte in the packed element */
    int64_t offset;
} agate_kernel_block_t;

/* An element, repeated by `rank` nested loops, innermost first. */
typedef struct agate_kernel_layout {
    uint64_t base;
    uint64_t element_size;
    /* 0 if the element is contiguous. Else its agate_kernel_block_t array, which ends with one
     * whose position is element_size. */
    uint64_t blocks;
    /* A uint32_t array: the block that holds position p is between entries p >> guide_shift and
     * the next, inclusive. It spares each thread most of a binary search. */
    uint64_t guide;
    uint32_t guide_shift;
    uint32_t rank;
    uint64_t count[AGATE_KERNEL_MAX_RANK];
    int64_t stride[AGATE_KERNEL_MAX_RANK];
} agate_kernel_layout_t;

/* Copies bytes [begin, end) of the packed form. */
typedef struct agate_layout_copy_args {
    agate_kernel_layout_t dst, src;
    uint64_t begin, end;
    /* 1, 2, 4, 8 or 16. It divides `begin`, `end`, and the address and size of every block. */
    uint32_t word_size;
} agate_layout_copy_args_t;

typedef struct agate_kernel_copy {
    uint64_t dst, src, size;
} agate_kernel_copy_t;

enum { AGATE_KERNEL_MAX_ITEMS = 64, AGATE_KERNEL_TILE_SIZE = 16 << 10 };

/* The work is done by `groups` groups of threads. No item is empty. */
typedef struct agate_batch_copy_args {
    /* An agate_kernel_copy_t array, with an item for each group. Or else 0: then the items are the
     * first `count` below, and each group takes one tile of one of them. */
    uint64_t table;
    uint32_t groups, count;
    uint32_t first_group[AGATE_KERNEL_MAX_ITEMS];
    agate_kernel_copy_t items[AGATE_KERNEL_MAX_ITEMS];
} agate_batch_copy_args_t;

typedef struct agate_reduce_args {
    uint64_t size;                 /* in bytes */
    uint32_t type;                 /* an agate_type_t */
    uint32_t op;                   /* an agate_op_t that is valid for it */
    uint32_t src_count, dst_count; /* at least 1 */
    uint64_t srcs[AGATE_REDUCE_MAX_BUFFERS];
    uint64_t dsts[AGATE_REDUCE_MAX_BUFFERS];
} agate_reduce_args_t;

/* See <agate/handoff.h>. A flag, counter or limit that is not wanted is 0. */
typedef struct agate_kernel_handoff {
    agate_kernel_layout_t layout;
    uint64_t packed, size;
    uint64_t wait; /* in device memory */
    uint64_t cancel, limit;
    uint64_t signal;
    /* A word of device memory that is 0 between launches, with which blocks of threads find the
     * last of them. A signal without one is pinned, and its copy is small enough for one block. */
    uint64_t counter;
    uint32_t wait_value, signal_value;
    uint32_t word_size; /* divides `packed`, and the address and size of every block */
    uint32_t unpack;
} agate_kernel_handoff_t;

enum { AGATE_KERNEL_MAX_HANDOFFS = 8 };

typedef struct agate_handoff_args {
    uint32_t count;
    agate_kernel_handoff_t items[AGATE_KERNEL_MAX_HANDOFFS];
} agate_handoff_args_t;

typedef struct agate_kernel_rows {
    uint32_t width, pitch;
} agate_kernel_rows_t;

/* See <agate/flagged_copy.h>. Its tiles are of AGATE_KERNEL_TILE_SIZE. */
typedef struct agate_kernel_flagged {
    uint64_t dst, src, flags, value;
    uint32_t size;
    uint16_t first_tile; /* among those of all the items */
    uint8_t awaits;
    uint8_t word_size; /* 0 if both sides are one block; or else 4, 8 or 16, and both have rows */
    agate_kernel_rows_t dst_rows, src_rows;
} agate_kernel_flagged_t;

/* Large arguments slow a launch, so a component may have a second kernel that takes only a few
 * items. */
enum { AGATE_KERNEL_FEW_ITEMS = 4, AGATE_KERNEL_SLOTS = 64 };

/* Group g takes tiles g, g + groups and so on, and stops at one whose flag is late. The last group
 * to end stores `ticket` in `outcome`, which is pinned, with the lowest bit set if any stopped. A
 * flag or an outcome is stored only when the data before it is visible to the whole system. */
typedef struct agate_flagged_copy_args {
    uint64_t outcome;
    uint32_t ticket;
    uint32_t
        slot; /* below AGATE_KERNEL_SLOTS; no launch that runs beside it in the context has it */
    uint32_t groups, tiles, count;
    agate_kernel_flagged_t items[AGATE_KERNEL_MAX_ITEMS];
} agate_flagged_copy_args_t;

enum { AGATE_KERNEL_MAX_PARTIES = 16 };

/* See <agate/flagged_reduce.h>. Each piece is sent, unless `src` is 0, before any is awaited. The
 * first three fields are as in a flagged copy. */
typedef struct agate_flagged_reduce_args {
    uint64_t outcome;
    uint32_t ticket, slot;
    uint64_t dst, src, inbox;
    uint32_t size, slot_size;
    uint32_t flag;
    uint32_t parties, operands;
    uint32_t type, op;
    uint64_t outgoing[AGATE_KERNEL_MAX_PARTIES]; /* this party's slot in each inbox */
} agate_flagged_reduce_args_t;

typedef struct agate_kernel_group_block {
    uint64_t address, size;
    uint32_t slice; /* slice i goes through lane i % lanes, in round i / lanes */
    uint32_t signature;
} agate_kernel_group_block_t;

/* See <agate/group.h>. Each of the `groups` groups of threads takes the steps of one lane. */
typedef struct agate_group_args {
    uint32_t groups, first_step, end_step;
    uint32_t parties, own, lanes;
    uint32_t slot_size, slots_offset;
    uint32_t parks;
    uint32_t to, from, operands, forwards;
    uint32_t type, op;
    uint64_t buffers[AGATE_KERNEL_MAX_PARTIES], controls[AGATE_KERNEL_MAX_PARTIES];
    agate_kernel_group_block_t sends[AGATE_KERNEL_MAX_PARTIES], receives[AGATE_KERNEL_MAX_PARTIES];
} agate_group_args_t;

enum { AGATE_KERNEL_FLAGGED_PIECES = 256 };

/* Each group of threads takes AGATE_KERNEL_FLAGGED_PIECES pieces, and counts its own launches. A
 * count gives the flag, of which the arguments have only the lowest byte, and the half of each slot
 * that is used. */
typedef struct agate_group_flagged_args {
    uint64_t counts, control;
    agate_flagged_reduce_args_t reduction;
} agate_group_flagged_args_t;

/* See <agate/endpoint.h>. */
typedef struct agate_kernel_endpoint {
    agate_kernel_layout_t layout;
    uint64_t mailbox, state;
    uint64_t id;       /* tells its binding from that of an endpoint that had the state before */
    uint64_t channel;  /* if the state is known to have its binding, or else 0 */
    uint32_t run;      /* its number, or 0 in a graph */
    uint8_t word_size; /* divides the address and size of every block */
    uint8_t unpack;
    uint8_t flags; /* of that channel */
} agate_kernel_endpoint_t;

/* A component may have a second, smaller kernel for a few endpoints that are not strided. */
enum { AGATE_KERNEL_MAX_ENDPOINTS = 8, AGATE_KERNEL_FEW_ENDPOINTS = 2 };

typedef struct agate_endpoint_args {
    uint32_t count, has_parked;
    /* An item has the groups of threads from the last one's end up to its own. These are together,
     * since a group's first read of each part of its arguments is slow. */
    uint16_t end_groups[AGATE_KERNEL_MAX_ENDPOINTS];
    agate_kernel_endpoint_t items[AGATE_KERNEL_MAX_ENDPOINTS];
} agate_endpoint_args_t;

#endif
