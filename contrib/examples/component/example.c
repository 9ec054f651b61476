/* SPDX-License-Identifier: BSD-3-Clause */
/* The smallest whole component: one "device" whose memory is the host's, and whose work is done
 * before the call that queues it returns. It has open() and the required operations only. */
#include <agate/component.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

/* So simple a device has no use for most of what it is told. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define MEMORY_PARAM "accelerator_example_memory"

static const agate_param_spec_t params[] = {
    {.name = MEMORY_PARAM,
     .type = AGATE_PARAM_SIZE,
     .default_text = "2g",
     .help = "How much memory the device has."},
};

static const agate_services_t *services;

/* What a real driver keeps for us. */
struct allocation {
    agate_vendor_pointer_t facts;
    LIST_ENTRY(allocation) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, allocation) allocations = LIST_HEAD_INITIALIZER(allocations);
static size_t capacity, used;
static uint64_t last_id;

/* The device has one context, which is never destroyed. */
enum { CONTEXT_HANDLE = 1 };

struct agate_vendor_context {
    int ordinal;
};

/* Start-up. */

static agate_status_t example_open(const agate_services_t *offered)
{
    services = offered;
    capacity = (size_t) services->param_number(MEMORY_PARAM);
    return AGATE_SUCCESS;
}

static agate_status_t example_start(int *device_count)
{
    *device_count = 1;
    return AGATE_SUCCESS;
}

static agate_status_t example_device_describe(int ordinal, agate_vendor_device_t *device)
{
    snprintf(device->name, sizeof device->name, "Example (host memory, not hardware)");
    snprintf((char *) device->uuid, sizeof device->uuid, "example-%u", (uint8_t) ordinal);
    device->memory_size = capacity;
    return AGATE_SUCCESS;
}

/* Contexts. */

static agate_status_t example_context_resolve(int ordinal, uintptr_t handle,
                                              agate_context_key_t *key)
{
    key->handle = CONTEXT_HANDLE;
    return AGATE_SUCCESS;
}

static agate_status_t example_context_open(int ordinal, agate_context_key_t key,
                                           agate_vendor_context_t **context)
{
    *context = malloc(sizeof **context);
    if (*context == NULL) {
        return services->fail(AGATE_ERR_NO_MEMORY, 0, "out of host memory");
    }
    (*context)->ordinal = ordinal;
    return AGATE_SUCCESS;
}

static void example_context_close(agate_vendor_context_t *context)
{
    free(context);
}

static agate_status_t example_context_sync(agate_vendor_context_t *context)
{
    return AGATE_SUCCESS;
}

/* Memory. */

/* With the lock held. */
static struct allocation *find(const void *ptr)
{
    struct allocation *allocation;
    LIST_FOREACH (allocation, &allocations, link) {
        if ((uintptr_t) ptr - (uintptr_t) allocation->facts.base < allocation->facts.size) {
            break;
        }
    }
    return allocation;
}

static agate_status_t example_pointer_query(const void *ptr, agate_vendor_pointer_t *facts)
{
    pthread_mutex_lock(&lock);
    const struct allocation *allocation = find(ptr);
    *facts = allocation != NULL ? allocation->facts
                                : (agate_vendor_pointer_t){.kind = AGATE_MEMORY_PAGEABLE};
    pthread_mutex_unlock(&lock);
    return AGATE_SUCCESS;
}

static agate_status_t example_mem_alloc(agate_vendor_context_t *context,
                                        const agate_vendor_allocation_t *request, void **ptr)
{
    struct allocation *allocation = malloc(sizeof *allocation);
    pthread_mutex_lock(&lock);
    size_t left = capacity - used;
    *ptr = allocation != NULL && request->size <= left ? malloc(request->size) : NULL;
    if (*ptr != NULL) {
        allocation->facts = (agate_vendor_pointer_t){
            .kind = request->kind,
            .host_accessible = request->kind != AGATE_MEMORY_DEVICE,
            .ordinal = context->ordinal,
            .context = CONTEXT_HANDLE,
            .base = *ptr,
            .size = request->size,
            .buffer_id = ++last_id,
        };
        LIST_INSERT_HEAD(&allocations, allocation, link);
        used += request->size;
    } else {
        free(allocation);
    }
    pthread_mutex_unlock(&lock);
    return *ptr != NULL ? AGATE_SUCCESS
                        : services->fail(AGATE_ERR_NO_MEMORY, 0,
                                         "example device %d has %zu bytes left; see " MEMORY_PARAM,
                                         context->ordinal, left);
}

/* The core passes only what mem_alloc() returned. */
static agate_status_t example_mem_free(agate_vendor_context_t *context, void *ptr,
                                       agate_memory_kind_t kind)
{
    pthread_mutex_lock(&lock);
    struct allocation *allocation = find(ptr);
    if (allocation != NULL) {
        LIST_REMOVE(allocation, link);
        used -= allocation->facts.size;
    }
    pthread_mutex_unlock(&lock);
    free(allocation);
    free(ptr);
    return AGATE_SUCCESS;
}

/* Streams and events. Nothing is ever pending, so they need no state, and one handle serves. */

static agate_status_t example_stream_create(agate_vendor_context_t *context,
                                            agate_vendor_stream_t *stream)
{
    stream->handle = (uintptr_t) context;
    return AGATE_SUCCESS;
}

static void example_stream_destroy(agate_vendor_context_t *context, agate_vendor_stream_t stream) {}

static agate_status_t example_stream_context(int ordinal, uintptr_t native, uintptr_t *context)
{
    *context = CONTEXT_HANDLE;
    return AGATE_SUCCESS;
}

static agate_status_t example_stream_sync(agate_vendor_context_t *context,
                                          agate_vendor_stream_t stream)
{
    return AGATE_SUCCESS;
}

static agate_status_t example_stream_query(agate_vendor_context_t *context,
                                           agate_vendor_stream_t stream, bool *done)
{
    *done = true;
    return AGATE_SUCCESS;
}

static agate_status_t example_stream_wait_event(agate_vendor_context_t *context,
                                                agate_vendor_stream_t stream,
                                                agate_vendor_event_t event)
{
    return AGATE_SUCCESS;
}

static agate_status_t example_event_create(agate_vendor_context_t *context,
                                           agate_vendor_event_t *event)
{
    event->handle = (uintptr_t) context;
    return AGATE_SUCCESS;
}

static void example_event_destroy(agate_vendor_context_t *context, agate_vendor_event_t event) {}

static agate_status_t example_event_record(agate_vendor_context_t *context,
                                           agate_vendor_event_t event, agate_vendor_stream_t stream)
{
    return AGATE_SUCCESS;
}

static agate_status_t example_event_sync(agate_vendor_context_t *context,
                                         agate_vendor_event_t event)
{
    return AGATE_SUCCESS;
}

static agate_status_t example_event_query(agate_vendor_context_t *context,
                                          agate_vendor_event_t event, bool *done)
{
    *done = true;
    return AGATE_SUCCESS;
}

/* Work. */

static bool overruns(const void *ptr, size_t size)
{
    agate_vendor_pointer_t facts;
    example_pointer_query(ptr, &facts);
    return facts.kind != AGATE_MEMORY_PAGEABLE &&
           size > facts.size - ((uintptr_t) ptr - (uintptr_t) facts.base);
}

static agate_status_t example_copy(agate_vendor_context_t *context, void *dst, const void *src,
                                   size_t size, agate_copy_hint_t hint,
                                   agate_vendor_stream_t stream)
{
    if (overruns(dst, size) || overruns(src, size)) {
        return services->fail(AGATE_ERR_INVALID_ARGUMENT, 0,
                              "a copy on example device %d runs past an allocation",
                              context->ordinal);
    }
    memcpy(dst, src, size);
    return AGATE_SUCCESS;
}

static agate_status_t example_fill(agate_vendor_context_t *context, void *dst, uint8_t value,
                                   size_t size, agate_vendor_stream_t stream)
{
    memset(dst, value, size);
    return AGATE_SUCCESS;
}

static const agate_component_ops_t ops = {
    .open = example_open,
    .start = example_start,
    .device_describe = example_device_describe,
    .context_resolve = example_context_resolve,
    .context_open = example_context_open,
    .context_close = example_context_close,
    .context_sync = example_context_sync,
    .pointer_query = example_pointer_query,
    .mem_alloc = example_mem_alloc,
    .mem_free = example_mem_free,
    .stream_create = example_stream_create,
    .stream_default = example_stream_create,
    .stream_destroy = example_stream_destroy,
    .stream_context = example_stream_context,
    .stream_sync = example_stream_sync,
    .stream_query = example_stream_query,
    .stream_wait_event = example_stream_wait_event,
    .event_create = example_event_create,
    .event_destroy = example_event_destroy,
    .event_record = example_event_record,
    .event_sync = example_event_sync,
    .event_query = example_event_query,
    .copy = example_copy,
    .fill = example_fill,
};

AGATE_COMPONENT(example) = {
    AGATE_COMPONENT_HEADER,
    .name = "example",
    .description = "An example for authors of components",
    .caveat = "Its device is the host.",
    .flags = AGATE_COMPONENT_ONLY_IF_NAMED,
    .native_stream_type = "example_stream_t",
    .params = params,
    .param_count = sizeof params / sizeof params[0],
    .ops = &ops,
};
