# SPDX-License-Identifier: BSD-3-Clause
"""A communicator on a CUDA stream, for the examples.

mpi4py does not wrap the calls of <agate/mpix.h>, so they are made through ctypes.
"""

import ctypes
from typing import Any

from mpi4py import MPI  # type: ignore[import-not-found, unused-ignore]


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
    """A communicator whose calls are queued on a stream. Buffers are given by address."""

    def __init__(self, parent: Any, cuda_stream: int) -> None:
        """Make it, together with the other ranks of the parent."""
        info = MPI.Info.Create()
        info.Set("type", "cudaStream_t")
        info.Set("value", bytes(ctypes.c_void_p(cuda_stream)).hex())
        self.stream = ctypes.c_int()
        mpix("Stream_create", handle(info), ctypes.byref(self.stream))
        info.Free()
        self.comm = MPI.Intracomm()
        made = ctypes.byref(handle(self.comm))
        mpix("Stream_comm_create", handle(parent), self.stream, made)

    def _message(self, address: int, size: int, peer: int) -> tuple[Any, ...]:
        buffer = ctypes.c_void_p(address)
        return buffer, size, handle(MPI.BYTE), peer, 0, handle(self.comm)

    def send(self, address: int, size: int, dest: int) -> None:
        """Queue the send of so many bytes."""
        mpix("Send_enqueue", *self._message(address, size, dest))

    def receive(self, address: int, size: int, source: int, status: Any) -> None:
        """Queue a receive. The status must last until the stream has passed it."""
        place = ctypes.c_void_p(MPI._addressof(status))
        mpix("Recv_enqueue", *self._message(address, size, source), place)

    def allreduce(self, address: int, count: int, datatype: Any) -> None:
        """Queue a sum in place."""
        buffers = ctypes.c_void_p(int(MPI.IN_PLACE)), ctypes.c_void_p(address)
        handles = handle(datatype), handle(MPI.SUM), handle(self.comm)
        mpix("Allreduce_enqueue", *buffers, count, *handles)

    def free(self) -> None:
        """Free it, and raise any error that a queued call has met."""
        self.comm.Free()
        mpix("Stream_free", ctypes.byref(self.stream))
