/* SPDX-License-Identifier: BSD-3-Clause */
/* The cuda component over a driver that does what cuda.h allows, however unlikely. */
#include "test/support/testing.h"

#include "components/sim/control.h"

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#define CU(call) ck_assert_int_eq(call, CUDA_SUCCESS)

enum { SIZE = 4096 };

extern const struct sim_probe agate_standin_probe;

static agate_device_t *device;
static _Alignas(uint32_t) char host[SIZE];

static struct sim_stats stats(void)
{
    struct sim_stats now;
    agate_standin_probe.get_stats(&now);
    return now;
}

static void start(void)
{
    set_param("accelerator", "cuda");
    OK(agate_init());
    OK(agate_device_get(0, &device));
}

static void finish(void)
{
    OK(agate_finalize());
    ck_assert_uint_eq(stats().misuses, 0);
    ck_assert_int_eq(stats().device_bytes + stats().pinned_bytes + stats().mapped_bytes, 0);
}

static CUcontext push_primary(void)
{
    CUcontext primary;
    CU(cuDevicePrimaryCtxRetain(&primary, 0));
    CU(cuCtxPushCurrent(primary));
    return primary;
}

/* By its versioned name, since CUDA 13 gave the plain one another argument. */
CUresult cuCtxCreate_v2(CUcontext *context, unsigned int flags, CUdevice device);

START_TEST(work_beside_a_capture_does_not_spoil_the_graph)
{
    agate_registration_t *registration;
    agate_stream_t *stream;
    agate_event_t *event;
    CUstream captured;
    CUgraph graph;
    CUdeviceptr refused;
    void *ptr;
    bool done;
    start();
    push_primary();
    CU(cuStreamCreate(&captured, CU_STREAM_NON_BLOCKING));
    CU(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(agate_mem_alloc(device, SIZE, &ptr));
    OK(agate_mem_register(device, host, SIZE, &registration));
    OK(agate_stream_create(device, &stream));
    OK(agate_stream_prepare(stream));
    OK(agate_event_create(&event));
    OK(agate_copy_async(ptr, host, SIZE, stream));
    OK(agate_event_record(event, stream));
    OK(agate_event_query(event, &done));
    OK(agate_stream_query(stream, &done));
    OK(agate_event_sync(event));
    OK(agate_stream_sync(stream));
    CU(cuStreamEndCapture(captured, &graph));
    CU(cuGraphDestroy(graph));

    /* The thread's own mode is as it was. */
    CU(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
    ck_assert_int_eq(cuMemAlloc(&refused, 1), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    ck_assert_int_eq(cuStreamEndCapture(captured, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    finish();
}
END_TEST

START_TEST(flags_that_are_captured_do_nothing_until_a_launch)
{
    agate_stream_t *stream;
    CUstream captured;
    CUgraph graph;
    CUgraphExec executable;
    void *flag;
    start();
    push_primary();
    CU(cuStreamCreate(&captured, CU_STREAM_NON_BLOCKING));
    OK(agate_stream_wrap(device, AGATE_CUDA_STREAM(captured), &stream));
    OK(agate_mem_alloc_pinned(device, sizeof(uint32_t), &flag));
    *(uint32_t *) flag = 0;
    CU(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(agate_stream_write_value(stream, flag, 1));
    OK(agate_stream_wait_value(stream, flag, 1));
    CU(cuStreamEndCapture(captured, &graph));
    OK(agate_stream_sync(stream));
    ck_assert_uint_eq(*(uint32_t *) flag, 0);
    CU(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CU(cuGraphLaunch(executable, captured));
    OK(agate_stream_sync(stream));
    ck_assert_uint_eq(*(uint32_t *) flag, 1);
    CU(cuGraphExecDestroy(executable));
    CU(cuGraphDestroy(graph));
    finish();
}
END_TEST

static void lack(CUdevice_attribute attribute)
{
    char number[16];
    snprintf(number, sizeof number, "%d", attribute);
    setenv("STANDIN_CUDA_LACKS", number, 1);
}

START_TEST(rows_move_though_the_driver_refuses_their_pitch)
{
    enum { ROWS = 8, WIDTH = 200, PITCH = 300 };
    agate_layout_t *row, *rows;
    void *strided, *packed;
    char found[ROWS * WIDTH];
    lack(CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM); /* so there are no kernels */
    setenv("STANDIN_CUDA_PITCH", "512", 1);
    start();
    for (size_t i = 0; i < SIZE; i++) {
        host[i] = (char) (i % 251);
    }
    OK(agate_mem_alloc(device, SIZE, &strided));
    OK(agate_mem_alloc(device, SIZE, &packed));
    OK(agate_copy(strided, host, SIZE));
    OK(agate_layout_contiguous(WIDTH, &row));
    OK(agate_layout_repeat(row, ROWS, PITCH, &rows));
    OK(agate_pack(packed, strided, rows, 0, sizeof found));
    ck_assert_uint_eq(stats().failed_calls, 1);
    OK(agate_copy(found, packed, sizeof found));
    for (size_t i = 0; i < ROWS; i++) {
        ck_assert_mem_eq(found + i * WIDTH, host + i * PITCH, WIDTH);
    }
    OK(agate_layout_destroy(row));
    OK(agate_layout_destroy(rows));
    finish();
}
END_TEST

START_TEST(memory_with_another_address_on_the_device_is_only_copied)
{
    agate_stream_t *stream;
    setenv("STANDIN_CUDA_ALIASES", "1", 1);
    start();
    push_primary();
    CU(cuMemHostRegister(host, SIZE, CU_MEMHOSTREGISTER_DEVICEMAP));
    OK(agate_stream_create(device, &stream));
    OK(agate_fill_async(host, 7, SIZE, stream));
    OK(agate_stream_sync(stream));
    ck_assert_int_eq(host[SIZE - 1], 7);
    FAILS(agate_stream_write_value(stream, (uint32_t *) host, 1), AGATE_ERR_INVALID_ARGUMENT,
          "pinned for");

    void *alias;
    CU(cuPointerGetAttribute(&alias, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, (CUdeviceptr) host));
    FAILS(agate_fill(alias, 8, SIZE), AGATE_ERR_UNSUPPORTED, "pass the host's address");
    CU(cuMemHostUnregister(host));
    finish();
}
END_TEST

static uint64_t capabilities_without(CUdevice_attribute attribute)
{
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    lack(attribute);
    start();
    OK(agate_device_get_info(device, &info));
    finish();
    return info.capabilities;
}

START_TEST(a_capability_needs_each_attribute_that_the_header_names_for_it)
{
    uint64_t all = capabilities_without(CU_DEVICE_ATTRIBUTE_TCC_DRIVER);
    ck_assert_uint_eq(all ^ capabilities_without(CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED),
                      AGATE_CAP_SHARE_EVENTS);
    ck_assert_uint_eq(
        all ^ capabilities_without(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED),
        AGATE_CAP_DURABLE_MEMORY);
}
END_TEST

START_TEST(a_failed_question_about_a_context_is_not_an_answer)
{
    static const char *const questions[] = {"cuCtxGetId", "cuCtxGetDevice",
                                            "cuPointerGetAttributes"};
    agate_stream_t *stream, *second;
    CUcontext own;
    start();
    CU(cuCtxCreate_v2(&own, 0, 0));
    OK(agate_stream_create(device, &stream));
    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        bool in_context = i < 2; /* elsewhere, the question goes to its canary */
        CU(cuCtxSetCurrent(in_context ? own : NULL));
        agate_standin_probe.set_failure(questions[i]);
        FAILS(in_context ? agate_stream_create(device, &second) : agate_stream_sync(stream),
              AGATE_ERR_DRIVER, questions[i]);
        agate_standin_probe.set_failure("");
        OK(agate_stream_sync(stream));
        ck_assert_int_eq(stats().contexts, 1);
    }
    finish();
}
END_TEST

START_TEST(a_refused_release_is_made_again_and_a_failed_destruction_is_not)
{
    static const char *const rules[] = {"cuCtxPopCurrent:1", "cuMemHostUnregister:1",
                                        "cuMemUnmap:1",      "cuDevicePrimaryCtxRelease:1",
                                        "cuStreamDestroy:1", "cuMemRelease:1"};
    agate_alloc_options_t durable = AGATE_SIZED(agate_alloc_options_t);
    durable.flags = AGATE_ALLOC_DURABLE;
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        agate_registration_t *registration;
        agate_stream_t *stream;
        CUcontext current;
        void *ptr;
        start();
        agate_standin_probe.set_failure(rules[i]);
        OK(agate_stream_create(device, &stream));
        OK(agate_mem_alloc_with(device, SIZE, &durable, &ptr));
        OK(agate_mem_register(device, host, SIZE, &registration));
        OK(agate_registration_release(registration));
        ck_assert_int_eq(stats().pinned_ranges, 0);
        finish();
        CU(cuCtxGetCurrent(&current));
        ck_assert_msg(current == NULL && stats().contexts == 0, "%s", rules[i]);
        ck_assert_uint_eq(stats().injected, i + 1);
    }
}
END_TEST

int main(void)
{
    const TTest *tests[] = {
        work_beside_a_capture_does_not_spoil_the_graph,
        flags_that_are_captured_do_nothing_until_a_launch,
        rows_move_though_the_driver_refuses_their_pitch,
        memory_with_another_address_on_the_device_is_only_copied,
        a_capability_needs_each_attribute_that_the_header_names_for_it,
        a_failed_question_about_a_context_is_not_an_answer,
        a_refused_release_is_made_again_and_a_failed_destruction_is_not,
    };
    return run_tests("cuda_documented", tests, COUNT_OF(tests));
}
