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

static int *managed_ints(void)
{
    CUdeviceptr managed;
    CU(cuMemAllocManaged(&managed, BUFFER_SIZE, CU_MEM_ATTACH_GLOBAL));
    return (int *) managed;
}

/* Managed memory goes through the pool, which is VMM memory at first. */
START_TEST(data_stays_on_gpus_that_map_only_plain_memory)
{
    use_primary_context();
    int *out = device_ints(LARGE), *in = device_ints(LARGE);
    int *managed_out = managed_ints(), *managed_in = managed_ints();
    for (int round = 0; round < 3; round++) {
        reduce(managed_out, in, LARGE);
        reduce(out, in, LARGE);
        send_to_prompt_receiver(managed_out, managed_in, round);
        send_to_prompt_receiver(out, in, round);
    }
}
END_TEST

START_TEST(a_message_between_such_gpus_outlives_the_reset_of_the_senders)
{
    use_primary_context();
    send_to_prompt_receiver(managed_ints(), managed_ints(), 0); /* which finds that out */
    for (int is_late = 0; is_late <= 1; is_late++) {
        MPI_Request request = MPI_REQUEST_NULL;
        use_primary_context();
        int *buffer = managed_ints();
        put_ramp(buffer, LARGE, rank);
        MPI_Barrier(WORLD);
        if (rank == 0) {
            MPI_Send(buffer, LARGE, MPI_INT, peer, 0, WORLD);
            CU(cuDevicePrimaryCtxReset(device));
        } else if (is_late) {
            MPI_Irecv(buffer, LARGE, MPI_INT, peer, 0, WORLD, &request);
        } else {
            MPI_Recv(buffer, LARGE, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
        }
        MPI_Barrier(WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (rank == 1) {
            assert_ramp(buffer, LARGE, 0);
        }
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
    add_case(suite, "plain-only", data_stays_on_gpus_that_map_only_plain_memory);
    add_case(suite, "plain-reset", a_message_between_such_gpus_outlives_the_reset_of_the_senders);
    add_case(suite, "medium", a_medium_reduction_gives_the_sum);
}
