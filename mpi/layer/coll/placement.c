/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/placement.h"

#include "transport/protocol.h"

static void describe_peers(struct traits *traits, const struct node_comm *node_comm, struct gpu gpu)
{
    traits->reach = REACH_VMM;
    traits->shares_gpu = true;
    for (int i = 0; i < node_comm->comm->local_count; i++) {
        int member = node_comm->comm->local[i].member;
        enum reach reach = i != node_comm->local_rank ? gpu_reach_of(member) : REACH_VMM;
        traits->reach = reach < traits->reach ? reach : traits->reach;
        traits->shares_gpu &= node_member(member)->gpu == gpu.name;
    }
}

static bool device_suits(const struct node_pattern *part)
{
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    agate_device_get_info(part->device, &info);
    uint64_t needed = AGATE_CAP_SHARE_MEMORY | (part->from == ALL ? AGATE_CAP_KERNELS : 0);
    return (info.capabilities & needed) == needed;
}

/* Exports the buffer already, since a refusal may make the ring the better choice. */
static enum admission admit(const struct side *side, struct traits traits)
{
    const struct buffer *buffer = &side->buffer;
    traits.is_mappable = !side->is_over_input && is_mappable_within(buffer, traits.reach);
    traits.is_familiar = traits.is_mappable && gpu_buffer_is_familiar(buffer);
    enum admission admission = choose_admission(&traits);
    struct exposure exposure = {0};
    struct remote_key key;
    bool is_exported = expose_buffer(&exposure, buffer, side_range(side), admission, &key);
    exposure_release(&exposure);
    return is_exported ? admission : ADMIT_NEVER;
}

struct placement choose_placement(const struct node_pattern *part,
                                  const struct node_comm *node_comm)
{
    struct gpu gpu = gpu_use(part->device);
    struct traits traits = {.route = comm_node_route(node_comm->comm),
                            .size = part->size,
                            .burst_size = part->size,
                            .rivals = gpu_rivals(gpu),
                            .is_collective = true};
    if (traits.route == NODE_ROUTE_AUTO && !device_suits(part)) {
        return (struct placement){.is_ring = true};
    }
    describe_peers(&traits, node_comm, gpu);
    struct placement placement = {.reach = traits.reach};
    bool needs_copies = false;
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        if (node_pattern_uses(part, node_comm->local_rank, direction)) {
            placement.admissions[direction] = admit(part->sides[direction], traits);
            traits.needs_kernel |= buffer_needs_kernel(&part->sides[direction]->buffer);
            needs_copies |= placement.admissions[direction] == ADMIT_NEVER;
        }
    }
    placement.is_ring = needs_copies && choose_bounce(&traits) == PROTOCOL_RING;
    traits.reach = REACH_VMM;
    placement.is_out_of_reach = placement.is_ring && choose_bounce(&traits) != PROTOCOL_RING;
    return placement;
}
