/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernels that a GPU's component builds from the bodies, and how many threads each launch
 * takes. A group of threads is CUDA's block, and OpenCL's work-group. */
#ifndef AGATE_KERNEL_LAUNCH_H
#define AGATE_KERNEL_LAUNCH_H

#include <agate/kernel_endpoint.h>
#include <agate/kernel_handoff.h>

/* Large arguments and long code both slow a short kernel. These are the start of
 * agate_flagged_copy_args_t and of agate_endpoint_args_t. */
typedef struct agate_flagged_few_args {
    uint64_t outcome;
    uint32_t ticket, slot;
    uint32_t groups, tiles, count;
    agate_kernel_flagged_t items[AGATE_KERNEL_FEW_ITEMS];
} agate_flagged_few_args_t;

typedef struct agate_few_endpoints_args {
    uint32_t count, has_parked;
    uint16_t end_groups[AGATE_KERNEL_MAX_ENDPOINTS];
    agate_kernel_endpoint_t items[AGATE_KERNEL_FEW_ENDPOINTS];
} agate_few_endpoints_args_t;

/* The kernels that poll have few groups, so each is wide. */
enum { AGATE_KERNEL_NARROW = 256, AGATE_KERNEL_WIDE = 512 };

/* X(NAME, name, its one argument, the most threads in a group). The symbol is agate_name_kernel. */
#define AGATE_KERNELS(X)                                                                           \
    X(LAYOUT_COPY, layout_copy, agate_layout_copy_args_t, NARROW)                                  \
    X(BATCH_COPY, batch_copy, agate_batch_copy_args_t, NARROW)                                     \
    X(REDUCE, reduce, agate_reduce_args_t, NARROW)                                                 \
    X(REDUCE_PAIRS, reduce_pairs, agate_reduce_args_t, NARROW)                                     \
    X(HANDOFF, handoff, agate_handoff_args_t, NARROW)                                              \
    X(FLAGGED_COPY, flagged_copy, agate_flagged_copy_args_t, NARROW)                               \
    X(FLAGGED_FEW, flagged_few, agate_flagged_few_args_t, NARROW)                                  \
    X(FLAGGED_REDUCE, flagged_reduce, agate_flagged_reduce_args_t, NARROW)                         \
    X(GROUP, group, agate_group_args_t, WIDE)                                                      \
    X(GROUP_FLAGGED, group_flagged, agate_group_flagged_args_t, NARROW)                            \
    X(ENDPOINTS, endpoints, agate_endpoint_args_t, WIDE)                                           \
    X(FEW_ENDPOINTS, few_endpoints, agate_few_endpoints_args_t, WIDE)

#define AGATE_KERNEL_NUMBER(NAME, name, type, width) AGATE_##NAME##_KERNEL,
typedef enum agate_kernel { AGATE_KERNELS(AGATE_KERNEL_NUMBER) AGATE_KERNEL_COUNT } agate_kernel_t;
#undef AGATE_KERNEL_NUMBER

#if !defined(__CUDACC__) && !defined(__HIPCC__) && !defined(__OPENCL_C_VERSION__)
typedef struct agate_kernel_facts {
    const char *symbol;
    size_t args_size;
    uint32_t most_threads;
} agate_kernel_facts_t;

static inline agate_kernel_facts_t agate_kernel_facts(agate_kernel_t kernel)
{
#define AGATE_KERNEL_FACTS(NAME, name, type, width)                                                \
    {"agate_" #name "_kernel", sizeof(type), AGATE_KERNEL_##width},
    static const agate_kernel_facts_t facts[] = {AGATE_KERNELS(AGATE_KERNEL_FACTS)};
#undef AGATE_KERNEL_FACTS
    return facts[kernel];
}

/* Each of the functions below gives this for the arguments of one launch_ operation. */
typedef struct agate_launch {
    agate_kernel_t kernel;
    uint32_t groups, threads;
    /* Unless it is 0, any lower multiple of this many groups does the same work, in more rounds. */
    uint32_t fewest_groups;
} agate_launch_t;

static inline agate_launch_t agate_launch_of_groups(agate_kernel_t kernel, uint64_t groups)
{
    agate_launch_t launch = {kernel, (uint32_t) groups, agate_kernel_facts(kernel).most_threads, 0};
    return launch;
}

static inline uint64_t agate_launch_groups_for(uint64_t threads)
{
    return agate_kernel_min((threads - 1) / AGATE_KERNEL_NARROW + 1,
                            AGATE_KERNEL_MAX_THREADS / AGATE_KERNEL_NARROW);
}

static inline agate_launch_t agate_launch_of_threads(agate_kernel_t kernel, uint64_t threads)
{
    agate_launch_t launch = agate_launch_of_groups(kernel, agate_launch_groups_for(threads));
    launch.fewest_groups = 1;
    return launch;
}

static inline agate_launch_t agate_launch_layout_copy(const agate_layout_copy_args_t *args)
{
    return agate_launch_of_threads(AGATE_LAYOUT_COPY_KERNEL,
                                   agate_kernel_layout_copy_threads(args));
}

static inline agate_launch_t agate_launch_batch_copy(const agate_batch_copy_args_t *args)
{
    return agate_launch_of_groups(AGATE_BATCH_COPY_KERNEL, args->groups);
}

static inline agate_launch_t agate_launch_reduce(const agate_reduce_args_t *args)
{
    return agate_launch_of_threads(AGATE_REDUCE_KERNEL, agate_kernel_reduce_threads(args));
}

static inline agate_launch_t agate_launch_reduce_pairs(const agate_reduce_args_t *args)
{
    return agate_launch_of_threads(AGATE_REDUCE_PAIRS_KERNEL, agate_kernel_reduce_threads(args));
}

static inline agate_launch_t agate_launch_flagged_copy(const agate_flagged_copy_args_t *args)
{
    return agate_launch_of_groups(args->count <= AGATE_KERNEL_FEW_ITEMS ? AGATE_FLAGGED_FEW_KERNEL
                                                                        : AGATE_FLAGGED_COPY_KERNEL,
                                  args->groups);
}

static inline agate_launch_t agate_launch_flagged_reduce(const agate_flagged_reduce_args_t *args)
{
    return agate_launch_of_groups(AGATE_FLAGGED_REDUCE_KERNEL,
                                  agate_launch_groups_for((args->size - 1) / AGATE_PIECE_SIZE + 1));
}

/* Groups that poll hold their place on the device, and whoever is to end their wait needs one too.
 * Groups that read the same pinned word take turns, of nearly a microsecond each. */
static inline agate_launch_t agate_launch_handoff(const agate_handoff_args_t *args)
{
    enum { MOST_POLLING = 64, MOST_LIMITED = 32, BYTES_PER_LIMITED = 64 << 10 };
    uint64_t wanted = 1, most = agate_launch_groups_for(AGATE_KERNEL_MAX_THREADS);
    for (uint32_t i = 0; i < args->count; i++) {
        const agate_kernel_handoff_t *item = &args->items[i];
        uint64_t groups = agate_launch_groups_for(agate_kernel_handoff_threads(item));
        if (item->limit != 0) {
            groups = agate_kernel_min(
                groups, agate_kernel_min(item->size / BYTES_PER_LIMITED + 1, MOST_LIMITED));
        }
        wanted = groups > wanted ? groups : wanted;
        most = item->wait != 0 ? (uint64_t) MOST_POLLING : most;
    }
    uint64_t count = args->count > 0 ? args->count : 1;
    agate_launch_t launch = agate_launch_of_groups(AGATE_HANDOFF_KERNEL,
                                                   agate_kernel_min(wanted, most / count) * count);
    launch.fewest_groups = (uint32_t) count;
    return launch;
}

static inline agate_launch_t agate_launch_group(const agate_group_args_t *args)
{
    return agate_launch_of_groups(AGATE_GROUP_KERNEL, args->groups);
}

static inline agate_launch_t agate_launch_group_flagged(const agate_group_flagged_args_t *args)
{
    enum { FEWEST_THREADS = 4 * AGATE_KERNEL_MAX_PARTIES };
    uint32_t pieces = (args->reduction.size - 1) / AGATE_PIECE_SIZE + 1;
    agate_launch_t launch = agate_launch_of_groups(AGATE_GROUP_FLAGGED_KERNEL,
                                                   (pieces - 1) / AGATE_KERNEL_FLAGGED_PIECES + 1);
    launch.threads = pieces <= FEWEST_THREADS ? (uint32_t) FEWEST_THREADS
                                              : (uint32_t) AGATE_KERNEL_FLAGGED_PIECES;
    return launch;
}

static inline agate_launch_t agate_launch_endpoints(const agate_endpoint_args_t *args)
{
    return agate_launch_of_groups(agate_endpoints_are_few(args) ? AGATE_FEW_ENDPOINTS_KERNEL
                                                                : AGATE_ENDPOINTS_KERNEL,
                                  args->end_groups[args->count - 1]);
}
#endif

#endif
