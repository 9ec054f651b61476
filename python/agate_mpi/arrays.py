# SPDX-License-Identifier: BSD-3-Clause
"""Arrays for mpi4py's own calls, with the right datatype for float16 and bfloat16 too.

Over a library without those types, mpi4py refuses the first and reduces the second as bytes.
"""

from typing import TYPE_CHECKING, Any

from ._dlpack import Array, Memory

if TYPE_CHECKING:
    from mpi4py import MPI

__all__ = ["Array", "buffer", "datatype"]


def buffer(array: Array, *layout: Any) -> list[Any]:
    """Return a buffer argument for a contiguous array: comm.Allreduce(MPI.IN_PLACE, buffer(x)).

    `layout` is what mpi4py takes between a buffer and its datatype: a count, or counts and
    displacements. No stream is synchronised. The result keeps the array alive, but mpi4py's
    nonblocking reductions do not keep the result, so hold one of them until the call completes.
    """
    memory = Memory(array)
    memory.require_contiguous()
    return [memory, *layout, _datatype_of(memory)]


def datatype(array: Array) -> "MPI.Datatype":
    """Return the datatype of an array's elements. It lasts until MPI ends; do not free it."""
    return _datatype_of(Memory(array))


def _datatype_of(memory: Memory) -> "MPI.Datatype":
    # This import starts MPI, and so CUDA, which must wait until agate_mpi.streams is imported.
    from ._datatypes import datatype_of

    return datatype_of(memory)
