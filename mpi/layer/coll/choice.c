/* SPDX-License-Identifier: BSD-3-Clause */
#include "choice.h"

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
    return side->device && !side->region.layout && !side->is_over_input;
}

/* A mapping of memory from a pool is not kept from one call to the next. */
static bool is_worth_mapping(const struct side *side, enum reach reach)
{
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    return agate_pointer_query(side->region.base, &info) == AGATE_SUCCESS &&
           info.kind == AGATE_MEMORY_DEVICE && info.origin != AGATE_ORIGIN_POOL &&
           reach >= gpu_reach_for(info.origin) &&
           (side->region.size >= WORTH_MAPPING || gpu_buffer_is_familiar(info.buffer_id));
}

/* What all the others are thought able to map. */
static enum reach reach_of_team(const struct team *team)
{
    enum reach least = REACH_VMM;
    for (int seat = 0; seat < team->peers->count; seat++) {
        enum reach reach =
            seat != team->seat ? gpu_reach_of(team->peers->local[seat].member) : least;
        least = reach < least ? reach : least;
    }
    return least;
}

static struct choice choose_freely(const struct plan *plan, const struct team *team, struct gpu gpu)
{
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    agate_device_get_info(plan->device, &info);
    uint64_t needed = AGATE_CAP_SHARE_MEMORY | (plan->from == ALL ? AGATE_CAP_KERNELS : 0);
    bool is_shared = plan->size > CHEAPER_THAN_A_LAUNCH && gpu_is_shared(gpu);
    if ((info.capabilities & needed) != needed ||
        plan->size <= (is_shared ? SMALL : CHEAPER_THAN_A_LAUNCH)) {
        return (struct choice){.is_ring = true};
    }
    struct choice choice = {.reach = reach_of_team(team)};
    bool needs_pool = false;
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        const struct side *side = plan->sides[direction];
        if (plan_uses(plan, team->seat, direction)) {
            choice.is_mapped[direction] =
                may_be_mapped(side) && is_worth_mapping(side, choice.reach);
            needs_pool |= !choice.is_mapped[direction];
        }
    }
    choice.is_out_of_reach = choice.reach == REACH_NONE;
    choice.is_ring = choice.is_out_of_reach ||
                     (needs_pool && plan->size <= (is_shared ? CHEAPER_THAN_TURNS : SMALL));
    return choice;
}

struct choice choose_windows(const struct plan *plan, const struct team *team)
{
    struct gpu gpu = gpu_use(plan->device);
    if (layer.node_route == NODE_ROUTE_AUTO) {
        return choose_freely(plan, team, gpu);
    }
    bool is_peer = layer.node_route == NODE_ROUTE_PEER;
    return (struct choice){.is_ring = layer.node_route == NODE_ROUTE_RING,
                           .reach = reach_of_team(team),
                           .is_mapped = {is_peer && may_be_mapped(plan->sides[INPUT]),
                                         is_peer && may_be_mapped(plan->sides[OUTPUT])}};
}
