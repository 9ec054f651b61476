/* SPDX-License-Identifier: BSD-3-Clause */
/* The cuda component on a device that is full, that has green contexts, or that cannot run its
 * kernels. */
#include "test/support/testing.h"

#include "components/sim/control.h"

#include <cuda.h>
#include <stdlib.h>
#include <unistd.h>

#define CU(call) ck_assert_int_eq(call, CUDA_SUCCESS)

enum { SIZE = 4096, MOST_TAKEN = 64 };

extern const struct sim_probe agate_standin_probe;

static agate_device_t *device;
static unsigned char *buffer, *pinned;
static CUdeviceptr taken[MOST_TAKEN];
static int taken_count;

/* Work runs only when something waits for it. */
static void start(void)
{
    CUcontext primary;
    setenv("STANDIN_MAX_DELAY_MS", "100000", 1);
    set_param("accelerator", "cuda");
    OK(agate_init());
    OK(agate_device_get(0, &device));
    CU(cuDevicePrimaryCtxRetain(&primary, 0));
    CU(cuCtxSetCurrent(primary));
    OK(agate_mem_alloc(device, SIZE, (void **) &buffer));
    OK(agate_mem_alloc_pinned(device, SIZE, (void **) &pinned));
    for (size_t i = 0; i < SIZE; i++) {
        pinned[i] = (unsigned char) (i % 251);
    }
    CU(cuMemcpy((CUdeviceptr) buffer, (CUdeviceptr) pinned, SIZE));
}

static void finish(void)
{
    struct sim_stats stats;
    OK(agate_finalize());
    agate_standin_probe.get_stats(&stats);
    ck_assert_uint_eq(stats.misuses, 0);
}

static bool has_kernels(void)
{
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    OK(agate_device_get_info(device, &info));
    return (info.capabilities & AGATE_CAP_KERNELS) != 0;
}

/* With an even seed a full stand-in refuses all that cuda.h lets it. */
static void start_strictly(void)
{
    setenv("STANDIN_SEED", "2", 1);
    start();
}

static void fill_device(void)
{
    for (size_t size = (size_t) 16 << 30; size > 0; size /= 2) {
        taken_count += cuMemAlloc(&taken[taken_count], size) == CUDA_SUCCESS;
    }
}

/* Each call has a layout, and so a table, of its own. */
static void pack_irregular_blocks(void)
{
    agate_layout_t *layout;
    OK(agate_layout_blocks((agate_block_t[]){{5, 1}, {9, 2}, {100, 1}}, 3, &layout));
    memset(pinned, 0, 4);
    OK(agate_pack(pinned, buffer, layout, 0, 4));
    ck_assert_mem_eq(pinned, "\5\11\12\144", 4);
    OK(agate_layout_destroy(layout));
}

START_TEST(a_device_that_refuses_the_kernels_loses_the_capability)
{
    setenv("STANDIN_CUDA_NO_KERNELS", "1", 1);
    start();
    pack_irregular_blocks();
    ck_assert(!has_kernels());
    finish();
}
END_TEST

START_TEST(kernels_that_found_no_room_are_loaded_later)
{
    start_strictly();
    bool were_built = has_kernels();
    fill_device();
    pack_irregular_blocks();
    ck_assert_uint_eq(route("layout_kernel").calls, 0);
    ck_assert(has_kernels() == were_built);
    while (taken_count > 0) {
        CU(cuMemFree(taken[--taken_count]));
    }
    usleep(1100000);
    pack_irregular_blocks();
    ck_assert_uint_eq(route("layout_kernel").calls, were_built);
    finish();
}
END_TEST

START_TEST(a_full_device_packs_and_moves_without_tables_or_scratch)
{
    start_strictly();
    pack_irregular_blocks();
    fill_device();
    pack_irregular_blocks();
    OK(agate_move(buffer + 1, buffer, 200));
    OK(agate_copy(pinned, buffer + 199, 3));
    ck_assert_mem_eq(pinned, "\306\307\311", 3);
    finish();
}
END_TEST

START_TEST(on_a_full_device_the_default_stream_stands_in_and_is_waited_for)
{
    agate_stream_t *stream;
    start();
    fill_device();
    FAILS(agate_stream_create_beside(buffer, &stream), AGATE_ERR_NO_MEMORY, "cuStreamCreate");
    OK(agate_stream_create_for(buffer, &stream));
    OK(agate_copy_async(pinned, buffer + 7, 1, stream));
    OK(agate_stream_destroy(stream));
    ck_assert_int_eq(pinned[0], 7);
    finish();
}
END_TEST

#if CUDA_VERSION >= 12040
static CUgreenCtx go_green(void)
{
    CUdevResource all;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUcontext context;
    CU(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
    CU(cuDevResourceGenerateDesc(&description, &all, 1));
    CU(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    CU(cuCtxFromGreenCtx(&context, green));
    CU(cuCtxSetCurrent(context));
    return green;
}

START_TEST(under_a_green_context_both_default_streams_are_followed)
{
    agate_stream_t *older;
    unsigned char found[2];
    start();
    OK(agate_stream_create_for(buffer, &older));
    CU(cuMemsetD8Async((CUdeviceptr) buffer, 71, 1, NULL));
    go_green();
    CU(cuMemsetD8Async((CUdeviceptr) buffer + 1, 72, 1, NULL));
    OK(agate_copy(found, buffer, 2));
    ck_assert_mem_eq(found, "GH", 2);
    CU(cuMemsetD8Async((CUdeviceptr) buffer, 73, 1, NULL));
    OK(agate_copy_async(pinned, buffer, 1, older));
    OK(agate_stream_sync(older));
    ck_assert_int_eq(pinned[0], 73);
    finish();
}
END_TEST

/* The application's own wait shows on which stream the work is. */
START_TEST(the_streams_of_a_green_context_can_be_wrapped)
{
    CUstream natives[] = {NULL, NULL};
    start();
    CUgreenCtx green = go_green();
    CU(cuStreamCreate(&natives[1], CU_STREAM_NON_BLOCKING));
    for (size_t i = 0; i < COUNT_OF(natives); i++) {
        agate_stream_t *stream;
        OK(agate_stream_wrap(device, AGATE_CUDA_STREAM(natives[i]), &stream));
        OK(agate_reduce_async(pinned, buffer + 20, buffer + i, 1, AGATE_UINT8, AGATE_OP_SUM,
                              stream));
        CU(cuStreamSynchronize(natives[i]));
        ck_assert_uint_eq(pinned[0], 20 + i);
        OK(agate_stream_destroy(stream));
    }
    CU(cuStreamDestroy(natives[1]));
    CU(cuGreenCtxDestroy(green));
    pack_irregular_blocks();
    finish();
}
END_TEST
#endif

int main(void)
{
    const TTest *tests[] = {
        a_device_that_refuses_the_kernels_loses_the_capability,
        kernels_that_found_no_room_are_loaded_later,
        a_full_device_packs_and_moves_without_tables_or_scratch,
        on_a_full_device_the_default_stream_stands_in_and_is_waited_for,
#if CUDA_VERSION >= 12040
        under_a_green_context_both_default_streams_are_followed,
        the_streams_of_a_green_context_can_be_wrapped,
#endif
    };
    return run_tests("cuda_crowded", tests, COUNT_OF(tests));
}
