/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/protocol.h"

enum {
    /* Up to here, two trips over PCIe cost little more than the calls that start them. */
    SMALL = 64 << 10,
    /* Up to here they cost less than the GPU takes to switch between processes, which it does for
     * every kernel and every copy from device to device, but not for a copy to or from the host. */
    CHEAPER_THAN_A_SWITCH = 2 << 20,
    /* From here, a message pays for mapping its allocation even if it is the only one. */
    WORTH_MAPPING = 4 << 20,
    /* From here, a batch keeps the GPU busy for as long as the next takes to gather. */
    FULL_BATCH = 16 << 20,
    SYNCHRONOUS = 256 << 10,

    CALL_NS = 25000,
    LAUNCH_NS = 8000,
    SWITCH_NS = 200000,
    BOTH_WAYS_NS = 10000000,

    MEMORY_NS = 1000000000,
    MOVE_BYTES_PER_NS = 100,
    SPILL_BYTES_PER_NS = 2
};

static enum protocol choose_freely(const struct traits *traits)
{
    size_t size = traits->size;
    bool suits_ring =
        size <= layer.ring_size / 2 &&
        size <= (traits->takes_turns && !traits->needs_kernel ? CHEAPER_THAN_A_SWITCH : SMALL);
    /* The copy engines do not wait for a turn, however long the other rank's kernels are. */
    if (traits->takes_turns && traits->is_alone && size <= SMALL && suits_ring) {
        return PROTOCOL_RING;
    }
    if (traits->is_mappable && (traits->is_familiar || size >= WORTH_MAPPING)) {
        return PROTOCOL_PEER;
    }
    if (traits->reach == REACH_NONE) {
        return size <= layer.ring_size / 2 ? PROTOCOL_RING : PROTOCOL_NONE;
    }
    return suits_ring ? PROTOCOL_RING : PROTOCOL_POOL;
}

enum protocol choose_protocol(const struct traits *traits)
{
    if (layer.node_route == NODE_ROUTE_RING) {
        return PROTOCOL_RING;
    }
    if (layer.node_route == NODE_ROUTE_PEER && traits->is_mappable) {
        return PROTOCOL_PEER;
    }
    return layer.node_route == NODE_ROUTE_AUTO || traits->reach == REACH_NONE
               ? choose_freely(traits)
               : PROTOCOL_POOL;
}

bool choose_allows(enum protocol protocol)
{
    return layer.node_route == NODE_ROUTE_AUTO || layer.node_route == NODE_ROUTE_PEER ||
           protocol == (layer.node_route == NODE_ROUTE_RING ? PROTOCOL_RING : PROTOCOL_POOL);
}

/* While one process issues the copies of both directions, the GPU has no need to switch. Traffic
 * in one direction has that already, and flows better if the sender only posts. */
bool choose_push(int sender, int receiver, uint64_t since_pull)
{
    return sender < receiver && since_pull < BOTH_WAYS_NS;
}

bool choose_synchronous(size_t size)
{
    return size > SYNCHRONOUS;
}

uint64_t choose_patience_to_move(size_t size)
{
    return CALL_NS + size / MOVE_BYTES_PER_NS;
}

uint64_t choose_patience_to_spill(size_t size)
{
    return SWITCH_NS + size / SPILL_BYTES_PER_NS;
}

uint64_t choose_patience_to_pull(void)
{
    return SWITCH_NS;
}

uint64_t choose_patience_for_memory(void)
{
    return MEMORY_NS;
}

uint64_t choose_patience_to_batch(size_t size)
{
    return size < FULL_BATCH ? LAUNCH_NS : 0;
}
