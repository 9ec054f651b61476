/* SPDX-License-Identifier: BSD-3-Clause */
/* What the members know of each other's devices. */
#ifndef AGATE_MPI_TRANSPORT_GPU_H
#define AGATE_MPI_TRANSPORT_GPU_H

#include "boot/node.h"
#include "mem/buffer.h"
#include "mem/pool.h"

struct gpu {
    uint64_t name; /* the same for every member, and never 0 */
    bool is_time_sliced;
    bool loses_pool; /* when the program resets it */
};

uint64_t gpu_name(const agate_device_t *device);

bool device_has(const agate_device_t *device, uint64_t capabilities);

/* Describes a device that holds one of the program's buffers, and tells the others that it does. */
struct gpu gpu_use(agate_device_t *device);

/* The device of the latest such buffer, or NULL if the program has shown none: then it may not want
 * a context, so it maps nothing. */
agate_device_t *gpu_latest(void);

/* Whether work on `gpu` and on the other member's, of that name, makes the device switch. */
static inline bool gpu_takes_turns(struct gpu gpu, int member, uint64_t name)
{
    return gpu.is_time_sliced && gpu.name == name && member != node.self;
}

/* How many other members' work makes it switch. */
int gpu_rivals(struct gpu gpu);

/* How many members' kernels share it at once, this one's included. */
int gpu_sharers(struct gpu gpu);

/* What a member can map of another's device memory. Each includes those before it: a driver may
 * refuse VMM memory from a GPU whose plain allocations it maps. */
enum reach { REACH_NONE, REACH_PLAIN, REACH_VMM };

static inline enum reach reach_needed_for(const struct buffer *buffer)
{
    return buffer->origin == AGATE_ORIGIN_PLAIN ? REACH_PLAIN : REACH_VMM;
}

static inline bool is_mappable_within(const struct buffer *buffer, enum reach reach)
{
    return buffer_is_worth_mapping(buffer) && reach >= reach_needed_for(buffer);
}

/* The kind of device memory to give a member with that reach. */
static inline enum pool_kind pool_kind_within(enum reach reach)
{
    return reach == REACH_VMM ? POOL_DEVICE : POOL_DEVICE_PLAIN;
}

/* Has the member `owner` offer `mapper` no memory that needs `reach` for a while. */
void gpu_note_mapping_failure(int owner, int mapper, enum reach reach);

/* Once for each message or collective: what the other member is thought able to map. */
enum reach gpu_reach_of(int member);

/* Whether that is nothing at present. It does not count as a message. */
bool gpu_maps_nothing(int member);

/* Counts a use of an allocation, and says whether it has had a few. Mapping one costs as much as
 * tens of small messages, which one that is made for a single use never repays. */
bool gpu_buffer_is_familiar(const struct buffer *buffer);

void gpus_stop(void);

#endif
