# SPDX-License-Identifier: BSD-3-Clause
"""MPI calls that are queued on a GPU stream, or captured into its graph: <agate/mpix.h>.

Import this before CUDA starts. It sets CUDA_MODULE_LOADING=EAGER, unless that variable is set.
"""

import os

# A kernel that is loaded at its first launch waits for every stream, even one that waits for a
# message. This comes before mpi4py.MPI is imported, since MPI_Init may start CUDA.
os.environ.setdefault("CUDA_MODULE_LOADING", "EAGER")

from ._buffers import Buffer  # noqa: E402
from ._comm import StreamComm  # noqa: E402
from ._requests import Prequest, Request  # noqa: E402

__all__ = ["Buffer", "Prequest", "Request", "StreamComm"]
