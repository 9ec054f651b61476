#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Windows on device memory: mapped, served by a thread within a node, and between pretend nodes.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/common.sh"

export SCRATCH=$scratch AGATE_MCA_accelerator_sim_max_delay_ms=1
report=$scratch/report

# run_case CASE RANKS [NAME=VALUE]...
run_case() {
    echo "$mpi: $*"
    launch "$mpi" "$2" env CK_RUN_CASE="$1" "${@:3}" "$agate_run" --report=ranks "$programs/behaviour-$mpi" \
        >"$report" 2>&1 || fail "$(cat "$report")"
}

# compare RANKS [NAME=VALUE]...
compare() {
    env AGATE_TEST_MPIS="$mpi" AGATE_TEST_SEED=$((${AGATE_TEST_SEED:-1} + ++compared)) \
        AGATE_TEST_STEPS="${AGATE_TEST_STEPS:-40}" "${@:2}" bash "$(dirname "$0")/differential.sh" "$1" windows
}

# Open MPI's osc/pt2pt makes no window under MPI_THREAD_MULTIPLE.
with_threads=("OMPI_MCA_osc=sm,ucx" OMPI_MCA_opal_common_ucx_tls=any OMPI_MCA_opal_common_ucx_devices=any)

compared=0
for mpi in "${mpis[@]}"; do
    run_case windows 2 WITHOUT_THREADS=1
    expect 'rank 1. +rma-peer ' "$report"
    run_case shared-windows 2
    run_case window-polled 2 WITHOUT_THREADS=1
    if [[ $mpi == openmpi ]]; then
        run_case windows 2 AGATE_MCA_mpi_node_size=1 "${with_threads[@]}"
    else # the layer asks for the threads
        run_case windows 2 AGATE_MCA_mpi_node_size=1 WITHOUT_THREADS=1 AGATE_MCA_mpi_window_threads=true
    fi
    expect 'rank 1. +rma-served ' "$report"
    run_case window-refused 2 AGATE_MCA_mpi_node_size=1 WITHOUT_THREADS=1
    compare 2
done

mpi=${mpis[0]}
run_case windows 2 AGATE_MCA_mpi_node_route=ring AGATE_MCA_mpi_device_limit=0 WITHOUT_THREADS=1
expect 'rank 1. +rma-served ' "$report"
compare 2 AGATE_MCA_mpi_node_size=1
if [[ $mpi == openmpi ]]; then # MPICH crawls when ranks share a core
    run_case windows 4 AGATE_MCA_mpi_node_size=2 "${with_threads[@]}"
    run_case shared-windows 3
    compare 4 AGATE_MCA_mpi_node_size=2
fi
