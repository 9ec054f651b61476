# SPDX-License-Identifier: BSD-3-Clause
"""Runs the folder `ranks` on the simulator, and on the CUDA stand-in in AGATE_TEST_STANDIN."""

import os

import pytest
from jobs import run_on_ranks

FILES = "arrays.py", "messages.py", "collectives.py"


def test_on_the_simulator():
    ranks = int(os.environ.get("AGATE_TEST_RANKS", "2"))
    run_on_ranks(ranks, *FILES, AGATE_MCA_accelerator="sim")


@pytest.mark.skipif("AGATE_TEST_STANDIN" not in os.environ, reason="no CUDA stand-in")
def test_on_the_cuda_stand_in():
    folders = os.environ["AGATE_TEST_STANDIN"], os.environ.get("LD_LIBRARY_PATH")
    run_on_ranks(
        2,
        *FILES,
        "graphs.py",
        AGATE_MCA_accelerator="cuda",
        LD_LIBRARY_PATH=":".join(filter(None, folders)),
        STANDIN_MAX_DELAY_MS="1",
        STANDIN_CUDA_MPS="1",
    )
