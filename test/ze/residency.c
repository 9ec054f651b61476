/* SPDX-License-Identifier: BSD-3-Clause */
/* Residency, on four devices of which 0 and 1 reach each other, as do 2 and 3. */
#include "fixture.h"

#define PARAM "accelerator_ze_resident"

static void start_with(const char *resident)
{
    set("STANDIN_ZE_DEVICES", "4");
    set_param(PARAM, resident);
    start();
}

static agate_status_t allocate(agate_memory_kind_t kind, agate_device_t *const *resident_on,
                               size_t count, void **ptr)
{
    agate_alloc_options_t options = {.struct_size = sizeof options,
                                     .kind = kind,
                                     .resident_on = resident_on,
                                     .resident_count = count};
    return agate_mem_alloc_with(device(2), SIZE, &options, ptr);
}

static void expect_resident(const void *ptr, unsigned devices)
{
    ck_assert_uint_eq(standin()->resident_on(ptr), devices);
    ck_assert_int_eq(standin()->counts->residency_calls, __builtin_popcount(devices));
}

static const struct {
    const char *text;
    agate_memory_kind_t kind;
    unsigned devices;
} settings[] = {
    {"", AGATE_MEMORY_DEVICE, 0x0},      {"3", AGATE_MEMORY_DEVICE, 0x8},
    {"2,3", AGATE_MEMORY_DEVICE, 0xc},   {" 3 , 2,3", AGATE_MEMORY_MANAGED, 0xc},
    {"0,1,3", AGATE_MEMORY_PINNED, 0xb}, {"own", AGATE_MEMORY_DEVICE, 0x4},
    {"Own,3", AGATE_MEMORY_DEVICE, 0xc}, {"all", AGATE_MEMORY_DEVICE, 0xc},
    {"all", AGATE_MEMORY_PINNED, 0xf},
};

START_TEST(each_device_that_the_parameter_names_gets_the_call)
{
    void *ptr;
    start_with(settings[_i].text);
    OK(allocate(settings[_i].kind, NULL, 0, &ptr));
    expect_resident(ptr, settings[_i].devices);
    finish();
}
END_TEST

START_TEST(the_option_replaces_the_parameter)
{
    void *ptr;
    start_with("0");
    OK(allocate(AGATE_MEMORY_DEVICE, (agate_device_t *[]){device(3), device(2)}, 2, &ptr));
    expect_resident(ptr, 0xc);
    finish();
}
END_TEST

START_TEST(an_empty_option_means_no_device)
{
    void *ptr;
    start_with("all");
    OK(allocate(AGATE_MEMORY_DEVICE, (agate_device_t *[]){NULL}, 0, &ptr));
    expect_resident(ptr, 0);
    finish();
}
END_TEST

START_TEST(stream_ordered_allocation_is_made_resident_too)
{
    void *ptr;
    start_with("own");
    OK(agate_mem_alloc_async(SIZE, NULL, new_stream(3), &ptr));
    expect_resident(ptr, 0x8);
    finish();
}
END_TEST

START_TEST(a_failure_is_reported_and_leaks_nothing)
{
    void *ptr = &ptr;
    start_with("2,3");
    fail_call("zeContextMakeMemoryResident:2");
    FAILS(allocate((agate_memory_kind_t) _i, NULL, 0, &ptr), AGATE_ERR_DRIVER,
          "zeContextMakeMemoryResident failed on ze device 3: ZE_RESULT_ERROR_UNKNOWN");
    ck_assert_int_eq(agate_error_vendor_code(), ZE_RESULT_ERROR_UNKNOWN);
    ck_assert_ptr_null(ptr);
    ck_assert_int_eq(stats().allocations, 0);
    finish();
}
END_TEST

START_TEST(a_device_that_cannot_reach_the_memory_is_named)
{
    void *ptr;
    start_with("1");
    FAILS(allocate(AGATE_MEMORY_DEVICE, NULL, 0, &ptr), AGATE_ERR_INVALID_ARGUMENT,
          "zeContextMakeMemoryResident failed on ze device 1");
    finish();
}
END_TEST

static const char *const malformed[] = {"abc", "0,", ",0", "0,,1", "0 1",
                                        "-1",  "1x", "64", "+1",   "18446744073709551617"};

START_TEST(a_malformed_list_is_refused)
{
    set_param("accelerator", "ze");
    set_param(PARAM, malformed[_i]);
    FAILS(agate_init(), AGATE_ERR_CONFIG, "expected \"own\", \"all\" or ordinals");
}
END_TEST

START_TEST(a_device_that_is_not_there_is_refused)
{
    set_param("accelerator", "ze");
    set_param(PARAM, "0,2");
    FAILS(agate_init(), AGATE_ERR_CONFIG, "there is no ze device 2");
}
END_TEST

void add_residency_tests(Suite *suite)
{
    TCase *tcase = add_case(suite, "residency", "standin");
    tcase_add_loop_test(tcase, each_device_that_the_parameter_names_gets_the_call, 0,
                        COUNT_OF(settings));
    tcase_add_test(tcase, the_option_replaces_the_parameter);
    tcase_add_test(tcase, an_empty_option_means_no_device);
    tcase_add_test(tcase, stream_ordered_allocation_is_made_resident_too);
    tcase_add_loop_test(tcase, a_failure_is_reported_and_leaks_nothing, AGATE_MEMORY_DEVICE,
                        AGATE_MEMORY_PINNED + 1);
    tcase_add_test(tcase, a_device_that_cannot_reach_the_memory_is_named);
    tcase_add_loop_test(tcase, a_malformed_list_is_refused, 0, COUNT_OF(malformed));
    tcase_add_test(tcase, a_device_that_is_not_there_is_refused);
}
