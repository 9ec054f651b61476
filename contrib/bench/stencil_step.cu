/* SPDX-License-Identifier: BSD-3-Clause */
/* One step of stencil.c: a block for each row, and a thread for each cell. Planes 0 and edge + 1
 * are halos. The other two directions wrap around, and `edge` is a power of two. */
#include <stdint.h>

extern "C" __global__ void stencil_step(uint64_t *next, const uint64_t *grid)
{
    uint32_t edge = blockDim.x, last = edge - 1, plane = edge * edge;
    uint32_t x = threadIdx.x, y = blockIdx.x, base = (blockIdx.y + 1) * plane;
    uint32_t row = base + y * edge, cell = row + x;
    next[cell] = grid[cell] + grid[row + ((x - 1) & last)] + grid[row + ((x + 1) & last)] +
                 grid[base + ((y - 1) & last) * edge + x] +
                 grid[base + ((y + 1) & last) * edge + x] + grid[cell - plane] + grid[cell + plane];
}
