/* SPDX-License-Identifier: BSD-3-Clause */
/* Mappings of the program's memory do it no harm. The script checks the routes. */
#include "gpus.h"

#include <agate/agate.h>
#include <unistd.h>

enum { ROUNDS = 10, BUCKETS = 24, PATIENCE_MS = 20000 };

static size_t ints_in_permille(size_t permille)
{
    size_t bytes;
    CU(cuDeviceTotalMem(&bytes, device));
    return bytes / 1000 * permille / sizeof(int);
}

static void send_rounds(int *buffer, int rounds)
{
    static int first;
    while (rounds-- > 0) {
        send_to_prompt_receiver(buffer, buffer, ++first);
    }
}

START_TEST(an_allocation_is_sent_from_again_and_again)
{
    use_primary_context();
    send_rounds(device_ints(_i == 0 ? LARGE : ints_in_permille(10)), ROUNDS);
}
END_TEST

/* Together they are past the limit. A cache that evicts would map each for every use. */
START_TEST(many_allocations_are_sent_from_in_turn)
{
    int *buckets[BUCKETS];
    use_primary_context();
    for (int i = 0; i < BUCKETS; i++) {
        buckets[i] = device_ints(rank == 0 ? ints_in_permille(3) : LARGE);
    }
    for (int i = 0; i < 6 * BUCKETS; i++) {
        send_rounds(buckets[i % BUCKETS], 1);
    }
}
END_TEST

static void fill_device(void)
{
    enum { LEFT = 100 << 20, REVIEW_US = 300000 };
    size_t left, total;
    MPI_Barrier(WORLD);
    if (rank == 0) {
        CU(cuMemGetInfo(&left, &total));
        device_ints((left - LEFT) / sizeof(int));
    }
    usleep(REVIEW_US);
    MPI_Barrier(WORLD);
}

/* The device fills up before the buffer is first sent, or once it is mapped. */
START_TEST(nothing_stays_mapped_on_a_device_that_is_nearly_full)
{
    use_primary_context();
    int *buffer = device_ints(16 * LARGE);
    send_rounds(_i == 0 ? device_ints(LARGE) : buffer, _i == 0 ? 1 : ROUNDS);
    fill_device();
    send_rounds(buffer, ROUNDS);
}
END_TEST

static bool is_mapped(void)
{
    size_t bytes;
    ck_assert_int_eq(agate_mapping_trim(false, &bytes), AGATE_SUCCESS);
    return bytes >= 16 * (size_t) BUFFER_SIZE;
}

/* A stream that waits for a flag stands for a kernel that waits for a message. Unmapping would wait
 * for it, and hang the test. */
START_TEST(freed_memory_is_unmapped_only_once_the_receivers_kernel_is_over)
{
    CUstream stream;
    uint32_t *flag;
    use_primary_context();
    int *buffer = device_ints(16 * LARGE);
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CU(cuMemHostAlloc((void **) &flag, sizeof *flag, CU_MEMHOSTALLOC_DEVICEMAP));
    send_rounds(buffer, ROUNDS);
    *flag = rank == 0;
    CU(cuStreamWaitValue32(stream, (CUdeviceptr) flag, 1, CU_STREAM_WAIT_VALUE_GEQ));
    MPI_Barrier(WORLD);
    if (rank == 0) {
        CU(cuMemFree((CUdeviceptr) buffer));
        buffer = device_ints(16 * LARGE);
    }
    usleep(300000);
    send_rounds(buffer, ROUNDS);
    ck_assert(rank == 0 || is_mapped());

    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    CU(cuStreamSynchronize(stream));
    for (int waited = 0; is_mapped(); waited++) {
        ck_assert_int_lt(waited, PATIENCE_MS);
        MPI_Iprobe(peer, 0, WORLD, &(int){0}, MPI_STATUS_IGNORE);
        usleep(1000);
    }
    MPI_Barrier(WORLD);
    send_rounds(buffer, ROUNDS);
    ck_assert(rank == 0 || is_mapped());
}
END_TEST

START_TEST(freed_memory_is_unmapped_by_a_receiver_that_calls_only_barriers)
{
    use_primary_context();
    int *buffer = device_ints(16 * LARGE), any_has_it = true;
    send_rounds(buffer, ROUNDS);
    ck_assert(rank == 0 || is_mapped());
    MPI_Barrier(WORLD);
    CU(cuMemFree((CUdeviceptr) buffer));
    for (int waited = 0; any_has_it; waited++) {
        ck_assert_int_lt(waited, PATIENCE_MS);
        usleep(1000);
        MPI_Allreduce(&(int){is_mapped()}, &any_has_it, 1, MPI_INT, MPI_LOR, WORLD);
    }
}
END_TEST

START_TEST(mappings_do_not_pile_up_as_the_receiver_resets_its_device)
{
    size_t first = 0, bytes = 0;
    use_primary_context();
    int *buffer = device_ints(LARGE);
    for (int reset = 0; reset < 5; reset++) {
        send_rounds(buffer, 1);
        ck_assert_int_eq(agate_mapping_trim(true, &bytes), AGATE_SUCCESS);
        first = reset == 0 ? bytes : first;
        if (rank == 1) {
            CU(cuDevicePrimaryCtxReset(device));
            use_primary_context();
            buffer = device_ints(LARGE);
        }
    }
    ck_assert_uint_le(bytes, first + 2 * (size_t) BUFFER_SIZE);
}
END_TEST

/* From then on the driver will not tell whether the context is idle. */
START_TEST(nothing_more_is_mapped_once_a_capture_has_made_unmapping_unsafe)
{
    CUstream stream;
    CUgraph graph;
    use_primary_context();
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CU(cuStreamEndCapture(stream, &graph));
    int *freed = device_ints(LARGE), *later = device_ints(LARGE);
    send_rounds(freed, ROUNDS);
    CU(cuMemFree((CUdeviceptr) freed));
    usleep(500000);
    MPI_Barrier(WORLD);
    MPI_Barrier(WORLD);
    send_rounds(later, ROUNDS);
}
END_TEST

void add_mapping_cases(Suite *suite)
{
    add_round(suite, "map-small", an_allocation_is_sent_from_again_and_again, 0);
    add_round(suite, "map-large", an_allocation_is_sent_from_again_and_again, 1);
    add_case(suite, "map-many", many_allocations_are_sent_from_in_turn);
    add_round(suite, "map-full", nothing_stays_mapped_on_a_device_that_is_nearly_full, 0);
    add_round(suite, "map-filled", nothing_stays_mapped_on_a_device_that_is_nearly_full, 1);
    add_case(suite, "map-barrier", freed_memory_is_unmapped_by_a_receiver_that_calls_only_barriers);
    add_case(suite, "map-reset", mappings_do_not_pile_up_as_the_receiver_resets_its_device);
    add_case(suite, "map-capture", nothing_more_is_mapped_once_a_capture_has_made_unmapping_unsafe);
    add_case(suite, "map-busy", freed_memory_is_unmapped_only_once_the_receivers_kernel_is_over);
}
