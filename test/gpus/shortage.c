/* SPDX-License-Identifier: BSD-3-Clause */
/* A program may have taken all of the GPU's memory, or of its own file descriptors. */
#include "gpus.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_TAKEN = 1024, PATIENCE_S = 25 /* an unanswered peer waits for 30 */ };

START_TEST(every_route_has_a_fallback_on_a_full_gpu)
{
    static CUdeviceptr taken[MOST_TAKEN];
    int count = 0;
    use_primary_context();
    int *out = device_ints(LARGE), *in = device_ints(LARGE);
    MPI_Barrier(WORLD);
    for (size_t size = (size_t) 64 << 30; size >= 512; size /= 2) {
        while (count < MOST_TAKEN && cuMemAlloc(&taken[count], size) == CUDA_SUCCESS) {
            count++;
        }
    }
    ck_assert_int_lt(count, MOST_TAKEN);
    MPI_Barrier(WORLD);
    use_every_route(out, in);
    while (count > 0) {
        CU(cuMemFree(taken[--count]));
    }
    use_every_route(out, in);
}
END_TEST

struct hoard {
    struct rlimit limit;
    int count;
    int fds[MOST_TAKEN];
};

static void take_descriptors(struct hoard *hoard, int spare)
{
    ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &hoard->limit), 0);
    struct rlimit low = {MOST_TAKEN / 4, hoard->limit.rlim_max};
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &low), 0);
    for (int fd; (fd = dup(STDERR_FILENO)) >= 0;) {
        hoard->fds[hoard->count++] = fd;
    }
    while (spare-- > 0) {
        close(hoard->fds[--hoard->count]);
    }
}

static void return_descriptors(struct hoard *hoard)
{
    while (hoard->count > 0) {
        close(hoard->fds[--hoard->count]);
    }
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &hoard->limit), 0);
}

/* SHORT_RANK has SPARE_FDS left. The first exchange starts the thread that answers the other. */
START_TEST(nothing_stalls_when_descriptors_are_short)
{
    static struct hoard hoard;
    const char *short_rank = getenv("SHORT_RANK"), *spare = getenv("SPARE_FDS");
    ck_assert(short_rank && spare);
    use_primary_context();
    exchange(device_ints(LARGE), device_ints(LARGE), LARGE);
    int *out = device_ints(LARGE), *in = device_ints(LARGE);
    bool is_short = rank == strtol(short_rank, NULL, 10);
    if (is_short) {
        take_descriptors(&hoard, (int) strtol(spare, NULL, 10));
    }
    MPI_Barrier(WORLD);
    double start = MPI_Wtime();
    exchange(out, in, LARGE);
    use_every_route(out, in);
    ck_assert_double_lt(MPI_Wtime() - start, PATIENCE_S);
    if (is_short) {
        return_descriptors(&hoard);
    }
}
END_TEST

void add_shortage_cases(Suite *suite)
{
    add_case(suite, "full", every_route_has_a_fallback_on_a_full_gpu);
    add_case(suite, "descriptors", nothing_stalls_when_descriptors_are_short);
}
