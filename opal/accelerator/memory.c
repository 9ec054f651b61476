/* SPDX-License-Identifier: BSD-3-Clause */
#include "accelerator/memory.h"

#include "accelerator/alloc_request.h"
#include "accelerator/deferred_free.h"
#include "accelerator/pointer.h"
#include "accelerator/route.h"
#include "accelerator/stream.h"
#include "util/base.h"
#include "util/hash.h"
#include "util/state.h"

#include <stdlib.h>

struct allocation {
    struct hash_node node;
    struct block block;
    uint64_t serial;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct hash_table allocations;
static _Atomic uint64_t allocations_made;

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

/* A stream of any context may be copying it. */
static void wait_for_users(const struct allocation *allocation)
{
    contexts_quiesce_all(allocation->block.context->device->component);
}

void memory_free_all(void)
{
    deferred_frees_finish();
    for (struct hash_node *node = hash_take_all(&allocations), *next; node != NULL; node = next) {
        struct allocation *allocation = CONTAINER_OF(node, struct allocation, node);
        next = node->next;
        wait_for_users(allocation);
        block_discard(&allocation->block);
        free(allocation);
    }
}

static agate_status_t allocate(struct context *context, const struct alloc_request *request,
                               agate_stream_t *stream, void **ptr)
{
    struct allocation *allocation = calloc(1, sizeof *allocation);
    if (allocation == NULL) {
        return FAIL_NO_MEMORY();
    }
    deferred_frees_poll();
    agate_status_t status;
    uint64_t frees_before;
    do {
        frees_before = deferred_frees_done;
        status =
            block_alloc(context, &request->vendor, request->method, stream, &allocation->block);
        if (status == AGATE_ERR_NO_MEMORY && parking_forbid()) {
            deferred_frees_finish();
            parking_allow();
        }
    } while (status == AGATE_ERR_NO_MEMORY && deferred_frees_done != frees_before);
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
    struct alloc_request request;
    TRY(alloc_request_read(device, size, options, &request));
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
    struct alloc_request request;
    TRY(alloc_request_read(device, size, options, &request));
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

static agate_status_t free_now(struct allocation *allocation)
{
    deferred_frees_poll();
    wait_for_users(allocation);
    return block_free(&allocation->block);
}

static agate_status_t free_in_order(struct allocation *allocation, agate_stream_t *stream)
{
    struct block *block = &allocation->block;
    if (block->method != BLOCK_POOL || block->context != stream->context) {
        return deferred_free(block, stream);
    }
    TRY(IN_CONTEXT(stream->context, pool_free, block->ptr, stream->vendor));
    context_release(block->context);
    return AGATE_SUCCESS;
}

/* Without a stream, blocking. */
static agate_status_t release(void *ptr, agate_stream_t *stream, const char *function)
{
    struct allocation *allocation;
    if (ptr == NULL) {
        return AGATE_SUCCESS;
    }
    TRY(forget(ptr, function, &allocation));
    agate_status_t status = stream != NULL && context_alive(stream->context)
                                ? free_in_order(allocation, stream)
                                : free_now(allocation);
    if (status == AGATE_SUCCESS) {
        free(allocation);
    } else {
        remember(allocation); /* still the caller's */
    }
    return status;
}

agate_status_t agate_mem_free(void *ptr)
{
    REQUIRE_INIT();
    return release(ptr, NULL, __func__);
}

agate_status_t agate_mem_try_free(void *ptr, bool *freed)
{
    REQUIRE_INIT();
    REQUIRE(freed);
    struct allocation *allocation;
    *freed = ptr == NULL;
    if (*freed || !parking_forbid()) {
        return AGATE_SUCCESS;
    }
    agate_status_t status = forget(ptr, __func__, &allocation);
    if (status == AGATE_SUCCESS) {
        bool may_free = !context_is_busy(allocation->block.context);
        status = may_free ? block_free(&allocation->block) : AGATE_SUCCESS;
        *freed = may_free && status == AGATE_SUCCESS;
        if (*freed) {
            free(allocation);
        } else {
            remember(allocation);
        }
    }
    parking_allow();
    return status;
}

agate_status_t agate_mem_free_async(void *ptr, agate_stream_t *stream)
{
    REQUIRE_INIT();
    REQUIRE_STREAM(stream);
    return release(ptr, stream, __func__);
}

agate_status_t agate_mem_available(const void *ptr, size_t *bytes)
{
    REQUIRE_INIT();
    REQUIRE(bytes);
    struct pointer pointer;
    struct context *context;
    TRY(pointer_classify(ptr, &pointer));
    if (pointer.device == NULL) {
        return REFUSE("%p is pageable memory, which no device holds", ptr);
    }
    if (pointer.device->component->ops.mem_available == NULL) {
        return FAIL(AGATE_ERR_UNSUPPORTED, "%s cannot tell its free memory", pointer.device->label);
    }
    TRY(context_get(pointer.device, pointer.facts.context, &context));
    agate_status_t status = IN_CONTEXT(context, mem_available, bytes);
    context_release(context);
    return status;
}
