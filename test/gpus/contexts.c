/* SPDX-License-Identifier: BSD-3-Clause */
/* Programs that work in a context other than the primary one. */
#include "gpus.h"

/* By its versioned name, since CUDA 13 gave the plain one another argument. */
CUresult cuCtxCreate_v2(CUcontext *context, unsigned int flags, CUdevice device);

/* The library has not met the context before. */
START_TEST(a_thread_without_a_context_makes_no_primary_one)
{
    CUcontext own;
    CU(cuCtxCreate_v2(&own, 0, device));
    int *buffer = device_ints(LARGE);
    put_ramp(buffer, LARGE, rank);
    reduce_without_context(buffer);
    assert_ramp(buffer, LARGE, 1);
    use_every_route(buffer, device_ints(LARGE));
    ck_assert(!primary_context_is_active(device));
}
END_TEST

/* The receiver has used no device, so it asks for the data in host memory. By then that is in the
 * pool, which belongs to no context, and a thread of the layer answers while the sender is away. */
START_TEST(the_layers_own_thread_makes_no_primary_context)
{
    static int on_host[LARGE];
    CUcontext own;
    MPI_Request request;
    CU(cuCtxCreate_v2(&own, 0, device));
    if (rank == 0) {
        CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
        int *out = vmm_ints(location); /* so that no allocation leads to the context */
        vmm_grant(out, location);
        put_ramp(out, LARGE, 5);
        MPI_Send(out, LARGE, MPI_INT, peer, 0, WORLD);
        MPI_Barrier(WORLD);
    } else {
        MPI_Irecv(on_host, LARGE, MPI_INT, peer, 0, WORLD, &request);
        MPI_Barrier(WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        ck_assert_int_eq(on_host[LARGE - 1], 5 + LARGE - 1);
    }
    MPI_Barrier(WORLD);
    ck_assert(!primary_context_is_active(device));
}
END_TEST

#if CUDA_VERSION >= 12040
static CUgreenCtx use_green_context(void)
{
    CUdevResource multiprocessors;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUcontext context;
    use_primary_context();
    CU(cuDeviceGetDevResource(device, &multiprocessors, CU_DEV_RESOURCE_TYPE_SM));
    CU(cuDevResourceGenerateDesc(&description, &multiprocessors, 1));
    CU(cuGreenCtxCreate(&green, description, device, CU_GREEN_CTX_DEFAULT_STREAM));
    CU(cuCtxFromGreenCtx(&context, green));
    CU(cuCtxSetCurrent(context));
    return green;
}

/* Sets every byte, behind enough work to keep a real GPU's default stream busy for a while. */
static void fill_late(int *buffer, int count, unsigned char byte)
{
    enum { BALLAST = 256 << 10, ROUNDS = 500 };
    static int *ballast;
    ballast = ballast ? ballast : device_ints(BALLAST / sizeof(int));
    for (int i = 0; i < ROUNDS; i++) {
        CU(cuMemsetD8Async((CUdeviceptr) ballast, 0, BALLAST, NULL));
    }
    CU(cuMemsetD8Async((CUdeviceptr) buffer, byte, count * sizeof(int), NULL));
}

START_TEST(a_transfer_follows_the_default_stream_of_a_green_context)
{
    static const int counts[] = {SMALL, MEDIUM, LARGE};
    CUgreenCtx green = use_green_context();
    int *out = device_ints(LARGE), *in = device_ints(LARGE);
    MPI_Request request;
    reduce(out, in, LARGE); /* loading the kernels would wait for the stream */
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        int count = counts[i];
        fill_late(out, count, 1);
        fill_late(in, count, 9);
        MPI_Sendrecv(out, count, MPI_INT, peer, 0, in, count, MPI_INT, peer, 0, WORLD,
                     MPI_STATUS_IGNORE);
        assert_ramp(in + count - 1, 1, 0x01010101);
        fill_late(out, count, 2);
        MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, WORLD);
        assert_ramp(in + count - 1, 1, 0x04040404);
        fill_late(out, count, 3);
        MPI_Iallreduce(out, in, count, MPI_INT, MPI_SUM, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        assert_ramp(in + count - 1, 1, 0x06060606);
    }
    CU(cuGreenCtxDestroy(green));
}
END_TEST

START_TEST(a_green_context_may_be_destroyed_between_transfers)
{
    for (int round = 0; round < 2; round++) {
        CUgreenCtx green = use_green_context();
        int *out = device_ints(LARGE), *in = device_ints(LARGE);
        use_every_route(out, in);
        CU(cuCtxSynchronize());
        CU(cuGreenCtxDestroy(green));
        MPI_Bcast(out, LARGE, MPI_INT, 0, WORLD); /* with the dead one still current */
        use_primary_context();
        use_every_route(out, in);
    }
}
END_TEST
#endif

void add_context_cases(Suite *suite)
{
    add_case(suite, "own-context", a_thread_without_a_context_makes_no_primary_one);
    add_case(suite, "layer-thread", the_layers_own_thread_makes_no_primary_context);
#if CUDA_VERSION >= 12040
    TCase *tests = add_case(suite, "green", a_green_context_may_be_destroyed_between_transfers);
    tcase_add_test(tests, a_transfer_follows_the_default_stream_of_a_green_context);
#endif
}
