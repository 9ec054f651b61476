/* SPDX-License-Identifier: BSD-3-Clause */
#include "plan.h"

size_t pattern_block_size(const struct pattern *pattern, int ranks, int rank)
{
    return pattern->counts.values
               ? number_at(pattern->counts, rank) * pattern->arithmetic.element_size
               : pattern->size / ranks;
}

int seat_of(const struct peers *peers, int rank)
{
    for (int seat = 0; seat < peers->count; seat++) {
        if (peers->local[seat].rank == rank) {
            return seat;
        }
    }
    return rank < 0 ? rank : NO_SEAT;
}

void plan_init(struct plan *plan, const struct pattern *pattern, const struct peers *peers,
               int from, int to)
{
    plan->from = from;
    plan->to = to;
    plan->seats = peers->count;
    plan->size = pattern->size;
    plan->arithmetic = pattern->arithmetic;
    plan->sides[INPUT] = &pattern->sides[INPUT];
    plan->sides[OUTPUT] = &pattern->sides[OUTPUT];
    plan->device = pattern->device;
    size_t offset = 0;
    for (int rank = 0, seat = 0; (from == EACH || to == EACH) && seat < peers->count; rank++) {
        size_t size = pattern_block_size(pattern, peers->size, rank);
        if (rank == peers->local[seat].rank) {
            plan->blocks[seat++] = (struct range){offset, size};
        }
        offset += size;
    }
}

struct range plan_block(const struct plan *plan, int seat, enum direction direction, int index)
{
    if (plan_has_blocks(plan, direction)) {
        return plan->blocks[index];
    }
    bool is_one_of_blocks = plan->from == EACH || plan->to == EACH;
    return (struct range){0, is_one_of_blocks ? plan->blocks[seat].size : plan->size};
}

bool plan_uses(const struct plan *plan, int seat, enum direction direction)
{
    return takes_part(plan->from, plan->to, direction, seat) &&
           (plan_has_blocks(plan, direction) || plan_block(plan, seat, direction, 0).size > 0);
}

size_t plan_longest_block(const struct plan *plan)
{
    size_t longest = 0;
    for (int seat = 0; seat < plan->seats; seat++) {
        size_t size = plan_block(plan, seat, INPUT, seat).size;
        longest = size > longest ? size : longest;
    }
    return longest;
}
