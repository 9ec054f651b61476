/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/route.h"

#include "util/base.h"
#include "util/state.h"

#include <agate/runtime.h>

#include <pthread.h>
#include <stdlib.h>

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
    [ROUTE_REDUCE_KERNEL] = {"reduce_kernel", "a reduction in one kernel launch"},
    [ROUTE_REDUCE_HOST] = {"reduce_host", "a reduction by the CPU"},
    [ROUTE_REGISTER_MISS] = {"register_miss", "a registration that was not in the cache"},
    [ROUTE_MAPPING_HIT] = {"mapping_hit", "a peer's memory found in the cache"},
    [ROUTE_MAPPING_MISS] = {"mapping_miss", "a peer's memory newly mapped"},
};

/* Each thread counts on its own: a locked addition would be a third of a queued copy's overhead. */
struct tally {
    struct tally *next;
    bool taken; /* by a living thread; when that ends, its counts stay for the next to add to */
    _Atomic uint64_t calls[ROUTE_COUNT], bytes[ROUTE_COUNT];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tally *tallies;
static pthread_key_t thread_end;
static _Thread_local struct tally *own;

static void give_up_tally(void *tally)
{
    pthread_mutex_lock(&lock);
    ((struct tally *) tally)->taken = false;
    own = NULL;
    pthread_mutex_unlock(&lock);
}

/* NULL if resources are short, and then nothing is counted. */
static struct tally *take_tally(void)
{
    static bool has_key;
    pthread_mutex_lock(&lock);
    has_key = has_key || pthread_key_create(&thread_end, give_up_tally) == 0;
    struct tally **link = &tallies;
    while (*link != NULL && (*link)->taken) {
        link = &(*link)->next;
    }
    *link = *link != NULL ? *link : calloc(1, sizeof **link);
    if (has_key && *link != NULL && pthread_setspecific(thread_end, *link) == 0) {
        own = *link;
        own->taken = true;
    }
    pthread_mutex_unlock(&lock);
    return own;
}

static void add(_Atomic uint64_t *counter, uint64_t amount)
{
    uint64_t sum = atomic_load_explicit(counter, memory_order_relaxed) + amount;
    atomic_store_explicit(counter, sum, memory_order_relaxed);
}

void route_count(enum route route, size_t bytes)
{
    struct tally *tally = own != NULL ? own : take_tally();
    if (tally != NULL) {
        add(&tally->calls[route], 1);
        add(&tally->bytes[route], bytes);
    }
}

void routes_reset(void)
{
    pthread_mutex_lock(&lock);
    for (struct tally *tally = tallies; tally != NULL; tally = tally->next) {
        for (int route = 0; route < ROUTE_COUNT; route++) {
            tally->calls[route] = 0;
            tally->bytes[route] = 0;
        }
    }
    pthread_mutex_unlock(&lock);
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
    pthread_mutex_lock(&lock);
    for (const struct tally *tally = tallies; tally != NULL; tally = tally->next) {
        ours.calls += tally->calls[index];
        ours.bytes += tally->bytes[index];
    }
    pthread_mutex_unlock(&lock);
    sized_store(info, &ours, sizeof ours);
    return AGATE_SUCCESS;
}
