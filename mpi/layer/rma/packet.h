/* SPDX-License-Identifier: BSD-3-Clause */
/* How an origin asks a target to make an access in its place. A packet is followed by the target's
 * blocks and by the operands, and its reply by the result. Within a node both lie in shared memory,
 * one after the other, and between nodes each is a message. */
#ifndef AGATE_MPI_RMA_PACKET_H
#define AGATE_MPI_RMA_PACKET_H

#include "rma/executor.h"

/* A rank on the target's node does all but the first itself. */
enum packet_kind { PACKET_ACCESS, PACKET_LOCK, PACKET_UNLOCK, PACKET_LOOK_UP };

/* Replies have all the tags from the last on. */
enum { TAG_PACKET, TAG_POST, TAG_COMPLETE, TAG_FIRST_REPLY };

enum {
    PACKET_ALIGNMENT = 64,
    LONGEST_PACKET = 1 << 20, /* of each operand */
    MOST_BLOCKS = 1 << 14,
    PACKET_MOST_BYTES = 2 * LONGEST_PACKET + MOST_BLOCKS * sizeof(agate_block_t) + 4096,
};

#define PACKET_REFUSAL "the target is out of host memory"

struct packet {
    enum packet_kind kind;
    int reply_tag;
    bool is_exclusive; /* of a lock */
    struct action action;
    uint64_t size;         /* of the data */
    uint64_t lower, upper; /* the bounds of the target's whole region */

    /* Where the data goes: in one piece or in rows from `address` on, or else in the blocks. */
    uint64_t address;
    agate_rows_t rows;
    uint64_t block_count;
    agate_block_t blocks[];
};

struct reply {
    uint32_t is_done;
    int error_class;
    bool is_in_library; /* by a look-up */
    char reason[PACKET_ALIGNMENT * 4 - 9];
};

/* For RESULT, this is the length of the packet with its operands. */
static inline size_t packet_offset_of(const struct packet *packet, enum operand_role role)
{
    size_t offset =
        roundup(sizeof *packet + packet->block_count * sizeof *packet->blocks, PACKET_ALIGNMENT);
    for (enum operand_role before = ORIGIN; before < role; before++) {
        offset += action_has(&packet->action, before) ? roundup(packet->size, PACKET_ALIGNMENT) : 0;
    }
    return offset;
}

static inline size_t packet_reply_size(const struct packet *packet)
{
    return sizeof(struct reply) + (packet->action.has_result ? packet->size : 0);
}

static inline char *packet_operand(const struct packet *packet, const struct reply *reply,
                                   enum operand_role role)
{
    return role == RESULT ? (char *) (reply + 1) : (char *) packet + packet_offset_of(packet, role);
}

#endif
