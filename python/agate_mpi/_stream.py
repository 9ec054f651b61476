# SPDX-License-Identifier: BSD-3-Clause
"""A program's stream, as the layer and libagate know it."""

import ctypes
import sys
from typing import Any

from mpi4py import MPI

from ._holds import Holds, in_use
from ._native import agate, mpi, process

_VENDOR_TYPES = ("cudaStream_t", "hipStream_t", "ze_command_list_handle_t")
_OWN_TYPE = "agate_stream_t"


class _Native(ctypes.Structure):
    """agate_native_t."""

    _fields_ = (("type", ctypes.c_char_p), ("handle", ctypes.c_size_t))


def _handle_of(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__  # a property in its first draft
        handle = (protocol() if callable(protocol) else protocol)[1]
    elif isinstance(stream, ctypes.c_void_p):
        handle = stream.value or 0
    else:  # releases of PyTorch and CuPy from before that protocol
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if type(handle) is not int or handle < 0:
        raise TypeError(
            "a stream must be one of CuPy's or PyTorch's, an object with __cuda_stream__, or a "
            f"handle, not {stream!r}"
        )
    return handle


def _wrap(handle: int, types: tuple[str, ...]) -> tuple[str, ctypes.c_void_p]:
    """Return the stream's type and libagate's handle. A default stream is the current device's."""
    count, wrapped = ctypes.c_int(), ctypes.c_void_p()
    agate("agate_device_count", ctypes.byref(count))
    devices = [ctypes.c_void_p() for _ in range(count.value + 1)]
    agate("agate_device_get_current", ctypes.byref(devices[0]))
    for index, device in enumerate(devices[1:]):
        agate("agate_device_get", index, ctypes.byref(device))
    for device in filter(None, devices):
        for name in types:
            native = _Native(name.encode(), handle)
            if process.agate_stream_wrap(device, native, ctypes.byref(wrapped)) == 0:
                return name, wrapped
    raise ValueError(
        f"no device has the {' or '.join(types)} {handle:#x}; agate-info lists the devices"
    )


class Stream:
    """An MPIX_Stream, and what its queued calls keep alive."""

    def __init__(self, stream: object, kind: str | None) -> None:
        if kind not in (None, _OWN_TYPE, *_VENDOR_TYPES):
            known = ", ".join((*_VENDOR_TYPES, _OWN_TYPE))
            raise ValueError(f"the kind of a stream is one of {known}, not {kind!r}")
        if MPI.Query_thread() != MPI.THREAD_MULTIPLE:
            raise RuntimeError(
                "a stream needs MPI_THREAD_MULTIPLE; leave mpi4py.rc.threads and "
                "mpi4py.rc.thread_level at their defaults"
            )
        handle = _handle_of(stream)
        self._owner = stream
        self._torch = (
            sys.modules.get("torch") if hasattr(stream, "cuda_stream") else None
        )
        self._wrapped = ctypes.c_void_p()
        if kind != _OWN_TYPE:
            kind, self._wrapped = _wrap(handle, (kind,) if kind else _VENDOR_TYPES[:2])
        self._agate = self._wrapped or ctypes.c_void_p(handle)
        self._holds = Holds(self._agate)

        self.handle = ctypes.c_int()
        info = MPI.Info.Create()
        try:
            info.Set("type", kind)
            info.Set("value", bytes(ctypes.c_void_p(handle)).hex())
            mpi("MPIX_Stream_create", info, ctypes.byref(self.handle))
        except MPI.Exception:
            agate("agate_stream_destroy", self._wrapped)
            raise
        finally:
            info.Free()
        in_use.add(self)

    def enqueue(self, used: object, name: str, *arguments: object) -> None:
        """Make a call that queues work, and keep `used` alive for that work."""
        capture = self._capture()
        if not capture:
            # PyTorch captures on a stream of its own unless it is told otherwise.
            if self._torch and self._torch.cuda.is_current_stream_capturing():
                raise RuntimeError(
                    "PyTorch is capturing another stream than the communicator's, so the graph "
                    "would lack this call; give torch.cuda.graph() the argument stream="
                )
            self._holds.release()
        try:
            mpi(name, *arguments)
        finally:  # a call on several requests may fail after it has queued some
            self._holds.add(used, capture)

    def progress(self) -> None:
        if not self._capture():
            self._holds.release()
        mpi("MPIX_Stream_progress", self.handle)

    def synchronize(self) -> None:
        self.refuse_capture("Synchronize")
        agate("agate_stream_sync", self._agate)
        self.progress()

    def free(self) -> None:
        self._holds.close()
        in_use.remove(self)
        try:
            mpi("MPIX_Stream_free", ctypes.byref(self.handle))
        finally:
            agate("agate_stream_destroy", self._wrapped)
            self._owner = None

    def refuse_capture(self, call: str) -> None:
        if self._capture():
            raise RuntimeError(f"{call} waits for the stream, which is being captured")

    def _capture(self) -> int:
        if self not in in_use:
            raise RuntimeError("the StreamComm has been freed")
        return self._holds.capture()
