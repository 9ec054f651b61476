# SPDX-License-Identifier: BSD-3-Clause
"""A communicator on a stream: its life, and its messages."""

from collections.abc import Callable

from mpi4py import MPI

from ._buffers import Buffer, message
from ._collectives import Collectives
from ._native import address_of, mpi, to_int
from ._persistent import PersistentCollectives
from ._requests import Prequest, Request, status_pointer
from ._stream import Stream


class StreamComm(Collectives, PersistentCollectives):
    """A communicator whose calls are queued on a stream, and return at once.

    A call touches its arrays after the stream's earlier work, and later work there sees the
    result. It keeps the arrays alive until the stream has passed it or, if it is captured, until
    the graph is destroyed. `comm` is the same communicator for mpi4py's ordinary calls.
    """

    def __init__(
        self, parent: MPI.Comm, stream: object, *, kind: str | None = None
    ) -> None:
        """Make it, together with the other ranks of `parent`.

        `stream` is CuPy's or PyTorch's, an object with __cuda_stream__, or a handle. `kind` is the
        handle's C type, if that is neither cudaStream_t nor hipStream_t.
        """
        if not isinstance(parent, MPI.Comm):
            raise TypeError(f"the parent must be an MPI.Comm, not {parent!r}")
        self._stream = Stream(stream, kind)
        self.comm = type(parent)()
        made = address_of(self.comm)
        try:
            mpi("MPIX_Stream_comm_create", parent, self._stream.handle, made)
        except MPI.Exception:
            self._stream.free()
            raise

    def __enter__(self) -> "StreamComm":
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        # After an exception the stream may wait for a rank that waits for this one.
        if error_type is None and self.comm:
            self.Free()

    @property
    def rank(self) -> int:
        """This process's rank."""
        return self.comm.rank

    @property
    def size(self) -> int:
        """The number of ranks."""
        return self.comm.size

    def Progress(self) -> None:
        """Release the arrays that are done with, and raise the first error of a queued call."""
        self._stream.progress()

    def Synchronize(self) -> None:
        """Wait for the stream, and then do as Progress()."""
        self._stream.synchronize()

    def Free(self) -> None:
        """Wait for the queued calls, free the communicator, and raise any error of theirs."""
        self._stream.refuse_capture("Free")
        self.comm.Free()
        self._stream.free()

    def Send(self, buf: Buffer, dest: int, tag: int = 0) -> None:
        """Queue a send. It is buffered, so both ranks may send first."""
        with message(buf, writes=False) as side:
            self._enqueue("Send", [side], *side.as_block(), to_int(dest), to_int(tag))

    def Recv(
        self,
        buf: Buffer,
        source: int = MPI.ANY_SOURCE,
        tag: int = MPI.ANY_TAG,
        status: MPI.Status | None = None,
    ) -> None:
        """Queue a receive. In a graph it needs a source and a tag."""
        rest = to_int(source), to_int(tag), self.comm, status_pointer(status)
        with message(buf, writes=True) as side:
            self._stream.enqueue(
                (side.memory, status), "MPIX_Recv_enqueue_c", *side.as_block(), *rest
            )

    def Isend(self, buf: Buffer, dest: int, tag: int = 0) -> Request:
        """Queue the start of a send."""
        return self._start("MPIX_Isend_enqueue_c", buf, dest, tag, writes=False)

    def Irecv(
        self, buf: Buffer, source: int = MPI.ANY_SOURCE, tag: int = MPI.ANY_TAG
    ) -> Request:
        """Queue the start of a receive. In a graph it needs a source and a tag."""
        return self._start("MPIX_Irecv_enqueue_c", buf, source, tag, writes=True)

    def Send_init(self, buf: Buffer, dest: int, tag: int = 0) -> Prequest:
        """Make a persistent send, which is to be matched before its first start."""
        return self._persist(self.comm.Send_init, buf, dest, tag, writes=False)

    def Recv_init(self, buf: Buffer, source: int, tag: int = MPI.ANY_TAG) -> Prequest:
        """Make a persistent receive, which is to be matched before its first start."""
        return self._persist(self.comm.Recv_init, buf, source, tag, writes=True)

    def _start(
        self, name: str, buf: Buffer, peer: int, tag: int, *, writes: bool
    ) -> Request:
        made = MPI.Request()
        rest = to_int(peer), to_int(tag), self.comm, address_of(made)
        with message(buf, writes=writes) as side:
            self._stream.enqueue(side.memory, name, *side.as_block(), *rest)
        return Request(self._stream, made, side.memory)

    def _persist(
        self,
        make: Callable[..., MPI.Prequest],
        buf: Buffer,
        peer: int,
        tag: int,
        *,
        writes: bool,
    ) -> Prequest:
        with message(buf, writes=writes) as side:
            # By address: mpi4py would hold a strided array to the size of its elements.
            start = MPI.buffer.fromaddress(side.address.value or 0, 0)
            made = make([start, side.counts[0], side.datatypes[0]], peer, tag)
        return Prequest(self._stream, made, side.memory)
