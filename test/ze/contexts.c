/* SPDX-License-Identifier: BSD-3-Clause */
/* The application's contexts. A loop's index says whether a context knows only its own memory. */
#include "fixture.h"

static void start_with_contexts(int strict)
{
    set("STANDIN_ZE_STRICT", strict ? "1" : "0");
    start();
}

START_TEST(intels_driver_needs_no_adoption)
{
    start_with_contexts(false);
    ze_context_handle_t context = new_context();
    char *ptr = native_alloc(context, native_device(1), SIZE);
    agate_pointer_info_t info = query(ptr + 9);
    ck_assert(info.kind == AGATE_MEMORY_DEVICE && info.device == device(1));
    ck_assert(info.base == ptr && info.size == SIZE && info.buffer_id != 0);
    OK(agate_fill(ptr, 6, SIZE));
    expect_bytes(ptr, SIZE, 6);
    ZE_OK(zeMemFree, context, ptr);
    finish();
}
END_TEST

START_TEST(a_strict_drivers_memory_is_known_once_its_context_is_adopted)
{
    start_with_contexts(true);
    ze_context_handle_t context = new_context();
    void *ptr = native_alloc(context, native_device(1), SIZE);
    ck_assert_int_eq(query(ptr).kind, AGATE_MEMORY_PAGEABLE);
    OK(agate_device_adopt_context(device(1), AGATE_ZE_CONTEXT(context)));
    ck_assert_int_eq(query(ptr).kind, AGATE_MEMORY_DEVICE);
    OK(agate_fill(ptr, 6, SIZE));
    expect_bytes(ptr, SIZE, 6);
    ZE_OK(zeMemFree, context, ptr);
    finish();
}
END_TEST

START_TEST(what_we_make_belongs_to_the_adopted_context)
{
    start_with_contexts(true);
    ze_context_handle_t context = adopt_new_context(0);
    ze_memory_allocation_properties_t properties = {
        .stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    ZE_OK(zeMemGetAllocProperties, context, new_memory(0, SIZE, 0), &properties, NULL);
    ck_assert_int_eq(properties.type, ZE_MEMORY_TYPE_DEVICE);

    uint64_t before = stats().calls;
    ck_assert_int_eq(query(&before).kind, AGATE_MEMORY_PAGEABLE);
    ck_assert_uint_eq(stats().calls - before, 1);
    finish();
}
END_TEST

START_TEST(work_crosses_contexts_in_order)
{
    start_with_contexts(_i);
    void *pinned;
    unsigned char *early = new_memory(0, SIZE, 1);
    agate_stream_t *early_stream = new_stream(0);
    OK(agate_mem_alloc_pinned(device(0), SIZE, &pinned));
    adopt_new_context(0);
    unsigned char *late = new_memory(0, SIZE, 2);
    agate_stream_t *late_stream = new_stream(0);
    agate_event_t *event = new_event();

    OK(agate_fill_async(early, 3, SIZE, early_stream));
    OK(agate_event_record(event, early_stream));
    OK(agate_stream_wait_event(late_stream, event));
    OK(agate_copy_async(late, early, SIZE, late_stream));
    OK(agate_fill_async(pinned, 4, SIZE, late_stream));
    OK(agate_copy_async(early, pinned, SIZE, late_stream));
    OK(agate_stream_sync(late_stream));
    expect_bytes(late, SIZE, 3);
    expect_bytes(early, SIZE, 4);
    finish();
}
END_TEST

/* The stream is on another device, or with _i in a context that was adopted since. */
START_TEST(a_free_waits_for_every_stream_that_uses_the_memory)
{
    start_with_contexts(false);
    unsigned char *src = new_memory(0, SIZE, 5);
    if (_i) {
        adopt_new_context(0);
    }
    unsigned char *dst = new_memory(!_i, SIZE, 0);
    agate_stream_t *stream = new_stream(!_i);
    for (size_t at = 0; at < SIZE; at += SIZE / 32) {
        OK(agate_copy_async(dst + at, src + at, SIZE / 32, stream));
    }
    OK(agate_mem_free(src));
    ck_assert(stream_done(stream));
    expect_bytes(dst, SIZE, 5);
    finish();
}
END_TEST

START_TEST(an_old_drivers_list_is_refused_until_a_context_is_adopted)
{
    set("STANDIN_ZE_API", "3");
    start();
    agate_stream_t *stream;
    ze_context_handle_t context = new_context();
    ze_command_list_handle_t list = native_list(context, 0);
    FAILS(agate_stream_wrap(device(0), AGATE_ZE_COMMAND_LIST(list), &stream),
          AGATE_ERR_INVALID_ARGUMENT, "agate_device_adopt_context");
    native_list_destroy(context, list);
    finish();
}
END_TEST

START_TEST(a_list_of_our_own_keeps_its_context_and_device_when_wrapped)
{
    set("STANDIN_ZE_API", "3");
    start_with_contexts(true);
    agate_native_t native;
    agate_stream_t *stream;
    unsigned char *ptr = new_memory(0, SIZE, 0);
    OK(agate_stream_get_native(new_stream(0), &native));
    adopt_new_context(0);
    FAILS(agate_stream_wrap(device(1), native, &stream), AGATE_ERR_INVALID_ARGUMENT,
          "on ze device 0, not on ze device 1");
    OK(agate_stream_wrap(device(0), native, &stream));
    OK(agate_fill_async(ptr, 1, SIZE, stream));
    OK(agate_stream_sync(stream));
    OK(agate_stream_destroy(stream));
    expect_bytes(ptr, SIZE, 1);
    finish();
}
END_TEST

START_TEST(what_is_not_a_context_is_refused)
{
    start();
    FAILS(agate_device_adopt_context(device(0), AGATE_ZE_CONTEXT((ze_context_handle_t) NULL)),
          AGATE_ERR_INVALID_ARGUMENT, "NULL context");
    FAILS(agate_device_adopt_context(device(0), (agate_native_t){"cudaStream_t", 1}),
          AGATE_ERR_INVALID_ARGUMENT, "adopts a ze_context_handle_t, not a cudaStream_t");
    agate_stream_t *stream;
    FAILS(agate_stream_wrap(device(0), AGATE_ZE_COMMAND_LIST((ze_command_list_handle_t) NULL),
                            &stream),
          AGATE_ERR_INVALID_ARGUMENT, "NULL command list");
    finish();
}
END_TEST

START_TEST(a_list_of_another_device_or_an_unknown_context_is_refused)
{
    set("STANDIN_ZE_API", "9");
    start();
    agate_stream_t *stream;
    ze_context_handle_t context = new_context();
    ze_command_list_handle_t list = native_list(context, 1);
    FAILS(agate_stream_wrap(device(0), AGATE_ZE_COMMAND_LIST(list), &stream),
          AGATE_ERR_INVALID_ARGUMENT, "on ze device 1, not on ze device 0");
    FAILS(agate_stream_wrap(device(1), AGATE_ZE_COMMAND_LIST(list), &stream),
          AGATE_ERR_INVALID_ARGUMENT, "agate_device_adopt_context");
    native_list_destroy(context, list);
    finish();
}
END_TEST

START_TEST(an_error_holds_the_drivers_own_words)
{
    void *ptr;
    set("STANDIN_ZE_API", "6");
    start();
    fail_call("zeMemAllocDevice");
    FAILS(agate_mem_alloc(device(1), SIZE, &ptr), AGATE_ERR_DRIVER,
          "zeMemAllocDevice failed on ze device 1: ZE_RESULT_ERROR_UNKNOWN (0x7ffffffe): injected "
          "failure");
    finish();
}
END_TEST

void add_context_tests(Suite *suite)
{
    TCase *tcase = add_case(suite, "contexts", "standin");
    tcase_add_test(tcase, intels_driver_needs_no_adoption);
    tcase_add_test(tcase, a_strict_drivers_memory_is_known_once_its_context_is_adopted);
    tcase_add_test(tcase, what_we_make_belongs_to_the_adopted_context);
    tcase_add_loop_test(tcase, work_crosses_contexts_in_order, 0, 2);
    tcase_add_loop_test(tcase, a_free_waits_for_every_stream_that_uses_the_memory, 0, 2);
    tcase_add_test(tcase, an_old_drivers_list_is_refused_until_a_context_is_adopted);
    tcase_add_test(tcase, a_list_of_our_own_keeps_its_context_and_device_when_wrapped);
    tcase_add_test(tcase, what_is_not_a_context_is_refused);

    tcase = add_case(suite, "newer calls", "new_loader");
    tcase_add_test(tcase, a_list_of_another_device_or_an_unknown_context_is_refused);
    tcase_add_test(tcase, an_error_holds_the_drivers_own_words);
}
