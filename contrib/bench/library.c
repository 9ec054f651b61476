/* SPDX-License-Identifier: BSD-3-Clause */
/* libagate on an NVIDIA GPU, beside the raw driver and, if named, a stock Open MPI's libmpi.
 * Usage: bench-library [LIBMPI] */
#include "compare.h"
#include "cuda_calls.h"
#include "open_mpi.h"

#include <agate/agate.h>

#include <sched.h>
#include <string.h>

#define OK(call)                                                                                   \
    do {                                                                                           \
        if ((call) != AGATE_SUCCESS) {                                                             \
            fprintf(stderr, "%s: %s\n", #call, agate_error_detail());                              \
            exit(EXIT_FAILURE);                                                                    \
        }                                                                                          \
    } while (0)

enum { MIB = 1 << 20, LARGE = 128 * MIB, MANY = 100000, SMALL_ALLOCATION = 512 };

static agate_device_t *device;
static agate_stream_t *stream;
static CUstream native;
static struct open_mpi open_mpi;
static char *on_device, *also_on_device, *pinned, *pageable;

/* The arguments of the operation being timed. */
static char *dst, *src;
static size_t size, step, at;
static agate_layout_t *layout;
static CUDA_MEMCPY2D rows;
static char *allocations[MANY];

static void sync_stream(void)
{
    CU(cuStreamSynchronize, native);
}

/* With a step, every pointer is one that has not been asked about lately. */
static const char *next_pointer(void)
{
    at = (at + step) % MIB;
    return src + at;
}

static void agate_query(void)
{
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    OK(agate_pointer_query(next_pointer(), &info));
}

static void query_driver(const void *ptr)
{
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                        CU_POINTER_ATTRIBUTE_CONTEXT,
                                        CU_POINTER_ATTRIBUTE_IS_MANAGED};
    uint64_t results[3];
    void *values[] = {&results[0], &results[1], &results[2]};
    CU(cuPointerGetAttributes, 3, attributes, values, (CUdeviceptr) ptr);
}

static void driver_query(void)
{
    query_driver(next_pointer());
}

static void open_mpi_query(void)
{
    int ordinal;
    uint64_t flags;
    open_mpi.check_addr(next_pointer(), &ordinal, &flags);
}

static void compare_query(const char *label, char *ptr, size_t new_step, struct contender baseline)
{
    src = ptr;
    step = new_step;
    compare(&(struct comparison){label, {"", agate_query}, baseline, 2000, 51, NULL, NULL});
}

static void compare_queries(void)
{
    const struct contender driver = {"driver, 3 attributes", driver_query};
    compare_query("query, device", on_device, 0, driver);
    compare_query("query, host", pageable, 0, driver);
    compare_query("query, device, never the same pointer", on_device, 8, driver);
    compare_query("query, host, never the same pointer", pageable, 8, driver);
    if (open_mpi.check_addr != NULL) {
        const struct contender stock = {"Open MPI", open_mpi_query};
        compare_query("query, device", on_device, 0, stock);
        compare_query("query, device, never the same pointer", on_device, 8, stock);
    }
}

static void agate_async(void)
{
    OK(agate_copy_async(dst, src, size, stream));
}

static void driver_async(void)
{
    CU(cuMemcpyAsync, (CUdeviceptr) dst, (CUdeviceptr) src, size, native);
}

static void set_copy(char *new_dst, char *new_src, size_t new_size)
{
    dst = new_dst;
    src = new_src;
    size = new_size;
}

static void compare_async_copies(void)
{
    const struct contender ours = {"", agate_async}, driver = {"driver", driver_async};
    set_copy(pinned, on_device, 8);
    compare(&(struct comparison){"queue a copy of 8 B", ours, driver, 50, 1001, NULL, sync_stream});
    set_copy(on_device, pinned, LARGE);
    compare(&(struct comparison){"128 MiB from pinned", ours, driver, 2, 11, sync_stream, NULL});
    set_copy(pinned, on_device, LARGE);
    compare(&(struct comparison){"128 MiB to pinned", ours, driver, 2, 11, sync_stream, NULL});
}

static void agate_blocking(void)
{
    OK(agate_move(dst, src, size));
}

static void open_mpi_copy(void)
{
    open_mpi.mem_copy(-1, -1, dst, src, size, 0);
}

static void open_mpi_move(void)
{
    open_mpi.mem_move(-1, -1, dst, src, size, 0);
}

static void driver_blocking(void)
{
    driver_async();
    sync_stream();
}

static void confine_to(int cores, const cpu_set_t *allowed)
{
    cpu_set_t chosen;
    CPU_ZERO(&chosen);
    for (int cpu = 0; cpu < CPU_SETSIZE && CPU_COUNT(&chosen) < cores; cpu++) {
        if (CPU_ISSET(cpu, allowed)) {
            CPU_SET(cpu, &chosen);
        }
    }
    sched_setaffinity(0, sizeof chosen, &chosen);
}

static void compare_blocking_copies(void)
{
    const struct contender ours = {"", agate_blocking};
    const struct contender stock = open_mpi.mem_copy != NULL
                                       ? (struct contender){"Open MPI", open_mpi_copy}
                                       : (struct contender){"driver", driver_blocking};
    static const size_t sizes[] = {64 << 10, MIB, LARGE};
    char label[64];
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int row = 0; row < 8; row++) {
        int cores = row < 6 || CPU_COUNT(&allowed) < 4 ? 1 : 4;
        bool down = row % 2 == 0;
        set_copy(down ? pageable : on_device, down ? on_device : pageable,
                 sizes[row < 6 ? row / 2 : 2]);
        snprintf(label, sizeof label, "%zu KiB %s pageable, %d of the cores", size >> 10,
                 down ? "to" : "from", cores);
        confine_to(cores, &allowed);
        compare(&(struct comparison){label, ours, stock, size < LARGE ? 20 : 1, 11, NULL, NULL});
    }
    sched_setaffinity(0, sizeof allowed, &allowed);
    if (open_mpi.mem_move != NULL) {
        set_copy(on_device + 64, on_device, MIB);
        compare(&(struct comparison){
            "overlapping move of 1 MiB", ours, {"Open MPI", open_mpi_move}, 20, 21, NULL, NULL});
    }
}

static void register_and_release(const void *ptr)
{
    agate_registration_t *registration;
    OK(agate_mem_register(device, ptr, SMALL_ALLOCATION, &registration));
    OK(agate_registration_release(registration));
}

/* Steps through `size` of the allocations, in an order that no prefetcher follows. */
static const char *next_allocation(void)
{
    at = (at + 7919) % size;
    return allocations[at * step];
}

static void agate_register(void)
{
    register_and_release(next_allocation());
}

static void driver_query_allocation(void)
{
    query_driver(next_allocation());
}

static void compare_registration(size_t entries, size_t in_use)
{
    char label[64];
    for (size_t i = 0; i < entries; i++) {
        allocations[i] = allocations[i] != NULL ? allocations[i] : cuda_alloc(SMALL_ALLOCATION);
        register_and_release(allocations[i]);
    }
    size = in_use;
    step = entries / in_use;
    snprintf(label, sizeof label, "register and release, %zu of %zu cached", in_use, entries);
    compare(&(struct comparison){label,
                                 {"", agate_register},
                                 {"the driver's query alone", driver_query_allocation},
                                 20000,
                                 11,
                                 NULL,
                                 NULL});
}

static void agate_pack_all(void)
{
    OK(agate_pack_async(dst, src, layout, 0, size, stream));
}

static void driver_2d(void)
{
    CU(cuMemcpy2DAsync, &rows, native);
}

static void compare_pack(const char *label, struct contender baseline)
{
    agate_layout_info_t info = AGATE_SIZED(agate_layout_info_t);
    OK(agate_layout_get_info(layout, &info));
    set_copy(also_on_device, on_device, info.size);
    compare(&(struct comparison){label, {"", agate_pack_all}, baseline, 10, 21, sync_stream, NULL});
    OK(agate_layout_destroy(layout));
}

static void set_vector(size_t count, size_t block, size_t stride)
{
    agate_layout_t *inner;
    OK(agate_layout_contiguous(block, &inner));
    OK(agate_layout_repeat(inner, count, (ptrdiff_t) stride, &layout));
    OK(agate_layout_destroy(inner));
}

static void compare_packs(void)
{
    static const size_t block_sizes[] = {512, 4096, 65536, 520, 516, 513};
    static agate_block_t blocks[65536];
    const struct contender contiguous = {"driver, contiguous", driver_async};
    char label[64];
    rows = (CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                           .srcDevice = (CUdeviceptr) on_device,
                           .srcPitch = 2048,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                           .dstDevice = (CUdeviceptr) also_on_device,
                           .dstPitch = 8,
                           .WidthInBytes = 8,
                           .Height = 65536};
    set_vector(rows.Height, rows.WidthInBytes, rows.srcPitch);
    compare_pack("pack 65536 blocks of 8 B", (struct contender){"driver, 2D", driver_2d});
    for (size_t i = 0; i < sizeof block_sizes / sizeof block_sizes[0]; i++) {
        set_vector(LARGE / block_sizes[i], block_sizes[i], 2 * block_sizes[i]);
        snprintf(label, sizeof label, "pack 128 MiB in blocks of %zu B", block_sizes[i]);
        compare_pack(label, contiguous);
    }
    for (size_t i = 0; i < sizeof blocks / sizeof blocks[0]; i++) {
        blocks[i] = (agate_block_t){(ptrdiff_t) i * 4096, 512 + i * 37 % 193 * 16};
    }
    OK(agate_layout_blocks(blocks, sizeof blocks / sizeof blocks[0], &layout));
    compare_pack("pack 128 MiB in uneven blocks of 512 B up", contiguous);
}

static agate_type_t summed_type;

static void agate_sum(void)
{
    size_t count = LARGE / 2 / (summed_type == AGATE_DOUBLE ? 8 : 2);
    OK(agate_reduce_async(also_on_device, on_device, on_device + LARGE, count, summed_type,
                          AGATE_OP_SUM, stream));
}

/* A sum reads twice and writes once, as much traffic as a copy of one and a half times the size. */
static void compare_sums(void)
{
    const struct contender ours = {"", agate_sum};
    const struct contender copy = {"driver, copy of 96 MiB", driver_async};
    set_copy(also_on_device, on_device, 96 * (size_t) MIB);
    summed_type = AGATE_DOUBLE;
    compare(&(struct comparison){"sum of 64 MiB of double", ours, copy, 10, 21, sync_stream, NULL});
    summed_type = AGATE_HALF;
    compare(&(struct comparison){"sum of 64 MiB of half", ours, copy, 10, 21, sync_stream, NULL});
}

static void allocate_buffers(void)
{
    on_device = cuda_alloc(2 * (size_t) LARGE);
    also_on_device = cuda_alloc(2 * (size_t) LARGE);
    CU(cuMemHostAlloc, (void **) &pinned, LARGE, 0);
    pageable = aligned_alloc(4096, LARGE);
    if (pageable == NULL) {
        exit(EXIT_FAILURE);
    }
    for (size_t i = 0; i < LARGE; i++) {
        pageable[i] = (char) (i * 0x9e3779b1U >> 24);
    }
    memcpy(pinned, pageable, LARGE);
    OK(agate_copy(on_device, pinned, LARGE));
    OK(agate_copy(on_device + LARGE, pinned, LARGE));
}

int main(int argc, char **argv)
{
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    cuda_start();
    setenv("AGATE_MCA_accelerator", "cuda", 1);
    OK(agate_init());
    OK(agate_device_get(0, &device));
    OK(agate_device_get_info(device, &info));
    CU(cuStreamCreate, &native, CU_STREAM_NON_BLOCKING);
    OK(agate_stream_wrap(device, AGATE_CUDA_STREAM(native), &stream));
    allocate_buffers();
    printf("The device is %s\n", info.name);
    if (argc > 1) {
        open_mpi = open_mpi_start(argv[1], on_device);
    }

    print_heading();
    compare_queries();
    compare_async_copies();
    compare_packs();
    compare_sums();
    compare_blocking_copies();
    compare_registration(10, 10);
    compare_registration(MANY, 10);
    compare_registration(MANY, MANY);

    if (open_mpi.finalize != NULL) {
        open_mpi.finalize();
    }
    OK(agate_finalize());
    return EXIT_SUCCESS;
}
