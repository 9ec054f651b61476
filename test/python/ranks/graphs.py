# SPDX-License-Identifier: BSD-3-Clause
"""Calls that are captured with the CUDA driver's own functions."""

import weakref

import pytest
from agate_mpi.streams import Prequest, Request, StreamComm
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
RANK, SIZE = WORLD.rank, WORLD.size
LEFT, RIGHT = (RANK - 1) % SIZE, (RANK + 1) % SIZE


def test_every_kind_of_call_is_replayed(device, comm):
    total = device.array([1], "float16")
    plain, awaited, matched = (device.array([0, 0], "float16") for _ in range(3))
    pair = [comm.Send_init(total, RIGHT, 2), comm.Recv_init(matched[:1], LEFT, 2)]
    Prequest.Matchall(pair)
    comm.Barrier()  # its event must not be queried during the capture
    with device.capture() as graph:
        comm.Allreduce(MPI.IN_PLACE, total)
        comm.Send(total, RIGHT)
        comm.Recv(plain[:1], LEFT, 0)
        Request.Waitall([comm.Irecv(awaited[:1], LEFT, 1), comm.Isend(total, RIGHT, 1)])
        Prequest.Startall(pair)
        Prequest.Waitall(pair)
        comm.Progress()
    comm.Synchronize()
    assert total.get() == 1
    for replay in range(1, 4):
        graph.launch()
        comm.Synchronize()
        assert [a.get()[0] for a in (total, plain, awaited, matched)] == [
            SIZE**replay
        ] * 4
    WORLD.Barrier()
    graph.destroy()
    for request in pair:
        request.Free()


def test_a_strided_view_is_captured(device, comm):
    sent, received = device.array([RANK, 7, RANK + 1, 7]), device.array([9] * 4)
    with device.capture() as graph:
        comm.Send(sent[::2], RIGHT)
        comm.Recv(received[1::2], LEFT, 0)
    for _ in range(2):
        received.set(9)
        graph.launch()
        comm.Synchronize()
        assert received.get().tolist() == [9, LEFT, 9, LEFT + 1]
    WORLD.Barrier()
    graph.destroy()


def test_a_graph_keeps_its_arrays_beyond_its_communicator(device, comm, released):
    array = device.array([1.0])
    reference = weakref.ref(array)
    with StreamComm(WORLD, device.stream.value) as other, device.capture() as graph:
        other.Allreduce(MPI.IN_PLACE, array)
    del array
    graph.launch()
    comm.Synchronize()
    assert reference().get() == SIZE
    WORLD.Barrier()
    graph.destroy()
    assert released(comm, reference)


def test_a_refusal_leaves_the_capture_whole(device, comm):
    array = device.array([1.0])
    with device.capture() as graph:
        with pytest.raises(MPI.Exception, match="cannot be captured"):
            comm.Recv(array)
        for call in comm.Synchronize, comm.Free:
            with pytest.raises(RuntimeError, match="being captured"):
                call()
        comm.Allreduce(MPI.IN_PLACE, array)
    graph.launch()
    comm.Synchronize()
    assert array.get() == SIZE
    WORLD.Barrier()
    graph.destroy()
