# SPDX-License-Identifier: BSD-3-Clause
"""Passes CuPy arrays round a ring of ranks, and sums them, through mpi4py.

mpirun -n 2 agate-run python3 cupy_exchange.py
"""

import sys

import cupy  # type: ignore[import-not-found, unused-ignore]
from mpi4py import MPI  # type: ignore[import-not-found, unused-ignore]

COUNT = 1 << 20


def main() -> int:
    """Run the exchange, and return 0 if every rank got the right data."""
    comm = MPI.COMM_WORLD
    rank, size = comm.Get_rank(), comm.Get_size()
    left, right = (rank - 1) % size, (rank + 1) % size
    cupy.cuda.Device(rank % cupy.cuda.runtime.getDeviceCount()).use()

    ramp = cupy.arange(COUNT, dtype=cupy.float64)
    mine = ramp + rank
    received = cupy.empty_like(mine)
    total = cupy.empty_like(mine)
    # mpi4py leaves it to the caller to finish the kernels that fill a buffer.
    cupy.cuda.get_current_stream().synchronize()

    comm.Sendrecv(mine, dest=right, recvbuf=received, source=left)
    comm.Iallreduce(mine, total).Wait()

    right_here = bool(
        (received == ramp + left).all()
        and (total == size * ramp + sum(range(size))).all()
    )
    print(f"rank {rank}: {'OK' if right_here else 'WRONG'}, on {mine.device}")
    return 0 if comm.allreduce(right_here, op=MPI.LAND) else 1


if __name__ == "__main__":
    sys.exit(main())
