#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Fails each call to the driver, and each acquisition of a host resource, in turn; see faults/.
# By default a sample, on the first library. The whole takes about an hour, and its arguments may
# name the parts to run.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=test/mpi/faults/one_run.sh
. "$(dirname "$0")/faults/one_run.sh"

[[ $AGATE_MCA_accelerator == sim ]] || skip "only a simulated driver can be made to fail"
export SCRATCH=$scratch AGATE_MCA_accelerator_sim_max_delay_ms=1
# A rank that has run out of descriptors cannot answer another that wants to map its memory.
export AGATE_MCA_rcache_timeout_ms=100

job() {
    launch "$mpi" 2 "$programs/faults-$mpi" "$@"
}

# sweep RANKS "SCENARIO..." "ROUTE..." [NAME=VALUE]...: the runs must take those routes.
sweep() {
    local scenarios route
    read -ra scenarios <<<"$2"
    echo "$mpi: ${2:-all} ${*:4}"
    launch "$mpi" "$1" env AGATE_MCA_mpi_report_ranks=1 "${@:4}" "$programs/faults-$mpi" \
        "${scenarios[@]}" >"$scratch/out" 2>&1 || fail "$(cat "$scratch/out")"
    grep ' faults, ' "$scratch/out"
    for route in $3; do
        expect " $route " "$scratch/out"
    done
}

messages="message burst exchange"
across=(AGATE_MCA_mpi_node_first_size=0 AGATE_MCA_mpi_pipeline_size=2k AGATE_MCA_mpi_pipeline_chunk_size=64k)

# In two jobs, since nothing is mapped for a long while after a mapping has failed.
sweep_mappings() {
    sweep 2 "$messages" node-peer AGATE_MCA_mpi_node_route=peer "$@"
    sweep 2 collective coll-peer AGATE_MCA_mpi_node_route=peer "$@"
}

sweep_routes() {
    sweep 2 "" "node-ring node-pool coll-ring stream-helper"
    sweep 2 stream:0 stream-node AGATE_TEST_SAMPLE=1
    sweep 2 stream:2 stream-device AGATE_TEST_SAMPLE=1
    sweep 2 stream:4 stream-coll AGATE_TEST_SAMPLE=1
    sweep_mappings AGATE_MCA_accelerator_sim_time_sliced=1 WITHOUT_THREADS=1
    sweep 2 "$messages collective stream device-window" "staged pipelined coll-pipelined rma-served" \
        "${across[@]}" AGATE_MCA_mpi_node_size=1
}

sweep_fallbacks() {
    sweep_mappings
    sweep 2 "$messages collective" "node-pool coll-pool" AGATE_MCA_mpi_node_route=pool
    sweep 2 "$messages" node-ring AGATE_MCA_mpi_node_route=ring AGATE_MCA_mpi_ring_size=32k \
        WITHOUT_THREADS=1
    sweep 2 "" "fallback-limit fallback-stream-blocking" AGATE_MCA_mpi_node_route=off \
        AGATE_MCA_mpi_pinned_limit=0
    sweep 2 stream stream-node AGATE_MCA_accelerator_sim_time_sliced=1
    sweep 2 "stream pack" stream-helper AGATE_MCA_accelerator_base_kernels=0
    local standin=$top_builddir/test/drivers/cuda/.libs
    if [[ -e $standin/libcuda.so.1 ]]; then
        local cuda=(AGATE_MCA_accelerator=cuda
            "LD_LIBRARY_PATH=$standin${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}")
        sweep 2 "" node-pool "${cuda[@]}"
        # Again, in a job in which no earlier fault has left the driver unable to pin.
        sweep 2 stream stream-node "${cuda[@]}"
    fi
}

first_uses() {
    may_end=1 each_run init message:0 collective:0
    each_run finalize message:0 collective:0 stream:0
    AGATE_MCA_mpi_node_route=peer each_run message:1
    AGATE_MCA_mpi_node_route=pool each_run collective:0
    each_run stream:0
    FATAL=1 may_end=1 each_run collective:16
}

more_first_uses() {
    AGATE_MCA_mpi_node_route=pool each_run message:7
    AGATE_MCA_mpi_node_route=ring each_run message:5
    AGATE_MCA_mpi_node_first_size=0 AGATE_MCA_mpi_node_size=1 each_run collective:0
    each_run stream:2
    FATAL=1 may_end=1 each_run message:0
    FATAL=1 may_end=1 each_run stream:1
    FATAL=1 may_end=1 each_run window:1
}

sweep_three_ranks() {
    sweep 3 "collective stream" "coll-across coll-peer" "${across[@]}" AGATE_MCA_mpi_node_size=2 \
        AGATE_MCA_mpi_node_route=peer
}

sweep_other_libraries() {
    local mpi
    for mpi in "${mpis[@]:1}"; do
        sweep_routes
    done
}

# MPICH's file calls come back into the layer.
sweep_files_of_other_libraries() {
    local mpi
    for mpi in "${mpis[@]:1}"; do
        sweep 2 file:0 staged AGATE_TEST_SAMPLE=1
    done
}

mpi=${mpis[0]}
parts=(sweep_routes first_uses sweep_files_of_other_libraries)
if [[ ${AGATE_TEST_EXHAUSTIVE:-0} == 1 ]]; then
    export AGATE_TEST_TIMEOUT=${AGATE_TEST_TIMEOUT:-3600}
    parts+=(sweep_fallbacks sweep_three_ranks more_first_uses sweep_other_libraries)
elif sanitized; then
    export AGATE_TEST_SAMPLE=48
else
    export AGATE_TEST_SAMPLE=16
fi
for part in "${@:-${parts[@]}}"; do
    "$part"
done
