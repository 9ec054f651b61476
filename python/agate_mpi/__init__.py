# SPDX-License-Identifier: BSD-3-Clause
"""Makes mpi4py take GPU buffers. Import it before mpi4py.MPI.

Importing it loads Agate's MPI layer, and neither starts MPI nor touches a GPU.
agate_mpi.arrays gives arrays their MPI datatypes, agate_mpi.streams queues calls on a stream, and
agate_mpi.statistics counts calls.
"""

from . import _layer

_layer.load()
