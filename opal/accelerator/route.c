/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/route.h"

#include "util/base.h"
#include "util/per_thread.h"
#include "util/state.h"

#include <agate/runtime.h>

static const struct {
    const char *name, *description;
} routes[ROUTE_COUNT] = {
    [ROUTE_COPY_HOST] = {"copy_host", "a copy between host buffers, by the CPU"},
    [ROUTE_COPY_DRIVER] = {"copy_driver", "a copy in one driver call"},
    [ROUTE_COPY_STAGED] = {"copy_staged", "a pageable copy through the pinned pool"},
    [ROUTE_COPY_THREADED] = {"copy_threaded", "the same, with helper threads"},
    [ROUTE_COPY_ACROSS_VENDORS] = {"copy_across_vendors", "a copy through the host, blocking"},
    [ROUTE_MOVE_SCRATCH] = {"move_scratch", "an overlapping move through device scratch"},
    [ROUTE_WAIT_ON_HOST] = {"wait_on_host", "a wait for another vendor's event, blocking"},
    [ROUTE_ALLOC_POOL] = {"alloc_pool", "a stream-ordered allocation from the vendor's pool"},
    [ROUTE_ALLOC_EMULATED] = {"alloc_emulated", "a stream-ordered allocation made plainly"},
    [ROUTE_LAYOUT_KERNEL] = {"layout_kernel", "strided data, by a kernel"},
    [ROUTE_LAYOUT_2D] = {"layout_2d", "strided data in one 2D copy"},
    [ROUTE_LAYOUT_BLOCKS] = {"layout_blocks", "one block of strided data in one copy"},
    [ROUTE_LAYOUT_HOST] = {"layout_host", "strided host data, by the CPU"},
    [ROUTE_BATCH_KERNEL] = {"batch_kernel", "a batch of copies in one kernel launch"},
    [ROUTE_BATCH_COPIES] = {"batch_copies", "one item of a batch in one copy"},
    [ROUTE_FLAGGED_KERNEL] = {"flagged_kernel", "copies in one launch that signals for itself"},
    [ROUTE_FLAGGED_REDUCE] = {"flagged_reduce", "a reduction among processes, in one launch each"},
    [ROUTE_HANDOFF_KERNEL] = {"handoff_kernel", "up to eight handoffs in one kernel launch"},
    [ROUTE_HANDOFF_COPIES] = {"handoff_copies", "one handoff, by copies"},
    [ROUTE_ENDPOINT_KERNEL] = {"endpoint_kernel", "up to eight endpoints in one kernel launch"},
    [ROUTE_GROUP_KERNEL] = {"group_kernel", "a group's collective, through its FIFOs"},
    [ROUTE_GROUP_FLAGGED] = {"group_flagged", "a group's small reduction, with flags in the data"},
    [ROUTE_REDUCE_KERNEL] = {"reduce_kernel", "a reduction in one kernel launch"},
    [ROUTE_REDUCE_HOST] = {"reduce_host", "a reduction by the CPU"},
    [ROUTE_REGISTER_MISS] = {"register_miss", "a registration that was not in the cache"},
    [ROUTE_MAPPING_HIT] = {"mapping_hit", "a peer's memory found in the cache"},
    [ROUTE_MAPPING_MISS] = {"mapping_miss", "a peer's memory newly mapped"},
};

/* Each thread counts on its own: a locked addition would be a third of a queued copy's overhead. */
struct tally {
    struct thread_record record;
    _Atomic uint64_t calls[ROUTE_COUNT], bytes[ROUTE_COUNT];
};

static struct per_thread tallies = {.record_size = sizeof(struct tally)};
static _Thread_local struct thread_record *own;

static void add(_Atomic uint64_t *counter, uint64_t amount)
{
    uint64_t sum = atomic_load_explicit(counter, memory_order_relaxed) + amount;
    atomic_store_explicit(counter, sum, memory_order_relaxed);
}

void route_count(enum route route, size_t bytes)
{
    if (own == NULL) {
        per_thread_take(&tallies, &own);
    }
    struct tally *tally = (struct tally *) own;
    if (tally != NULL) {
        add(&tally->calls[route], 1);
        add(&tally->bytes[route], bytes);
    }
}

void routes_reset(void)
{
    per_thread_clear(&tallies);
}

agate_status_t agate_route_count(int *count)
{
    REQUIRE_INIT();
    REQUIRE(count);
    *count = ROUTE_COUNT;
    return AGATE_SUCCESS;
}

agate_status_t agate_route_get_info(int index, agate_route_info_t *info)
{
    REQUIRE_INIT();
    REQUIRE_SIZED(info, agate_route_info_t, bytes);
    if (index < 0 || index >= ROUTE_COUNT) {
        return FAIL(AGATE_ERR_NOT_FOUND, "no route %d: there are %d", index, ROUTE_COUNT);
    }
    agate_route_info_t ours = {
        .name = routes[index].name,
        .description = routes[index].description,
    };
    for (struct thread_record *record = tallies.first; record != NULL; record = record->next) {
        ours.calls += ((struct tally *) record)->calls[index];
        ours.bytes += ((struct tally *) record)->bytes[index];
    }
    sized_store(info, &ours, sizeof ours);
    return AGATE_SUCCESS;
}
