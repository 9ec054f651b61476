# SPDX-License-Identifier: BSD-3-Clause
"""A 2D FFT of a matrix that is spread over the ranks, transposed by Alltoallw.

Each rank transforms its rows, exchanges subarrays with the others, and transforms
the columns that it then has. The datatypes do the packing.

mpirun -n 2 agate-run python3 cupy_fft.py [SIZE]
"""

import argparse
import statistics
import sys
from typing import Any

import cupy  # type: ignore[import-not-found, unused-ignore]
from mpi4py import MPI  # type: ignore[import-not-found, unused-ignore]

COMM = MPI.COMM_WORLD
WARM_UP_STEPS, STEPS = 5, 20


def share(size: int, rank: int) -> slice:
    """Return a rank's rows or columns."""
    return slice(size * rank // COMM.size, size * (rank + 1) // COMM.size)


def slabs(shape: tuple[int, int], axis: int) -> list[Any]:
    """Return a datatype for each rank's share of an array along one axis."""
    types = []
    for rank in range(COMM.size):
        part = share(shape[axis], rank)
        sizes, starts = list(shape), [0, 0]
        sizes[axis], starts[axis] = part.stop - part.start, part.start
        types.append(MPI.C_FLOAT_COMPLEX.Create_subarray(shape, sizes, starts).Commit())
    return types


def main() -> int:
    """Print the time of a transform, and return 0 if its result is right."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int, nargs="?", default=4096)
    size = parser.parse_args().size
    if size < COMM.size:
        parser.error("the size must be at least the number of ranks")
    cupy.cuda.Device(COMM.rank % cupy.cuda.runtime.getDeviceCount()).use()

    # Every rank makes the whole matrix, but only to check its part of the result.
    whole = cupy.random.RandomState(0).rand(size, size).astype(cupy.complex64)
    own = share(size, COMM.rank)
    rows = whole[own]
    columns = cupy.empty(rows.shape[::-1], dtype=rows.dtype)
    outgoing, incoming = slabs(rows.shape, axis=1), slabs(columns.shape, axis=0)
    places = [1] * COMM.size, [0] * COMM.size

    times = []
    for _ in range(WARM_UP_STEPS + STEPS):
        COMM.Barrier()
        start = MPI.Wtime()
        # The call follows the transform on the default stream.
        COMM.Alltoallw(
            [cupy.fft.fft(rows, axis=1), places, outgoing], [columns, places, incoming]
        )
        result = cupy.fft.fft(columns, axis=0)
        cupy.cuda.get_current_stream().synchronize()
        times.append(MPI.Wtime() - start)
    for datatype in outgoing + incoming:
        datatype.Free()

    expected = cupy.fft.fft2(whole)[:, own]
    is_right = COMM.allreduce(
        bool(cupy.allclose(result, expected, rtol=1e-4, atol=1e-3 * size)), op=MPI.LAND
    )
    if COMM.rank == 0:
        milliseconds = 1e3 * statistics.median(times[WARM_UP_STEPS:])
        print(
            f"{size} x {size}: {milliseconds:.2f} ms, {'OK' if is_right else 'WRONG'}"
        )
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
