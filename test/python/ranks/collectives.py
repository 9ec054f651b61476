# SPDX-License-Identifier: BSD-3-Clause
"""Each queued collective on the device gives what mpi4py's gives on the host."""

import weakref

import numpy
import pytest
from agate_mpi.streams import Prequest, StreamComm
from device import BFLOAT16, to_bfloat16
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
RANK, SIZE = WORLD.rank, WORLD.size
ROOT, IN_PLACE, INT = SIZE - 1, MPI.IN_PLACE, MPI.INT64_T
LENGTH = 12 * SIZE
COUNTS = [rank + 1 for rank in range(SIZE)]
PLACES = [5 * rank for rank in range(SIZE)][::-1]
OWN = [RANK + 1] * SIZE
BYTES = [8 * place for place in PLACES]


def at_root(if_root, otherwise=None):
    return if_root if RANK == ROOT else otherwise


# The arguments of each call, given its two arrays.
CASES = [
    ("Barrier", lambda s, r: ()),
    ("Bcast", lambda s, r: (s, ROOT)),
    ("Bcast", lambda s, r: ([s, None, INT], ROOT)),
    ("Bcast", lambda s, r: ([s, (2, 3)], ROOT)),
    ("Bcast", lambda s, r: ([s, None, 3, "i"], ROOT)),
    ("Gather", lambda s, r: (s[:12], at_root(r), ROOT)),
    ("Gather", lambda s, r: (at_root(IN_PLACE, s[:12]), r, ROOT)),
    ("Gatherv", lambda s, r: (s[: RANK + 1], at_root([r, COUNTS]), ROOT)),
    ("Gatherv", lambda s, r: (s[: RANK + 1], [r, (COUNTS, PLACES)], ROOT)),
    ("Scatter", lambda s, r: (at_root(s), r[:12], ROOT)),
    ("Scatter", lambda s, r: (s, at_root(IN_PLACE, r[:12]), ROOT)),
    ("Scatterv", lambda s, r: ([s, COUNTS, PLACES, INT], r[: RANK + 1], ROOT)),
    ("Allgather", lambda s, r: (s[:12], r)),
    ("Allgather", lambda s, r: (IN_PLACE, s)),
    ("Allgather", lambda s, r: ([s, 2, INT], [r, 2, INT])),
    ("Allgatherv", lambda s, r: (s[: RANK + 1], [r, COUNTS])),
    ("Allgatherv", lambda s, r: (s[:12], r)),
    ("Allgatherv", lambda s, r: (s[:2], [r, numpy.int64(2)])),
    ("Allgatherv", lambda s, r: (s[:2], [r, (2, 3)])),
    ("Allgatherv", lambda s, r: (s[: 2 if RANK else 3], r[: 2 * SIZE + 1])),
    ("Alltoall", lambda s, r: (s, r)),
    ("Alltoall", lambda s, r: ([s, (2, 1)], [r, 2, 3, INT])),
    ("Alltoall", lambda s, r: (IN_PLACE, s)),
    ("Alltoallv", lambda s, r: ([s, OWN], [r, COUNTS, PLACES, INT])),
    ("Alltoallv", lambda s, r: (IN_PLACE, [s, 2])),
    (
        "Alltoallw",
        lambda s, r: (
            [s, OWN, BYTES, [INT] * SIZE],
            [r, (COUNTS, BYTES), [INT] * SIZE],
        ),
    ),
    ("Reduce", lambda s, r: (s, at_root(r), MPI.MAX, ROOT)),
    ("Reduce", lambda s, r: (at_root(IN_PLACE, s), at_root(s), MPI.SUM, ROOT)),
    ("Allreduce", lambda s, r: (s, r, MPI.PROD)),
    ("Allreduce", lambda s, r: (IN_PLACE, s)),
    ("Scan", lambda s, r: (s, r)),
    ("Exscan", lambda s, r: (s, r)),
    ("Reduce_scatter_block", lambda s, r: (s, r[:12])),
    ("Reduce_scatter", lambda s, r: (s[: sum(COUNTS)], r[: RANK + 1], COUNTS)),
]
# On a ring with one more edge, so that some ranks have more targets than sources.
EDGES = [(rank, (rank + 1) % SIZE) for rank in range(SIZE)] + [(0, ROOT)] * (SIZE > 2)
SOURCES = [source for source, target in EDGES if target == RANK]
TARGETS = [target for source, target in EDGES if source == RANK]
INS, OUTS = len(SOURCES), len(TARGETS)
NEIGHBOUR_CASES = [
    ("Neighbor_allgather", lambda s, r: (s[:3], r[: 3 * INS])),
    ("Neighbor_allgatherv", lambda s, r: (s[:3], [r, [3] * INS, [9, 2][:INS], INT])),
    ("Neighbor_alltoall", lambda s, r: (s[: 3 * OUTS], r[: 3 * INS])),
    (
        "Neighbor_alltoallv",
        lambda s, r: ([s, OWN[:OUTS]], [r, [x + 1 for x in SOURCES]]),
    ),
    (
        "Neighbor_alltoallw",
        lambda s, r: (
            [s, [2] * OUTS, BYTES[:OUTS], [INT] * OUTS],
            [r, [2] * INS, [48, 16][:INS], [INT] * INS],
        ),
    ),
]


def compare(device, parent, cases):
    with StreamComm(parent, **device.stream_arguments) as comm:
        for index, (name, arguments) in enumerate(cases):
            on_host = numpy.arange(LENGTH) + 100 * RANK + 1, numpy.full(LENGTH, -1)
            on_device = [device.array(array) for array in on_host]
            getattr(parent, name)(*arguments(*on_host))
            getattr(comm, name)(*arguments(*on_device))
            comm.Synchronize()
            if (name, RANK) != ("Exscan", 0):
                results = [array.get().tolist() for array in on_device]
                assert results == [array.tolist() for array in on_host], (index, name)


def test_within_a_group(device):
    compare(device, WORLD, CASES)


def test_among_neighbours(device):
    graph = WORLD.Create_dist_graph_adjacent(SOURCES, TARGETS)
    compare(device, graph, NEIGHBOUR_CASES)
    graph.Free()


def test_between_groups(device):
    half = WORLD.Split(min(RANK, 1))
    both = half.Create_intercomm(0, WORLD, 0 if RANK else 1)
    root, peers = 0 if RANK else MPI.ROOT, both.remote_size
    cases = [
        ("Bcast", lambda s, r: (s, root)),
        (
            "Gather",
            lambda s, r: (s[:2], None, root) if RANK else (None, r[: 2 * peers], root),
        ),
        (
            "Reduce",
            lambda s, r: (s, None, MPI.SUM, root) if RANK else (None, r, MPI.SUM, root),
        ),
        ("Allgather", lambda s, r: (s[:2], r[: 2 * peers])),
    ]
    compare(device, both, cases)
    both.Free()
    half.Free()


def test_reduce_scatter_in_place(device, comm):
    blocks, pieces = device.array(range(2 * SIZE)), device.array(range(sum(COUNTS)))
    comm.Reduce_scatter_block(IN_PLACE, blocks)
    comm.Reduce_scatter(IN_PLACE, pieces, COUNTS)
    comm.Synchronize()
    assert blocks.get()[:2].tolist() == [2 * RANK * SIZE, (2 * RANK + 1) * SIZE]
    assert pieces.get()[0] == sum(COUNTS[:RANK]) * SIZE


def test_16_bit_floats(device, comm):
    half = device.array([1.5, -4], "float16")
    brain = device.array(to_bfloat16([1.5, -4]), code=BFLOAT16)
    comm.Allreduce(IN_PLACE, half)
    comm.Allreduce(IN_PLACE, brain)
    comm.Synchronize()
    assert half.get().tolist() == [1.5 * SIZE, -4 * SIZE]
    assert (brain.get() == to_bfloat16([1.5 * SIZE, -4 * SIZE])).all()


def test_a_strided_broadcast(device, comm):
    array = device.array([RANK] * 4)
    comm.Bcast(array[::2], ROOT)
    comm.Synchronize()
    assert array.get().tolist() == [ROOT, RANK] * 2


def test_persistent_collectives_keep_their_arrays(device, comm):
    array, gathered = device.array([1], "float16"), device.array([0] * SIZE, "float16")
    try:
        total = comm.Allreduce_init(IN_PLACE, array)
    except NotImplementedError:
        pytest.skip("the MPI library has no persistent collectives")
    gather = comm.Allgatherv_init(
        device.array([RANK], "float16"), recvbuf=[gathered, [1] * SIZE]
    )
    reference = weakref.ref(array)
    del array
    for _ in range(3):
        Prequest.Startall([total, gather])
        Prequest.Waitall([total, gather])
    comm.Synchronize()
    assert reference().get() == SIZE**3
    assert gathered.get().tolist() == list(range(SIZE))
    total.Free()
    gather.Free()
    assert reference() is None


def test_a_persistent_collective_takes_a_type_code(comm):
    array = numpy.ones(2)
    try:
        request = comm.Allreduce_init(IN_PLACE, [array, 1, "d"])
    except NotImplementedError:
        pytest.skip("the MPI library has no persistent collectives")
    request.Start()
    request.Wait()
    comm.Synchronize()
    request.Free()
    assert array.tolist() == [SIZE, 1]


def test_bad_arguments(comm):
    array = numpy.zeros(2 * SIZE + 1)
    for error, text, call in [
        (ValueError, "does not divide", lambda: comm.Alltoall(array, array.copy())),
        (
            ValueError,
            "differ in their datatype",
            lambda: comm.Allreduce(array, array.astype("i8")),
        ),
        (ValueError, "output takes 1", lambda: comm.Allreduce(array, array[:1])),
        (
            ValueError,
            f"needs {SIZE} counts",
            lambda: comm.Allgatherv(array, [array, [1]]),
        ),
        (
            ValueError,
            "reaches bytes -8",
            lambda: comm.Allgatherv(array, [array, 1, [-1] * SIZE]),
        ),
        (ValueError, "list of .* datatypes", lambda: comm.Alltoallw(array, array)),
        (
            ValueError,
            "do not fit",
            lambda: comm.Reduce_scatter(array, array, [9] * SIZE),
        ),
        (ValueError, "only the root", lambda: comm.Reduce(IN_PLACE, array, root=SIZE)),
        (ValueError, "topology", lambda: comm.Neighbor_allgather(array, array)),
        (BufferError, "not C-contiguous", lambda: comm.Allreduce(IN_PLACE, array[::2])),
        (TypeError, "MPI.Op", lambda: comm.Allreduce(IN_PLACE, array, "sum")),
    ]:
        with pytest.raises(error, match=text):
            call()
