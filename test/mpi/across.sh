#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Pipelines and node-first collectives, between pretend nodes or those of the test cluster. The chunks
# are small, so that short data takes many.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/common.sh"

export SCRATCH=$scratch AGATE_MCA_accelerator_sim_max_delay_ms=1
export AGATE_MCA_mpi_pipeline_size=1 AGATE_MCA_mpi_pipeline_chunk_size=2k AGATE_MCA_mpi_node_first_size=0
report=$scratch/report

# nodes_of RANKS COMMAND...: on the cluster the nodes are what they are.
nodes_of() {
    if [[ -v AGATE_TEST_LAUNCHER ]]; then
        "${@:2}"
    else
        AGATE_MCA_mpi_node_size=$1 "${@:2}"
    fi
}

# run_case CASE RANKS RANKS-OF-A-NODE [NAME=VALUE]...
run_case() {
    echo "$mpi: $*"
    nodes_of "$3" launch "$mpi" "$2" env ${1:+"CK_RUN_CASE=$1"} "${@:4}" "$agate_run" --report=ranks \
        "${spy[@]}" "$programs/behaviour-$mpi" >"$report" 2>&1
}

must_pass() {
    run_case "$@" || fail "$(cat "$report")"
}

# compare RANKS RANKS-OF-A-NODE STEPS KIND [NAME=VALUE]...
compare() {
    nodes_of "$2" env AGATE_TEST_MPIS="$mpi" AGATE_TEST_SEED=$((${AGATE_TEST_SEED:-1} + ++compared)) \
        AGATE_TEST_STEPS="${AGATE_TEST_STEPS:-$3}" "${@:5}" bash "$(dirname "$0")/differential.sh" "$1" "$4"
}

spy=()
compared=0
wider=AGATE_MCA_mpi_pipeline_chunk_size=32k
only_messages=AGATE_MCA_mpi_node_first_size=256k # for cases in which ranks disagree on a size
for mpi in "${mpis[@]}"; do
    must_pass net-late 2 1 $wider WITHOUT_THREADS=1
    expect 'rank 0. +fallback-whole ' "$report"
    must_pass net-late 2 1 $wider
    must_pass net-overlap 2 1 WITHOUT_THREADS=1
    must_pass net-order 2 1 $wider
    expect 'rank 1. +pipelined +8 ' "$report"
    must_pass net-groups 2 1 $wider
    expect 'rank 0. +pipelined +4 ' "$report"
    must_pass '' 2 1 $wider $only_messages WITHOUT_THREADS=1
    must_pass net-rounds 2 1
    expect ' coll-pipelined ' "$report"
    compare 2 1 300 across
    compare 2 1 150 streams
done

# The rest does not depend on the library, and MPICH crawls when ranks share a core.
mpi=${mpis[0]}
must_pass '' 2 1 $wider $only_messages
if ! sanitized; then # which holds freed memory back
    must_pass net-memory 2 1 AGATE_MCA_mpi_pipeline_chunk_size=128k WITHOUT_THREADS=1
    reject ' staged ' "$report"
fi
for case in net-death net-coll-death; do
    ! run_case $case 2 1 $wider || fail "the job ran"
    reject '^delivered' "$report"
done

if [[ $mpi == openmpi ]]; then
    must_pass net-beside 2 1
    must_pass net-beside 4 2
    must_pass net-rounds 4 2
    expect ' coll-across ' "$report"
    must_pass net-rounds 5 3 WITHOUT_THREADS=1
    expect ' coll-across ' "$report"
    must_pass net-rounds 6 3 AGATE_MCA_mpi_coll_leaders=2 AGATE_MCA_mpi_device_limit=0
    compare 4 2 300 across AGATE_TEST_THREADS=1
    compare 5 2 200 across
fi

queued() {
    echo "$mpi: queued $*"
    nodes_of 1 launch "$mpi" 2 env AGATE_MCA_mpi_report_ranks=1 $wider "$@" "$programs/streams-$mpi" \
        >"$report" 2>&1 || fail "$(cat "$report")"
}
queued
expect ' pipelined ' "$report"
queued CK_RUN_CASE=random AGATE_MCA_mpi_pinned_limit=256k
expect ' pipelined ' "$report"
queued CK_RUN_CASE=far-ahead AGATE_MCA_mpi_pinned_limit=1m
reject 'fallback-' "$report"

compile "$mpi" -D_GNU_SOURCE -shared -fPIC "$top_srcdir/test/mpi/spy.c" -o "$scratch/spy.so"
spy=("${after_layer[@]}" "$scratch/spy.so")
must_pass net-agreement 2 1 AGATE_MCA_mpi_pipeline_chunk_size=2m
