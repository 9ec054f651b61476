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
    CK_RUN_CASE=$1 launch "$mpi" 2 "$agate_run" --report=ranks "$program" >"$scratch/out" 2>&1 ||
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
        program=$programs/behaviour-$mpi run_case fork
        run_case capture
        run_case per-thread
        run_case host-receiver
        expect ' fallback-unmapped ' "$scratch/out" # on the sender, unless its send was over
        run_case sender-reset
        expect 'rank 1. +node-pool +1 ' "$scratch/out"
    fi
done

! sanitized || exit 0 # the sanitizer's run-time library would have to be preloaded into printenv
step=(SLURM_STEP_TASKS_PER_NODE='2,16(x2),12,17(x3)')

# queues_with NAME=VALUE...: how many hardware queues a process with the layer would ask for.
queues_with() {
    env -u CUDA_DEVICE_MAX_CONNECTIONS CUDA_MPS_PIPE_DIRECTORY="$scratch" "$@" \
        "$agate_run" --mpi="${mpis[0]}" printenv CUDA_DEVICE_MAX_CONNECTIONS || echo default
}
[[ $(queues_with "${step[@]}" SLURM_NODEID=0) == default ]] || fail "queues were asked for without MPS"
touch "$scratch/control"
found=$(
    queues_with "${step[@]}" SLURM_NODEID=0 CUDA_DEVICE_MAX_CONNECTIONS=1
    for node in 0 2 3 4 7; do
        queues_with "${step[@]}" SLURM_NODEID=$node
    done
)
[[ ${found//$'\n'/ } == "1 4 3 4 default default" ]] || fail "under MPS the queues were: $found"
