# SPDX-License-Identifier: BSD-3-Clause
"""Finds an array's memory through DLPack, without any work on a GPU."""

import ctypes
import math
from typing import Any, Protocol


class Array(Protocol):
    """An array of NumPy, CuPy, PyTorch or any other library that offers DLPack."""

    def __dlpack__(self, *arguments: Any, **options: Any) -> Any: ...
    def __dlpack_device__(self) -> tuple[Any, int]: ...


class Tensor(ctypes.Structure):
    """DLTensor, with which DLManagedTensor begins."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class VersionedTensor(ctypes.Structure):
    """DLManagedTensorVersioned."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", Tensor),
    )


_READ_ONLY, _IS_COPIED = 1, 2
# DLDeviceType: CUDA, ROCm and CUDA's managed memory; the host, pinned memory and oneAPI.
_WITH_STREAMS, _WITHOUT_STREAMS = (2, 10, 13), (1, 3, 11, 14)
_DO_NOT_SYNCHRONISE = -1

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _export(array: Array) -> object:
    if not hasattr(array, "__dlpack__"):
        raise TypeError(
            f"a buffer must be an array that offers DLPack, not {type(array).__name__}"
        )
    device_type = array.__dlpack_device__()[0]
    if device_type not in _WITH_STREAMS + _WITHOUT_STREAMS:
        raise BufferError(f"MPI cannot address DLPack's device type {device_type}")
    stream = _DO_NOT_SYNCHRONISE if device_type in _WITH_STREAMS else None
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # how a producer from before DLPack 1.0 answers
        return array.__dlpack__(stream=stream)


class Memory:
    """The elements of an array, which stay allocated for as long as this object lives."""

    def __init__(self, array: Array) -> None:
        # The capsule is never consumed, so its own destructor gives the memory back.
        capsule = _export(array)
        self._owners = array, capsule
        name = _name_of(capsule)
        if name == b"dltensor_versioned":
            versioned = VersionedTensor.from_address(_pointer_of(capsule, name))
            tensor, flags = versioned.tensor, versioned.flags
        else:
            tensor, flags = Tensor.from_address(_pointer_of(capsule, b"dltensor")), 0
        self.address: int = (tensor.data or 0) + tensor.byte_offset
        self.is_read_only = bool(flags & (_READ_ONLY | _IS_COPIED))
        self.element: tuple[int, int, int] = tensor.code, tensor.bits, tensor.lanes
        self.item_size, odd_bits = divmod(tensor.bits * tensor.lanes, 8)
        if odd_bits:
            raise BufferError("the array's elements are not whole bytes")
        shape = tensor.shape[: tensor.ndim]
        self.count: int = math.prod(shape)
        self.size: int = self.count * self.item_size

        # The length and the stride in bytes of each axis, innermost first. A contiguous array has none.
        self.axes: list[tuple[int, int]] = []
        if tensor.strides and self.count > 1:
            axes = list(zip(shape, tensor.strides[: tensor.ndim]))[::-1]
            dense = 1
            for length, stride in axes:
                if length > 1 and stride != dense:
                    self.axes = [(n, step * self.item_size) for n, step in axes]
                    break
                dense *= length

    def require_contiguous(self) -> None:
        if self.axes:
            raise BufferError(
                "the array is not C-contiguous, which only a queued message or Bcast allows; "
                "pass a contiguous copy"
            )

    def require_writable(self) -> None:
        if self.is_read_only:
            raise BufferError("the call writes to an array that is read-only")
        if any(length > 1 and stride == 0 for length, stride in self.axes):
            raise BufferError("the call writes to an array whose elements overlap")

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """The form in which mpi4py takes an address, of any memory, together with its owner."""
        return {
            "version": 3,
            "data": (self.address, self.is_read_only),
            "typestr": "|u1",
            "shape": (self.size,),
        }
