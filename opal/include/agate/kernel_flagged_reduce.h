/* SPDX-License-Identifier: BSD-3-Clause */
/* The two halves of a flagged reduction's kernel, for one piece. The component repeats the second
 * until it succeeds or the time is up.
 *
 * A piece travels as four aligned 64-bit words, each with the flag above 32 bits of data. They are
 * accessed as volatile, which in PTX is relaxed and of system scope, so each is atomic between any
 * two devices. A word that has the flag thus has its data, and no order among the words is needed.
 */
#ifndef AGATE_KERNEL_FLAGGED_REDUCE_H
#define AGATE_KERNEL_FLAGGED_REDUCE_H

#include <agate/kernels.h>

/* The flag of one reduction, and where its words begin in each slot. */
typedef struct agate_kernel_turn {
    uint32_t flag, offset;
} agate_kernel_turn_t;

AGATE_KERNEL_FUNCTION volatile uint64_t *agate_kernel_line_word(uint64_t slot, uint32_t at,
                                                                uint32_t index)
{
    return (volatile uint64_t *) AGATE_KERNEL_WORD(slot + 2 * (uint64_t) at + 8 * (uint64_t) index,
                                                   8);
}

/* `at` is the piece's offset in the operand. */
AGATE_KERNEL_FUNCTION void agate_kernel_send_piece(const agate_flagged_reduce_args_t *args,
                                                   agate_kernel_turn_t turn, uint32_t at)
{
    agate_lanes_t piece = {agate_piece_load(
        args->src + at, (uint32_t) agate_kernel_min(AGATE_PIECE_SIZE, args->size - at))};
    for (uint32_t party = 0; party < args->parties; party++) {
        AGATE_KERNEL_UNROLL
        for (uint32_t i = 0; i < 4; i++) {
            *agate_kernel_line_word(args->outgoing[party] + turn.offset, at, i) =
                (uint64_t) turn.flag << 32 | piece.u32[i];
        }
    }
}

/* Returns whether every party's piece had come, and writes the result only then. */
AGATE_KERNEL_FUNCTION int agate_kernel_receive_piece(const agate_flagged_reduce_args_t *args,
                                                     agate_kernel_turn_t turn, uint32_t at)
{
    int widens = args->operands > 1 && agate_reduction_widens(args->type, args->op);
    uint32_t missing = 0;
    agate_piece_t result = {0, 0};
    agate_wide_piece_t wide = {{0}};
    for (uint32_t party = 0; party < args->parties && missing == 0; party++) {
        agate_lanes_t operand;
        AGATE_KERNEL_UNROLL
        for (uint32_t i = 0; i < 4; i++) {
            uint64_t word = *agate_kernel_line_word(
                args->inbox + (uint64_t) party * args->slot_size + turn.offset, at, i);
            operand.u32[i] = (uint32_t) word;
            missing |= (uint32_t) (word >> 32) ^ turn.flag;
        }
        if (party < args->operands && widens) {
            wide = party == 0 ? agate_piece_widen(operand.piece, args->type)
                              : agate_wide_reduce(wide, operand.piece, args->type, args->op);
        } else if (party < args->operands) {
            result = party == 0 ? operand.piece
                                : agate_piece_reduce(result, operand.piece, args->type, args->op);
        }
    }
    if (missing == 0 && args->operands > 0) {
        agate_piece_store(args->dst + at,
                          (uint32_t) agate_kernel_min(AGATE_PIECE_SIZE, args->size - at),
                          widens ? agate_wide_round(wide, args->type) : result);
    }
    return missing == 0;
}

#endif
