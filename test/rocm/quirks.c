/* SPDX-License-Identifier: BSD-3-Clause */
/* Where HIP is unlike CUDA, and the conformance suite does not look. Needs a stand-in, named by the
 * parameter accelerator_rocm_library. */
#include "components/sim/control.h"
#include "test/support/hip.h"

#include <hsa/hsa.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 16384 };

static agate_device_t *devices[2];
static char host[SIZE];

static const struct sim_probe *probe(void)
{
    return hip_symbol("agate_standin_probe");
}

static struct sim_stats stats(void)
{
    struct sim_stats now;
    probe()->get_stats(&now);
    return now;
}

static void start(void)
{
    set_param("accelerator", "rocm");
    OK(agate_init());
    OK(agate_device_get(0, &devices[0]));
    agate_device_get(1, &devices[1]);
}

static void finish(void)
{
    OK(agate_finalize());
    restore_params();
    ck_assert_uint_eq(stats().misuses, 0);
}

static agate_pointer_info_t query(const void *ptr)
{
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    OK(agate_pointer_query(ptr, &info));
    return info;
}

static agate_device_info_t describe(const agate_device_t *device)
{
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    OK(agate_device_get_info(device, &info));
    return info;
}

static void *load_standin(int flags)
{
    const char *path = getenv("AGATE_MCA_accelerator_rocm_library");
    return path != NULL ? dlopen(path, RTLD_NOW | flags) : NULL;
}

START_TEST(work_on_one_device_leaves_the_other_current)
{
    agate_device_t *current;
    agate_stream_t *stream;
    void *ptr;
    start();
    HIP(hipSetDevice, 1);
    OK(agate_mem_alloc(devices[0], SIZE, &ptr));
    OK(agate_stream_default(devices[0], &stream));
    OK(agate_fill_async(ptr, 7, SIZE, stream));
    OK(agate_copy(host, ptr, SIZE));
    ck_assert_int_eq(host[SIZE - 1], 7);
    ck_assert_ptr_eq(query(ptr).device, devices[0]);
    FAILS(agate_mem_alloc(devices[0], (size_t) 1 << 44, &ptr), AGATE_ERR_NO_MEMORY,
          "hipMalloc failed on rocm device 0: hipErrorOutOfMemory");
    OK(agate_device_get_current(&current));
    ck_assert_ptr_eq(current, devices[1]);
    finish();
    ck_assert_int_eq(hip_current_device(), 1);
}
END_TEST

START_TEST(our_errors_never_become_the_applications_last_error)
{
    agate_stream_t *stream;
    void *ptr, *too_large;
    bool done = true;
    start();
    OK(agate_mem_alloc(devices[0], SIZE, &ptr));
    OK(agate_stream_create(devices[0], &stream));
    query(host);
    HIP(hipPeekAtLastError);
    FAILS(agate_mem_alloc(devices[0], (size_t) 1 << 44, &too_large), AGATE_ERR_NO_MEMORY, "");
    HIP(hipPeekAtLastError);
    while (done) {
        for (int i = 0; i < 32; i++) {
            OK(agate_fill_async(ptr, 1, SIZE, stream));
        }
        OK(agate_stream_query(stream, &done));
    }
    HIP(hipPeekAtLastError);
    finish();
}
END_TEST

static bool is_rocm_7(void)
{
    int version;
    HIP(hipRuntimeGetVersion, &version);
    return version >= 70000000;
}

/* Earlier releases replace it at every call. */
START_TEST(applications_last_error_outlasts_our_calls_on_rocm_7)
{
    agate_stream_t *stream;
    void *ptr, *too_large;
    bool done;
    start();
    bool is_sticky = is_rocm_7();
    ck_assert_int_eq(HIP_BOUND(hipSetDevice)(99), hipErrorInvalidDevice);
    OK(agate_mem_alloc(devices[0], SIZE, &ptr));
    OK(agate_stream_create(devices[0], &stream));
    for (int i = 0; i < 32; i++) {
        OK(agate_fill_async(ptr, 1, SIZE, stream));
        OK(agate_stream_query(stream, &done));
    }
    ck_assert_int_eq(HIP_BOUND(hipPeekAtLastError)(),
                     is_sticky ? hipErrorInvalidDevice : hipSuccess);
    FAILS(agate_mem_alloc(devices[0], (size_t) 1 << 44, &too_large), AGATE_ERR_NO_MEMORY, "");
    ck_assert_int_eq(HIP_BOUND(hipGetLastError)() != hipSuccess, is_sticky);
    finish();
}
END_TEST

START_TEST(calls_beside_a_capture_leave_it_whole)
{
    agate_stream_t *captured, *beside;
    agate_event_t *earlier, *event;
    hipStream_t native;
    hipGraph_t graph;
    void *ptr;
    bool done;
    start();
    HIP(hipStreamCreateWithFlags, &native, hipStreamNonBlocking);
    OK(agate_stream_wrap(devices[0], AGATE_HIP_STREAM(native), &captured));
    OK(agate_event_create(&earlier));
    OK(agate_event_create(&event));
    OK(agate_event_record(earlier, captured));
    HIP(hipStreamBeginCapture, native, hipStreamCaptureModeGlobal);
    OK(agate_mem_alloc(devices[0], SIZE, &ptr));
    OK(agate_stream_create(devices[0], &beside));
    OK(agate_fill_async(ptr, 1, SIZE, beside));
    OK(agate_event_record(event, beside));
    OK(agate_event_query(event, &done));
    OK(agate_event_query(earlier, &done));
    OK(agate_stream_sync(beside));
    HIP(hipStreamEndCapture, native, &graph);
    HIP(hipGraphDestroy, graph);
    finish();
}
END_TEST

START_TEST(event_brings_no_nodes_of_one_capture_into_the_next)
{
    agate_stream_t *captured;
    agate_event_t *event;
    hipStream_t native;
    hipGraph_t graph;
    void *ptr;
    start();
    HIP(hipStreamCreateWithFlags, &native, hipStreamNonBlocking);
    OK(agate_stream_wrap(devices[0], AGATE_HIP_STREAM(native), &captured));
    OK(agate_mem_alloc(devices[0], SIZE, &ptr));
    OK(agate_event_create(&event));
    for (int round = 0; round < 4; round++) {
        HIP(hipStreamBeginCapture, native, hipStreamCaptureModeGlobal);
        OK(agate_event_record(event, captured));
        OK(agate_fill_async(ptr, 1, SIZE, captured));
        OK(agate_event_record(event, captured));
        OK(agate_event_record(event, captured));
        HIP(hipStreamEndCapture, native, &graph);
        HIP(hipGraphDestroy, graph);
    }
    finish();
}
END_TEST

/* The flag that it waits for, or NULL if the component was built without kernels. */
static uint32_t *make_waiting_stream(agate_stream_t **stream)
{
    agate_alloc_options_t options = AGATE_SIZED(agate_alloc_options_t);
    void *flag;
    if (!(describe(devices[0]).capabilities & AGATE_CAP_STREAM_VALUES)) {
        return NULL;
    }
    options.kind = AGATE_MEMORY_PINNED;
    OK(agate_mem_alloc_with(devices[0], sizeof(uint32_t), &options, &flag));
    *(uint32_t *) flag = 0;
    OK(agate_stream_create(devices[0], stream));
    OK(agate_stream_wait_value(*stream, flag, 1));
    return flag;
}

static atomic_bool pieces_are_queued;

/* Returns the sequence if a query failed or found it complete. */
static void *query_until_queued(void *sequence)
{
    bool done = false;
    while (!pieces_are_queued) {
        if (agate_sequence_query(sequence, &done) != AGATE_SUCCESS || done) {
            return sequence;
        }
    }
    return NULL;
}

START_TEST(sequence_stays_incomplete_while_another_thread_adds_pieces)
{
    agate_sequence_t *sequence;
    agate_stream_t *stream;
    pthread_t thread;
    void *wrong = NULL;
    start();
    uint32_t *flag = make_waiting_stream(&stream);
    if (flag != NULL) {
        OK(agate_sequence_create(stream, &sequence));
        OK(agate_sequence_leave(sequence, stream));
        ck_assert_int_eq(pthread_create(&thread, NULL, query_until_queued, sequence), 0);
        for (int piece = 0; piece < 2000; piece++) {
            OK(agate_sequence_enter(sequence, stream));
            OK(agate_sequence_leave(sequence, stream));
        }
        pieces_are_queued = true;
        pthread_join(thread, &wrong);
        __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
        OK(agate_stream_sync(stream));
    }
    ck_assert_ptr_null(wrong);
    finish();
}
END_TEST

START_TEST(capture_is_refused_before_rocm_6_2)
{
    agate_stream_t *stream;
    hipStream_t native;
    hipGraph_t graph;
    uint64_t capture = 1;
    setenv("STANDIN_HIP_VERSION", "60100000", 1);
    start();
    HIP(hipStreamCreateWithFlags, &native, hipStreamNonBlocking);
    OK(agate_stream_wrap(devices[0], AGATE_HIP_STREAM(native), &stream));
    OK(agate_stream_get_capture(stream, &capture));
    ck_assert_uint_eq(capture, 0);
    HIP(hipStreamBeginCapture, native, hipStreamCaptureModeGlobal);
    FAILS(agate_stream_get_capture(stream, &capture), AGATE_ERR_UNSUPPORTED, "ROCm 6.2");
    HIP(hipStreamEndCapture, native, &graph);
    HIP(hipGraphDestroy, graph);
    finish();
}
END_TEST

START_TEST(start_up_and_host_work_allocate_nothing)
{
    start();
    OK(agate_move(host, host + 1, SIZE - 1));
    ck_assert_int_eq(stats().allocations + stats().streams + stats().pinned_ranges, 0);
    finish();
}
END_TEST

START_TEST(passive_start_waits_until_the_application_has_initialised_hip)
{
    void *ptr;
    set_param("accelerator", "^cuda,ze");
    OK(agate_init_with(AGATE_INIT_PASSIVE));
    bool available = false;
    OK(agate_component_is_available("rocm", &available));
    ck_assert(available);
    query(host);
    ck_assert_ptr_null(load_standin(RTLD_NOLOAD));
    ck_assert_ptr_nonnull(load_standin(0));
    query(host);
    ck_assert_uint_eq(stats().calls, 0);
    HIP(hipMalloc, &ptr, SIZE);
    ck_assert_int_eq(query(ptr).kind, AGATE_MEMORY_DEVICE);
    finish();
}
END_TEST

START_TEST(applications_runtime_is_preferred_to_the_parameter)
{
    void *ptr;
    ck_assert_ptr_nonnull(load_standin(0));
    HIP(hipMalloc, &ptr, SIZE);
    set_param("accelerator_rocm_library", "/nonexistent/libamdhip64.so.6");
    start();
    ck_assert_int_eq(query(ptr).kind, AGATE_MEMORY_DEVICE);
    finish();
}
END_TEST

START_TEST(memory_pools_are_used_only_if_the_parameter_says_so)
{
    for (int wanted = 0; wanted < 2; wanted++) {
        agate_registration_info_t info = AGATE_SIZED(agate_registration_info_t);
        agate_registration_t *registration;
        agate_stream_t *stream;
        void *ptr;
        set_param("accelerator_rocm_memory_pools", wanted ? "true" : NULL);
        start();
        OK(agate_stream_create(devices[0], &stream));
        probe()->set_failure(wanted ? "hipMalloc" : "hipMallocAsync");
        OK(agate_mem_alloc_async(SIZE, NULL, stream, &ptr));
        probe()->set_failure("");
        ck_assert_int_eq((describe(devices[0]).capabilities & AGATE_CAP_MEMORY_POOLS) != 0, wanted);
        ck_assert_int_eq(query(ptr).origin, wanted ? AGATE_ORIGIN_POOL : AGATE_ORIGIN_PLAIN);
        OK(agate_mem_register(NULL, ptr, SIZE, &registration));
        OK(agate_registration_get_info(registration, &info));
        ck_assert_int_eq(info.can_export, !wanted);
        finish();
    }
}
END_TEST

START_TEST(pool_memory_that_could_not_be_freed_is_still_from_a_pool)
{
    agate_stream_t *stream;
    void *ptr;
    set_param("accelerator_rocm_memory_pools", "true");
    start();
    OK(agate_stream_create(devices[0], &stream));
    OK(agate_mem_alloc_async(SIZE, NULL, stream, &ptr));
    probe()->set_failure("hipFreeAsync");
    FAILS(agate_mem_free_async(ptr, stream), AGATE_ERR_DRIVER, "hipFreeAsync");
    probe()->set_failure("");
    ck_assert_int_eq(query(ptr).origin, AGATE_ORIGIN_POOL);
    finish();
}
END_TEST

START_TEST(allocation_over_4_gib_has_its_whole_size)
{
    const size_t size = ((size_t) 4 << 30) + SIZE;
    void *ptr;
    start();
    OK(agate_mem_alloc(devices[0], size, &ptr));
    ck_assert_uint_eq(query((char *) ptr + size - 1).size, size);
    finish();
}
END_TEST

/* Before ROCm 5.7, HIP itself calls it device memory. */
START_TEST(pageable_memory_is_pageable_where_the_gpu_can_reach_it)
{
    agate_registration_t *registration;
    setenv("STANDIN_HIP_COHERENT", "1", 1);
    start();
    ck_assert_int_eq(query(host).kind, AGATE_MEMORY_PAGEABLE);
    OK(agate_mem_register(devices[0], host, SIZE, &registration));
    ck_assert_int_eq(query(host).kind, AGATE_MEMORY_PINNED);
    finish();
}
END_TEST

START_TEST(memory_that_hip_cannot_describe_is_an_error_and_never_host_memory)
{
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    void *from_hsa, *alias;
    setenv("STANDIN_HIP_ALIASES", "1", 1);
    start();
    ck_assert_int_eq(HIP_BOUND(hsa_memory_allocate)((hsa_region_t){0}, SIZE, &from_hsa), 0);
    FAILS(agate_pointer_query(from_hsa, &info), AGATE_ERR_UNSUPPORTED, "through HSA");
    HIP(hipHostRegister, host, SIZE, hipHostRegisterMapped);
    HIP(hipHostGetDevicePointer, &alias, host, 0);
    FAILS(agate_pointer_query(alias, &info), AGATE_ERR_UNSUPPORTED, "alias of the host memory");
    finish();
}
END_TEST

START_TEST(registration_around_a_small_pin_of_the_applications_covers_every_byte)
{
    agate_registration_t *registration;
    start();
    HIP(hipHostRegister, host + 5000, 10, 0);
    OK(agate_mem_register(devices[0], host, SIZE, &registration));
    for (size_t at = 0; at < SIZE; at++) {
        ck_assert_int_eq(query(host + at).kind, AGATE_MEMORY_PINNED);
    }
    OK(agate_registration_release(registration));
    ck_assert_ptr_eq(query(host + 5009).base, host + 5000);
    ck_assert_int_eq(stats().pinned_ranges, 1);
    finish();
}
END_TEST

START_TEST(registered_memory_is_filled_by_its_address_on_the_device)
{
    agate_registration_t *registration;
    agate_stream_t *stream;
    setenv("STANDIN_HIP_ALIASES", "1", 1);
    start();
    OK(agate_mem_register(devices[0], host, SIZE, &registration));
    OK(agate_stream_create(devices[0], &stream));
    OK(agate_fill_async(host + 1, 9, SIZE - 1, stream));
    OK(agate_stream_sync(stream));
    ck_assert(host[0] != 9 && host[1] == 9 && host[SIZE - 1] == 9);
    finish();
}
END_TEST

START_TEST(an_event_is_not_recorded_again_while_it_is_pending)
{
    agate_event_t *events[2];
    agate_stream_t *stream;
    void *ptr;
    start();
    OK(agate_mem_alloc(devices[0], SIZE, &ptr));
    OK(agate_stream_create(devices[0], &stream));
    OK(agate_event_create(&events[0]));
    OK(agate_event_create_shared(devices[0], &events[1]));
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        for (int record = 0; record < 4; record++) {
            for (int fill = 0; fill < 8; fill++) {
                OK(agate_fill_async(ptr, 1, SIZE, stream));
            }
            OK(agate_event_record(events[i], stream));
        }
        bool done;
        OK(agate_event_sync(events[i]));
        OK(agate_stream_query(stream, &done));
        ck_assert(done);
    }
    finish();
}
END_TEST

START_TEST(devices_without_a_serial_number_still_differ)
{
    setenv("STANDIN_HIP_NO_SERIAL", "1", 1);
    start();
    agate_device_info_t first = describe(devices[0]), second = describe(devices[1]);
    ck_assert_mem_ne(first.uuid, second.uuid, sizeof first.uuid);
    ck_assert(second.pci.known);
    ck_assert_uint_eq(second.pci.domain, 0x5153);
    ck_assert_uint_eq(second.pci.bus, 0xc1);
    ck_assert_uint_eq(second.pci.function, 1);
    finish();
}
END_TEST

START_TEST(wrap_takes_the_special_streams_and_refuses_a_destroyed_one)
{
    agate_stream_t *stream;
    hipStream_t destroyed;
    void *ptr;
    start();
    OK(agate_mem_alloc(devices[1], SIZE, &ptr));
    OK(agate_stream_wrap(devices[1], AGATE_HIP_STREAM(hipStreamPerThread), &stream));
    OK(agate_fill_async(ptr, 1, SIZE, stream));
    OK(agate_stream_sync(stream));
    finish();
    if (is_rocm_7()) { /* which crashes on a stale stream, as CUDA does */
        return;
    }
    start();
    HIP(hipStreamCreateWithFlags, &destroyed, 0);
    HIP(hipStreamDestroy, destroyed);
    FAILS(agate_stream_wrap(devices[0], AGATE_HIP_STREAM(destroyed), &stream),
          AGATE_ERR_INVALID_ARGUMENT, "not a live hipStream_t");
    OK(agate_finalize());
    restore_params();
}
END_TEST

static void release_host_memory_after_a_reset(void)
{
    agate_alloc_options_t durable = AGATE_SIZED(agate_alloc_options_t);
    void *pinned, *managed, *mapped;
    durable.kind = AGATE_MEMORY_PINNED;
    durable.flags = AGATE_ALLOC_DURABLE;
    start();
    OK(agate_mem_alloc_pinned(devices[0], SIZE, &pinned));
    OK(agate_mem_alloc_managed(devices[0], SIZE, &managed));
    OK(agate_mem_alloc_with(devices[0], SIZE, &durable, &mapped));
    HIP(hipDeviceReset);
    OK(agate_mem_free(mapped));
    ck_assert_int_eq(query(mapped).kind, AGATE_MEMORY_PAGEABLE);
    OK(agate_mem_free(pinned));
    OK(agate_mem_free(managed));
    finish();
    ck_assert_int_eq(stats().allocations + stats().pinned_ranges, 0);
}

START_TEST(host_memory_that_outlives_a_reset_is_still_released)
{
    release_host_memory_after_a_reset();
}
END_TEST

START_TEST(host_memory_that_goes_with_a_reset_is_not_released_again)
{
    setenv("STANDIN_HIP_DEVICES", "1", 1);
    release_host_memory_after_a_reset();
}
END_TEST

START_TEST(reset_of_one_device_leaves_the_other_working)
{
    agate_stream_t *streams[2];
    agate_registration_t *registration;
    start();
    OK(agate_stream_create(devices[0], &streams[0]));
    OK(agate_stream_create(devices[1], &streams[1]));
    OK(agate_mem_register(devices[1], host, SIZE, &registration));
    HIP(hipDeviceReset);
    FAILS(agate_stream_sync(streams[0]), AGATE_ERR_CONTEXT_GONE, "rocm device 0");
    OK(agate_stream_sync(streams[1]));
    ck_assert_int_eq(query(host).kind, AGATE_MEMORY_PINNED);
    finish();
}
END_TEST

/* Runs after the component's own handler, and before HIP's. */
static void expect_quiet_runtime(void)
{
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    if (host[SIZE - 1] != 3 || stats().pinned_ranges != 0 ||
        agate_pointer_query(host, &info) != AGATE_SUCCESS || info.kind != AGATE_MEMORY_PAGEABLE) {
        _exit(EXIT_FAILURE);
    }
}

/* Runs after HIP's, so the stand-in aborts if it is called. */
static void finalize_and_start_again(void)
{
    if (agate_finalize() != AGATE_SUCCESS || agate_init() == AGATE_SUCCESS ||
        strstr(agate_error_detail(), "the process is exiting") == NULL) {
        _exit(EXIT_FAILURE);
    }
}

START_TEST(exit_finishes_queued_work_and_then_leaves_hip_alone)
{
    agate_registration_t *registration;
    agate_stream_t *stream;
    atexit(finalize_and_start_again);
    ck_assert_ptr_nonnull(load_standin(0));
    HIP(hipSetDevice, 0);
    atexit(expect_quiet_runtime);
    start();
    OK(agate_stream_create(devices[1], &stream));
    OK(agate_mem_register(devices[1], host, SIZE, &registration));
    OK(agate_fill_async(host, 3, SIZE, stream));
}
END_TEST

/* It takes seconds and is the same in every release, so it runs on one. */
START_TEST(exit_keeps_its_status_when_a_stream_waits_for_ever)
{
    enum { STATUS = 42 };
    int status;
    pid_t child = fork();
    if (child == 0) {
        agate_stream_t *stream;
        start();
        if (is_rocm_7()) {
            make_waiting_stream(&stream);
        }
        exit(STATUS);
    }
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFEXITED(status) && WEXITSTATUS(status) == STATUS);
}
END_TEST

static uint64_t calls_before_fork;

static void exit_with_calls_since_fork(void)
{
    if (calls_before_fork != 0) {
        _exit(stats().calls != calls_before_fork);
    }
}

START_TEST(forked_child_exits_without_calling_hip)
{
    int status;
    ck_assert_ptr_nonnull(load_standin(0));
    HIP(hipSetDevice, 0);
    atexit(exit_with_calls_since_fork);
    start();
    void *ptr;
    OK(agate_mem_alloc(devices[0], SIZE, &ptr));
    uint64_t calls = stats().calls;
    pid_t child = fork();
    if (child == 0) {
        calls_before_fork = calls;
        exit(EXIT_FAILURE);
    }
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    finish();
}
END_TEST

int main(void)
{
    const TTest *const tests[] = {
        work_on_one_device_leaves_the_other_current,
        our_errors_never_become_the_applications_last_error,
        applications_last_error_outlasts_our_calls_on_rocm_7,
        calls_beside_a_capture_leave_it_whole,
        event_brings_no_nodes_of_one_capture_into_the_next,
        sequence_stays_incomplete_while_another_thread_adds_pieces,
        capture_is_refused_before_rocm_6_2,
        start_up_and_host_work_allocate_nothing,
        passive_start_waits_until_the_application_has_initialised_hip,
        applications_runtime_is_preferred_to_the_parameter,
        memory_pools_are_used_only_if_the_parameter_says_so,
        pool_memory_that_could_not_be_freed_is_still_from_a_pool,
        allocation_over_4_gib_has_its_whole_size,
        pageable_memory_is_pageable_where_the_gpu_can_reach_it,
        memory_that_hip_cannot_describe_is_an_error_and_never_host_memory,
        registration_around_a_small_pin_of_the_applications_covers_every_byte,
        registered_memory_is_filled_by_its_address_on_the_device,
        an_event_is_not_recorded_again_while_it_is_pending,
        devices_without_a_serial_number_still_differ,
        wrap_takes_the_special_streams_and_refuses_a_destroyed_one,
        host_memory_that_outlives_a_reset_is_still_released,
        host_memory_that_goes_with_a_reset_is_not_released_again,
        reset_of_one_device_leaves_the_other_working,
        exit_finishes_queued_work_and_then_leaves_hip_alone,
        exit_keeps_its_status_when_a_stream_waits_for_ever,
        forked_child_exits_without_calling_hip,
    };
    return run_tests("rocm", tests, COUNT_OF(tests));
}
