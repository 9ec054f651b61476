/* SPDX-License-Identifier: BSD-3-Clause */
#include "suite.h"

#include <string.h>

enum { SIZE = 10000 };

START_TEST(device_describes_itself)
{
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    agate_locality_t locality = AGATE_SIZED(agate_locality_t);
    agate_device_t *found;
    int index;
    bool can_access;
    OK(agate_device_get_info(device, &info));
    ck_assert_str_eq(info.component, component_name);
    ck_assert_str_ne(info.name, "");
    ck_assert_uint_gt(info.memory_size, 0);
    OK(agate_device_get_index(device, &index));
    ck_assert_int_eq(index, 0);
    OK(agate_device_can_access(device, device, &can_access));
    ck_assert(can_access);
    OK(agate_device_get_locality(device, &locality));
    ck_assert_str_ne(locality.cpus, "");
    OK(agate_device_for_local_rank(0, 1, &found));
    FAILS(agate_device_get(device_count, &found), AGATE_ERR_NOT_FOUND, "no device");
    if (other_device != NULL) {
        agate_device_info_t other = AGATE_SIZED(agate_device_info_t);
        OK(agate_device_get_info(other_device, &other));
        ck_assert_mem_ne(info.uuid, other.uuid, sizeof info.uuid);
    }
}
END_TEST

START_TEST(query_describes_the_allocation_around_an_interior_pointer)
{
    agate_memory_kind_t kind = _i == AGATE_MEMORY_MANAGED && !HAS(MANAGED) ? 0 : _i;
    agate_device_t *holder =
        other_device != NULL && kind == AGATE_MEMORY_DEVICE ? other_device : device;
    unsigned char *ptr = memory_on(holder, kind, SIZE);
    for (int repeat = 0; repeat < 2; repeat++) {
        agate_pointer_info_t info = query(ptr + SIZE - 1);
        ck_assert_int_eq(info.kind, kind);
        ck_assert_int_eq(info.origin, AGATE_ORIGIN_PLAIN);
        ck_assert_int_eq(info.host_accessible, kind != AGATE_MEMORY_DEVICE);
        ck_assert_ptr_eq(info.device, holder);
        ck_assert_ptr_eq(info.base, ptr);
        ck_assert_uint_ge(info.size, SIZE);
        ck_assert_uint_eq(info.buffer_id, query(ptr).buffer_id);
    }
}
END_TEST

START_TEST(query_calls_everything_else_pageable)
{
    static const char constant[] = "constant";
    const void *pointers[] = {NULL, &pointers, constant, memory(AGATE_MEMORY_PAGEABLE, SIZE),
                              (void *) UINTPTR_MAX};
    for (size_t i = 0; i < COUNT_OF(pointers); i++) {
        agate_pointer_info_t info = query(pointers[i]);
        ck_assert_int_eq(info.kind, AGATE_MEMORY_PAGEABLE);
        ck_assert(info.host_accessible);
        ck_assert_ptr_null(info.device);
        ck_assert_ptr_null(info.base);
    }
}
END_TEST

START_TEST(query_tells_a_new_allocation_from_the_one_it_replaces)
{
    void *first = memory(AGATE_MEMORY_DEVICE, SIZE);
    agate_pointer_info_t old = query(first);
    OK(agate_mem_free(first));
    void *second = memory(AGATE_MEMORY_DEVICE, 2 * (size_t) SIZE);
    agate_pointer_info_t fresh = query(second);
    ck_assert_uint_ne(fresh.buffer_id, old.buffer_id);
    ck_assert_uint_ge(fresh.size, 2 * (size_t) SIZE);
    OK(agate_mem_free(second));
    ck_assert_int_eq(query(second).kind, AGATE_MEMORY_PAGEABLE);
}
END_TEST

START_TEST(query_recognises_the_applications_pool)
{
    unsigned char *ptr = app->pool_alloc(0, SIZE, _i);
    agate_pointer_info_t info = query(ptr + 1);
    ck_assert_int_eq(info.kind, AGATE_MEMORY_DEVICE);
    ck_assert_int_eq(info.origin, AGATE_ORIGIN_POOL);
    ck_assert_ptr_eq(info.base, ptr);
    write_pattern(ptr, SIZE, 1);
    EXPECT_PATTERN(ptr, SIZE, 1);
    app->pool_free(ptr);
}
END_TEST

START_TEST(query_gives_each_vmm_allocation_on_its_own)
{
    size_t part;
    unsigned char *base = app->vmm_alloc(0, 2, _i, &part);
    agate_pointer_info_t second = query(base + part + 1);
    ck_assert_int_eq(second.kind, AGATE_MEMORY_DEVICE);
    ck_assert_int_eq(second.origin, AGATE_ORIGIN_VMM);
    ck_assert_ptr_eq(second.base, base + part);
    ck_assert_uint_eq(second.size, part);
    ck_assert_uint_ne(second.buffer_id, query(base).buffer_id);
    write_pattern(base, 2 * part, 2);
    EXPECT_PATTERN_FROM(base + part - 8, part - 8, 16, 2);
    app->vmm_free(base, 2, part);
}
END_TEST

START_TEST(query_of_host_memory_is_at_most_one_driver_call)
{
    const void *ptr = memory(AGATE_MEMORY_PAGEABLE, SIZE);
    for (int repeat = 0; repeat < 3; repeat++) {
        uint64_t before = stats_now().calls;
        query(ptr);
        ck_assert_uint_le(stats_now().calls - before, 1);
    }
}
END_TEST

START_TEST(failed_query_is_an_error_and_never_host_memory)
{
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    void *ptr = memory(AGATE_MEMORY_DEVICE, SIZE);
    char byte;
    allow_failing_calls();
    probe->set_failure("*");
    FAILS(agate_pointer_query(ptr, &info), AGATE_ERR_DRIVER, "failed");
    ck_assert_int_ne(agate_error_vendor_code(), 0);
    FAILS(agate_copy(&byte, ptr, 1), AGATE_ERR_DRIVER, "failed");
}
END_TEST

START_TEST(exhausted_memory_is_reported_in_the_vendors_words)
{
    void *ptr = &ptr;
    allow_failing_calls();
    FAILS(agate_mem_alloc(device, (size_t) 1 << 44, &ptr), AGATE_ERR_NO_MEMORY, "17592186044416");
    ck_assert_ptr_nonnull(strstr(agate_error_detail(), component_name));
    ck_assert_ptr_null(ptr);
    write_pattern(memory(AGATE_MEMORY_DEVICE, SIZE), SIZE, 1);
}
END_TEST

START_TEST(free_takes_only_what_was_allocated)
{
    void *nothing = &nothing;
    unsigned char *ptr = memory(AGATE_MEMORY_DEVICE, SIZE);
    OK(agate_mem_alloc(device, 0, &nothing));
    ck_assert_ptr_null(nothing);
    OK(agate_mem_free(NULL));
    FAILS(agate_mem_free(&nothing), AGATE_ERR_INVALID_ARGUMENT, "not allocated");
    FAILS(agate_mem_free(ptr + 8), AGATE_ERR_INVALID_ARGUMENT, "not allocated");
    OK(agate_mem_free(ptr));
    FAILS(agate_mem_free(ptr), AGATE_ERR_INVALID_ARGUMENT, "freed already");
}
END_TEST

/* A free that does not wait lets the next allocation take the address and spoil the copy. */
static void expect_free_to_wait_for_copy(void *dst, void *src, agate_stream_t *stream)
{
    write_pattern(src, SIZE, 3);
    delay(stream);
    OK(agate_copy_async(dst, src, SIZE, stream));
    OK(agate_mem_free(src));
    write_pattern(memory(AGATE_MEMORY_DEVICE, SIZE), SIZE, 4);
    OK(agate_stream_sync(stream));
    EXPECT_PATTERN(dst, SIZE, 3);
}

START_TEST(free_waits_for_queued_work)
{
    agate_stream_t *stream = stream_of(_i);
    void *src = memory(AGATE_MEMORY_DEVICE, SIZE);
    expect_free_to_wait_for_copy(memory(AGATE_MEMORY_PINNED, SIZE), src, stream);
}
END_TEST

START_TEST(free_waits_for_another_devices_work)
{
    agate_stream_t *stream;
    void *src = memory(AGATE_MEMORY_DEVICE, SIZE);
    OK(agate_stream_create(other_device, &stream));
    expect_free_to_wait_for_copy(memory_on(other_device, AGATE_MEMORY_DEVICE, SIZE), src, stream);
}
END_TEST

static agate_memory_origin_t use_pools(bool wanted)
{
    restart_with("accelerator_base_memory_pools", wanted ? "on" : "off");
    return wanted && HAS(MEMORY_POOLS) ? AGATE_ORIGIN_POOL : AGATE_ORIGIN_PLAIN;
}

START_TEST(stream_ordered_memory_lasts_until_its_free_is_reached)
{
    agate_memory_origin_t origin = use_pools(_i / FLAVOURS);
    agate_stream_t *stream = stream_of(_i % FLAVOURS);
    agate_alloc_options_t options = AGATE_SIZED(agate_alloc_options_t);
    unsigned char *result = memory(AGATE_MEMORY_PINNED, SIZE);
    for (options.kind = 0; options.kind < AGATE_MEMORY_PAGEABLE; options.kind++) {
        void *ptr, *next;
        if (options.kind == AGATE_MEMORY_MANAGED && !HAS(MANAGED)) {
            continue;
        }
        OK(agate_mem_alloc_async(SIZE, &options, stream, &ptr));
        ck_assert_int_eq(query(ptr).kind, options.kind);
        ck_assert_int_eq(query(ptr).origin, options.kind == AGATE_MEMORY_DEVICE ? origin : 0);
        OK(agate_fill_async(ptr, 0x11 + options.kind, SIZE, stream));
        delay(stream);
        OK(agate_copy_async(result, ptr, SIZE, stream));
        OK(agate_mem_free_async(ptr, stream));

        /* Had it been freed at once, this would get its address and spoil the copy. */
        OK(agate_mem_alloc_with(device, SIZE, &options, &next));
        agate_stream_t *other = stream_of(CREATED);
        OK(agate_fill_async(next, 0xee, SIZE, other));
        OK(agate_stream_sync(other));
        OK(agate_stream_sync(stream));
        EXPECT_FILLED(result, SIZE, 0x11 + options.kind);
        ck_assert(next == ptr || query(ptr).kind == AGATE_MEMORY_PAGEABLE);
    }
}
END_TEST

START_TEST(each_pointer_is_freed_the_way_it_was_made)
{
    use_pools(_i);
    agate_stream_t *stream = stream_of(CREATED);
    long before = stats_now().allocations;
    for (int ways = 0; ways < 4; ways++) {
        void *ptr;
        OK(ways & 1 ? agate_mem_alloc_async(SIZE, NULL, stream, &ptr)
                    : agate_mem_alloc(device, SIZE, &ptr));
        OK(agate_fill_async(ptr, 1, SIZE, stream));
        OK(ways & 2 ? agate_mem_free_async(ptr, stream) : agate_mem_free(ptr));
        OK(agate_stream_sync(stream));
        ck_assert_int_eq(query(ptr).kind, AGATE_MEMORY_PAGEABLE);
        ck_assert_int_eq(stats_now().allocations, before);
    }
}
END_TEST

static void *ordered_memory(agate_stream_t *stream)
{
    void *ptr;
    OK(agate_mem_alloc_async(SIZE, NULL, stream, &ptr));
    OK(agate_stream_sync(stream));
    return ptr;
}

START_TEST(free_of_a_lost_allocation_spares_its_successor_through_another_reset)
{
    void *lost = memory(AGATE_MEMORY_DEVICE, SIZE);
    app->device_reset(0);
    void *successor = ordered_memory(stream_of(CREATED));
    app->device_reset(0);
    agate_memory_kind_t kind = query(successor).kind;
    OK(agate_mem_free(lost));
    ck_assert_int_eq(query(successor).kind, kind);
    OK(agate_mem_free(successor));
}
END_TEST

START_TEST(free_waits_for_work_on_pool_memory_that_outlived_its_context)
{
    void *src = ordered_memory(stream_of(CREATED));
    app->device_reset(0);
    if (query(src).kind == AGATE_MEMORY_DEVICE) {
        agate_stream_t *stream = stream_of(CREATED);
        expect_free_to_wait_for_copy(memory(AGATE_MEMORY_PINNED, SIZE), src, stream);
    }
}
END_TEST

START_TEST(durable_memory_is_pinned)
{
    agate_alloc_options_t options = AGATE_SIZED(agate_alloc_options_t);
    void *ptr;
    options.flags = AGATE_ALLOC_DURABLE;
    options.kind = AGATE_MEMORY_MANAGED;
    if (HAS(MANAGED)) {
        FAILS(agate_mem_alloc_with(device, SIZE, &options, &ptr), AGATE_ERR_INVALID_ARGUMENT,
              "flags");
    }
    options.kind = AGATE_MEMORY_PINNED;
    OK(agate_mem_alloc_with(device, SIZE, &options, &ptr));
    ck_assert_int_eq(query(ptr).kind, AGATE_MEMORY_PINNED);
    OK(agate_mem_free(ptr));
    ck_assert_int_eq(query(ptr).kind, AGATE_MEMORY_PAGEABLE);
}
END_TEST

START_TEST(missing_capability_is_refused_by_name)
{
    agate_alloc_options_t durable = {.struct_size = sizeof durable, .flags = AGATE_ALLOC_DURABLE};
    agate_alloc_options_t resident = AGATE_SIZED(agate_alloc_options_t);
    agate_registration_t *registration;
    agate_event_t *event;
    void *ptr;
    resident.resident_on = &device;
    resident.resident_count = 1;
#define OK_ONLY_WITH(capability, call)                                                             \
    if (HAS(capability)) {                                                                         \
        OK(call);                                                                                  \
    } else {                                                                                       \
        FAILS(call, AGATE_ERR_UNSUPPORTED, agate_capability_name(AGATE_CAP_##capability));         \
    }
    OK_ONLY_WITH(MANAGED, agate_mem_alloc_managed(device, SIZE, &ptr))
    OK_ONLY_WITH(DURABLE_MEMORY, agate_mem_alloc_with(device, SIZE, &durable, &ptr))
    OK_ONLY_WITH(RESIDENCY, agate_mem_alloc_with(device, SIZE, &resident, &ptr))
    OK_ONLY_WITH(SHARE_EVENTS, agate_event_create_shared(device, &event))
    OK_ONLY_WITH(HOST_REGISTER, agate_mem_register(device, memory(AGATE_MEMORY_PAGEABLE, SIZE),
                                                   SIZE, &registration))
}
END_TEST

void add_memory_tests(void)
{
    ADD(device_describes_itself, 1);
    ADD(query_describes_the_allocation_around_an_interior_pointer, AGATE_MEMORY_PAGEABLE);
    ADD(query_calls_everything_else_pageable, 1);
    ADD(query_tells_a_new_allocation_from_the_one_it_replaces, 1);
    ADD_IF(app->pool_alloc && HAS(MEMORY_POOLS), query_recognises_the_applications_pool, 2);
    ADD_IF(app->vmm_alloc, query_gives_each_vmm_allocation_on_its_own, 2);
    ADD_IF(probe, query_of_host_memory_is_at_most_one_driver_call, 1);
    ADD_IF(probe, failed_query_is_an_error_and_never_host_memory, 1);
    ADD_WITH(PROVOKES_DRIVER, true, exhausted_memory_is_reported_in_the_vendors_words, 1);
    ADD(free_takes_only_what_was_allocated, 1);
    ADD(free_waits_for_queued_work, FLAVOURS);
    ADD_IF(device_count > 1, free_waits_for_another_devices_work, 1);
    ADD(stream_ordered_memory_lasts_until_its_free_is_reached, 2 * FLAVOURS);
    ADD(each_pointer_is_freed_the_way_it_was_made, 2);
    bool resets_pools = probe && app->device_reset && HAS(MEMORY_POOLS);
    ADD_IF(resets_pools, free_of_a_lost_allocation_spares_its_successor_through_another_reset, 1);
    ADD_IF(resets_pools, free_waits_for_work_on_pool_memory_that_outlived_its_context, 1);
    ADD_IF(HAS(HOST_REGISTER), durable_memory_is_pinned, 1);
    ADD(missing_capability_is_refused_by_name, 1);
}
