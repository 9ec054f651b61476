# SPDX-License-Identifier: BSD-3-Clause
"""The calls of this rank, with their routes and times, as in agate-run's report."""

import ctypes
import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Call:
    """The calls of one MPI function that took one route, for one cause."""

    call: str
    route: str | None
    cause: str | None
    count: int
    bytes: int
    time_ns: int
    kernel_wait_ns: int
    rank_wait_ns: int


@dataclass(frozen=True)
class Statistics:
    """What a rank has counted. `calls` begins with the one that took longest."""

    elapsed_ns: int
    calls: list[Call]
    buffers: dict[str, int]
    """How many buffers took each route and each fallback."""
    traffic: dict[tuple[int, int], int]
    """Bytes by sender and receiver, for the transfers that this end counts."""


def start() -> None:
    """Count this rank's calls from now on. Under `agate-run --report` that is so already."""
    # This import starts MPI, and so CUDA, which must wait until agate_mpi.streams is imported.
    from . import _native

    _native.mpi("MPIX_Statistics_start")


def get() -> Statistics:
    """Return the figures so far. This raises MPI.Exception if nothing is being counted."""
    from . import _native

    text = ctypes.c_char_p()
    _native.mpi("MPIX_Statistics_get", ctypes.byref(text))
    try:
        figures = json.loads(text.value or b"")
    finally:
        _native.process.free(text)
    return Statistics(
        figures["elapsed_ns"],
        [Call(**row) for row in figures["calls"]],
        {row["route"]: row["buffers"] for row in figures["routes"]},
        {(row["from"], row["to"]): row["bytes"] for row in figures["traffic"]},
    )
