# SPDX-License-Identifier: BSD-3-Clause
"""Broadcasts a device buffer by functions from the library's own handle, as MPI.jl does.

Usage: handle.py LIBMPI LIBAGATE CONSTANTS
CONSTANTS is a library that holds the handles `world` and `integer`, in a pointer's width.
"""

import ctypes
import sys

MPI, AGATE, CONSTANTS = (ctypes.CDLL(path) for path in sys.argv[1:])
WORLD, INT = (ctypes.c_void_p.in_dll(CONSTANTS, name) for name in ("world", "integer"))
SIZE = ctypes.c_size_t(4)

rank, device, buffer = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_void_p()
assert MPI.MPI_Init(None, None) == 0
assert MPI.MPI_Comm_rank(WORLD, ctypes.byref(rank)) == 0
value = ctypes.c_int(42 if rank.value == 0 else 0)
assert AGATE.agate_init() == 0
assert AGATE.agate_device_get(0, ctypes.byref(device)) == 0
assert AGATE.agate_mem_alloc(device, SIZE, ctypes.byref(buffer)) == 0
assert AGATE.agate_copy(buffer, ctypes.byref(value), SIZE) == 0
assert MPI.MPI_Bcast(buffer, 1, INT, 0, WORLD) == 0
assert AGATE.agate_copy(ctypes.byref(value), buffer, SIZE) == 0
sys.stdout.write(f"rank {rank.value} got {value.value}\n")
assert MPI.MPI_Finalize() == 0
