/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/memory.h"

#include "accelerator/block.h"
#include "accelerator/marker.h"
#include "accelerator/route.h"
#include "util/base.h"
#include "util/hash.h"
#include "util/state.h"

#include <stdlib.h>

enum { MAX_RESIDENT_DEVICES = 64 };

struct allocation {
    struct hash_node node;
    struct block block;
    uint64_t serial;
    struct marker *last_use; /* while it waits to be freed */
    struct allocation *next_dying;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct hash_table allocations;
static struct allocation *_Atomic dying;
static _Atomic uint64_t allocations_made;

/* Held while the dying are off their list, so that a thread short of memory can wait for them. */
static pthread_mutex_t reap_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t reaped;

static void remember(struct allocation *allocation)
{
    pthread_mutex_lock(&lock);
    hash_insert(&allocations, &allocation->node, (uintptr_t) allocation->block.ptr);
    pthread_mutex_unlock(&lock);
}

static uint64_t serial_of(struct hash_node *node)
{
    return CONTAINER_OF(node, struct allocation, node)->serial;
}

/* After a reset an address can be there twice, and only the newest can be live. Taking the oldest
 * may delay a free, whereas taking the newest could pull memory from under its user. */
static agate_status_t forget(void *ptr, const char *function, struct allocation **taken)
{
    pthread_mutex_lock(&lock);
    struct hash_node *node = hash_find(&allocations, (uintptr_t) ptr);
    for (struct hash_node *other = node; other != NULL; other = hash_find_next(other)) {
        node = serial_of(other) < serial_of(node) ? other : node;
    }
    if (node != NULL) {
        hash_remove(&allocations, node);
    }
    pthread_mutex_unlock(&lock);
    if (node == NULL) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT,
                    "%s: %p was not allocated by this library, or has been freed already", function,
                    ptr);
    }
    *taken = CONTAINER_OF(node, struct allocation, node);
    return AGATE_SUCCESS;
}

static void free_later(struct allocation *allocation)
{
    pthread_mutex_lock(&lock);
    allocation->next_dying = dying;
    dying = allocation;
    pthread_mutex_unlock(&lock);
}

static void reap(bool wait)
{
    if (wait) {
        pthread_mutex_lock(&reap_lock);
    } else if (dying == NULL || pthread_mutex_trylock(&reap_lock) != 0) {
        return;
    }
    pthread_mutex_lock(&lock);
    struct allocation *list = dying;
    dying = NULL;
    pthread_mutex_unlock(&lock);

    while (list != NULL) {
        struct allocation *allocation = list;
        list = allocation->next_dying;
        if (wait) {
            context_quiesce(allocation->last_use->context);
        } else if (!marker_passed(allocation->last_use)) {
            free_later(allocation);
            continue;
        }
        marker_release(allocation->last_use);
        block_discard(&allocation->block);
        free(allocation);
        reaped++;
    }
    pthread_mutex_unlock(&reap_lock);
}

void memory_reap(void)
{
    reap(false);
}

static agate_status_t free_now(struct allocation *allocation)
{
    /* A stream of any context may be copying it. */
    contexts_quiesce_all(allocation->block.context->device->component);
    agate_status_t status = block_free(&allocation->block);
    free(allocation);
    return status;
}

void memory_free_all(void)
{
    reap(true);
    for (struct hash_node *node = hash_take_all(&allocations), *next; node != NULL; node = next) {
        next = node->next;
        free_now(CONTAINER_OF(node, struct allocation, node));
    }
}

struct request {
    agate_vendor_allocation_t vendor;
    enum block_method method;
    int ordinals[MAX_RESIDENT_DEVICES];
};

static agate_status_t read_residency(const agate_device_t *device,
                                     const agate_alloc_options_t *options, struct request *request)
{
    if (options->resident_count > 0) {
        REQUIRE(options->resident_on);
        TRY(device_require(device, AGATE_CAP_RESIDENCY));
    }
    if (options->resident_count > MAX_RESIDENT_DEVICES) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT, "resident_on has %zu devices; the limit is %d",
                    options->resident_count, MAX_RESIDENT_DEVICES);
    }
    for (size_t i = 0; i < options->resident_count; i++) {
        const agate_device_t *resident = options->resident_on[i];
        if (resident == NULL || resident->component != device->component) {
            return FAIL(AGATE_ERR_INVALID_ARGUMENT,
                        "resident_on[%zu] is not a device of the same vendor as %s", i,
                        device->label);
        }
        request->ordinals[i] = resident->ordinal;
    }
    request->vendor.resident_on = options->resident_on != NULL ? request->ordinals : NULL;
    request->vendor.resident_count = options->resident_count;
    return AGATE_SUCCESS;
}

static agate_status_t read_options(const agate_device_t *device, size_t size,
                                   const agate_alloc_options_t *options, struct request *request)
{
    request->vendor = (agate_vendor_allocation_t){.kind = AGATE_MEMORY_DEVICE, .size = size};
    request->method = BLOCK_PLAIN;
    if (size > PTRDIFF_MAX) {
        return FAIL(AGATE_ERR_NO_MEMORY, "cannot allocate %zu bytes on %s", size, device->label);
    }
    if (options == NULL) {
        return AGATE_SUCCESS;
    }
    REQUIRE_SIZED(options, agate_alloc_options_t, resident_count);
    request->vendor.kind = options->kind;
    if (options->kind == AGATE_MEMORY_MANAGED) {
        TRY(device_require(device, AGATE_CAP_MANAGED));
    } else if (options->kind != AGATE_MEMORY_DEVICE && options->kind != AGATE_MEMORY_PINNED) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT,
                    "the kind to allocate must be device, managed or pinned, not %d",
                    (int) options->kind);
    }
    if (options->flags == AGATE_ALLOC_DURABLE && options->kind != AGATE_MEMORY_MANAGED &&
        options->resident_count == 0) {
        bool pinned = options->kind == AGATE_MEMORY_PINNED;
        TRY(device_require(device, pinned ? AGATE_CAP_HOST_REGISTER : AGATE_CAP_DURABLE_MEMORY));
        request->method = pinned ? BLOCK_MAPPED : BLOCK_DURABLE;
    } else if (options->flags != 0) {
        return FAIL(AGATE_ERR_INVALID_ARGUMENT,
                    "allocation flags %#x are unknown, or do not go with the other options",
                    options->flags);
    }
    return read_residency(device, options, request);
}

static agate_status_t allocate(struct context *context, const struct request *request,
                               agate_stream_t *stream, void **ptr)
{
    struct allocation *allocation = calloc(1, sizeof *allocation);
    if (allocation == NULL) {
        return FAIL_NO_MEMORY();
    }
    reap(false);
    agate_status_t status;
    uint64_t reaped_before;
    do {
        reaped_before = reaped;
        status =
            block_alloc(context, &request->vendor, request->method, stream, &allocation->block);
        if (status == AGATE_ERR_NO_MEMORY) {
            reap(true);
        }
    } while (status == AGATE_ERR_NO_MEMORY && reaped != reaped_before);
    if (status != AGATE_SUCCESS) {
        free(allocation);
        return status;
    }
    *ptr = allocation->block.ptr;
    allocation->serial = ++allocations_made;
    remember(allocation);
    return AGATE_SUCCESS;
}

agate_status_t agate_mem_alloc_with(agate_device_t *device, size_t size,
                                    const agate_alloc_options_t *options, void **ptr)
{
    REQUIRE_INIT();
    REQUIRE(ptr);
    *ptr = NULL;
    REQUIRE(device);
    struct request request;
    TRY(read_options(device, size, options, &request));
    if (size == 0) {
        return AGATE_SUCCESS;
    }
    struct context *context;
    TRY(context_get(device, 0, &context));
    agate_status_t status = allocate(context, &request, NULL, ptr);
    context_release(context);
    return status;
}

agate_status_t agate_mem_alloc(agate_device_t *device, size_t size, void **ptr)
{
    return agate_mem_alloc_with(device, size, NULL, ptr);
}

agate_status_t agate_mem_alloc_pinned(agate_device_t *device, size_t size, void **ptr)
{
    agate_alloc_options_t options = {.struct_size = sizeof options, .kind = AGATE_MEMORY_PINNED};
    return agate_mem_alloc_with(device, size, &options, ptr);
}

agate_status_t agate_mem_alloc_managed(agate_device_t *device, size_t size, void **ptr)
{
    agate_alloc_options_t options = {.struct_size = sizeof options, .kind = AGATE_MEMORY_MANAGED};
    return agate_mem_alloc_with(device, size, &options, ptr);
}

agate_status_t agate_mem_alloc_async(size_t size, const agate_alloc_options_t *options,
                                     agate_stream_t *stream, void **ptr)
{
    REQUIRE_INIT();
    REQUIRE(ptr);
    *ptr = NULL;
    REQUIRE_STREAM(stream);
    const agate_device_t *device = stream->context->device;
    struct request request;
    TRY(read_options(device, size, options, &request));
    if (size == 0) {
        return AGATE_SUCCESS;
    }
    if (request.method == BLOCK_PLAIN && request.vendor.kind == AGATE_MEMORY_DEVICE &&
        request.vendor.resident_on == NULL && device_has(device, AGATE_CAP_MEMORY_POOLS)) {
        request.method = BLOCK_POOL;
    }
    route_count(request.method == BLOCK_POOL ? ROUTE_ALLOC_POOL : ROUTE_ALLOC_EMULATED, size);
    return allocate(stream->context, &request, stream, ptr);
}

agate_status_t agate_mem_free(void *ptr)
{
    REQUIRE_INIT();
    struct allocation *allocation;
    if (ptr == NULL) {
        return AGATE_SUCCESS;
    }
    reap(false);
    TRY(forget(ptr, __func__, &allocation));
    return free_now(allocation);
}

agate_status_t agate_mem_free_async(void *ptr, agate_stream_t *stream)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(stream);
    struct allocation *allocation;
    if (ptr == NULL) {
        return AGATE_SUCCESS;
    }
    TRY(forget(ptr, __func__, &allocation));
    if (!context_alive(stream->context)) {
        return free_now(allocation);
    }
    struct block *block = &allocation->block;
    bool native = block->method == BLOCK_POOL && block->context == stream->context;
    agate_status_t status = native ? IN_CONTEXT(stream->context, pool_free, ptr, stream->vendor)
                                   : marker_record(stream, &allocation->last_use);
    if (status != AGATE_SUCCESS) {
        remember(allocation); /* still the caller's */
    } else if (native) {
        context_release(block->context);
        free(allocation);
    } else {
        free_later(allocation);
    }
    return status;
}
