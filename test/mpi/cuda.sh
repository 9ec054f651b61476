#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The layer under a program that drives CUDA itself. This runs over the stand-in driver, or with
# AGATE_TEST_COMPONENT=cuda over whichever driver the environment has.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/common.sh"

if [[ $AGATE_MCA_accelerator != cuda ]]; then
    standin=$top_builddir/test/drivers/cuda/.libs
    export LD_LIBRARY_PATH=$standin${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    chosen=${mpis[0]}
    [[ ${AGATE_TEST_EXHAUSTIVE:-0} != 1 ]] || chosen=${mpis[*]}
    for test in differential behaviour; do
        AGATE_TEST_COMPONENT=cuda AGATE_TEST_MPIS=$chosen AGATE_TEST_STEPS=150 \
            bash "$(dirname "$0")/$test.sh"
    done
fi

# A component that is asked for by name starts its driver at once.
unset AGATE_MCA_accelerator

# run_case CASE
run_case() {
    echo "$mpi: $1"
    CK_RUN_CASE=$1 launch "$mpi" 2 "$agate_run" --report "$program" >"$scratch/out" 2>&1 ||
        fail "$(cat "$scratch/out")"
}

for mpi in "${mpis[@]}"; do
    program=$programs/lifecycle-$mpi
    for case in mpi-first reset finalize last-callback; do
        run_case $case
        expect ' node-ring ' "$scratch/out"
        reject ' (fallback-|failed)' <(grep -v ' fallback-map-' "$scratch/out")
    done
    if grep -q a_session_needs_no_mpi_init "$program"; then
        run_case session-in-world
        run_case session
        expect ' node-ring ' "$scratch/out"
    fi
    if [[ $mpi == "${mpis[0]}" ]]; then
        run_case capture
        run_case per-thread
        run_case host-receiver
        expect ' fallback-unmapped ' "$scratch/out" # on the sender, unless its send was over
        run_case sender-reset
        expect 'rank 1. +node-pool +1 ' "$scratch/out"
    fi
done
