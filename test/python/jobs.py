# SPDX-License-Identifier: BSD-3-Clause
"""Starts MPI jobs of this interpreter. AGATE_TEST_MPIEXEC names the launcher of mpi4py's MPI."""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
SECONDS = int(os.environ.get("AGATE_TEST_TIMEOUT", "200"))


def run(*command, **variables):
    """A variable that is None is unset."""
    environment = {
        k: v for k, v in {**os.environ, **variables}.items() if v is not None
    }
    return subprocess.run(
        ["timeout", "-k", "5", str(SECONDS), *map(str, command)],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )


def python(code, *, before=(), **variables):
    return run(*before, sys.executable, "-c", code, **variables)


def launcher(ranks):
    return os.environ.get("AGATE_TEST_MPIEXEC", "mpiexec"), "-n", ranks


def passes(job):
    assert job.returncode == 0, job.stdout
    return job.stdout


def run_on_ranks(ranks, *files, **variables):
    """Has each rank run pytest on these files of the folder `ranks`."""
    options = "-q", "--color=no", "-p", "no:cacheprovider", "-Werror::RuntimeWarning"
    paths = [HERE / "ranks" / name for name in files]
    job = run(
        *launcher(ranks), sys.executable, "-m", "pytest", *options, *paths, **variables
    )
    output = passes(job)
    print(output)
    assert output.count(" passed") == ranks, output
