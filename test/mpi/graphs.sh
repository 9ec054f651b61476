#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# MPI in CUDA graphs, over the stand-in driver, or with AGATE_TEST_COMPONENT=cuda over whichever
# driver the environment has. AGATE_TEST_SEEDS is how many random programs and schedules to run, and
# AGATE_TEST_REPLAYS the length of the soak.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=test/mpi/streams/run.sh
. "$(dirname "$0")/streams/run.sh"

sharing=(STANDIN_CUDA_MPS=1)
if [[ $AGATE_MCA_accelerator != cuda ]]; then
    standin=$top_builddir/test/drivers/cuda/.libs
    export LD_LIBRARY_PATH=$standin${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} AGATE_MCA_accelerator=cuda
    export STANDIN_MAX_DELAY_MS=1
    sharing+=(STANDIN_CUDA_MPS=0)
fi
routes=("${sharing[@]}" AGATE_MCA_mpi_node_size=1)

mpi=${mpis[0]}
for route in "${routes[@]}"; do
    for case in cuda graph-pairs graph-early-free graph-no-wait graph-finalize graph-soak; do
        run "$mpi" CK_RUN_CASE=$case "$route"
    done
    survive "$mpi" CK_RUN_CASE=graph-dead-peer "${route/AGATE_MCA_mpi_node_size=1/AGATE_MCA_mpi_device_limit=0}"
done

seeds=12
! sanitized || seeds=4
for ((seed = 1; seed <= ${AGATE_TEST_SEEDS:-$seeds}; seed++)); do
    mpi=${mpis[seed % ${#mpis[@]}]}
    route=${routes[seed % ${#routes[@]}]}
    count=$((2 + seed % 4 / 2))
    ((seed % 12 != 0)) || count=4 route=AGATE_MCA_mpi_node_size=2
    [[ $mpi == openmpi ]] || count=2 # MPICH polls without yielding
    ranks=$count run "$mpi" CK_RUN_CASE=graphs "$route" "AGATE_TEST_SEED=$seed" "STANDIN_SEED=$seed"
    reject 'fallback-stream-blocking|no call was left' "$scratch/out"
    [[ $route != STANDIN* ]] || expect ' stream-coll ' "$scratch/out"
done
