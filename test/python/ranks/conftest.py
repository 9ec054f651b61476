# SPDX-License-Identifier: BSD-3-Clause
"""Every rank of a job runs these files; see ../jobs.py. Their names hide them from a plain pytest."""

import os
import sys
import time

import pytest


@pytest.fixture(scope="session")
def device():
    from device import Device

    return Device()


@pytest.fixture
def comm(device):
    from agate_mpi.streams import StreamComm
    from mpi4py import MPI

    with StreamComm(MPI.COMM_WORLD, **device.stream_arguments) as made:
        yield made


@pytest.fixture
def released():
    """A driver reports the end of a graph from a thread of its own, and so not at once."""

    def wait(comm, reference):
        deadline = time.monotonic() + 10
        while reference() is not None and time.monotonic() < deadline:
            time.sleep(0.01)
            comm.Synchronize()
        return reference() is None

    return wait


def pytest_exception_interact(node, report):
    """The other ranks would wait for this one without end."""
    if node.path.parent.name == "ranks" and "mpi4py.MPI" in sys.modules:
        with node.config.pluginmanager.getplugin(
            "capturemanager"
        ).global_and_fixture_disabled():
            print(f"FAILED {node.nodeid}\n{report.longreprtext}", flush=True)
        os._exit(1)
