# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Sourced by the tests of this folder. They run on stand-ins, whose GPUs are this test's alone.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/../mpi/common.sh"

report=$scratch/report

use_cuda_standin() {
    export LD_LIBRARY_PATH=$top_builddir/test/drivers/cuda/.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    export STANDIN_MACHINE=$$ STANDIN_TOUCH=1
}

exhaustive() {
    [[ ${AGATE_TEST_EXHAUSTIVE:-0} == 1 ]]
}

# run_suite MPI RANKS PROGRAM [NAME=VALUE]...: one of the programs in test/mpi.
run_suite() {
    echo "$*"
    launch "$1" "$2" env "${@:4}" "$agate_run" --report=ranks "$programs/$3-$1" >"$report" 2>&1 ||
        fail "$(cat "$report")"
}

# run_case CASE [NAME=VALUE]...: a case of the application, with no parameter set.
run_case() {
    echo "$*"
    CK_RUN_CASE=$1 launch "${built_mpis%% *}" 2 env -u AGATE_MCA_accelerator "${@:2}" \
        "$agate_run" --report=ranks "$top_builddir/test/gpus/application" >"$report" 2>&1 ||
        fail "$(cat "$report")"
    reject '^agate\[rank .\] +failed' "$report"
}
