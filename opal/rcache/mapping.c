/* SPDX-License-Identifier: BSD-3-Clause */
#include "rcache/mapping.h"

#include "mca/param.h"
#include "rcache/channel.h"
#include "rcache/mapping_cache.h"
#include "rcache/owner.h"
#include "rcache/peer.h"
#include "util/base.h"
#include "util/clock.h"
#include "util/handle.h"
#include "util/state.h"

#include <stdlib.h>
#include <unistd.h>

#define MAPPING_MAGIC UINT64_C(0x61676174656d6170)

struct agate_mapping {
    struct handle handle;
    struct mapping_entry *entry; /* NULL for this process's own memory */
    void *ptr;                   /* NULL until it is open */
    struct descriptor wanted;
    /* Until the owner has answered. */
    struct context *context;
    int connection;
    int64_t deadline_ms;
};

#define REQUIRE_MAPPING(mapping)                                                                   \
    REQUIRE_LIVE(mapping, handle.magic, MAPPING_MAGIC, "an open agate_mapping_t")

static struct handle_set mappings = HANDLE_SET(MAPPING_MAGIC);

static void stop_asking(agate_mapping_t *mapping)
{
    if (mapping->connection >= 0) {
        close(mapping->connection);
    }
    context_release(mapping->context);
    mapping->connection = -1;
    mapping->context = NULL;
}

static void set_open(agate_mapping_t *mapping)
{
    const struct descriptor *wanted = &mapping->wanted;
    void *base =
        mapping->entry != NULL ? mapping_cache_base(mapping->entry) : (void *) wanted->key.base;
    mapping->ptr = address_at(base, wanted->offset);
}

static agate_status_t find_or_ask(agate_mapping_t *mapping, agate_device_t *device)
{
    const struct descriptor *wanted = &mapping->wanted;
    if (owner_is_us(wanted->owner)) {
        set_open(mapping);
        return owner_check_exported(&wanted->key);
    }
    TRY(device_require(device, AGATE_CAP_SHARE_MEMORY));
    TRY(context_get(device, 0, &mapping->context));
    mapping->entry = mapping_cache_find(wanted, mapping->context);
    if (mapping->entry != NULL) {
        set_open(mapping);
        stop_asking(mapping);
        return AGATE_SUCCESS;
    }
    mapping->deadline_ms = clock_coarse_ms() + param_number("rcache_timeout_ms");
    return peer_ask_for_memory(wanted->owner, &wanted->key, &mapping->connection);
}

static agate_status_t take_answer(agate_mapping_t *mapping)
{
    int connection = mapping->connection;
    mapping->connection = -1;
    TRY(mapping_cache_add(&mapping->wanted, mapping->context, connection, &mapping->entry));
    set_open(mapping);
    stop_asking(mapping);
    return AGATE_SUCCESS;
}

static agate_status_t give_up(agate_mapping_t *mapping, agate_status_t status)
{
    stop_asking(mapping);
    return error_prefix(status, "cannot open shared memory");
}

static agate_status_t open_mapping(agate_device_t *device, const void *descriptor,
                                   size_t descriptor_size, bool waits, agate_mapping_t **opened)
{
    struct descriptor theirs;
    TRY(descriptor_decode(descriptor, descriptor_size, DESCRIPTOR_MEMORY, &theirs));
    TRY(descriptor_choose_device(&theirs, &device));
    agate_mapping_t *mapping = malloc(sizeof *mapping);
    if (mapping == NULL) {
        return FAIL_NO_MEMORY();
    }
    *mapping = (agate_mapping_t){.wanted = theirs, .connection = -1};
    agate_status_t status = find_or_ask(mapping, device);
    if (status == AGATE_SUCCESS && waits && mapping->ptr == NULL) {
        status = take_answer(mapping);
    }
    if (status != AGATE_SUCCESS) {
        give_up(mapping, status);
        free(mapping);
        return status;
    }
    handle_add(&mappings, &mapping->handle);
    *opened = mapping;
    return AGATE_SUCCESS;
}

agate_status_t agate_mapping_open(agate_device_t *device, const void *descriptor,
                                  size_t descriptor_size, agate_mapping_t **mapping)
{
    REQUIRE_INIT();
    REQUIRE(descriptor);
    REQUIRE(mapping);
    return open_mapping(device, descriptor, descriptor_size, true, mapping);
}

agate_status_t agate_mapping_open_async(agate_device_t *device, const void *descriptor,
                                        size_t descriptor_size, agate_mapping_t **mapping)
{
    REQUIRE_INIT();
    REQUIRE(descriptor);
    REQUIRE(mapping);
    return open_mapping(device, descriptor, descriptor_size, false, mapping);
}

agate_status_t agate_mapping_query(agate_mapping_t *mapping, bool *is_open)
{
    REQUIRE_INIT();
    REQUIRE_MAPPING(mapping);
    REQUIRE(is_open);
    *is_open = mapping->ptr != NULL;
    if (*is_open) {
        return AGATE_SUCCESS;
    }
    if (mapping->connection < 0) {
        return REFUSE("the mapping has failed to open; close it");
    }
    bool is_answered;
    agate_status_t status = channel_poll(mapping->connection, mapping->deadline_ms, &is_answered);
    if (is_answered) {
        status = take_answer(mapping);
    }
    *is_open = mapping->ptr != NULL;
    return status == AGATE_SUCCESS ? status : give_up(mapping, status);
}

agate_status_t agate_mapping_get_range(const agate_mapping_t *mapping, void **ptr, size_t *size)
{
    REQUIRE_INIT();
    REQUIRE_MAPPING(mapping);
    REQUIRE(ptr);
    if (mapping->ptr == NULL) {
        return REFUSE("the mapping is not open; see agate_mapping_query");
    }
    *ptr = mapping->ptr;
    if (size != NULL) {
        *size = mapping->wanted.size;
    }
    return AGATE_SUCCESS;
}

static void close_mapping(agate_mapping_t *mapping, bool work_may_be_queued)
{
    handle_remove(&mappings, &mapping->handle);
    stop_asking(mapping);
    if (mapping->entry != NULL) {
        mapping_cache_release(mapping->entry, work_may_be_queued);
    }
    free(mapping);
}

agate_status_t agate_mapping_close(agate_mapping_t *mapping)
{
    REQUIRE_INIT();
    if (mapping != NULL) {
        REQUIRE_MAPPING(mapping);
        close_mapping(mapping, true);
    }
    return AGATE_SUCCESS;
}

agate_status_t agate_mapping_close_idle(agate_mapping_t *mapping)
{
    REQUIRE_INIT();
    if (mapping != NULL) {
        REQUIRE_MAPPING(mapping);
        close_mapping(mapping, false);
    }
    return AGATE_SUCCESS;
}

agate_status_t agate_mapping_try_drop(agate_mapping_t *mapping, bool *dropped)
{
    REQUIRE_INIT();
    REQUIRE_MAPPING(mapping);
    REQUIRE(dropped);
    *dropped = true;
    TRY(mapping->entry != NULL ? mapping_cache_try_drop(mapping->entry, dropped) : AGATE_SUCCESS);
    if (*dropped) {
        mapping->entry = NULL;
        close_mapping(mapping, false);
    }
    return AGATE_SUCCESS;
}

agate_status_t agate_mapping_trim(bool all, size_t *bytes_left)
{
    REQUIRE_INIT();
    size_t bytes = mapping_cache_trim(all);
    if (bytes_left != NULL) {
        *bytes_left = bytes;
    }
    return AGATE_SUCCESS;
}

void mappings_close_all(void)
{
    for (agate_mapping_t *open; (open = handle_any(&mappings)) != NULL;) {
        close_mapping(open, true);
    }
    mapping_cache_clear();
}
