# SPDX-License-Identifier: BSD-3-Clause
"""MPI calls that are queued on a GPU stream, or captured into its graph: <agate/mpix.h>.

Import this before CUDA starts. It sets CUDA_MODULE_LOADING=EAGER, unless that variable is set.
"""

import ctypes
import os
import warnings


def _cuda_has_started() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0)


if "CUDA_MODULE_LOADING" not in os.environ and _cuda_has_started():
    warnings.warn(
        "agate_mpi.streams was imported after CUDA started, so a kernel's first launch may "
        "deadlock with a queued call; import it before mpi4py.MPI and before any use of the "
        "GPU, or set CUDA_MODULE_LOADING=EAGER",
        stacklevel=2,
    )

# A kernel that is loaded at its first launch waits for every stream, even one that waits for a
# message. This comes before mpi4py.MPI is imported, since MPI_Init may start CUDA.
os.environ.setdefault("CUDA_MODULE_LOADING", "EAGER")

from ._buffers import Buffer  # noqa: E402
from ._comm import StreamComm  # noqa: E402
from ._requests import Prequest, Request  # noqa: E402

__all__ = ["Buffer", "Prequest", "Request", "StreamComm"]
