/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting with and without a device, and stopping after the driver has. */
#include "fixture.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static agate_component_info_t ze_component(void)
{
    agate_component_info_t info = AGATE_SIZED(agate_component_info_t);
    for (int index = 0; info.name == NULL || strcmp(info.name, "ze") != 0; index++) {
        OK(agate_component_get_info(index, &info));
    }
    return info;
}

START_TEST(devices_are_described)
{
    start();
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    OK(agate_device_get_info(device(1), &info));
    ck_assert_int_eq(ze_component().device_count, 2);
    ck_assert_str_eq(info.name, "Level Zero stand-in (not hardware)");
    ck_assert_uint_eq(info.memory_size, (uint64_t) 16 << 30);
    ck_assert_uint_eq(info.uuid[AGATE_UUID_SIZE - 1], 1);
    ck_assert(info.pci.known && info.pci.domain == 0x5e5e && info.pci.bus == 2 &&
              info.pci.device == 2 && info.pci.function == 3);
    /* Whether it has kernels depends on the build. */
    ck_assert_uint_eq(info.capabilities & ~(uint64_t) AGATE_CAP_KERNELS,
                      AGATE_CAP_STREAM_VALUES | AGATE_CAP_MANAGED | AGATE_CAP_HOST_REGISTER |
                          AGATE_CAP_COPY_2D | AGATE_CAP_SHARE_MEMORY | AGATE_CAP_SHARE_EVENTS |
                          AGATE_CAP_DMABUF | AGATE_CAP_RESIDENCY);
    ck_assert_ptr_nonnull(strstr(ze_component().caveat, "has not run on Intel hardware"));
    finish();
}
END_TEST

START_TEST(a_passive_start_waits_for_the_application)
{
    set_param("accelerator", "^cuda,rocm");
    OK(agate_init_with(AGATE_INIT_PASSIVE));
    bool available = false;
    OK(agate_component_is_available("ze", &available));
    ck_assert(available);
    ck_assert_int_eq(query(&_i).kind, AGATE_MEMORY_PAGEABLE);
    ck_assert_ptr_null(native_standin_symbol("agate_standin_ze"));

    set("STANDIN_ZE_STRICT", "0");
    ze_context_handle_t context = new_context();
    void *ptr = native_alloc(context, native_device(1), SIZE);
    ck_assert_int_eq(query(ptr).kind, AGATE_MEMORY_DEVICE);
    ZE_OK(zeMemFree, context, ptr);
    finish();
}
END_TEST

START_TEST(a_failure_at_any_point_of_start_up_leaks_nothing)
{
    native_driver();
    set_param("accelerator", "ze");
    uint64_t before = stats().calls;
    start();
    uint64_t calls = stats().calls - before, refused = 0;
    finish();
    for (uint64_t call = 1; call <= calls; call++) {
        char rule[32];
        snprintf(rule, sizeof rule, "*:%llu", (unsigned long long) call);
        fail_call(rule);
        if (agate_init() == AGATE_SUCCESS) {
            finish();
        } else {
            ck_assert_ptr_nonnull(strstr(agate_error_detail(), "ZE_RESULT_ERROR_UNKNOWN"));
            ck_assert_int_eq(standin()->counts->contexts, 0);
            refused++;
        }
    }
    ck_assert_uint_ge(refused, calls - 2); /* a device may do without its PCI address */
}
END_TEST

/* The stand-in aborts at any call after its own exit handler. */
static void use_and_finalize_late(void)
{
    agate_device_t *first;
    void *ptr;
    if (agate_device_get(0, &first) != AGATE_SUCCESS ||
        agate_mem_alloc(first, SIZE, &ptr) != AGATE_ERR_CONTEXT_GONE ||
        agate_finalize() != AGATE_SUCCESS) {
        _exit(EXIT_FAILURE);
    }
}

START_TEST(finalizing_after_the_driver_has_gone_calls_nothing)
{
    ck_assert_int_eq(atexit(use_and_finalize_late), 0);
    start();
    agate_stream_t *stream = new_stream(0);
    agate_event_t *shared;
    unsigned char *ptr = new_memory(0, SIZE, 1);
    expect_bytes(ptr, SIZE, 1);
    OK(agate_fill_async(ptr, 2, SIZE, stream));
    OK(agate_event_record(new_event(), stream));
    OK(agate_event_create_shared(device(0), &shared));
    OK(agate_event_record(shared, stream));
}
END_TEST

static unsigned char filled_at_exit[SIZE];

/* Runs after the component's own handler, and before the driver's. */
static void expect_finished_work(void)
{
    if (filled_at_exit[SIZE - 1] != UINT8_MAX || agate_finalize() != AGATE_SUCCESS) {
        _exit(EXIT_FAILURE);
    }
}

START_TEST(exit_finishes_queued_work)
{
    agate_registration_t *registration;
    native_driver();
    ck_assert_int_eq(atexit(expect_finished_work), 0);
    start();
    agate_stream_t *stream = new_stream(1);
    OK(agate_mem_register(device(1), filled_at_exit, SIZE, &registration));
    for (int value = UINT8_MAX - 20; value <= UINT8_MAX; value++) {
        OK(agate_fill_async(filled_at_exit, (uint8_t) value, SIZE, stream));
    }
}
END_TEST

START_TEST(exit_gives_up_on_work_that_cannot_finish)
{
    start();
    struct gate gate = gate_new(adopt_new_context(0));
    gate_hold(&gate, new_stream(0));
}
END_TEST

static void *release_builds_soon(void *are_held)
{
    usleep(300000);
    *(atomic_bool *) are_held = false;
    return NULL;
}

START_TEST(exit_waits_for_the_compiler_before_its_handlers_run)
{
    pthread_t thread;
    set_param("accelerator_ze_compile_wait_ms", "100");
    start();
    unsigned char *ptr = new_memory(0, SIZE, 1);
    *standin()->builds_are_held = true;
    OK(agate_reduce_async(ptr, ptr, ptr, SIZE, AGATE_UINT8, AGATE_OP_SUM, new_stream(0)));
    ck_assert_int_eq(pthread_create(&thread, NULL, release_builds_soon, standin()->builds_are_held),
                     0);
    pthread_detach(thread);
}
END_TEST

/* The script checks that nothing is printed. With _i the application has tried first, after which
 * an old loader has unloaded the driver that its tables point into. */
START_TEST(a_loader_with_no_device_is_skipped)
{
    set_param("accelerator", "^cuda,rocm");
    if (_i) {
        ck_assert_uint_ne(NATIVE(zeInit)(0), ZE_RESULT_SUCCESS);
    }
    OK(agate_init_with(AGATE_INIT_PASSIVE));
    ck_assert_int_eq(query(&_i).kind, AGATE_MEMORY_PAGEABLE);
    ck_assert(!ze_component().live);
    ck_assert_ptr_nonnull(strstr(ze_component().reason, "no Level Zero driver"));
    OK(agate_finalize());

    set_param("accelerator", "ze");
    FAILS(agate_init(), AGATE_ERR_CONFIG, "no Level Zero driver");
}
END_TEST

void add_startup_tests(Suite *suite)
{
    TCase *tcase = add_case(suite, "startup", "standin");
    tcase_add_test(tcase, devices_are_described);
    tcase_add_test(tcase, a_passive_start_waits_for_the_application);
    tcase_add_test(tcase, a_failure_at_any_point_of_start_up_leaks_nothing);
    tcase = add_case(suite, "exit", "standin leaks");
    tcase_add_test(tcase, finalizing_after_the_driver_has_gone_calls_nothing);
    tcase_add_test(tcase, exit_finishes_queued_work);
    tcase_add_test(tcase, exit_gives_up_on_work_that_cannot_finish);
    tcase_add_test(tcase, exit_waits_for_the_compiler_before_its_handlers_run);
    tcase_add_loop_test(add_case(suite, "no device", "no_device"),
                        a_loader_with_no_device_is_skipped, 0, 2);
}
