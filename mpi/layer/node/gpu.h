/* SPDX-License-Identifier: BSD-3-Clause */
/* What the members know of each other's devices. */
#ifndef AGATE_MPI_NODE_GPU_H
#define AGATE_MPI_NODE_GPU_H

#include "node.h"

struct gpu {
    uint64_t name; /* as from node_gpu_name() */
    bool is_time_sliced;
};

/* Describes a device that holds one of the program's buffers, and tells the others that it does. */
struct gpu gpu_use(agate_device_t *device);

/* The device of the latest such buffer, or NULL if the program has shown none: then it may not
 * want a context, so it maps nothing. */
agate_device_t *gpu_latest(void);

/* Whether work on `gpu` and on the other member's, of that name, makes the device switch. */
static inline bool gpu_takes_turns(struct gpu gpu, int member, uint64_t name)
{
    return gpu.is_time_sliced && gpu.name == name && member != node.rank;
}

/* Whether any other member's work makes it switch. */
bool gpu_is_shared(struct gpu gpu);

/* Before another process, or a stream of ours, is let at one of the program's buffers. */
static inline agate_status_t gpu_await_default_stream(const void *buffer)
{
    return layer.buffers_are_ready ? AGATE_SUCCESS : agate_stream_sync_default(buffer);
}

/* Describes a buffer for another member to map, if its allocator allows that. The caller releases
 * `registration` either way. */
bool gpu_export(agate_device_t *device, const void *buffer, size_t size,
                agate_registration_t **registration, agate_descriptor_t *descriptor);

/* What a member can map of another's device memory. Each includes those before it: a driver may
 * refuse VMM memory from a GPU whose plain allocations it maps. */
enum reach { REACH_NONE, REACH_PLAIN, REACH_VMM };

static inline enum reach gpu_reach_for(agate_memory_origin_t origin)
{
    return origin == AGATE_ORIGIN_PLAIN ? REACH_PLAIN : REACH_VMM;
}

/* Has the member `owner` offer `mapper` no memory that needs `reach` for a while. */
void gpu_note_mapping_failure(int owner, int mapper, enum reach reach);

/* Once for each message or collective: what the other member is thought able to map. */
enum reach gpu_reach_of(int member);

/* A stream in the context of `buffer` that waits for no other, unless the device is too full. */
agate_status_t gpu_stream_beside(const void *buffer, agate_stream_t **stream);

/* Counts a use of an allocation, and says whether it has had a few. Mapping one costs as much as
 * tens of small messages, which one that is made for a single use never repays. */
bool gpu_buffer_is_familiar(uint64_t buffer_id);

void gpus_stop(void);

#endif
