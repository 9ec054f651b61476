#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Threads send and receive at once, by every route. `make check-threads` runs this too.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/common.sh"

# run_case CASE [PARAMETER=VALUE]...
run_case() {
    echo "$mpi: $*"
    local parameters=("${@:2}")
    CK_RUN_CASE=$1 launch "$mpi" 2 env "${parameters[@]/#/AGATE_MCA_}" "$agate_run" \
        "$programs/$program-$mpi"
}

# The other libraries poll without yielding, and crawl with more threads than cores.
program=behaviour
if [[ ${AGATE_TEST_EXHAUSTIVE:-0} == 1 ]]; then
    for mpi in "${mpis[@]/openmpi/}"; do
        [[ -z $mpi ]] || run_case stress
    done
fi
mpi=openmpi
[[ " ${mpis[*]} " == *" $mpi "* ]] || skip "this needs Open MPI"

run_case stress
run_case stress mpi_node_route=peer accelerator_sim_time_sliced=1
run_case stress mpi_node_messages=5 mpi_ring_size=8k mpi_device_limit=64k
run_case stress mpi_node_size=1
[[ $AGATE_MCA_accelerator != sim ]] || run_case thread-order # which needs two devices
run_case window-threads
run_case window-threads mpi_node_route=ring
run_case window-threads mpi_node_size=1

# In other builds, behaviour.sh, collectives.sh and streams.sh have the rest.
[[ ${AGATE_SANITIZERS:-no} == thread ]] || exit 0
export AGATE_MCA_accelerator_sim_max_delay_ms=1
for case in threads node-held node coll-async coll-async-on-node coll-flagged coll-race; do
    run_case $case
done
for route in ring pool peer; do
    run_case coll-threads mpi_node_route=$route
done
run_case coll-threads mpi_node_size=1 mpi_node_first_size=0

program=streams
for case in threads semantics failures random early-free finalize collectives mismatch long-{first,early}; do
    run_case "$case"
done
run_case threads mpi_node_size=1
