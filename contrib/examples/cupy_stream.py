# SPDX-License-Identifier: BSD-3-Clause
"""Passes a CuPy array round a ring of ranks, with kernels and messages on one stream.

mpirun -n 2 python3 cupy_stream.py

The steps are queued at first, and then replayed from a graph. It needs the package agate-mpi.
"""

import sys

import cupy  # type: ignore[import-not-found, unused-ignore]
from agate_mpi.streams import StreamComm
from mpi4py import MPI

COUNT = 1 << 16
STEPS = 100


def main() -> int:
    """Run the ring, and return 0 if every rank ends with the right data."""
    world = MPI.COMM_WORLD
    rank, size = world.Get_rank(), world.Get_size()
    cupy.cuda.Device(rank % cupy.cuda.runtime.getDeviceCount()).use()
    stream = cupy.cuda.Stream(non_blocking=True)
    ring = StreamComm(world, stream)

    with stream:
        ramp = cupy.arange(COUNT, dtype=cupy.int64)
        array = ramp + rank * COUNT

        def step() -> None:
            cupy.add(array, 1, out=array)
            ring.Send(array, dest=(rank + 1) % size, tag=0)
            ring.Recv(array, source=(rank - 1) % size, tag=0)

        for _ in range(STEPS // 2):
            step()
        stream.begin_capture()
        step()
        graph = stream.end_capture()
        for _ in range(STEPS // 2):
            graph.launch(stream)
        # Only this, the first look at the data, waits for the stream.
        origin = (rank - STEPS) % size
        right_here = bool((array == ramp + origin * COUNT + STEPS).all())

    del graph
    ring.Free()
    print(f"rank {rank}: {'OK' if right_here else 'WRONG'}, on {array.device}")
    return 0 if world.allreduce(right_here, op=MPI.LAND) else 1


if __name__ == "__main__":
    sys.exit(main())
