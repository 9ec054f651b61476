# SPDX-License-Identifier: BSD-3-Clause
"""Queued messages, the lives of their arrays, and their errors."""

import weakref

import numpy
import pytest
from agate_mpi import statistics
from agate_mpi.streams import Prequest, Request, StreamComm
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
RANK, SIZE = WORLD.rank, WORLD.size
LEFT, RIGHT = (RANK - 1) % SIZE, (RANK + 1) % SIZE


def test_a_ring_with_a_status(device, comm):
    received, status = device.array([-1] * 4, "float16"), MPI.Status()
    comm.Send(device.array([RANK] * 3, "float16"), RIGHT, tag=7)
    comm.Recv(received, status=status)
    comm.Synchronize()
    assert received.get().tolist() == [LEFT] * 3 + [-1]
    assert (status.source, status.tag, status.count) == (LEFT, 7, 6)
    assert (comm.rank, comm.size) == (RANK, SIZE)


def test_queued_messages_meet_ordinary_ones_and_take_numpy(comm):
    received = numpy.zeros(2)
    comm.Send([numpy.array([RANK + 1.0, 9]), 1], RIGHT)
    comm.comm.Recv(received, LEFT)
    assert received.tolist() == [LEFT + 1, 0]


def test_the_statistics_count_from_their_start(device, comm):
    with pytest.raises(MPI.Exception, match="nothing is being counted"):
        statistics.get()
    statistics.start()
    comm.Send(device.array([RANK] * 3, "float16"), RIGHT)
    comm.Recv(device.array([-1] * 3, "float16"), LEFT)
    comm.Synchronize()
    figures = statistics.get()
    (send,) = [row for row in figures.calls if "Send_enqueue" in row.call]
    assert (send.count, send.bytes) == (1, 6)
    assert figures.buffers[send.route] > 0
    assert figures.traffic == {(RANK, RIGHT): 6}


def test_empty_arrays_and_scalars(comm):
    scalar, status = numpy.array(-1), MPI.Status()
    comm.Send(numpy.zeros((0, 3)), RIGHT)
    comm.Send(numpy.array(RANK), RIGHT)
    comm.Recv(numpy.zeros((0, 3)), LEFT, status=status)
    comm.Recv(scalar, LEFT)
    comm.Synchronize()
    assert (status.count, scalar) == (0, LEFT)


@pytest.mark.parametrize("with_statuses", [False, True])
def test_requests(device, comm, with_statuses):
    received = device.array([-1])
    statuses = [MPI.Status(), MPI.Status()] if with_statuses else None
    requests = [comm.Irecv(received, LEFT), comm.Isend(device.array([RANK]), RIGHT, 3)]
    assert all(requests)
    Request.Waitall(requests, statuses)
    assert not any(requests)
    comm.Synchronize()
    assert received.get() == LEFT
    assert not statuses or statuses[0].tag == 3


@pytest.mark.parametrize("index", [numpy.s_[:, 1], numpy.s_[::-1, 1:3], numpy.s_[1:]])
def test_views_are_sent_and_received_in_order(device, comm, index):
    grid = numpy.arange(12).reshape(3, 4)
    received, packed = device.array(0 * grid), numpy.zeros(grid[index].shape, int)
    for target in received[index], packed:
        comm.Send(device.array(grid + RANK)[index], RIGHT)
        comm.Recv(target, LEFT)
    comm.Synchronize()
    expected = 0 * grid
    expected[index] = grid[index] + LEFT
    assert received.get().tolist() == expected.tolist()
    assert packed.tolist() == expected[index].tolist()


def test_matched_requests(device, comm):
    sent, received = device.array([0, 0, 0]), device.array([0, 0, 0])
    view = received[1:]
    requests = [comm.Send_init(sent[::2], RIGHT), comm.Recv_init(view, LEFT)]
    Prequest.Matchall(requests)
    for step in range(3):
        sent.set([RANK, -1, step])
        Prequest.Startall(requests)
        Prequest.Waitall(requests)
        comm.Synchronize()
        assert received.get().tolist() == [0, LEFT, step]
    reference = weakref.ref(view)
    del view
    assert reference() is not None
    for request in requests:
        request.Free()
    assert reference() is None


@pytest.mark.parametrize("form", ["blocking", "request"])
def test_an_array_lives_until_the_stream_has_passed(device, comm, form):
    array = device.array([0])
    reference = weakref.ref(array)
    if form == "blocking":
        comm.Recv(array, LEFT)
    else:
        comm.Irecv(array, LEFT).Wait()
    del array
    comm.Progress()
    assert reference() is not None
    WORLD.Barrier()
    comm.comm.Send(numpy.array([1]), RIGHT)
    comm.Synchronize()
    assert reference() is None


def test_an_array_lives_until_its_wait_is_queued(device, comm):
    array = device.array([0])
    reference, request = weakref.ref(array), comm.Irecv(array, LEFT)
    del array
    comm.Synchronize()
    assert reference() is not None
    comm.Send(numpy.array([1]), RIGHT)
    request.Wait()
    comm.Synchronize()
    assert reference() is None


def test_later_calls_release_arrays(comm):
    references = []
    for _ in range(100):
        array = numpy.zeros(1)
        references.append(weakref.ref(array))
        comm.Send(array, RIGHT)
        comm.comm.Recv(numpy.zeros(1), LEFT)
    assert sum(reference() is not None for reference in references) < 50


def test_a_late_error_is_raised_once(device, comm):
    comm.Send(device.array([1, 2]), RIGHT)
    comm.Recv(device.array([0]), LEFT)
    with pytest.raises(MPI.Exception) as caught:
        comm.Synchronize()
    assert caught.value.error_class == MPI.ERR_TRUNCATE
    comm.Synchronize()


def test_an_error_has_the_text_of_the_layer(device, comm):
    request = comm.Send_init(device.array([1]), RIGHT)
    with pytest.raises(MPI.Exception, match="agate: MPIX_Startall_enqueue: .*[Mm]atch"):
        request.Start()
    request.Free()


def test_bad_arguments(comm):
    array = numpy.zeros(4)
    frozen = numpy.frombuffer(bytes(8))
    overlapping = numpy.lib.stride_tricks.as_strided(array, (2,), (0,))
    for error, text, call in [
        (
            ValueError,
            "bytes 0 to 40 of an array of 32",
            lambda: comm.Send([array, 5], 0),
        ),
        (ValueError, "negative", lambda: comm.Send([array, -1], 0)),
        (ValueError, "takes the form", lambda: comm.Send([array, 1, 2, 3], 0)),
        (ValueError, "outside the array", lambda: comm.Send([array, None, 5], 0)),
        (ValueError, "bytes 24 to 40", lambda: comm.Send([array, (2, 3)], 0)),
        (ValueError, "IN_PLACE", lambda: comm.Send(MPI.IN_PLACE, 0)),
        (BufferError, "not C-contiguous", lambda: comm.Send([array[::2], 2], 0)),
        (BufferError, "read-?only", lambda: comm.Recv(frozen, 0)),
        (BufferError, "overlap", lambda: comm.Recv(overlapping, 0)),
        (TypeError, "not NoneType", lambda: comm.Send(None, 0)),
        (TypeError, "MPI.Status", lambda: comm.Recv(array, 0, 0, [])),
        (OverflowError, "C int", lambda: comm.Send(array, 1 << 32)),
        (MPI.Exception, "(?i)rank", lambda: comm.Send(array, SIZE)),
        (TypeError, "from a StreamComm", lambda: Request.Waitall([MPI.Request()])),
        (TypeError, "a stream must be", lambda: StreamComm(WORLD, "stream")),
        (TypeError, "MPI.Comm", lambda: StreamComm(None, 0)),
        (ValueError, "kind", lambda: StreamComm(WORLD, 0, kind="queue")),
        (ValueError, "no device has", lambda: StreamComm(WORLD, 0, kind="hipStream_t")),
    ]:
        with pytest.raises(error, match=text):
            call()


def test_a_freed_communicator_takes_no_calls(comm):
    array = numpy.zeros(1)
    reference = weakref.ref(array)
    comm.Allreduce(MPI.IN_PLACE, array)
    del array
    comm.Free()
    assert reference() is None
    for call in comm.Barrier, comm.Synchronize, comm.Free:
        with pytest.raises(RuntimeError, match="has been freed"):
            call()
