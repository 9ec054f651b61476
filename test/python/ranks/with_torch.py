# SPDX-License-Identifier: BSD-3-Clause
"""PyTorch's tensors, streams and graphs."""

import weakref

import pytest
import torch
from agate_mpi.arrays import buffer
from agate_mpi.streams import StreamComm
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
RANK, SIZE = WORLD.rank, WORLD.size
LEFT, RIGHT = (RANK - 1) % SIZE, (RANK + 1) % SIZE
FLOATS = [torch.float16, torch.bfloat16, torch.float32]


@pytest.fixture
def stream():
    torch.cuda.set_device(RANK % torch.cuda.device_count())
    made = torch.cuda.Stream()
    with torch.cuda.stream(made):
        yield made


@pytest.fixture
def comm(stream):
    with StreamComm(WORLD, stream) as made:
        yield made


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_ordinary_sums(place, dtype):
    tensor = torch.full((1 << 20,), 1.5, dtype=dtype, device=place)
    WORLD.Allreduce(MPI.IN_PLACE, buffer(tensor))
    WORLD.Iallreduce(MPI.IN_PLACE, buffer(tensor)).Wait()
    assert (tensor == 1.5 * SIZE**2).all()


@pytest.mark.parametrize("dtype", FLOATS)
def test_queued_sums(comm, dtype):
    tensor = torch.full((1 << 20,), 1.5, dtype=dtype, device="cuda")
    comm.Allreduce(MPI.IN_PLACE, tensor)
    assert (tensor == 1.5 * SIZE).all()


def test_a_transposed_tensor_goes_to_pinned_memory(comm):
    matrix = torch.arange(12.0).reshape(3, 4)
    received = torch.zeros(4, 3, pin_memory=True)
    comm.Send((matrix + RANK).cuda().T, RIGHT)
    comm.Recv(received, LEFT)
    comm.Synchronize()
    assert torch.equal(received, matrix.T + LEFT)


def test_a_long_loop_holds_no_memory(stream, comm):
    before = torch.cuda.memory_allocated()
    for step in range(200):
        comm.Allreduce(MPI.IN_PLACE, torch.ones(1024, device="cuda"))
        if step % 10 == 9:
            stream.synchronize()
    assert torch.cuda.memory_allocated() - before <= 10 * 4096
    comm.Progress()
    assert torch.cuda.memory_allocated() <= before


def test_a_graph_keeps_its_tensors(stream, comm, released):
    source = torch.ones(1024, dtype=torch.bfloat16, device="cuda")
    total, reference = torch.zeros_like(source), weakref.ref(source)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        temporary = torch.empty_like(source)
        comm.Allreduce(source, temporary)
        total += temporary
    del source, temporary
    for _ in range(3):
        graph.replay()
    comm.Synchronize()
    assert (total == 3 * SIZE).all()
    assert reference() is not None
    WORLD.Barrier()
    del graph
    assert released(comm, reference)


def test_a_capture_of_another_stream_is_refused(comm):
    tensor = torch.ones(8, device="cuda")
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        tensor += 1
        with pytest.raises(RuntimeError, match="stream="):
            comm.Allreduce(MPI.IN_PLACE, tensor)
