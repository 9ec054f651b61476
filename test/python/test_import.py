# SPDX-License-Identifier: BSD-3-Clause
"""Importing agate_mpi does what agate-run does."""

import importlib.util
import os
import shutil
import sys

import pytest
from jobs import HERE, launcher, passes, python, run

AGATE_RUN = shutil.which(
    "agate-run", path=os.path.dirname(sys.executable)
) or shutil.which("agate-run")
SIMULATOR = {"AGATE_MCA_accelerator": "sim"}
SUMS_ON_DEVICE = f"""
import sys
sys.path.insert(0, {str(HERE / "ranks")!r})
from mpi4py import MPI
from device import Device
array = Device().array([1.0, 2.0])
MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, array)
assert array.get().tolist() == [2.0, 4.0]
layers = {{line.split()[-1] for line in open("/proc/self/maps") if "libagate-mpi" in line}}
assert len(layers) == 1, layers
"""
SHOWS_VARIABLES = """
import os
for name, value in sorted(os.environ.items()):
    if name.lower() != "ld_preload":  # a command that names it is told of no GPU
        print(name, repr(value))
"""


@pytest.mark.parametrize(
    ("first", "prefix"),
    [
        ("import agate_mpi", []),
        ("import agate_mpi", [AGATE_RUN]),
        ("import mpi4py.MPI, agate_mpi", [AGATE_RUN]),
    ],
    ids=["alone", "under agate-run", "late under agate-run"],
)
def test_plain_mpi4py_takes_device_buffers(first, prefix):
    passes(python(first + SUMS_ON_DEVICE, before=[*launcher(2), *prefix], **SIMULATOR))


def test_a_late_import_is_an_error_that_the_program_survives():
    code = """
from mpi4py import MPI
try:
    import agate_mpi
except ImportError as error:
    MPI.COMM_WORLD.Barrier()
    print(error)
"""
    assert "import agate_mpi first" in passes(python(code, before=launcher(1)))


def test_the_import_is_silent_and_starts_nothing():
    code = """
import agate_mpi.arrays, agate_mpi.statistics, sys
assert "mpi4py.MPI" not in sys.modules
"""
    assert passes(python(code)) == ""


def test_it_sets_the_variables_that_agate_run_sets():
    imported = passes(python("import agate_mpi" + SHOWS_VARIABLES))
    assert imported == passes(python(SHOWS_VARIABLES, before=[AGATE_RUN]))


def test_it_takes_over_any_variable_but_the_preload(tmp_path):
    shutil.copytree(
        importlib.util.find_spec("agate_mpi").submodule_search_locations[0],
        tmp_path / "lib/python/site/agate_mpi",
    )
    wrapper = tmp_path / "bin/agate-run"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\nNEW_SETTING="a=b c" exec {AGATE_RUN} "$@"\n')
    wrapper.chmod(0o755)
    code = f"""
import os, sys
sys.path.insert(0, {str(tmp_path / "lib/python/site")!r})
import agate_mpi
print(os.environ["NEW_SETTING"], "LD_PRELOAD" in os.environ)
"""
    assert passes(python(code, LD_PRELOAD=None)) == "a=b c False\n"


def test_a_refusal_of_agate_run_is_the_error():
    is_open_mpi = "openmpi" in os.path.basename(
        passes(run(AGATE_RUN, "--dry-run", sys.executable))
    )
    other_launcher = "MPI_LOCALNRANKS" if is_open_mpi else "OMPI_COMM_WORLD_SIZE"
    job = python("import agate_mpi", **{other_launcher: "2"})
    assert "ImportError" in job.stdout
    assert "each rank would think it is alone" in job.stdout


def test_a_missing_mpi_library_is_named():
    job = python("import agate_mpi, mpi4py.MPI", MPI4PY_LIBMPI="/nonexistent")
    if "cannot load MPI library" in job.stdout:
        pytest.skip("agate-run took the only layer that was built")
    assert "ImportError" in job.stdout
    assert "found no MPI library for mpi4py" in job.stdout


def test_the_layer_goes_before_a_library_that_is_global_already():
    if "MPI4PY_LIBMPI" not in os.environ:
        pytest.skip("the library's path is not known")
    first = """
import ctypes, os
ctypes.CDLL(os.environ["MPI4PY_LIBMPI"], ctypes.RTLD_GLOBAL)
import agate_mpi
"""
    passes(python(first + SUMS_ON_DEVICE, before=launcher(2), **SIMULATOR))


@pytest.mark.parametrize(
    ("module", "given", "expected"),
    [("", None, "None"), (".streams", None, "EAGER"), (".streams", "LAZY", "LAZY")],
)
def test_only_streams_load_kernels_eagerly(module, given, expected):
    code = f"""
import mpi4py, os
mpi4py.rc.initialize = False
import agate_mpi{module}
print(os.environ.get("CUDA_MODULE_LOADING"))
"""
    assert passes(python(code, CUDA_MODULE_LOADING=given)).split() == [expected]


@pytest.mark.skipif("AGATE_TEST_STANDIN" not in os.environ, reason="no CUDA stand-in")
@pytest.mark.parametrize(
    ("first", "given", "warns"),
    [
        ("import agate_mpi.arrays", None, False),
        ("driver.cuInit(0)", None, True),
        ("driver.cuInit(0)", "LAZY", False),
    ],
)
def test_streams_warn_if_cuda_has_started(first, given, warns):
    code = f"""
import ctypes
driver = ctypes.CDLL("{os.environ["AGATE_TEST_STANDIN"]}/libcuda.so.1")
{first}
import agate_mpi.streams
"""
    variables = {"CUDA_MODULE_LOADING": given, "AGATE_MCA_accelerator": "cuda"}
    output = passes(python(code, before=launcher(1), **variables))
    assert ("after CUDA started" in output) == warns


def test_a_stream_needs_threads():
    code = """
import mpi4py
mpi4py.rc.threads = False
from agate_mpi.streams import StreamComm
from mpi4py import MPI
try:
    StreamComm(MPI.COMM_WORLD, 0)
except RuntimeError as error:
    print(error)
"""
    assert "mpi4py.rc.threads" in passes(python(code, before=launcher(1)))


def test_arrays_outlast_the_interpreter_if_their_calls_do():
    code = f"""
import os, sys, time
sys.path.insert(0, {str(HERE / "ranks")!r})
from agate_mpi.streams import StreamComm
from mpi4py import MPI
from device import Device
import numpy
device = Device()
comm = StreamComm(MPI.COMM_WORLD, **device.stream_arguments)
# NumPy's own capsules let go of nothing at exit, so a wrapper is watched.
class Watched:
    def __init__(self):
        array = numpy.zeros(8)
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__
    def __del__(self, write=os.write):
        write(1, b"freed")
if comm.rank == 0:
    comm.Recv(Watched(), 1, 0, MPI.Status())
else:
    time.sleep(0.3)
    comm.Send(numpy.ones(8), 0)
"""
    assert "freed" not in passes(python(code, before=launcher(2), **SIMULATOR))
