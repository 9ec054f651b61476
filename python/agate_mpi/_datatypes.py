# SPDX-License-Identifier: BSD-3-Clause
"""The MPI datatype of each of DLPack's element types."""

from mpi4py import MPI

from . import _native
from ._dlpack import Memory

_INT, _UINT, _FLOAT, _BFLOAT, _COMPLEX, _BOOL = 0, 1, 2, 4, 5, 6  # DLDataTypeCode
_PREDEFINED = {
    (_INT, 8, 1): MPI.INT8_T,
    (_INT, 16, 1): MPI.INT16_T,
    (_INT, 32, 1): MPI.INT32_T,
    (_INT, 64, 1): MPI.INT64_T,
    (_UINT, 8, 1): MPI.UINT8_T,
    (_UINT, 16, 1): MPI.UINT16_T,
    (_UINT, 32, 1): MPI.UINT32_T,
    (_UINT, 64, 1): MPI.UINT64_T,
    (_FLOAT, 32, 1): MPI.FLOAT,
    (_FLOAT, 64, 1): MPI.DOUBLE,
    (_COMPLEX, 64, 1): MPI.C_FLOAT_COMPLEX,
    (_COMPLEX, 128, 1): MPI.C_DOUBLE_COMPLEX,
    (_BOOL, 8, 1): MPI.C_BOOL,
}
_OF_THE_LAYER = {
    (_FLOAT, 16, 1): _native.process.MPIX_Type_float16,
    (_BFLOAT, 16, 1): _native.process.MPIX_Type_bfloat16,
}
for _function in _OF_THE_LAYER.values():
    _function.restype = _native.Handle


def datatype_of(memory: Memory) -> MPI.Datatype:
    if memory.element in _PREDEFINED:
        return _PREDEFINED[memory.element]
    if memory.element in _OF_THE_LAYER:
        handle = _OF_THE_LAYER[memory.element]()
        return MPI.Datatype.fromhandle(handle & 0xFFFFFFFF if handle < 0 else handle)
    # Not MPI.BYTE, which Open MPI would sum as integers.
    code, bits, _ = memory.element
    raise TypeError(
        f"MPI has no datatype for DLPack's type code {code} of {bits} bits; to move such an "
        "array, view it as bytes"
    )
