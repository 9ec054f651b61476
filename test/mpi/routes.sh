#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The parameters steer the routes, and the report says which ran.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/common.sh"

# node.sh has the node-local route.
export AGATE_MCA_mpi_node_route=off
report=$scratch/report
apart=AGATE_MCA_mpi_node_size=1

# run_case CASE [VARIABLE=VALUE]...
run_case() {
    echo "$mpi: $*"
    CK_RUN_CASE=$1 launch "$mpi" 2 env "${@:2}" "$agate_run" --report=ranks "$programs/behaviour-$mpi" \
        >"$report" 2>&1 || fail "$(cat "$report")"
}

# expect_route NAME BUFFERS BYTES
expect_route() {
    expect "^agate\[rank 1\] +$1 +$2 +$3 " "$report"
}

for mpi in "${mpis[@]}"; do
    run_case flood AGATE_MCA_mpi_pinned_limit=1m
    expect_route staged 128 8388608
    expect_route fallback-limit 112 7340032
    expect 'pinned-peak 1048576 of at most 1048576 bytes' "$report"

    run_case sizes AGATE_MCA_mpi_pinned_limit=1m
    reject fallback- "$report"

    run_case epoch AGATE_MCA_mpi_pinned_limit=1m
    reject fallback- "$report"

    if [[ $mpi != openmpi ]]; then
        run_case late
        reject 'pending [0-9]+ references' "$report" # MPICH 5 says so at finalize
    fi

    run_case asserted
    expect_route host 1 8
    expect 'pinned-peak 0 ' "$report"

    run_case direct AGATE_MCA_mpi_direct=true
    reject ' direct ' "$report"

    run_case direct AGATE_MCA_mpi_direct=false $apart
    reject ' direct ' "$report"

    run_case direct AGATE_MCA_mpi_direct=true AGATE_MCA_mpi_device_limit=0 $apart
    expect_route direct 2 800
    expect_route fallback-direct-pool 2 40
    expect_route staged-packed 2 40

    run_case ordered AGATE_MCA_mpi_direct=true $apart
    expect_route direct 8 3200

    if [[ $AGATE_MCA_accelerator == sim ]]; then
        run_case direct $apart # no library says that it knows sim
        reject ' direct ' "$report"

        # The first registration is libagate's own.
        run_case sizes AGATE_MCA_accelerator_sim_fail=host_register:2
        expect_route fallback-unpinned 1 4

        if ! sanitized; then # which moves the heap and the stack
            run_case plain AGATE_MCA_accelerator_sim_fail=pointer_query
            expect_route failed 1 0
        fi
    fi
done
