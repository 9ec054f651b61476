# SPDX-License-Identifier: BSD-3-Clause
"""Requests whose starts and waits are queued on a stream."""

import contextlib
import ctypes
from collections.abc import Iterator, Sequence
from typing import Any

from mpi4py import MPI

from ._holds import in_use
from ._native import STATUS_IGNORE, Handle, address_of, mpi
from ._stream import Stream


def status_pointer(status: MPI.Status | None) -> ctypes.c_void_p:
    if status is not None and not isinstance(status, MPI.Status):
        raise TypeError(f"a status must be an MPI.Status, not {type(status).__name__}")
    return STATUS_IGNORE if status is None else address_of(status)


class Request:
    """A message from StreamComm.Isend or StreamComm.Irecv. It is false once its wait is queued."""

    def __init__(self, stream: Stream, request: MPI.Request, used: object) -> None:
        self._stream, self._request, self._used = stream, request, used
        in_use.add(self)

    def __bool__(self) -> bool:
        return bool(self._request)

    def Wait(self, status: MPI.Status | None = None) -> None:
        """Make the stream, and not the CPU, wait. The status is written when the stream passes."""
        pointers = address_of(self._request), status_pointer(status)
        try:
            self._stream.enqueue((self._used, status), "MPIX_Wait_enqueue", *pointers)
        finally:
            self._let_go_if_null()

    @staticmethod
    def Waitall(
        requests: Sequence["Request"], statuses: Sequence[MPI.Status] | None = None
    ) -> None:
        """Queue the waits for requests of one StreamComm."""
        if statuses is None:
            _enqueue_all(requests, "MPIX_Waitall_enqueue", STATUS_IGNORE)
            return
        if len(statuses) != len(requests):
            raise ValueError(f"{len(requests)} requests have {len(statuses)} statuses")
        for request, status in zip(requests, statuses):
            request.Wait(status)

    def _let_go_if_null(self) -> None:
        if not self:
            in_use.discard(self)
            self._used = None


class Prequest(Request):
    """A persistent request. It keeps its arrays until it is freed."""

    def Match(self) -> None:
        """Pair a send or a receive with its peer's, for good. The CPU waits for that peer."""
        Prequest.Matchall([self])

    @staticmethod
    def Matchall(requests: Sequence["Prequest"]) -> None:
        """Match several, in whichever order their peers come."""
        with _handles_of(requests) as handles:
            mpi("MPIX_Matchall", len(requests), handles)

    def Start(self) -> None:
        """Queue the start of a matched message or of a collective."""
        Prequest.Startall([self])

    @staticmethod
    def Startall(requests: Sequence["Prequest"]) -> None:
        """Queue the starts of requests of one StreamComm."""
        _enqueue_all(requests, "MPIX_Startall_enqueue")

    def Free(self) -> None:
        """Free it. Work that is queued or captured keeps the arrays."""
        # mpi4py's own Free() would drop the arrays that its request holds.
        mpi("MPI_Request_free", address_of(self._request))
        self._let_go_if_null()


@contextlib.contextmanager
def _handles_of(requests: Sequence[Request]) -> Iterator[Any]:
    """Yield the C array of their handles, and then take over the changes to it."""
    if not all(isinstance(request, Request) for request in requests):
        raise TypeError("the requests must be from a StreamComm")
    if len({request for request in requests if request}) != sum(map(bool, requests)):
        raise ValueError("a request is given twice")
    handles: Any = (Handle * len(requests))(
        *(each._request.handle for each in requests)
    )
    try:
        yield handles
    finally:
        for request, handle in zip(requests, handles):
            Handle.from_address(MPI._addressof(request._request)).value = handle
            request._let_go_if_null()


def _enqueue_all(requests: Sequence[Request], name: str, *more: object) -> None:
    with _handles_of(requests) as handles:
        streams = {request._stream for request in requests}
        if len(streams) > 1:
            raise ValueError("the requests must be from one StreamComm")
        for stream in streams:
            used = [request._used for request in requests]
            stream.enqueue(used, name, len(requests), handles, *more)
