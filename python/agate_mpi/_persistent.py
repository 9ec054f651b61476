# SPDX-License-Identifier: BSD-3-Clause
"""The persistent collectives of a StreamComm. mpi4py makes them, and the stream starts them."""

from collections.abc import Callable
from typing import Any

from mpi4py import MPI

from ._buffers import for_mpi4py
from ._requests import Prequest
from ._stream import Stream


def _method(name: str) -> Callable[..., Prequest]:
    def make(
        self: "PersistentCollectives", *arguments: Any, **options: Any
    ) -> Prequest:
        arguments = *map(for_mpi4py, arguments[:2]), *arguments[2:]
        for key in options.keys() & {"buf", "sendbuf", "recvbuf"}:
            options[key] = for_mpi4py(options[key])
        request = getattr(self.comm, name)(*arguments, **options)
        # The request of a reduction does not hold its buffers.
        return Prequest(self._stream, request, (request, arguments, options))

    make.__name__ = name
    make.__doc__ = (
        f"Make a persistent collective, with the arguments of mpi4py's {name}."
    )
    return make


class PersistentCollectives:
    """Each runs beside the stream's later work until its wait. They need a library of MPI 4."""

    comm: MPI.Comm
    _stream: Stream

    Barrier_init = _method("Barrier_init")
    Bcast_init = _method("Bcast_init")
    Gather_init = _method("Gather_init")
    Gatherv_init = _method("Gatherv_init")
    Scatter_init = _method("Scatter_init")
    Scatterv_init = _method("Scatterv_init")
    Allgather_init = _method("Allgather_init")
    Allgatherv_init = _method("Allgatherv_init")
    Alltoall_init = _method("Alltoall_init")
    Alltoallv_init = _method("Alltoallv_init")
    Alltoallw_init = _method("Alltoallw_init")
    Neighbor_allgather_init = _method("Neighbor_allgather_init")
    Neighbor_allgatherv_init = _method("Neighbor_allgatherv_init")
    Neighbor_alltoall_init = _method("Neighbor_alltoall_init")
    Neighbor_alltoallv_init = _method("Neighbor_alltoallv_init")
    Neighbor_alltoallw_init = _method("Neighbor_alltoallw_init")
    Reduce_init = _method("Reduce_init")
    Allreduce_init = _method("Allreduce_init")
    Scan_init = _method("Scan_init")
    Exscan_init = _method("Exscan_init")
    Reduce_scatter_block_init = _method("Reduce_scatter_block_init")
    Reduce_scatter_init = _method("Reduce_scatter_init")
