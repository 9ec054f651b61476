#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Messages within a node take the documented routes, and each fallback shows in the report.
# AGATE_TEST_RANKS is the number of ranks whose shared memory is measured.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/common.sh"

report=$scratch/report
ranks=2

# run_case CASE [PARAMETER=VALUE]...
run_case() {
    echo "$mpi: $*"
    local parameters=("${@:2}")
    CK_RUN_CASE=$1 launch "$mpi" "$ranks" env "${parameters[@]/#/AGATE_MCA_}" "$agate_run" --report=ranks \
        "$programs/behaviour-$mpi" >"$report" 2>&1 || fail "$(cat "$report")"
}

# expect_route RANK NAME BUFFERS
expect_route() {
    expect "^agate\[rank $1\] +$2 +$3 " "$report"
}

check_routes() {
    run_case node-large mpi_sliced_ring_max_size=0
    expect_route 0 node-pool 1
    expect_route 1 node-pool 1
    expect 'rank 1. pinned-peak 0 ' "$report"
    reject ' staged|fallback-[^m]' "$report"

    run_case persistent
    expect 'rank 0. pinned-peak 0 ' "$report"
    expect 'rank 1. pinned-peak 0 ' "$report"

    AGATE_TEST_TIMEOUT=30 run_case stopped rcache_timeout_ms=100000

    run_case node-kinds mpi_sliced_ring_max_size=0
    expect_route 1 node-pool 3
    reject ' staged|fallback-[^m]' "$report"

    run_case node-batch mpi_node_route=peer mpi_buffers_ready=true
    expect_route 1 node-peer 32
    expect_route 1 flagged_kernel '[12]' # the first may go while the others wait for the mapping

    run_case node-large mpi_node_route=ring
    expect_route 1 node-ring 1

    run_case node-large mpi_node_route=peer
    expect_route 1 node-peer 1

    run_case node-hint
    for route in node-peer node-pool node-ring staged coll-peer coll-pool coll-ring; do
        expect "rank 1. +$route " "$report"
    done

    run_case node-large mpi_node_route=off
    expect_route 1 staged 1

    run_case node-large mpi_node_size=1 mpi_pipeline_size=0
    expect_route 1 staged 1
}

check_fallbacks() {
    run_case node-late mpi_node_route=peer
    expect_route 0 fallback-late 4
    expect_route 1 node-pool 4

    run_case node-late mpi_node_route=peer mpi_device_limit=0 mpi_ring_size=64k
    expect_route 0 fallback-pool 4
    expect_route 1 node-spill 4

    run_case node-batch mpi_device_limit=0 mpi_map_percent=0
    expect_route 1 node-ring 32

    # Three fit at once, and the others wait for those. On a loaded machine they may give up first.
    for _ in {1..10}; do
        run_case node-window mpi_device_limit=16m mpi_map_percent=0
        ! grep -Eq 'rank 1. +node-pool +([7-9]|1.) ' "$report" || break
    done
    expect_route 1 node-pool '([7-9]|1.)'

    (
        ulimit -f $((100 << 10))
        run_case spills mpi_node_route=peer mpi_device_limit=0 mpi_ring_size=64k
        expect_route 1 node-spill 40
    )

    run_case node-large mpi_node_route=pool mpi_device_limit=1m
    expect_route 0 fallback-pool 1
    expect_route 1 node-pool 1
    expect 'rank 0. device-pool 1048576 of at most 1048576 ' "$report"

    run_case node-large mpi_node_route=ring mpi_ring_size=1m
    expect_route 0 fallback-ring 1
    expect_route 1 node-ring 1

    run_case node-batch mpi_node_messages=8
    expect_route 0 fallback-messages 24
    expect_route 1 staged 24

    run_case node-large mpi_shared_limit=0
    expect_route 0 fallback-shared 1
    expect_route 1 staged 1
}

check_simulated_faults() {
    run_case node-large accelerator_sim_fail=mem_import
    expect_route 1 fallback-unmapped 1
    expect_route 1 node-ring 1

    # By then the send is complete, and its data is in the pool.
    run_case node-late accelerator_sim_fail=mem_import
    expect 'rank 1. +fallback-unmapped ' "$report"
    expect_route 1 node-ring 4

    # A pool that a reset of the device would take keeps no message for a late receiver.
    run_case node-late mpi_node_route=pool accelerator_sim_without=0x400
    reject ' node-pool ' "$report"

    run_case failed-deliveries mpi_node_route=off

    run_case node-ready mpi_buffers_ready=true
    expect_route 1 node-pool 1

    run_case faults mpi_node_route=peer accelerator_sim_time_sliced=1
    run_case faults mpi_node_route=pool
    run_case faults mpi_node_route=ring mpi_ring_size=32k
}

shared_bytes() {
    awk '$1 $2 $3 == "agate[rank0]node-shared" { print $4 }' "$report"
}

check_shared_memory() {
    local ranks=${AGATE_TEST_RANKS:-6} circle all
    run_case node-circle
    circle=$(shared_bytes)
    run_case node-all
    all=$(shared_bytes)
    echo "$ranks ranks share $circle bytes in a circle, and $all all to all"
    ((all - circle == ranks * (ranks - 2) * $(getconf PAGESIZE))) ||
        fail "each further pair should take one page"
}

# A launcher ends the job when a rank does, so each rank's shell outlives it.
check_death() {
    echo "$mpi: death"
    CK_RUN_CASE=node-death launch "$mpi" 2 bash -c '"$@"; sleep 1.5' - "$agate_run" \
        "$programs/behaviour-$mpi" >"$report" 2>&1 || true
    expect '^survived$' "$report"
}

# agate-run puts the layer after what is preloaded already, and the spy must follow it.
check_with_spy() {
    echo "$mpi: spied"
    compile "$mpi" -D_GNU_SOURCE -shared -fPIC "$top_srcdir/test/mpi/spy.c" -o "$scratch/spy.so"
    # shellcheck disable=SC2016 # for the inner shell
    CK_RUN_CASE=spied launch "$mpi" 2 "$agate_run" --mpi="$mpi" \
        sh -c 'LD_PRELOAD=$LD_PRELOAD:$0 exec "$1"' "$scratch/spy.so" "$programs/behaviour-$mpi"
}

for mpi in "${mpis[@]}"; do
    run_case communicators
    reject ' staged' "$report"
    run_case modes
    reject ' staged' "$report"
    run_case fork
    run_case node-cancel
    if [[ $AGATE_MCA_accelerator == sim ]]; then
        run_case failed-deliveries
        expect 'whose request was freed has failed: agate: MPI_Request_free' "$report"
    fi

    # The rest does not depend on the library.
    if [[ $mpi == "${mpis[0]}" ]]; then
        run_case start
        check_routes
        check_fallbacks
        check_with_spy
        if [[ $AGATE_MCA_accelerator == sim ]]; then
            check_simulated_faults
        fi
    fi
    if [[ $mpi == openmpi ]]; then
        run_case node-truncated
        check_shared_memory
        check_death
    fi
done
