# SPDX-License-Identifier: BSD-3-Clause
"""Calls the C functions of the layer and of libagate, and turns their errors into exceptions."""

import ctypes
import operator

from mpi4py import MPI

# The layer and libagate are global, however they were loaded. So is the C library.
process = ctypes.CDLL(None)
process.agate_error_detail.restype = ctypes.c_char_p

# Only MPICH's ABI has handles that are ints, and a MPI_STATUS_IGNORE that is not null.
_IS_MPICH = MPI._sizeof(MPI.Comm) == ctypes.sizeof(ctypes.c_int)
Handle: type[ctypes.c_int | ctypes.c_void_p] = (
    ctypes.c_int if _IS_MPICH else ctypes.c_void_p
)
STATUS_IGNORE = ctypes.c_void_p(1 if _IS_MPICH else 0)
IN_PLACE = ctypes.c_void_p(int(MPI.IN_PLACE))
Count = ctypes.c_int64
Aint = ctypes.c_ssize_t

_Object = MPI.Comm | MPI.Datatype | MPI.Info | MPI.Op | MPI.Request


def address_of(thing: _Object | MPI.Status) -> ctypes.c_void_p:
    """Return a pointer to the C handle or status inside an mpi4py object."""
    return ctypes.c_void_p(MPI._addressof(thing))


def _convert(argument: object) -> object:
    if isinstance(argument, _Object):
        return Handle(argument.handle)
    return argument


def to_int(value: int) -> int:
    """Check a rank or a tag, which ctypes would cut down to a C int in silence."""
    number = operator.index(value)
    if ctypes.c_int(number).value != number:
        raise OverflowError(f"{number} does not fit in a C int")
    return number


def mpi(name: str, *arguments: object) -> None:
    """Call a function of the layer's. mpi4py objects are passed as their handles."""
    error = getattr(process, name)(*map(_convert, arguments))
    if error != MPI.SUCCESS:
        raise MPI.Exception(error)


def agate(name: str, *arguments: object) -> None:
    """Call a function of libagate's."""
    if getattr(process, name)(*arguments) != 0:
        detail = process.agate_error_detail().decode(errors="replace")
        raise RuntimeError(f"{name}: {detail}")
