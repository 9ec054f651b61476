# SPDX-License-Identifier: BSD-3-Clause
"""Prints which of the newer MPI functions mpi4py and ctypes find."""

import ctypes
from collections.abc import Callable

from mpi4py import MPI  # type: ignore[import-not-found, unused-ignore]

SELF = MPI.COMM_SELF
OUT, IN = bytearray(1), bytearray(1)
LARGE = 2**31

CALLS: dict[str, Callable[[], object]] = {
    "Allreduce": lambda: SELF.Allreduce(OUT, IN, MPI.BOR),
    "Allreduce_init": lambda: SELF.Allreduce_init(OUT, IN, MPI.BOR).Free(),
    "Isendrecv": lambda: SELF.Isendrecv(OUT, 0, recvbuf=IN, source=0).Wait(),
    "Request_get_status_all": lambda: MPI.Request.Get_status_all([MPI.REQUEST_NULL]),
    "Send_c": lambda: SELF.Send([OUT, LARGE, MPI.BYTE], MPI.PROC_NULL),
}

for name, call in CALLS.items():
    try:
        call()
        print(f"{name}: found")
    except (NotImplementedError, MPI.Exception) as error:
        print(f"{name}: {type(error).__name__}")

# Opened again, the library is in the global scope, as it is in a program that is linked to it.
ctypes.CDLL("libmpi.so.12", ctypes.RTLD_GLOBAL)
for name in CALLS:
    print(f"{name} by name: {hasattr(ctypes.CDLL(None), f'MPI_{name}')}")
