# SPDX-License-Identifier: BSD-3-Clause
"""agate_mpi.arrays, in mpi4py's ordinary calls."""

import weakref

import numpy
import pytest
from agate_mpi.arrays import buffer, datatype
from device import BFLOAT16, FLOAT8, to_bfloat16
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
RANK, SIZE = WORLD.rank, WORLD.size
TYPES = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"


@pytest.mark.parametrize("dtype", TYPES.split())
def test_every_type_is_summed_on_device_and_host(device, dtype):
    values = numpy.array([1.5, 3, 7]).astype(dtype)
    on_device, on_host = device.array(values), values.copy()
    WORLD.Allreduce(MPI.IN_PLACE, buffer(on_device))
    WORLD.Allreduce(MPI.IN_PLACE, buffer(on_host))
    assert on_device.get().tolist() == on_host.tolist() == (values * SIZE).tolist()


@pytest.mark.parametrize("dtype", TYPES.split()[:8])
def test_integers_keep_their_sign(device, dtype):
    values = device.array(numpy.array([1 if RANK else -1]).astype(dtype))
    WORLD.Allreduce(MPI.IN_PLACE, buffer(values), MPI.MIN)
    assert values.get() == (1 if dtype.startswith("u") else -1)


def test_booleans():
    values = numpy.array([RANK == 0, False])
    WORLD.Allreduce(MPI.IN_PLACE, buffer(values), MPI.LOR)
    assert values.tolist() == [True, False]


def test_bfloat16_is_summed_as_floats(device):
    array = device.array(to_bfloat16([1.5, -4]), code=BFLOAT16)
    WORLD.Iallreduce(MPI.IN_PLACE, buffer(array)).Wait()
    assert (array.get() == to_bfloat16([1.5 * SIZE, -4 * SIZE])).all()
    assert datatype(array).size == 2
    assert datatype(array) != datatype(numpy.zeros(1, "float16"))


def test_a_layout_is_passed_on(device):
    gathered = device.array([0] * (2 * SIZE), "float16")
    mine = numpy.array([RANK + 1, 99], "float16")
    layout = [1] * SIZE, list(range(0, 2 * SIZE, 2))
    WORLD.Allgatherv(buffer(mine, 1), buffer(gathered, *layout))
    assert gathered.get().tolist() == [x for r in range(SIZE) for x in (r + 1, 0)]


def test_a_buffer_keeps_its_array(device):
    array = device.array([1.0])
    reference, argument = weakref.ref(array), buffer(array)
    del array
    assert reference() is not None
    del argument
    assert reference() is None


def test_what_cannot_be_right_is_refused(device):
    with pytest.raises(BufferError, match="not C-contiguous"):
        buffer(numpy.zeros((2, 3)).T)
    with pytest.raises(TypeError, match="no datatype"):
        buffer(device.array([1], "uint8", code=FLOAT8))
    with pytest.raises(TypeError, match="DLPack, not str"):
        buffer("text")
