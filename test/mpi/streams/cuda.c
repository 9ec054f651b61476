/* SPDX-License-Identifier: BSD-3-Clause */
/* What only NVIDIA's own driver can show. Its handles are all pointers, and 0 is success. */
#include "streams.h"

#include <dlfcn.h>
#include <unistd.h>

#define CU(name, types, ...)                                                                       \
    ck_assert_int_eq(((int(*) types) dlsym(dlopen("libcuda.so.1", RTLD_NOW), name))(__VA_ARGS__), 0)

static void *native_stream(void)
{
    agate_native_t native;
    void *context;
    ASSERT_AGATE(agate_stream_get_native(STREAM, &native));
    CU("cuStreamGetCtx", (void *, void **), (void *) native.handle, &context);
    CU("cuCtxSetCurrent", (void *), context);
    return (void *) native.handle;
}

/* The load may wait for the stream, so the message does not depend on it. */
START_TEST(kernel_may_be_loaded_while_the_stream_waits)
{
    static const char ptx[] = ".version 7.0\n.target sm_52\n.address_size 64\n"
                              ".visible .entry nothing() { ret; }\n";
    int *buffer = device_ramp(1, rank);
    void *module, *kernel;
    native_stream();
    if (rank == 1) {
        close_gate();
        send_on(lanes, _i, buffer, 1);
        usleep(100000);
        open_gate();
        return;
    }
    receive_on(lanes, _i, buffer, 1, IGNORE);
    CU("cuModuleLoadData", (void **, const void *), &module, ptx);
    CU("cuModuleGetFunction", (void **, void *, const char *), &kernel, module, "nothing");
    sync_lanes();
    assert_ramp(buffer, 1, 1);
}
END_TEST

START_TEST(stream_that_is_being_captured_is_refused)
{
    enum { RELAXED = 2 };
    int *buffer = device_ramp(1, 0);
    void *stream = native_stream(), *graph;
    CU("cuStreamBeginCapture_v2", (void *, int), stream, RELAXED);
    assert_error(MPIX_Send_enqueue(buffer, 1, MPI_INT, peer, 0, COMM), MPI_ERR_OTHER, "captured");
    assert_error(MPIX_Recv_enqueue(buffer, 1, MPI_INT, peer, 0, COMM, IGNORE), MPI_ERR_OTHER,
                 "captured");
    CU("cuStreamEndCapture", (void *, void **), stream, &graph);
    CU("cuGraphDestroy", (void *), graph);
}
END_TEST

void add_cuda_cases(Suite *suite)
{
    TCase *tests = lanes_case(suite, "cuda");
    if (never_blocks) {
        tcase_add_loop_test(tests, kernel_may_be_loaded_while_the_stream_waits, 0, WAYS);
        tcase_add_test(tests, stream_that_is_being_captured_is_refused);
    }
}
