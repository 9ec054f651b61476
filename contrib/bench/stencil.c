/* SPDX-License-Identifier: BSD-3-Clause */
/* A 7-point stencil on a periodic grid, of which each rank has a cube. In each step both ranks
 * exchange two halo planes and then run a kernel, so the GPU is never idle for the messages' sake.
 */
#include "rows.h"

#ifdef STENCIL_IMAGE
__asm__(".pushsection .rodata\n"
        ".balign 16\n"
        "stencil_image:\n"
        ".incbin \"" STENCIL_IMAGE "\"\n"
        ".popsection");
extern const unsigned char stencil_image[] __attribute__((visibility("hidden")));
static const void *const image = stencil_image;
#else
static const void *const image = NULL;
#endif

static CUfunction kernel;
static uint64_t *grid, *next;

static void step(const void *state)
{
    unsigned edge = *(const unsigned *) state;
    size_t plane = (size_t) edge * edge;
    int count = (int) plane;
    MPI_Request requests[4];
    MPI_Irecv(grid, count, MPI_UINT64_T, peer, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(grid + (edge + 1) * plane, count, MPI_UINT64_T, peer, 1, MPI_COMM_WORLD,
              &requests[1]);
    MPI_Isend(grid + edge * plane, count, MPI_UINT64_T, peer, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(grid + plane, count, MPI_UINT64_T, peer, 1, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);

    void *arguments[] = {&next, &grid};
    CU(cuLaunchKernel, kernel, edge, edge, 1, edge, 1, 1, 0, NULL, arguments, NULL);
    CU(cuStreamSynchronize, NULL);
    uint64_t *previous = grid;
    grid = next;
    next = previous;
}

/* Linear in each direction, and periodic modulo 2^64. So each step multiplies every cell by exactly
 * 7, and since that is odd, the error from one stale halo never fades. */
static uint64_t first_value(uint64_t edge, uint64_t cell)
{
    uint64_t x = cell % edge, y = cell / edge % edge, z = cell / (edge * edge) + rank * edge;
    return 1 + (2 * x + 6 * y + 5 * z) * (UINT64_MAX / (2 * edge) + 1);
}

static void measure_cube(const char *row, unsigned edge)
{
    size_t plane = (size_t) edge * edge, cells = plane * edge, size = cells * sizeof *grid;
    uint64_t *host = malloc(size), factor = 1;
    require(host != NULL, "out of memory");
    grid = (uint64_t *) cuda_alloc(size + 2 * plane * sizeof *grid);
    next = (uint64_t *) cuda_alloc(size + 2 * plane * sizeof *grid);
    for (size_t cell = 0; cell < cells; cell++) {
        host[cell] = first_value(edge, cell);
    }
    CU(cuMemcpy, (CUdeviceptr) (grid + plane), (CUdeviceptr) host, size);
    CU(cuStreamSynchronize, NULL);

    struct timing timing = measure((struct operation){step, &edge, plane * sizeof *grid, 1});

    CU(cuMemcpy, (CUdeviceptr) host, (CUdeviceptr) (grid + plane), size);
    for (uint64_t run = 0; run < timing.runs; run++) {
        factor *= 7;
    }
    for (size_t cell = 0; cell < cells; cell++) {
        require(host[cell] == factor * first_value(edge, cell), "wrong data");
    }
    report(row, timing);
    free(host);
}

void row_stencil(const char *row)
{
    CUmodule module;
    require(image != NULL, "the stencil was not built, since there was no nvcc");
    CU(cuModuleLoadData, &module, image);
    CU(cuModuleGetFunction, &kernel, module, "stencil_step");
    measure_cube(row, 64);
    measure_cube(row, 256);
}
