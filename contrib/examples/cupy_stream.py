# SPDX-License-Identifier: BSD-3-Clause
"""Passes a CuPy array round a ring of ranks, with kernels and messages on one stream.

mpirun -n 2 agate-run python3 cupy_stream.py

mpi4py does not wrap the calls of <agate/mpix.h>, so they are made through ctypes.
"""

import ctypes
import sys
from typing import Any

import cupy  # type: ignore[import-not-found, unused-ignore]
from mpi4py import MPI  # type: ignore[import-not-found, unused-ignore]

COUNT = 1 << 16
STEPS = 100


def handle(thing: Any) -> Any:
    """Return the C handle inside an mpi4py object, which is an int or a pointer."""
    is_int = MPI._sizeof(thing) == ctypes.sizeof(ctypes.c_int)
    kind = ctypes.c_int if is_int else ctypes.c_void_p
    return kind.from_address(MPI._addressof(thing))


def mpix(name: str, *arguments: Any) -> None:
    """Call MPIX_name, and raise its error."""
    error = getattr(ctypes.CDLL(None), f"MPIX_{name}")(*arguments)
    if error != MPI.SUCCESS:
        raise MPI.Exception(error)


class StreamComm:
    """A communicator whose messages are queued on a CuPy stream."""

    def __init__(self, parent: Any, stream: Any) -> None:
        """Make it, together with the other ranks of the parent."""
        info = MPI.Info.Create()
        info.Set("type", "cudaStream_t")
        info.Set("value", bytes(ctypes.c_void_p(stream.ptr)).hex())
        self.stream = ctypes.c_int()
        mpix("Stream_create", handle(info), ctypes.byref(self.stream))
        info.Free()
        self.comm = MPI.Intracomm()
        made = ctypes.byref(handle(self.comm))
        mpix("Stream_comm_create", handle(parent), self.stream, made)

    def _message(self, array: Any, peer: int) -> tuple[Any, ...]:
        address = ctypes.c_void_p(array.data.ptr)
        return address, array.nbytes, handle(MPI.BYTE), peer, 0, handle(self.comm)

    def send(self, array: Any, dest: int) -> None:
        """Queue the send of a contiguous array."""
        mpix("Send_enqueue", *self._message(array, dest))

    def receive(self, array: Any, source: int, status: Any) -> None:
        """Queue a receive. The status must last until the stream has passed it."""
        address = ctypes.c_void_p(MPI._addressof(status))
        mpix("Recv_enqueue", *self._message(array, source), address)

    def free(self) -> None:
        """Free it, and raise any error that a queued message has met."""
        self.comm.Free()
        mpix("Stream_free", ctypes.byref(self.stream))


def main() -> int:
    """Run the ring, and return 0 if every rank ends with the right data."""
    world = MPI.COMM_WORLD
    rank, size = world.Get_rank(), world.Get_size()
    cupy.cuda.Device(rank % cupy.cuda.runtime.getDeviceCount()).use()
    stream = cupy.cuda.Stream(non_blocking=True)
    ring = StreamComm(world, stream)
    status = MPI.Status()

    with stream:
        ramp = cupy.arange(COUNT, dtype=cupy.int64)
        array = ramp + rank * COUNT
        for _ in range(STEPS):
            array += 1
            ring.send(array, (rank + 1) % size)
            ring.receive(array, (rank - 1) % size, status)
        # Only this, the first look at the data, waits for the stream.
        origin = (rank - STEPS) % size
        right_here = bool((array == ramp + origin * COUNT + STEPS).all())

    ring.free()
    print(f"rank {rank}: {'OK' if right_here else 'WRONG'}, on {array.device}")
    return 0 if world.allreduce(right_here, op=MPI.LAND) else 1


if __name__ == "__main__":
    sys.exit(main())
