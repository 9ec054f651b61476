/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/gpu.h"

#include "base/digest.h"
#include "base/layer.h"

/* A device that is out of reach stays so, but memory that was short may not be. */
enum { SENDS_BEFORE_RETRY = 4096 };

enum { RECENT_ALLOCATIONS = 256, SENDS_TO_BE_FAMILIAR = 4, COUNT_BITS = 3 };

static _Atomic(agate_device_t *) latest;

/* A race on these costs at most a count. */
static struct {
    atomic_int sends_left;
    _Atomic enum reach reach;
} limits[MAX_MEMBERS];
static _Atomic uint64_t recent[RECENT_ALLOCATIONS];

static struct gpu describe(const agate_device_t *device)
{
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    agate_device_get_info(device, &info);
    return (struct gpu){digest_add_bytes(0, info.uuid, sizeof info.uuid) | 1, info.time_sliced,
                        !(info.capabilities & AGATE_CAP_DURABLE_MEMORY)};
}

uint64_t gpu_name(const agate_device_t *device)
{
    return describe(device).name;
}

struct gpu gpu_use(agate_device_t *device)
{
    static THREAD_LOCAL struct {
        agate_device_t *device;
        struct gpu gpu;
    } known;
    bool is_news = latest != device || node_self()->is_host_only;
    if (known.device != device || !latest) {
        known.device = device;
        known.gpu = describe(device);
    }
    if (is_news) {
        latest = device;
        node_self()->gpu = known.gpu.name;
        node.table->gpu_changes++;
        node_self()->is_host_only = false;
    }
    return known.gpu;
}

agate_device_t *gpu_latest(void)
{
    return latest;
}

int gpu_rivals(struct gpu gpu)
{
    static THREAD_LOCAL struct {
        uint64_t name;
        unsigned changes;
        int count;
    } known;
    if (!gpu.is_time_sliced) {
        return 0;
    }
    unsigned changes = node.table->gpu_changes;
    if (known.name != gpu.name || known.changes != changes) {
        known.name = gpu.name;
        known.changes = changes;
        known.count = 0;
        for (int member = 0; member < node_count(); member++) {
            known.count +=
                node_is_peer(member) && gpu_takes_turns(gpu, member, node_member(member)->gpu);
        }
    }
    return known.count;
}

int gpu_sharers(struct gpu gpu)
{
    struct gpu as_if_sliced = {.name = gpu.name, .is_time_sliced = true};
    return 1 + (gpu.is_time_sliced ? 0 : gpu_rivals(as_if_sliced));
}

void gpu_note_mapping_failure(int owner, int mapper, enum reach reach)
{
    node_member(owner)->refusals[mapper] |= 1U << reach;
}

enum reach gpu_reach_of(int member)
{
    atomic_uchar *refusals = &node_self()->refusals[member];
    if (*refusals != 0) {
        bool had_none = limits[member].sends_left > 0 && limits[member].reach == REACH_NONE;
        limits[member].reach = (atomic_exchange(refusals, 0) & 1U << REACH_PLAIN) || had_none
                                   ? REACH_NONE
                                   : REACH_PLAIN;
        limits[member].sends_left = SENDS_BEFORE_RETRY;
    }
    bool is_limited = limits[member].sends_left > 0 && limits[member].sends_left-- > 0;
    return node_member(member)->is_host_only ? REACH_NONE
           : is_limited                      ? limits[member].reach
                                             : REACH_VMM;
}

bool gpu_maps_nothing(int member)
{
    return node_member(member)->is_host_only ||
           (limits[member].sends_left > 0 && limits[member].reach == REACH_NONE);
}

bool gpu_buffer_is_familiar(const struct buffer *buffer)
{
    _Atomic uint64_t *entry = &recent[buffer->context.allocation_id % RECENT_ALLOCATIONS];
    uint64_t name = buffer->context.allocation_id << COUNT_BITS;
    uint64_t sends = atomic_load_explicit(entry, memory_order_relaxed) - name;
    if (sends != SENDS_TO_BE_FAMILIAR) {
        sends = sends < SENDS_TO_BE_FAMILIAR ? sends + 1 : 1;
        atomic_store_explicit(entry, name + sends, memory_order_relaxed);
    }
    return sends == SENDS_TO_BE_FAMILIAR;
}

void gpus_stop(void)
{
    latest = NULL;
}

bool device_has(const agate_device_t *device, uint64_t capabilities)
{
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    return agate_device_get_info(device, &info) == AGATE_SUCCESS &&
           (info.capabilities & capabilities) == capabilities;
}
