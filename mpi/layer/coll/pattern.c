/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/pattern.h"

size_t pattern_block_size(const struct pattern *pattern, int ranks, int rank)
{
    return pattern->counts.values
               ? number_at(pattern->counts, rank) * pattern->arithmetic.element_size
               : pattern->size / ranks;
}

int local_rank_of(const struct comm *comm, int rank)
{
    for (int local = 0; local < comm->local_count; local++) {
        if (comm->local[local].rank == rank) {
            return local;
        }
    }
    return rank < 0 ? rank : NOT_LOCAL;
}

void node_pattern_init(struct node_pattern *part, const struct pattern *pattern,
                       const struct comm *comm, int from, int to)
{
    part->from = from;
    part->to = to;
    part->ranks = comm->local_count;
    part->size = pattern->size;
    part->arithmetic = pattern->arithmetic;
    part->sides[INPUT] = &pattern->sides[INPUT];
    part->sides[OUTPUT] = &pattern->sides[OUTPUT];
    part->device = pattern->context->device;
    size_t offset = 0;
    for (int rank = 0, local = 0; (from == EACH || to == EACH) && local < comm->local_count;
         rank++) {
        size_t size = pattern_block_size(pattern, comm->peer_count, rank);
        if (rank == comm->local[local].rank) {
            part->blocks[local++] = (struct range){offset, size};
        }
        offset += size;
    }
}

struct range node_pattern_block(const struct node_pattern *part, int rank, enum direction direction,
                                int index)
{
    if (has_blocks(part, direction)) {
        return part->blocks[index];
    }
    bool is_one_of_blocks = part->from == EACH || part->to == EACH;
    return (struct range){0, is_one_of_blocks ? part->blocks[rank].size : part->size};
}

bool node_pattern_uses(const struct node_pattern *part, int rank, enum direction direction)
{
    return takes_part(part->from, part->to, direction, rank) &&
           (has_blocks(part, direction) || node_pattern_block(part, rank, direction, 0).size > 0);
}

size_t node_pattern_longest_block(const struct node_pattern *part)
{
    size_t longest = 0;
    for (int rank = 0; rank < part->ranks; rank++) {
        size_t size = node_pattern_block(part, rank, INPUT, rank).size;
        longest = size > longest ? size : longest;
    }
    return longest;
}
