# SPDX-License-Identifier: BSD-3-Clause
"""The interface on an NVIDIA GPU: by itself, and with CuPy and PyTorch."""

import importlib.util
import os
import sys

import pytest
from jobs import HERE, launcher, passes, run, run_on_ranks

pytestmark = pytest.mark.skipif(not os.path.exists("/dev/nvidiactl"), reason="no GPU")


def require(library):
    if not importlib.util.find_spec(library):
        pytest.skip(f"{library} is not installed")


@pytest.mark.parametrize("name", ["arrays", "messages", "collectives", "graphs"])
def test_with_the_driver_alone(name):
    run_on_ranks(2, f"{name}.py", AGATE_MCA_accelerator="cuda")


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_with(library):
    require(library)
    run_on_ranks(2, f"with_{library}.py", AGATE_MCA_accelerator=None)


@pytest.mark.parametrize("name", ["cupy_stream", "torch_graph"])
def test_example(name):
    require(name.partition("_")[0])
    example = HERE / f"../../contrib/examples/{name}.py"
    job = run(*launcher(2), sys.executable, example, AGATE_MCA_accelerator=None)
    assert passes(job).count(": OK") == 2
