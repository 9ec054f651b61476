/* SPDX-License-Identifier: BSD-3-Clause */
/* What the cuda component asks of its driver, seen from inside the stand-in. */
#include "test/support/testing.h"

#include "components/sim/control.h"

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

extern const struct sim_probe agate_standin_probe;

static bool driver_is_initialised(void)
{
    CUcontext context;
    return cuCtxGetCurrent(&context) == CUDA_SUCCESS;
}

static agate_memory_kind_t kind_of(const void *ptr)
{
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    OK(agate_pointer_query(ptr, &info));
    return info.kind;
}

START_TEST(passive_start_leaves_the_driver_to_the_application)
{
    CUcontext context;
    CUdeviceptr address;
    int count;
    set_param("accelerator", "^rocm,ze");
    OK(agate_init_with(AGATE_INIT_PASSIVE));
    ck_assert_int_eq(kind_of(&count), AGATE_MEMORY_PAGEABLE);
    ck_assert(!driver_is_initialised());

    setenv("STANDIN_CUDA_DEVICES", "3", 1); /* as a program sets CUDA_VISIBLE_DEVICES */
    ck_assert(cuInit(0) == 0 && cuDevicePrimaryCtxRetain(&context, 2) == 0 &&
              cuCtxSetCurrent(context) == 0 && cuMemAlloc(&address, 8) == 0);
    ck_assert_int_eq(kind_of((void *) address), AGATE_MEMORY_DEVICE);
    OK(agate_device_count(&count));
    ck_assert_int_eq(count, 3);
    OK(agate_finalize());
}
END_TEST

START_TEST(a_component_is_available_until_its_driver_shows_no_device)
{
    bool available = false;
    set_param("accelerator", "^rocm,ze");
    OK(agate_init_with(AGATE_INIT_PASSIVE));
    OK(agate_component_is_available("cuda", &available));
    ck_assert(available && !driver_is_initialised());
    OK(agate_component_is_available("no-such-vendor", &available));
    ck_assert(!available);

    setenv("STANDIN_CUDA_DEVICES", "0", 1);
    OK(agate_device_count(&(int){0}));
    OK(agate_component_is_available("cuda", &available));
    ck_assert(!available);
    OK(agate_finalize());
}
END_TEST

static struct sim_stats stats(void)
{
    struct sim_stats now;
    agate_standin_probe.get_stats(&now);
    return now;
}

START_TEST(copies_of_host_memory_make_no_failing_driver_call)
{
    agate_device_t *device;
    void *on_device, *pinned;
    char pageable[100] = "";
    set_param("accelerator", "cuda");
    OK(agate_init());
    OK(agate_device_get(0, &device));
    OK(agate_mem_alloc(device, sizeof pageable, &on_device));
    OK(agate_mem_alloc_pinned(device, sizeof pageable, &pinned));
    for (int i = 0; i < 10; i++) {
        OK(agate_copy(on_device, pageable + i, 50));
        OK(agate_copy(pinned, on_device, 50));
    }
    OK(agate_finalize());
    ck_assert_uint_eq(stats().failed_calls, 0);
    ck_assert_int_eq(stats().contexts, 0);
}
END_TEST

static void use_own_machine(void)
{
    char number[16];
    snprintf(number, sizeof number, "%d", getpid());
    setenv("STANDIN_MACHINE", number, 1);
}

/* Another process works on that device until the descriptor is closed. Before the driver starts. */
static int start_neighbour(int index)
{
    int ends[2];
    char byte = 0;
    use_own_machine();
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    if (fork() == 0) {
        agate_device_t *device;
        void *memory;
        close(ends[0]);
        set_param("accelerator", "cuda");
        _exit(agate_init() != AGATE_SUCCESS || agate_device_get(index, &device) != AGATE_SUCCESS ||
              agate_mem_alloc(device, 1, &memory) != AGATE_SUCCESS ||
              write(ends[1], &byte, 1) != 1 || read(ends[1], &byte, 1) != 0);
    }
    close(ends[1]);
    ck_assert_int_eq(read(ends[0], &byte, 1), 1);
    return ends[0];
}

static agate_status_t upload_while_2d_copies_fail(const char *limit, size_t size)
{
    agate_device_t *device;
    void *on_device;
    char pageable[100] = "";
    set_param("accelerator", "cuda");
    set_param("accelerator_cuda_two_row_limit", limit);
    OK(agate_init());
    OK(agate_device_get(0, &device));
    OK(agate_mem_alloc(device, size, &on_device));
    agate_standin_probe.set_failure("cuMemcpy2DAsync");
    agate_status_t status = agate_copy(on_device, pageable, size);
    OK(agate_finalize());
    return status;
}

START_TEST(uploads_to_a_device_that_no_other_process_uses_are_plain_copies)
{
    start_neighbour(1);
    OK(upload_while_2d_copies_fail("50", 49));
}
END_TEST

START_TEST(uploads_below_the_limit_are_2d_copies_on_a_shared_device)
{
    start_neighbour(0);
    FAILS(upload_while_2d_copies_fail("50", 49), AGATE_ERR_DRIVER,
          "cuMemcpy2DAsync failed on cuda device 0: CUDA_ERROR_UNKNOWN (unknown error)");
    ck_assert_int_eq(agate_error_vendor_code(), CUDA_ERROR_UNKNOWN);
    OK(upload_while_2d_copies_fail("50", 50));
    OK(upload_while_2d_copies_fail("0", 49));
    setenv("STANDIN_CUDA_MPS", "1", 1);
    OK(upload_while_2d_copies_fail("50", 49));
}
END_TEST

START_TEST(small_asynchronous_upload_is_a_2d_copy_until_the_other_process_ends)
{
    agate_device_t *device;
    agate_stream_t *stream;
    void *on_device, *pinned;
    int neighbour = start_neighbour(0);
    set_param("accelerator", "cuda");
    OK(agate_init());
    OK(agate_device_get(0, &device));
    OK(agate_stream_create(device, &stream));
    OK(agate_mem_alloc(device, 8, &on_device));
    OK(agate_mem_alloc_pinned(device, 8, &pinned));
    agate_standin_probe.set_failure("cuMemcpy2DAsync");
    FAILS(agate_copy_async(on_device, pinned, 8, stream), AGATE_ERR_DRIVER, "cuMemcpy2DAsync");
    OK(agate_copy_async(pinned, on_device, 8, stream));
    close(neighbour);
    wait(NULL);
    usleep(50000); /* for the last answer to expire */
    OK(agate_copy_async(on_device, pinned, 8, stream));
    OK(agate_finalize());
}
END_TEST

START_TEST(device_memory_is_possible_only_with_a_vendor_whose_driver_is_left_alone)
{
    for (int with_cuda = 0; with_cuda <= 1; with_cuda++) {
        bool possible;
        set_param("accelerator", with_cuda ? "^rocm,ze" : "^cuda,rocm,ze");
        OK(agate_init_with(AGATE_INIT_PASSIVE));
        OK(agate_device_memory_possible(&possible));
        ck_assert(possible == with_cuda && !driver_is_initialised());
        OK(agate_finalize());
    }
}
END_TEST

START_TEST(device_is_time_sliced_unless_under_mps)
{
    for (int under_mps = 0; under_mps <= 1; under_mps++) {
        agate_device_t *device;
        agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
        setenv("STANDIN_CUDA_MPS", under_mps ? "1" : "0", 1);
        set_param("accelerator", "cuda");
        OK(agate_init());
        OK(agate_device_get(0, &device));
        OK(agate_device_get_info(device, &info));
        ck_assert(info.time_sliced == !under_mps);
        OK(agate_finalize());
    }
}
END_TEST

int main(void)
{
    const TTest *tests[] = {
        passive_start_leaves_the_driver_to_the_application,
        a_component_is_available_until_its_driver_shows_no_device,
        copies_of_host_memory_make_no_failing_driver_call,
        uploads_to_a_device_that_no_other_process_uses_are_plain_copies,
        uploads_below_the_limit_are_2d_copies_on_a_shared_device,
        small_asynchronous_upload_is_a_2d_copy_until_the_other_process_ends,
        device_memory_is_possible_only_with_a_vendor_whose_driver_is_left_alone,
        device_is_time_sliced_unless_under_mps,
    };
    return run_tests("cuda_driver", tests, COUNT_OF(tests));
}
