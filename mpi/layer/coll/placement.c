/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/placement.h"

enum {
    /* Up to here, two trips over PCIe cost no more than one launch. */
    CHEAPER_THAN_A_LAUNCH = 1 << 10,
    /* Up to here they cost less than going through the pool, or than the wait of a launch for its
     * turn on a GPU that ranks share, which a copy to or from the host does not have. */
    SMALL = 64 << 10,
    /* On such a GPU, each rank's copies to and from the pool wait for a turn too. */
    CHEAPER_THAN_TURNS = 1 << 20,
    /* From here, a call pays for mapping an allocation even if it is the only one. */
    WORTH_MAPPING = 4 << 20
};

static bool may_be_mapped(const struct side *side)
{
    return side->buffer.is_uniform && !side->buffer.region.layout && !side->is_over_input;
}

static bool is_worth_mapping(const struct buffer *buffer, enum reach reach)
{
    return buffer_is_worth_mapping(buffer) && reach >= reach_needed_for(buffer) &&
           (buffer->region.size >= WORTH_MAPPING || gpu_buffer_is_familiar(buffer));
}

/* What all the others are thought able to map. */
static enum reach reach_of_all(const struct node_comm *node_comm)
{
    enum reach least = REACH_VMM;
    for (int i = 0; i < node_comm->comm->local_count; i++) {
        enum reach reach =
            i != node_comm->local_rank ? gpu_reach_of(node_comm->comm->local[i].member) : least;
        least = reach < least ? reach : least;
    }
    return least;
}

static struct placement choose_freely(const struct node_pattern *part,
                                      const struct node_comm *node_comm, struct gpu gpu)
{
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    agate_device_get_info(part->device, &info);
    uint64_t needed = AGATE_CAP_SHARE_MEMORY | (part->from == ALL ? AGATE_CAP_KERNELS : 0);
    bool is_shared = part->size > CHEAPER_THAN_A_LAUNCH && gpu_is_shared(gpu);
    if ((info.capabilities & needed) != needed ||
        part->size <= (is_shared ? SMALL : CHEAPER_THAN_A_LAUNCH)) {
        return (struct placement){.is_ring = true};
    }
    struct placement placement = {.reach = reach_of_all(node_comm)};
    bool needs_pool = false;
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        const struct side *side = part->sides[direction];
        if (node_pattern_uses(part, node_comm->local_rank, direction)) {
            placement.is_mapped[direction] =
                may_be_mapped(side) && is_worth_mapping(&side->buffer, placement.reach);
            needs_pool |= !placement.is_mapped[direction];
        }
    }
    placement.is_out_of_reach = placement.reach == REACH_NONE;
    placement.is_ring = placement.is_out_of_reach ||
                        (needs_pool && part->size <= (is_shared ? CHEAPER_THAN_TURNS : SMALL));
    return placement;
}

struct placement choose_placement(const struct node_pattern *part,
                                  const struct node_comm *node_comm)
{
    struct gpu gpu = gpu_use(part->device);
    if (layer.node_route == NODE_ROUTE_AUTO) {
        return choose_freely(part, node_comm, gpu);
    }
    bool is_peer = layer.node_route == NODE_ROUTE_PEER;
    return (struct placement){.is_ring = layer.node_route == NODE_ROUTE_RING,
                              .reach = reach_of_all(node_comm),
                              .is_mapped = {is_peer && may_be_mapped(part->sides[INPUT]),
                                            is_peer && may_be_mapped(part->sides[OUTPUT])}};
}
