/* SPDX-License-Identifier: BSD-3-Clause */
#include "gpu.h"

/* A device that is out of reach stays so, but memory that was short may not be. */
enum { SENDS_BEFORE_RETRY = 4096 };

/* A link's `sends_without_mapping` counts those sends in these units, and keeps the reach below. */
enum { ONE_SEND = REACH_VMM };

static _Atomic(agate_device_t *) latest;

struct gpu gpu_use(agate_device_t *device)
{
    /* A process starts MPI's world once, so a device outlives every use of this. */
    static _Thread_local struct {
        agate_device_t *device;
        struct gpu gpu;
    } known;
    if (known.device != device) {
        agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
        agate_device_get_info(device, &info);
        known.device = device;
        known.gpu = (struct gpu){node_gpu_name(device), info.time_sliced};
    }
    if (latest != device || node_self()->is_host_only) {
        latest = device;
        node_self()->gpu = known.gpu.name;
        node_self()->is_host_only = false;
    }
    return known.gpu;
}

agate_device_t *gpu_latest(void)
{
    return latest;
}

bool gpu_is_shared(struct gpu gpu)
{
    for (int member = 0; gpu.is_time_sliced && member < node.size; member++) {
        if (gpu_takes_turns(gpu, member, node.members[member].gpu)) {
            return true;
        }
    }
    return false;
}

bool gpu_export(agate_device_t *device, const void *buffer, size_t size,
                agate_registration_t **registration, agate_descriptor_t *descriptor)
{
    agate_registration_info_t info = AGATE_SIZED(agate_registration_info_t);
    return agate_mem_register(device, buffer, size, registration) == AGATE_SUCCESS &&
           agate_registration_get_info(*registration, &info) == AGATE_SUCCESS && info.can_export &&
           agate_registration_export(*registration, buffer, size, descriptor) == AGATE_SUCCESS;
}

void gpu_note_mapping_failure(int owner, int mapper, enum reach reach)
{
    atomic_int *left = &node_link(owner, mapper)->sends_without_mapping;
    bool has_none = *left >= ONE_SEND && *left % ONE_SEND == REACH_NONE;
    *left = SENDS_BEFORE_RETRY * ONE_SEND + (has_none ? REACH_NONE : (int) reach - 1);
}

enum reach gpu_reach_of(int member)
{
    atomic_int *left = &node_link(node.rank, member)->sends_without_mapping;
    int before = *left >= ONE_SEND ? atomic_fetch_sub(left, ONE_SEND) : 0;
    if (node.members[member].is_host_only) {
        return REACH_NONE;
    }
    return before >= ONE_SEND ? (enum reach)(before % ONE_SEND) : REACH_VMM;
}

agate_status_t gpu_stream_beside(const void *buffer, agate_stream_t **stream)
{
    agate_status_t status = agate_stream_create_beside(buffer, stream);
    return status == AGATE_ERR_NO_MEMORY ? agate_stream_create_for(buffer, stream) : status;
}

enum { RECENT_SLOTS = 256, SENDS_TO_BE_FAMILIAR = 4, COUNT_BITS = 3 };

/* A race here costs at most a count. */
bool gpu_buffer_is_familiar(uint64_t buffer_id)
{
    static _Atomic uint64_t recent[RECENT_SLOTS];
    _Atomic uint64_t *slot = &recent[buffer_id % RECENT_SLOTS];
    uint64_t name = buffer_id << COUNT_BITS;
    uint64_t sends = atomic_load_explicit(slot, memory_order_relaxed) - name;
    if (sends != SENDS_TO_BE_FAMILIAR) {
        sends = sends < SENDS_TO_BE_FAMILIAR ? sends + 1 : 1;
        atomic_store_explicit(slot, name + sends, memory_order_relaxed);
    }
    return sends == SENDS_TO_BE_FAMILIAR;
}

void gpus_stop(void)
{
    latest = NULL;
}
