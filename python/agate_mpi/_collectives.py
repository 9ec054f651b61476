# SPDX-License-Identifier: BSD-3-Clause
"""The collectives of a StreamComm, with the arguments of mpi4py's."""

from collections.abc import Callable, Sequence

from mpi4py import MPI

from ._buffers import (
    Buffer,
    Side,
    absent,
    block,
    in_place,
    integers,
    message,
    typed_vector,
    vector,
)
from ._native import Count, address_of, to_int
from ._stream import Stream

InPlace = MPI.InPlaceType
_Reader = Callable[..., Side]
_ARGUMENTS: dict[_Reader, Callable[[Side], tuple[object, ...]]] = {
    block: Side.as_block,
    vector: Side.as_vector,
    typed_vector: Side.as_typed_vector,
}


def _read(read: _Reader, buffer: object, blocks: int, *, writes: bool) -> Side:
    """Read a buffer that may be MPI.IN_PLACE."""
    if buffer is MPI.IN_PLACE:
        return in_place(blocks)
    return read(buffer, blocks, writes=writes)


def _operator(op: MPI.Op) -> MPI.Op:
    if not isinstance(op, MPI.Op):
        raise TypeError(f"an operator must be an MPI.Op, not {type(op).__name__}")
    return op


class Collectives:
    """Each is complete at its place in the stream. All ranks must queue them in the same order."""

    comm: MPI.Comm
    _stream: Stream

    def Barrier(self) -> None:
        """Hold the stream until those of all ranks have come here."""
        self._stream.enqueue(None, "MPIX_Barrier_enqueue", self.comm)

    def Bcast(self, buf: Buffer, root: int = 0) -> None:
        """Queue a broadcast. The array may have any strides."""
        if self.comm.is_inter and root == MPI.PROC_NULL:
            self._enqueue("Bcast", [], *absent().as_block(), root)
            return
        with message(buf, writes=not self._is_root(root)) as side:
            self._enqueue("Bcast", [side], *side.as_block(), to_int(root))

    def Gather(
        self, sendbuf: Buffer | InPlace | None, recvbuf: Buffer | None, root: int = 0
    ) -> None:
        """Queue a gather of equal blocks."""
        self._rooted("Gather", block, sendbuf, recvbuf, root)

    def Gatherv(
        self, sendbuf: Buffer | InPlace | None, recvbuf: Buffer | None, root: int = 0
    ) -> None:
        """Queue a gather into [array, counts, displs]."""
        self._rooted("Gatherv", vector, sendbuf, recvbuf, root)

    def Scatter(
        self, sendbuf: Buffer | None, recvbuf: Buffer | InPlace | None, root: int = 0
    ) -> None:
        """Queue a scatter of equal blocks."""
        self._rooted("Scatter", block, recvbuf, sendbuf, root)

    def Scatterv(
        self, sendbuf: Buffer | None, recvbuf: Buffer | InPlace | None, root: int = 0
    ) -> None:
        """Queue a scatter from [array, counts, displs]."""
        self._rooted("Scatterv", vector, recvbuf, sendbuf, root)

    def Allgather(self, sendbuf: Buffer | InPlace, recvbuf: Buffer) -> None:
        """Queue a gather of equal blocks to all ranks."""
        self._exchange("Allgather", block, sendbuf, recvbuf)

    def Allgatherv(self, sendbuf: Buffer | InPlace, recvbuf: Buffer) -> None:
        """Queue a gather to all ranks, into [array, counts, displs]."""
        self._exchange("Allgatherv", vector, sendbuf, recvbuf)

    def Alltoall(self, sendbuf: Buffer | InPlace, recvbuf: Buffer) -> None:
        """Queue an exchange of equal blocks."""
        self._exchange("Alltoall", block, sendbuf, recvbuf)

    def Alltoallv(self, sendbuf: Buffer | InPlace, recvbuf: Buffer) -> None:
        """Queue an exchange between two of [array, counts, displs]."""
        self._exchange("Alltoallv", vector, sendbuf, recvbuf)

    def Alltoallw(self, sendbuf: Buffer | InPlace, recvbuf: Buffer) -> None:
        """Queue an exchange between two of [array, counts, displs in bytes, datatypes]."""
        self._exchange("Alltoallw", typed_vector, sendbuf, recvbuf)

    def Neighbor_allgather(self, sendbuf: Buffer, recvbuf: Buffer) -> None:
        """Queue an Allgather among the neighbours in the topology."""
        self._exchange("Neighbor_allgather", block, sendbuf, recvbuf)

    def Neighbor_allgatherv(self, sendbuf: Buffer, recvbuf: Buffer) -> None:
        """Queue an Allgatherv among the neighbours in the topology."""
        self._exchange("Neighbor_allgatherv", vector, sendbuf, recvbuf)

    def Neighbor_alltoall(self, sendbuf: Buffer, recvbuf: Buffer) -> None:
        """Queue an Alltoall among the neighbours in the topology."""
        self._exchange("Neighbor_alltoall", block, sendbuf, recvbuf)

    def Neighbor_alltoallv(self, sendbuf: Buffer, recvbuf: Buffer) -> None:
        """Queue an Alltoallv among the neighbours in the topology."""
        self._exchange("Neighbor_alltoallv", vector, sendbuf, recvbuf)

    def Neighbor_alltoallw(self, sendbuf: Buffer, recvbuf: Buffer) -> None:
        """Queue an Alltoallw among the neighbours in the topology."""
        self._exchange("Neighbor_alltoallw", typed_vector, sendbuf, recvbuf)

    def Reduce(
        self,
        sendbuf: Buffer | InPlace | None,
        recvbuf: Buffer | None,
        op: MPI.Op = MPI.SUM,
        root: int = 0,
    ) -> None:
        """Queue a reduction to the root."""
        is_root, has_block = self._is_root(root), self._has_block(root)
        if sendbuf is MPI.IN_PLACE and not is_root:
            raise ValueError("only the root may give MPI.IN_PLACE")
        # MPICH 4.0 refuses a null input even at MPI_ROOT, which has none.
        unread = absent(address=address_of(self.comm))
        send = _read(block, sendbuf, 1, writes=False) if has_block else unread
        recv = block(recvbuf, writes=True) if is_root else absent()
        self._reduce("Reduce", send, recv, op, to_int(root))

    def Allreduce(
        self, sendbuf: Buffer | InPlace, recvbuf: Buffer, op: MPI.Op = MPI.SUM
    ) -> None:
        """Queue a reduction to all ranks."""
        self._reduce_on_all("Allreduce", sendbuf, recvbuf, op)

    def Scan(
        self, sendbuf: Buffer | InPlace, recvbuf: Buffer, op: MPI.Op = MPI.SUM
    ) -> None:
        """Queue an inclusive prefix reduction."""
        self._reduce_on_all("Scan", sendbuf, recvbuf, op)

    def Exscan(
        self, sendbuf: Buffer | InPlace, recvbuf: Buffer, op: MPI.Op = MPI.SUM
    ) -> None:
        """Queue an exclusive prefix reduction."""
        self._reduce_on_all("Exscan", sendbuf, recvbuf, op)

    def Reduce_scatter_block(
        self, sendbuf: Buffer | InPlace, recvbuf: Buffer, op: MPI.Op = MPI.SUM
    ) -> None:
        """Queue a reduction of which each rank gets an equal block."""
        send = _read(block, sendbuf, self.comm.size, writes=False)
        recv = block(recvbuf, 1 if send.memory else self.comm.size, writes=True)
        self._reduce("Reduce_scatter_block", send, recv, op)

    def Reduce_scatter(
        self,
        sendbuf: Buffer | InPlace,
        recvbuf: Buffer,
        recvcounts: Sequence[int],
        op: MPI.Op = MPI.SUM,
    ) -> None:
        """Queue a reduction of which rank i gets recvcounts[i] elements."""
        counts = integers(recvcounts, self.comm.size, "counts")
        send, recv = _read(block, sendbuf, 1, writes=False), block(recvbuf, writes=True)
        whole = send if send.memory else recv
        if (
            min(counts) < 0
            or whole.counts[0] != sum(counts)
            or recv.counts[0] < counts[self.comm.rank]
            or whole.datatypes != recv.datatypes
        ):
            raise ValueError(
                f"the counts {counts} do not fit an input of {whole.counts[0]} elements and an "
                f"output of {recv.counts[0]}, or those differ in their datatype"
            )
        arguments = (Count * len(counts))(*counts), recv.datatypes[0], _operator(op)
        self._enqueue(
            "Reduce_scatter", [send, recv], send.address, recv.address, *arguments
        )

    def _enqueue(self, name: str, sides: list[Side], *arguments: object) -> None:
        used = [side.memory for side in sides]
        self._stream.enqueue(used, f"MPIX_{name}_enqueue_c", *arguments, self.comm)

    def _peers(self) -> int:
        comm = self.comm
        return comm.remote_size if isinstance(comm, MPI.Intercomm) else comm.size

    def _is_root(self, root: int) -> bool:
        return root == (MPI.ROOT if self.comm.is_inter else self.comm.rank)

    def _has_block(self, root: int) -> bool:
        return not self.comm.is_inter or root not in (MPI.ROOT, MPI.PROC_NULL)

    def _rooted(
        self, name: str, read: _Reader, own: object, of_root: object, root: int
    ) -> None:
        gathers, is_root = name.startswith("Gather"), self._is_root(root)
        if own is MPI.IN_PLACE and not is_root:
            raise ValueError("only the root may give MPI.IN_PLACE")
        has_block, peers = self._has_block(root), self._peers()
        part = _read(block, own, 1, writes=not gathers) if has_block else absent()
        whole = read(of_root, peers, writes=gathers) if is_root else absent(peers)
        sides = part.as_block(), _ARGUMENTS[read](whole)
        first, second = sides if gathers else sides[::-1]
        self._enqueue(name, [part, whole], *first, *second, to_int(root))

    def _exchange(
        self, name: str, read: _Reader, sendbuf: object, recvbuf: object
    ) -> None:
        if not name.startswith("Neighbor"):
            sources = targets = self._peers()
        elif isinstance(self.comm, MPI.Topocomm):
            sources, targets = self.comm.degrees
        else:
            raise ValueError(f"{name} needs a communicator with a topology")
        read_send, targets = (block, 1) if "gather" in name else (read, targets)
        send = _read(read_send, sendbuf, targets, writes=False)
        recv = read(recvbuf, sources, writes=True)
        arguments = *_ARGUMENTS[read_send](send), *_ARGUMENTS[read](recv)
        self._enqueue(name, [send, recv], *arguments)

    def _reduce_on_all(
        self, name: str, sendbuf: object, recvbuf: object, op: MPI.Op
    ) -> None:
        send = _read(block, sendbuf, 1, writes=False)
        self._reduce(name, send, block(recvbuf, writes=True), op)

    def _reduce(
        self, name: str, send: Side, recv: Side, op: MPI.Op, *root: int
    ) -> None:
        if send.memory and recv.memory:
            if send.datatypes != recv.datatypes:
                raise ValueError("the input and the output differ in their datatype")
            if send.counts != recv.counts:
                raise ValueError(
                    f"the input gives {send.counts[0]} elements, but the output takes "
                    f"{recv.counts[0]}"
                )
        _, count, datatype = (recv if recv.memory else send).as_block()
        arguments = send.address, recv.address, count, datatype, _operator(op), *root
        self._enqueue(name, [send, recv], *arguments)
