# SPDX-License-Identifier: BSD-3-Clause
"""CuPy's arrays, streams and graphs."""

import gc

import cupy
import pytest
from agate_mpi.arrays import buffer
from agate_mpi.streams import StreamComm
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
RANK, SIZE = WORLD.rank, WORLD.size
LEFT, RIGHT = (RANK - 1) % SIZE, (RANK + 1) % SIZE


@pytest.fixture
def stream():
    gc.collect()  # the tests count the bytes in use
    cupy.cuda.Device(RANK % cupy.cuda.runtime.getDeviceCount()).use()
    with cupy.cuda.Stream(non_blocking=True) as made:
        yield made


@pytest.fixture
def comm(stream):
    with StreamComm(WORLD, stream) as made:
        yield made


@pytest.mark.parametrize("dtype", ["float16", "float32", "int64", "complex64"])
def test_sums(comm, dtype):
    array = cupy.full(1 << 20, 3, dtype)
    comm.Allreduce(MPI.IN_PLACE, array)
    assert (array.get() == 3 * SIZE).all()
    WORLD.Allreduce(MPI.IN_PLACE, buffer(array))
    assert (array.get() == 3 * SIZE**2).all()


def test_the_default_stream():
    with StreamComm(WORLD, cupy.cuda.Stream.null) as comm:
        array = cupy.ones(8)
        comm.Allreduce(MPI.IN_PLACE, array)
        assert (array.get() == SIZE).all()


def test_a_halo_of_columns(comm):
    grid = cupy.full((64, 64), RANK, "float32")
    comm.Send(grid[:, -2], RIGHT)
    comm.Recv(grid[:, 0], LEFT)
    result = grid.get()
    assert (result[:, 0] == LEFT).all() and (result[:, 1:] == RANK).all()


def test_a_call_does_not_wait_and_keeps_its_array(stream, comm):
    pool, sent = cupy.get_default_memory_pool(), cupy.ones(1 << 16)
    before = pool.used_bytes()
    comm.Recv(cupy.empty_like(sent), LEFT)
    comm.Allreduce(MPI.IN_PLACE, sent)
    assert not stream.done
    assert pool.used_bytes() == before + sent.nbytes
    WORLD.Barrier()
    comm.comm.Send(bytearray(8), RIGHT)
    comm.Synchronize()
    assert pool.used_bytes() == before


def test_a_graph_keeps_its_temporaries(stream, comm, released):
    pool, total = cupy.get_default_memory_pool(), cupy.ones(1024)
    spare = cupy.add(total, 1)
    cupy.copyto(
        total, cupy.subtract(spare, 1)
    )  # compiles the kernels, and fills the pool
    del spare
    stream.synchronize()
    before = pool.used_bytes()
    stream.begin_capture()
    temporary = cupy.add(total, 1)
    comm.Allreduce(temporary, total)
    graph = stream.end_capture()
    del temporary
    expected = 1
    for _ in range(3):
        graph.launch(stream)
        expected = (expected + 1) * SIZE
    comm.Synchronize()
    assert (total.get() == expected).all()
    assert pool.used_bytes() == before + total.nbytes
    WORLD.Barrier()
    del graph
    assert released(comm, lambda: pool.used_bytes() - before or None)
