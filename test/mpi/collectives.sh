#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Collectives stay on the device by every route, with the same bits, and fall back as documented.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/common.sh"

report=$scratch/report

# run_case CASE RANKS [PARAMETER=VALUE]... [: RANKS [PARAMETER=VALUE]... [bare]]
# The ranks after the colon have those parameters as well, or run without the layer.
run_case() {
    echo "$mpi: $*"
    local program=$programs/behaviour-$mpi layered=("$agate_run" --report=ranks) command=("$2" env)
    local shared=() word previous=
    for word in "${@:3}"; do
        if [[ $word == : ]]; then
            command+=("${layered[@]}" "$program" : -n)
        elif [[ $previous == : ]]; then
            command+=("$word" env "${shared[@]}")
        elif [[ $word == bare ]]; then
            layered=(WITHOUT_LAYER=1)
        else
            command+=("AGATE_MCA_$word")
            shared+=("AGATE_MCA_$word")
        fi
        previous=$word
    done
    CK_RUN_CASE=coll-$1 launch "$mpi" "${command[@]}" "${layered[@]}" "$program" >"$report" 2>&1 ||
        fail "$(cat "$report")"
}

# expect_routes ROUTE...: rank 0 took just these, apart from `host` and `coll-local`, and from the copies that
# a new allocation takes until it is mapped.
expect_routes() {
    local found expected
    found=$(awk '$1 $2 == "agate[rank0]" && $3 ~ /^(coll|fallback|staged|failed)/ { print $3 }' \
        "$report" | sed -E '/fallback-map-(new|stale)|coll-local/d' | sort | xargs)
    expected=$(printf '%s\n' "$@" | sort | xargs)
    [[ $found == "$expected" ]] || fail "expected $expected in:"$'\n'"$(cat "$report")"
}

# Between nodes, the other routes depend on when the ranks agree.
expect_across() {
    local route
    for route in "$@"; do
        expect "rank 0. +$route " "$report"
    done
}

exhaustive() {
    [[ ${AGATE_TEST_EXHAUSTIVE:-0} == 1 ]]
}

# Pretend nodes, on which every call goes node-first or in chunks.
apart=(mpi_node_first_size=0 mpi_pipeline_size=1k mpi_node_size=1)
in_pairs=(mpi_node_first_size=0 mpi_node_size=2)

check_routes() {
    run_case choice 2 accelerator_sim_time_sliced=1
    expect 'rank 0. +coll-peer +6 ' "$report" # a buffer is mapped from its fourth use
    if [[ $AGATE_MCA_accelerator == sim ]]; then
        expect_routes coll-ring coll-peer
        run_case choice 2
        expect_routes coll-ring coll-pool coll-peer
        run_case choice 2 mpi_coll_peer_min_size=1m
        expect_routes coll-ring coll-pool
        run_case choice 2 mpi_coll_peer_min_size=1m mpi_coll_ring_max_size=1m
        expect_routes coll-ring
    fi

    run_case slabs "$ranks" mpi_node_route=peer
    expect 'rank 0. +coll-peer +[0-9]{2} ' "$report"
    run_case slabs "$ranks" mpi_node_route=peer accelerator_sim_time_sliced=1
    run_case slabs "$ranks" mpi_node_route=pool mpi_device_limit=80k
    run_case slabs "$ranks" mpi_node_route=peer accelerator_base_kernels=0

    run_case each "$ranks" mpi_node_route=peer
    expect_routes coll-peer coll-pool # in place, two of them need a copy
    expect 'rank 0. +reduce_kernel' "$report"
    reject 'rank [1-9]. +reduce_kernel' "$report" # the first rank on a GPU works for all

    run_case random "$ranks" mpi_node_route=peer
    expect_routes coll-peer coll-pool
    if [[ $AGATE_MCA_accelerator == sim ]]; then # which has a second device, for a second worker
        expect 'rank 1. +reduce_kernel' "$report"
    fi

    run_case random "$ranks" mpi_node_route=pool mpi_device_limit=80k
    expect_routes coll-pool

    run_case random 4 "${in_pairs[@]}" mpi_node_route=ring
    expect_across coll-across coll-ring

    run_case pieces 1 mpi_node_route=peer : $((ranks - 1)) mpi_node_route=ring
    expect_routes coll-ring

    run_case mixed "$ranks" mpi_node_route=peer
    for route in coll-peer coll-ring fallback-coll-mixed; do
        expect "rank 0. +$route " "$report"
    done

    run_case host-joins 2
    expect_routes coll-ring staged fallback-coll-mixed
    expect 'rank 0. +staged +4 ' "$report"

    run_case mixed 3 mpi_node_route=peer "${in_pairs[@]}" mpi_everywhere=true
    expect ' coll-across ' "$report"
    reject ' fallback-coll-' "$report"

    run_case many 2 mpi_shared_limit=1700k mpi_map_percent=0
    expect_routes coll-ring
}

check_modes() {
    run_case modes "$ranks" mpi_node_route=peer
    expect_routes coll-peer coll-pool

    WITHOUT_THREADS=1 run_case async "$ranks"
    reject ' staged ' "$report"
    WITHOUT_THREADS=1 run_case async-on-node "$ranks"
    reject ' staged ' "$report"

    run_case switch 2
    expect 'rank 0. +staged +3 ' "$report"
    run_case race "$ranks"

    run_case groups "$ranks" mpi_node_route=pool
    expect_routes coll-pool
    expect ' coll-local ' "$report"

    run_case idle 3

    run_case on-device "$ranks" mpi_node_route=pool mpi_device_limit=40k
    reject ' staged' "$report"
    run_case converted "$ranks" mpi_node_size=2
}

check_flagged() {
    [[ $AGATE_MCA_accelerator == sim ]] || return 0
    run_case flagged "$ranks"
    expect_routes coll-ring coll-flagged
    expect 'rank 1. +coll-ring +1[0-2] ' "$report"

    run_case flagged 2 accelerator_sim_time_sliced=1
    expect_routes coll-ring

    run_case flagged 1 : 1 accelerator_sim_fail=mem_import
    reject ' coll-flagged ' "$report"
}

check_capacity() {
    if grep -q coll-persistent "$programs/behaviour-$mpi"; then # MPI 3.1 has none
        run_case persistent 2
        expect_routes coll-peer
        expect 'rank 0. +mapping_miss +2 ' "$report"

        run_case many-persistent 2
        expect 'node-shared [0-9]{1,7} bytes' "$report"
    fi

    run_case async 1 : 1 mpi_shared_limit=512k # which cannot go back to the library
    expect ' coll-ring ' "$report"

    if [[ $mpi == openmpi ]] && ! sanitized; then
        run_case crowd "$(exhaustive && echo 130 || echo 66)" mpi_node_route=pool
        expect_routes coll-pool coll-ring
    fi
}

check_fallbacks() {
    run_case each 1 mpi_node_route=pool : 1 mpi_device_limit=0
    expect_routes coll-ring fallback-coll-pool

    run_case no-share 2 "${apart[@]}"

    run_case each 1 : 1 mpi_shared_limit=512k
    expect_routes staged fallback-coll-shared

    run_case mixed 1 : 1 mpi_shared_limit=0 # which comes first, and is refused for both
    expect ' fallback-coll-shared ' "$report"
    reject ' coll-' "$report"

    run_case mixed 2 mpi_node_route=off
    expect_routes staged

    run_case mixed 2 "${apart[@]}" mpi_everywhere=false
    expect_routes staged fallback-coll-strangers

    run_case mixed 2 mpi_node_size=1 # too small to be worth asking about
    expect_routes staged

    if exhaustive; then # as discovery waits two seconds
        run_case mixed 2 "${apart[@]}" : 1 bare
        expect_routes staged fallback-coll-strangers
    fi

    if [[ $AGATE_MCA_accelerator == sim ]]; then
        run_case each 2 mpi_node_route=peer accelerator_sim_fail=mem_import
        expect_routes coll-ring fallback-coll-unmapped

        if ! sanitized; then # which moves static data, so that it needs the query too
            run_case async-failure 1 : 1 accelerator_sim_fail=pointer_query
        fi
    fi
}

check_wrong_promise() {
    echo "$mpi: mpi_everywhere=true, and a rank without the layer"
    CK_RUN_CASE=coll-mixed launch "$mpi" 1 env AGATE_MCA_mpi_everywhere{=true,_timeout_ms=1} \
        "$agate_run" "$programs/behaviour-$mpi" : -n 1 env WITHOUT_LAYER=1 \
        "$programs/behaviour-$mpi" >"$report" 2>&1 && fail "the job ran"
    expect '^agate: MPI_Init.*mpi_everywhere is true, but a rank has not answered' "$report"
}

# The shell outlives its rank, so that the launcher does not end the job first.
check_death() {
    echo "$mpi: death"
    local lingering='"$@"; sleep 0.5'
    for case in death async-death; do
        CK_RUN_CASE=coll-$case launch "$mpi" "$ranks" bash -c "$lingering" - "$agate_run" \
            "$programs/behaviour-$mpi" >"$report" 2>&1 || true
        [[ $(grep -c '^survived$' "$report") == $((ranks - 1)) ]] || fail "$(cat "$report")"
    done
}

for mpi in "${mpis[@]}"; do
    # MPICH polls without yielding, so it crawls when ranks share a core.
    if [[ $mpi == openmpi ]] || (($(nproc) >= 5)); then
        ranks=3
        run_case random 5 "${in_pairs[@]}" mpi_node_route=peer
        expect_across coll-across coll-peer coll-pool
    else
        ranks=2
        run_case random 2 "${apart[@]}" mpi_node_route=peer
        expect_across coll-pipelined pipelined
    fi

    run_case overlap 2 mpi_node_route=off
    run_case in-step 2 "${apart[@]}"
    # Its refused calls are short, or their root would wait on host memory too.
    run_case refused 2 "${apart[@]}" mpi_node_first_size=16
    [[ $ranks == 2 ]] || run_case refused 3 "${in_pairs[@]}" mpi_node_first_size=16

    run_case operators 2 mpi_coll_flagged_max_size=0
    if [[ $AGATE_MCA_accelerator == sim ]]; then # a time-sliced GPU leaves them all to the ring
        expect_routes coll-ring coll-peer staged fallback-coll-unsuited
    fi
    run_case operators 2
    check_modes

    if [[ $mpi == "${mpis[0]}" ]] || exhaustive; then
        run_case ahead 2

        run_case accumulate 2

        run_case mixed $((ranks - 1)) : 1 bare
        expect_routes staged fallback-coll-strangers
    fi

    if [[ $mpi == mpich ]] && exhaustive; then # which has room for 2,048 communicators
        run_case many 2 "${apart[@]}" mpi_map_percent=0
        expect_across coll-pipelined
    fi

    # The rest does not depend on the library.
    if [[ $mpi == "${mpis[0]}" ]]; then
        run_case threads 2 "${apart[@]}"
        expect ' coll-pipelined ' "$report"
        check_routes
        check_flagged
        check_capacity
        check_fallbacks
        check_wrong_promise
        check_death
    fi
done

# Over the stand-in driver, unless the component under test is CUDA itself.
mpi=${mpis[0]}
if [[ -x $programs/lifecycle-$mpi && $AGATE_MCA_accelerator =~ sim|cuda ]]; then
    if [[ $AGATE_MCA_accelerator == sim ]]; then
        export LD_LIBRARY_PATH=$top_builddir/test/drivers/cuda/.libs:${LD_LIBRARY_PATH:-/none}
    fi
    unset AGATE_MCA_accelerator
    for case in host-rank reset; do
        echo "$mpi: $case"
        CK_RUN_CASE=$case launch "$mpi" 2 "$agate_run" --report=ranks "$programs/lifecycle-$mpi" \
            >"$report" 2>&1 || fail "$(cat "$report")"
    done
    # Without kernels the CPUs reduce.
    if grep -q '^NVCC = no$' "$top_builddir/Makefile"; then
        expect "coll-ring +24 " "$report"
    else
        for route in ring peer pool; do
            expect " coll-$route " "$report"
        done
    fi
fi
