/* SPDX-License-Identifier: BSD-3-Clause */
/* A GPU for each rank. The script checks the routes. */
#include "gpus.h"

START_TEST(a_rank_works_on_its_own_gpu_alone)
{
    CUmemLocation own = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
    int count;
    use_primary_context();
    use_every_route(device_ints(LARGE), device_ints(LARGE));
    int *out = vmm_ints(own), *in = vmm_ints(own);
    vmm_grant(out, own);
    vmm_grant(in, own);
    use_every_route(out, in);
    CU(cuDeviceGetCount(&count));
    for (CUdevice other = 0; other < count; other++) {
        ck_assert(other == device || !primary_context_is_active(other));
    }
}
END_TEST

/* Managed memory goes through the pool, which is VMM memory. */
START_TEST(plain_memory_is_still_mapped_after_the_pool_was_not)
{
    CUdeviceptr managed;
    use_primary_context();
    CU(cuMemAllocManaged(&managed, BUFFER_SIZE, CU_MEM_ATTACH_GLOBAL));
    int *out = device_ints(LARGE), *in = device_ints(LARGE);
    for (int round = 0; round < 3; round++) {
        exchange((int *) managed, in, LARGE);
        reduce((int *) managed, in, LARGE);
        reduce(out, in, LARGE);
        put_ramp(out, LARGE, round);
        MPI_Request request = MPI_REQUEST_NULL;
        if (rank == 0) {
            MPI_Isend(out, LARGE, MPI_INT, peer, 0, WORLD, &request);
        } else {
            MPI_Recv(in, LARGE, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
            assert_ramp(in, LARGE, round);
        }
        MPI_Barrier(WORLD); /* a sender that waited might move the data out first */
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}
END_TEST

/* Too large for the CPUs, unless the ranks take turns on a GPU. */
START_TEST(a_medium_reduction_gives_the_sum)
{
    use_primary_context();
    int *out = device_ints(MEDIUM), *in = device_ints(MEDIUM);
    reduce(out, in, SMALL); /* from here on each knows the other's GPU */
    reduce(out, in, MEDIUM);
}
END_TEST

void add_per_rank_cases(Suite *suite)
{
    add_case(suite, "own-gpu", a_rank_works_on_its_own_gpu_alone);
    add_case(suite, "plain-only", plain_memory_is_still_mapped_after_the_pool_was_not);
    add_case(suite, "medium", a_medium_reduction_gives_the_sum);
}
