/* SPDX-License-Identifier: BSD-3-Clause */
#include "kernels.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_THREADS = 5 };

bool standin_find_kernel(const char *symbol, agate_kernel_t *kernel)
{
    for (*kernel = 0; *kernel < AGATE_KERNEL_COUNT; ++*kernel) {
        if (strcmp(agate_kernel_facts(*kernel).symbol, symbol) == 0) {
            return true;
        }
    }
    return false;
}

static sim_result_t reduce(agate_reduce_args_t args, uint64_t threads, sim_stream_t stream)
{
    if (args.type == AGATE_COMPLEX_DOUBLE && standin_setting("STANDIN_MISCOMPILES", 0) != 0) {
        args.op = AGATE_OP_SUM;
    }
    return sim_launch_reduce(stream, &args, threads);
}

static bool grid_suits(agate_launch_t launch, const void *args)
{
    const agate_flagged_copy_args_t *flagged = args;
    const agate_endpoint_args_t *endpoints = args;
    const agate_group_args_t *group = args;
    const agate_group_flagged_args_t *group_flagged = args;
    uint64_t piece_bytes = (uint64_t) launch.groups * launch.threads * AGATE_PIECE_SIZE;
    switch (launch.kernel) {
    case AGATE_BATCH_COPY_KERNEL:
        return launch.groups == ((const agate_batch_copy_args_t *) args)->groups;
    case AGATE_FLAGGED_COPY_KERNEL:
        return launch.groups == flagged->groups;
    case AGATE_FLAGGED_FEW_KERNEL:
        return launch.groups == flagged->groups && flagged->count <= AGATE_KERNEL_FEW_ITEMS;
    case AGATE_FLAGGED_REDUCE_KERNEL:
        return piece_bytes >= ((const agate_flagged_reduce_args_t *) args)->size;
    case AGATE_GROUP_KERNEL:
        return launch.groups == group->groups && launch.threads >= group->parties;
    case AGATE_GROUP_FLAGGED_KERNEL:
        return piece_bytes >= group_flagged->reduction.size &&
               launch.threads >= 4 * group_flagged->reduction.parties;
    case AGATE_ENDPOINTS_KERNEL:
    case AGATE_FEW_ENDPOINTS_KERNEL:
        return launch.groups == endpoints->end_groups[endpoints->count - 1] &&
               (launch.kernel == AGATE_ENDPOINTS_KERNEL || agate_endpoints_are_few(endpoints));
    case AGATE_HANDOFF_KERNEL:
        return launch.groups > 0 &&
               launch.groups % ((const agate_handoff_args_t *) args)->count == 0;
    default:
        return launch.groups > 0;
    }
}

sim_result_t standin_launch(agate_launch_t launch, const void *args, sim_stream_t stream)
{
    uint64_t threads = agate_kernel_min(launch.groups, MOST_THREADS);
    if (launch.threads == 0 || launch.threads > agate_kernel_facts(launch.kernel).most_threads ||
        !grid_suits(launch, args)) {
        return SIM_INVALID;
    }
    const char *idle = getenv("STANDIN_IDLE_KERNEL");
    if (idle != NULL && strcmp(idle, agate_kernel_facts(launch.kernel).symbol) == 0) {
        return SIM_OK;
    }
    switch (launch.kernel) {
    case AGATE_LAYOUT_COPY_KERNEL:
        return sim_launch_layout_copy(stream, args, threads);
    case AGATE_BATCH_COPY_KERNEL:
        return sim_launch_batch_copy(stream, args, threads);
    case AGATE_REDUCE_KERNEL:
        return reduce(*(const agate_reduce_args_t *) args, threads, stream);
    case AGATE_REDUCE_PAIRS_KERNEL:
        return sim_launch_reduce_pairs(stream, args, threads);
    case AGATE_HANDOFF_KERNEL:
        return sim_launch_handoff(stream, args, threads);
    case AGATE_FLAGGED_REDUCE_KERNEL:
        return sim_launch_flagged_reduce(stream, args);
    case AGATE_GROUP_KERNEL:
        return sim_launch_group(stream, args, MOST_THREADS);
    case AGATE_GROUP_FLAGGED_KERNEL:
        return sim_launch_group_flagged(stream, args);
    case AGATE_ENDPOINTS_KERNEL:
    case AGATE_FEW_ENDPOINTS_KERNEL:
        return sim_launch_endpoints(stream, args, threads);
    default:
        return sim_launch_flagged_copy(stream, args, threads);
    }
}
