/* SPDX-License-Identifier: BSD-3-Clause */
/* Buffers that are legal, however odd. */
#include "gpus.h"

#include <stdint.h>

enum { PAGE_INTS = 1024, GUARD = -7000 };

/* Two allocations of `count` ints, of which the second begins where the first ends. */
static int *touching_pair(size_t count)
{
    int *before = device_ints(count);
    for (int tries = 0; tries < 16; tries++) {
        int *next = device_ints(count);
        if (next == before + count) {
            return before;
        }
        before = next;
    }
    ck_abort_msg("the driver makes no allocations that touch");
    return NULL;
}

static void put_pair(int *pair, int count, int first)
{
    put_ramp(pair, count, first);
    put_ramp(pair + count, count, first + count);
}

static void assert_pair(const int *pair, int count, int first)
{
    assert_ramp(pair, count, first);
    assert_ramp(pair + count, count, first + count);
}

/* Its displacements are from `base`. */
static MPI_Datatype type_of_pair(const int *pair, int count, const void *base)
{
    MPI_Datatype type;
    MPI_Aint first = (MPI_Aint) pair - (MPI_Aint) base;
    MPI_Type_create_hindexed(2, (int[]){count, count},
                             (MPI_Aint[]){first, first + count * (MPI_Aint) sizeof *pair}, MPI_INT,
                             &type);
    MPI_Type_commit(&type);
    return type;
}

static void move_pairs(int count, bool is_absolute)
{
    int *out = touching_pair(count), *in = touching_pair(count);
    void *out_base = is_absolute ? MPI_BOTTOM : out, *in_base = is_absolute ? MPI_BOTTOM : in;
    MPI_Datatype out_type = type_of_pair(out, count, out_base);
    MPI_Datatype in_type = type_of_pair(in, count, in_base);
    put_pair(out, count, 100 * rank);
    MPI_Sendrecv(out_base, 1, out_type, peer, 0, in_base, 1, in_type, peer, 0, WORLD,
                 MPI_STATUS_IGNORE);
    assert_pair(in, count, 100 * peer);

    MPI_Bcast(out_base, 1, out_type, 1, WORLD);
    assert_pair(out, count, 100);

    /* From one allocation, which the receiver may map. */
    int *whole = device_ints(2 * (size_t) count);
    put_ramp(whole, 2 * (size_t) count, 300);
    MPI_Sendrecv(whole, 2 * count, MPI_INT, peer, 0, in_base, 1, in_type, peer, 0, WORLD,
                 MPI_STATUS_IGNORE);
    assert_pair(in, count, 300);
    MPI_Type_free(&out_type);
    MPI_Type_free(&in_type);
}

START_TEST(a_datatype_may_cover_allocations_that_touch)
{
    use_primary_context();
    for (int is_absolute = 0; is_absolute <= 1; is_absolute++) {
        move_pairs(PAGE_INTS, is_absolute);
        move_pairs(LARGE / 2, is_absolute);
    }
}
END_TEST

START_TEST(the_blocks_of_a_collective_may_be_allocations_that_touch)
{
    use_primary_context();
    int *out = device_ints(PAGE_INTS), *in = touching_pair(PAGE_INTS);
    put_ramp(out, PAGE_INTS, rank * PAGE_INTS);
    MPI_Allgatherv(out, PAGE_INTS, MPI_INT, in, (int[]){PAGE_INTS, PAGE_INTS},
                   (int[]){0, PAGE_INTS}, MPI_INT, WORLD);
    assert_pair(in, PAGE_INTS, 0);
}
END_TEST

/* Moves ints 0, 1 and 3, by a type that has empty blocks at `stray` bytes too. */
static void move_beside_empty_blocks(int *out, int *in, MPI_Aint stray, bool is_struct)
{
    MPI_Datatype nothing, type;
    MPI_Aint places[] = {stray, 0, stray, sizeof(int[3]), stray};
    MPI_Type_contiguous(0, MPI_INT, &nothing);
    if (is_struct) {
        MPI_Type_create_struct(5, (int[]){0, 2, 1, 1, 0}, places,
                               (MPI_Datatype[]){MPI_DOUBLE, MPI_INT, nothing, MPI_INT, MPI_INT},
                               &type);
    } else {
        MPI_Type_create_hindexed(5, (int[]){0, 2, 0, 1, 0}, places, MPI_INT, &type);
    }
    MPI_Type_commit(&type);
    put_ramp(out, 4, 10 * rank);
    put_ramp(in, 4, GUARD);
    MPI_Sendrecv(out, 1, type, peer, 0, in, 1, type, peer, 0, WORLD, MPI_STATUS_IGNORE);
    assert_ramp(in, 2, 10 * peer);
    assert_ramp(in + 2, 1, GUARD + 2);
    assert_ramp(in + 3, 1, 10 * peer + 3);
    MPI_Type_free(&type);
    MPI_Type_free(&nothing);
}

START_TEST(an_empty_block_may_have_any_displacement)
{
    static int on_host[8];
    use_primary_context();
    int *on_device = device_ints(8);
    MPI_Aint apart = (MPI_Aint) on_host - (MPI_Aint) on_device;
    const MPI_Aint strays[] = {apart, -apart, -(MPI_Aint) on_device, INT64_MAX / 4 * 3 / 2,
                               INT64_MIN / 4 * 3 / 2};
    for (size_t i = 0; i < sizeof strays / sizeof *strays; i++) {
        for (int is_struct = 0; is_struct <= 1; is_struct++) {
            move_beside_empty_blocks(on_device, on_device + 4, strays[i], is_struct);
            move_beside_empty_blocks(on_host, on_host + 4, strays[i], is_struct);
        }
    }
}
END_TEST

#if CUDA_VERSION >= 12020
static const CUmemLocation host_node = {.type = CU_MEM_LOCATION_TYPE_HOST_NUMA, .id = 0};

START_TEST(host_memory_may_be_open_to_the_gpu_alone)
{
    CUmemLocation own = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
    use_primary_context();
    int *out = vmm_ints(host_node), *in = vmm_ints(host_node);
    vmm_grant(out, own);
    vmm_grant(in, own);
    use_every_route(out, in);
}
END_TEST

START_TEST(host_memory_that_every_gpu_may_use_goes_by_the_ranks_own)
{
    int count, *buffer = vmm_ints(host_node);
    CU(cuDeviceGetCount(&count));
    for (int i = 1; i <= count; i++) {
        vmm_grant(buffer, (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, (device + i) % count});
    }
    use_primary_context();
    put_ramp(buffer, LARGE, rank);
    reduce_without_context(buffer);
    assert_ramp(buffer, LARGE, 1);

    vmm_grant(buffer, host_node);
    use_every_route(device_ints(LARGE), buffer);
}
END_TEST

START_TEST(host_memory_may_be_open_to_the_cpu_alone)
{
    use_primary_context();
    int *out = device_ints(LARGE), *in = vmm_ints(host_node);
    vmm_grant(in, host_node);
    put_ramp(out, LARGE, rank);
    MPI_Sendrecv(out, LARGE, MPI_INT, peer, 0, in, LARGE, MPI_INT, peer, 0, WORLD,
                 MPI_STATUS_IGNORE);
    ck_assert_int_eq(in[LARGE - 1], peer + LARGE - 1);
    MPI_Sendrecv(in, LARGE, MPI_INT, peer, 0, out, LARGE, MPI_INT, peer, 0, WORLD,
                 MPI_STATUS_IGNORE);
    assert_ramp(out, LARGE, rank);
}
END_TEST

/* In odd rounds the device's part comes first. From the third, the GPU may touch both. */
START_TEST(a_buffer_may_run_between_host_and_device_memory)
{
    CUmemLocation own = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
    use_primary_context();
    int *both = vmm_reserve(2), *pair = both + LARGE - PAGE_INTS;
    for (ptrdiff_t part = 0; part < 2; part++) {
        CUmemLocation location = part == _i % 2 ? host_node : own;
        vmm_grant(vmm_map(both + part * LARGE, location), location);
        if (_i >= 2) {
            vmm_grant(both + part * LARGE, own);
        }
    }
    MPI_Datatype type = type_of_pair(pair, PAGE_INTS, MPI_BOTTOM);
    put_pair(pair, PAGE_INTS, 100 * rank);
    MPI_Sendrecv_replace(MPI_BOTTOM, 1, type, peer, 0, peer, 0, WORLD, MPI_STATUS_IGNORE);
    assert_pair(pair, PAGE_INTS, 100 * peer);
    MPI_Bcast(MPI_BOTTOM, 1, type, 0, WORLD);
    assert_pair(pair, PAGE_INTS, 100);
    MPI_Type_free(&type);

    put_pair(pair, PAGE_INTS, 100 * rank);
    MPI_Sendrecv_replace(pair, 2 * PAGE_INTS, MPI_INT, peer, 0, peer, 0, WORLD, MPI_STATUS_IGNORE);
    assert_pair(pair, PAGE_INTS, 100 * peer);
    MPI_Allreduce(MPI_IN_PLACE, pair, 2 * PAGE_INTS, MPI_INT, MPI_MAX, WORLD);
    assert_pair(pair, PAGE_INTS, 100);
}
END_TEST
#endif

void add_buffer_cases(Suite *suite)
{
    TCase *tests = add_case(suite, "buffers", a_datatype_may_cover_allocations_that_touch);
    tcase_add_test(tests, the_blocks_of_a_collective_may_be_allocations_that_touch);
    tcase_add_test(tests, an_empty_block_may_have_any_displacement);
#if CUDA_VERSION >= 12020
    tcase_add_test(tests, host_memory_may_be_open_to_the_gpu_alone);
    tcase_add_test(tests, host_memory_that_every_gpu_may_use_goes_by_the_ranks_own);
    tcase_add_test(tests, host_memory_may_be_open_to_the_cpu_alone);
    tcase_add_loop_test(tests, a_buffer_may_run_between_host_and_device_memory, 0, 4);
#endif
}
