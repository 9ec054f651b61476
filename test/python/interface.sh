#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# agate_mpi from the source tree, over each MPI. With a GPU, that and CuPy and PyTorch are used too.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/../mpi/common.sh"
# shellcheck source=test/python/common.sh
. "$(dirname "$0")/common.sh"

export PYTHONPATH=$top_srcdir/python PATH=${agate_run%/*}:$PATH
! has_kernels cuda || export AGATE_TEST_STANDIN=$top_builddir/test/drivers/cuda/.libs
for mpi in "${mpis[@]}"; do
    # mpi4py's wheels have no module for the standard ABI.
    [[ $mpi != abi ]] || continue
    use_system_mpi "$mpi"
    # MPICH polls without yielding.
    export AGATE_TEST_RANKS=2
    [[ $mpi != openmpi ]] || AGATE_TEST_RANKS=3
    run_pytest "$AGATE_TEST_PYTEST/bin/python" .
done
