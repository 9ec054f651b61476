# SPDX-License-Identifier: BSD-3-Clause
"""Reads mpi4py's forms of a buffer argument, and checks that each stays within its array."""

import contextlib
import ctypes
import itertools
import numbers
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from mpi4py import MPI

from ._datatypes import datatype_of
from ._dlpack import Array, Memory
from ._native import IN_PLACE, Aint, Count, Handle

Buffer = Array | Sequence[Any]
"""An array, or a list of it and its layout and perhaps a datatype, as in mpi4py."""


class Side(NamedTuple):
    """One buffer of a call, as C takes it."""

    memory: Memory | None
    address: ctypes.c_void_p
    counts: list[int]
    displacements: list[int]
    datatypes: list[MPI.Datatype]

    def as_block(self) -> tuple[object, ...]:
        return self.address, Count(self.counts[0]), self.datatypes[0]

    def as_vector(self) -> tuple[object, ...]:
        return self.address, *self._layout(), self.datatypes[0]

    def as_typed_vector(self) -> tuple[object, ...]:
        handles = (datatype.handle for datatype in self.datatypes)
        return self.address, *self._layout(), (Handle * len(self.datatypes))(*handles)

    def _layout(self) -> tuple[object, object]:
        length = len(self.counts)
        return (Count * length)(*self.counts), (Aint * length)(*self.displacements)


def absent(blocks: int = 1, address: ctypes.c_void_p | None = None) -> Side:
    """Return a buffer that MPI ignores on this rank."""
    zeros = [0] * blocks
    return Side(None, address or ctypes.c_void_p(), zeros, zeros, [MPI.BYTE] * blocks)


def in_place(blocks: int = 1) -> Side:
    return absent(blocks, IN_PLACE)


def _split(buffer: object) -> tuple[Any, list[Any]]:
    array, *rest = buffer if isinstance(buffer, (list, tuple)) and buffer else [buffer]
    return array, rest


def for_mpi4py(argument: Any) -> Any:
    """Give an array, or a list that begins with one, its datatype. Leave anything else alone."""
    array, rest = _split(argument)
    if not hasattr(array, "__dlpack__"):
        return argument
    memory = Memory(array)
    memory.require_contiguous()
    last = rest[-1] if rest else None
    datatypes = last if isinstance(last, (list, tuple)) else [last]
    has_datatype = any(isinstance(each, (MPI.Datatype, str)) for each in datatypes)
    return [memory, *rest] if has_datatype else [memory, *rest, datatype_of(memory)]


def _open(buffer: object, writes: bool) -> tuple[Memory, list[Any]]:
    array, rest = _split(buffer)
    if array is MPI.IN_PLACE:
        raise ValueError("MPI.IN_PLACE is not allowed for this buffer")
    memory = array if isinstance(array, Memory) else Memory(array)
    if writes:
        memory.require_writable()
    return memory, rest


def _take_datatype(memory: Memory, rest: list[Any]) -> MPI.Datatype:
    if rest and isinstance(rest[-1], MPI.Datatype):
        datatype: MPI.Datatype = rest.pop()
        return datatype
    if rest and isinstance(rest[-1], str):
        return MPI.Datatype.fromcode(rest.pop())
    return datatype_of(memory)


def _share(size: int, datatype: MPI.Datatype, blocks: int) -> int:
    """Return the count with which so many blocks fill `size` bytes."""
    unit = datatype.extent * blocks
    if blocks > 0 and (unit <= 0 or size % unit != 0):
        raise ValueError(
            f"an array of {size} bytes does not divide into {blocks} block(s) of "
            f"elements of {datatype.extent} bytes; give a count"
        )
    return size // unit if blocks > 0 else 0


def _check(memory: Memory, offset: int, count: int, datatype: MPI.Datatype) -> None:
    if count < 0:
        raise ValueError(f"the count {count} is negative")
    if count == 0 or datatype.size == 0:
        return
    lower, span = datatype.Get_true_extent()
    last = (count - 1) * datatype.extent
    start, end = offset + lower + min(last, 0), offset + lower + span + max(last, 0)
    if start < 0 or end > memory.size:
        raise ValueError(
            f"the call reaches bytes {start} to {end} of an array of {memory.size} bytes"
        )


def _split_layout(rest: list[Any]) -> tuple[Any, Any]:
    """Return the count and the displacement, or the lists of those, with None for a missing one."""
    if len(rest) == 1 and isinstance(rest[0], tuple):
        rest = list(rest[0])  # as in mpi4py, a lone tuple is never the counts
    if len(rest) > 2:
        raise ValueError(
            "a buffer takes the form [array, count(s), displacement(s), datatype]"
        )
    counts, displacements = [*rest, None, None][:2]
    return counts, displacements


def _block_of(memory: Memory, rest: list[Any], blocks: int) -> Side:
    memory.require_contiguous()
    datatype = _take_datatype(memory, rest)
    count, displacement = _split_layout(rest)
    offset = 0 if displacement is None else operator.index(displacement)
    offset *= datatype.extent
    if not 0 <= offset <= memory.size:
        raise ValueError(f"the displacement {displacement} is outside the array")
    if count is None:
        count = _share(memory.size - offset, datatype, blocks)
    count = operator.index(count)
    _check(memory, offset, count * blocks, datatype)
    address = ctypes.c_void_p(memory.address + offset)
    return Side(memory, address, [count], [0], [datatype])


def block(buffer: object, blocks: int = 1, *, writes: bool) -> Side:
    """Read [array, count, displacement, datatype]. The count is that of each of the blocks."""
    return _block_of(*_open(buffer, writes), blocks)


@contextlib.contextmanager
def message(buffer: object, *, writes: bool) -> Iterator[Side]:
    """Read one block, or an array with any strides, which gets a datatype for the call."""
    memory, rest = _open(buffer, writes)
    if rest or not memory.axes:
        yield _block_of(memory, rest, 1)
        return
    with contextlib.ExitStack() as made:
        datatype = datatype_of(memory)
        for length, stride in memory.axes:
            datatype = datatype.Create_hvector(length, 1, stride)
            made.callback(datatype.Free)
        address = ctypes.c_void_p(memory.address)
        yield Side(memory, address, [1], [0], [datatype.Commit()])


def integers(values: Any, blocks: int, what: str) -> list[int]:
    """Read one number for each block, or a single one that all blocks share."""
    if isinstance(values, numbers.Integral):
        values = [values] * blocks
    read = [operator.index(value) for value in values]
    if len(read) != blocks:
        raise ValueError(f"the call needs {blocks} {what}, not {len(read)}")
    return read


def vector(buffer: object, blocks: int, *, writes: bool) -> Side:
    """Read [array, counts, displacements, datatype]. By default the blocks are adjacent."""
    memory, rest = _open(buffer, writes)
    memory.require_contiguous()
    datatype = _take_datatype(memory, rest)
    counts, displacements = _split_layout(rest)
    if counts is None:  # the first blocks take what does not divide
        total = _share(memory.size, datatype, 1)
        counts = [total // blocks + (i < total % blocks) for i in range(blocks)]
    counts = integers(counts, blocks, "counts")
    if displacements is None:
        displacements = [0, *itertools.accumulate(counts)][:-1]
    elif isinstance(displacements, numbers.Integral):
        displacements = [i * int(displacements) for i in range(blocks)]
    displacements = integers(displacements, blocks, "displacements")
    for count, displacement in zip(counts, displacements):
        _check(memory, displacement * datatype.extent, count, datatype)
    address = ctypes.c_void_p(memory.address)
    return Side(memory, address, counts, displacements, [datatype])


def typed_vector(buffer: object, blocks: int, *, writes: bool) -> Side:
    """Read [array, counts, displacements in bytes, datatypes]. By default, 1 and 0 for each."""
    memory, rest = _open(buffer, writes)
    memory.require_contiguous()
    datatypes = list(rest.pop()) if rest and isinstance(rest[-1], Sequence) else []
    if [isinstance(each, MPI.Datatype) for each in datatypes] != [True] * blocks:
        raise ValueError(f"this buffer must end with a list of {blocks} datatypes")
    counts, offsets = _split_layout(rest)
    counts = integers(1 if counts is None else counts, blocks, "counts")
    offsets = [0] * blocks if offsets is None else list(offsets)
    offsets = integers(offsets, blocks, "displacements")
    for offset, count, datatype in zip(offsets, counts, datatypes):
        _check(memory, offset, count, datatype)
    return Side(memory, ctypes.c_void_p(memory.address), counts, offsets, datatypes)
