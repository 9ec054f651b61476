#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The Check cases in streams/, on each route. AGATE_TEST_SEEDS is how many more random programs and
# schedules to run.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=test/mpi/streams/run.sh
. "$(dirname "$0")/streams/run.sh"

on_sim() {
    [[ $AGATE_MCA_accelerator == sim ]]
}
if on_sim; then
    export AGATE_MCA_accelerator_sim_max_delay_ms=1
fi

for mpi in "${mpis[@]}"; do
    run "$mpi"
    for route in node coll device helper; do
        expect " stream-$route " "$scratch/out"
    done
    reject 'fallback-stream-blocking|no call was left|a stream has waited' "$scratch/out"
    run "$mpi" CK_RUN_CASE=finalize
done

mpi=${mpis[0]}
run "$mpi" CK_RUN_CASE=many
run "$mpi" CK_RUN_CASE=ordinary
expect ' node-peer ' "$scratch/out"
reject ' staged' "$scratch/out"
run "$mpi" CK_RUN_CASE=reuse AGATE_MCA_mpi_device_limit=8m
expect 'rank 1. +stream-node +80 ' "$scratch/out"
reject ' (stream-helper|fallback-)' "$scratch/out"
run "$mpi" CK_RUN_CASE=early-free
run "$mpi" CK_RUN_CASE=early-free AGATE_MCA_mpi_node_size=1
run "$mpi" CK_RUN_CASE=mismatch
run "$mpi" CK_RUN_CASE=ends
run "$mpi" CK_RUN_CASE=ends AGATE_MCA_mpi_device_limit=4m AGATE_MCA_mpi_pinned_limit=4m AGATE_TEST_SEED=2

# Within a node, a message between device buffers stays on the device.
for case in long-first:fallback-late long-early:node-peer; do
    run "$mpi" "CK_RUN_CASE=${case%:*}"
    expect " ${case#*:} " "$scratch/out"
    reject ' node-(spill|ring) |stream-helper +[0-9]{2}' "$scratch/out"
done
run "$mpi" CK_RUN_CASE=long-first AGATE_MCA_mpi_device_limit=4m
expect ' node-spill ' "$scratch/out"
expect ' fallback-pool ' "$scratch/out"
for case in 256m:40 24m:20; do
    run "$mpi" CK_RUN_CASE=long-matched "AGATE_MCA_mpi_device_limit=${case%:*}"
    expect "rank 1. +stream-node +${case#*:} " "$scratch/out"
    reject ' (stream-helper|fallback-stream-pair) ' "$scratch/out"
done

run "$mpi" CK_RUN_CASE=stall AGATE_MCA_mpi_stream_stall_ms=100
expect 'rank 0.: a stream has waited .* MPIX_Recv_enqueue .* from rank 1 with tag 42.*cause' "$scratch/out"
expect 'rank 0.: a stream has waited .* MPIX_Allreduce_enqueue .* with rank 1\.' "$scratch/out"
[[ $(grep -c 'rank 0.: a stream has waited' "$scratch/out") == 2 ]] || fail "not once for each stream"

for count in 1 3 5; do
    ranks=$count run "$mpi" CK_RUN_CASE=collectives "AGATE_TEST_SEED=$count" \
        AGATE_MCA_mpi_stream_buffer_size=256k
    expect ' stream-coll ' "$scratch/out"
    reject ' stream-helper ' "$scratch/out"
done
ranks=4 run "$mpi" CK_RUN_CASE=collectives AGATE_MCA_mpi_node_size=1

# As on two nodes.
run "$mpi" AGATE_MCA_mpi_node_size=1
reject 'stream-node +[0-9]{2}|fallback-stream-blocking' "$scratch/out"
run "$mpi" CK_RUN_CASE=semantics AGATE_MCA_mpi_node_route=off

run "$mpi" CK_RUN_CASE=random AGATE_MCA_mpi_device_limit=0 AGATE_MCA_mpi_pinned_limit=256k
expect ' fallback-stream-pair ' "$scratch/out"
! on_sim || expect ' fallback-stream-blocking ' "$scratch/out" # a GPU may keep up with the calls
run "$mpi" CK_RUN_CASE=random AGATE_MCA_accelerator_base_kernels=0
reject ' stream-(node|device) ' "$scratch/out"

for ((seed = 2; seed < 2 + ${AGATE_TEST_SEEDS:-3}; seed++)); do
    schedule=()
    if on_sim; then
        schedule=("AGATE_MCA_accelerator_sim_seed=$seed"
            "AGATE_MCA_accelerator_sim_time_sliced=$((seed % 2))")
    fi
    run "${mpis[seed % ${#mpis[@]}]}" CK_RUN_CASE=random "AGATE_TEST_SEED=$seed" "${schedule[@]}"
done

if on_sim; then
    run "$mpi" CK_RUN_CASE=failed-work
    run "$mpi" CK_RUN_CASE=random AGATE_TEST_OWN_DEVICE=1
    expect ' stream-node ' "$scratch/out"
    run "$mpi" AGATE_MCA_accelerator_sim_without=0x200
    expect ' fallback-stream-blocking ' "$scratch/out"
    run "$mpi" CK_RUN_CASE=early-free AGATE_MCA_accelerator_sim_time_sliced=1
    run "$mpi" CK_RUN_CASE=failed-launch
    run "$mpi" AGATE_MCA_accelerator_sim_time_sliced=1
    run "$mpi" CK_RUN_CASE=mismatch AGATE_MCA_accelerator_sim_time_sliced=1
    ranks=4 run "$mpi" CK_RUN_CASE=collectives AGATE_MCA_accelerator_sim_time_sliced=1 \
        AGATE_MCA_mpi_stream_buffer_size=1m
    survive "$mpi" AGATE_MCA_accelerator_sim_time_sliced=1
fi
survive "$mpi"

# build MPICC-FLAGS LAYER ARGUMENT...: the program that is written for MPICH.
build() {
    local compiler flags layer=$top_builddir/mpi/layer/.libs
    read -ra compiler <<<"${CC:-cc} $sanitizer_flags"
    read -ra flags <<<"$1"
    "${compiler[@]}" -pedantic -Wall -Wextra -Werror -I"$top_srcdir"/{opal,mpi/layer}/include \
        "${@:3}" "$top_srcdir/test/mpi/streams/unmodified.c" -x none -L"$layer" \
        -Wl,-rpath,"$layer",--no-as-needed "-lagate-mpi-$2" "${agate_libs[@]}" "${flags[@]}" \
        -o "$scratch/program"
}

its_flags="$(setting "$mpi" cppflags) $(setting "$mpi" libs) -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX"
build "$its_flags" "$mpi" -std=c11
launch "$mpi" 1 "$scratch/program" >"$scratch/out" 2>&1 || fail "$(cat "$scratch/out")"
expect '^no threads$' "$scratch/out"
build "$its_flags" "$mpi" -x c++ -std=c++17 -DSTREAMS
launch "$mpi" 1 "$scratch/program" >"$scratch/out" 2>&1 || fail "$(cat "$scratch/out")"
expect '^received 7 and 8$' "$scratch/out"

# The MPICH that has the standard ABI has streams of its own. agate-run adds a second layer for it.
if [[ " ${mpis[*]} " == *" abi "* && " ${mpis[*]} " == *" mpich "* ]]; then
    prefix=$(dirname "$(setting abi exec)")/..
    build "-isystem $prefix/include -L$prefix/lib -Wl,-rpath,$prefix/lib -lmpi" mpich -std=c11 -DSTREAMS
    export MPIR_CVAR_CH4_RESERVE_VCIS=1
    launch abi 1 "$agate_run" "$scratch/program" >"$scratch/out" 2>&1 || fail "$(cat "$scratch/out")"
    expect '^received 7 and 8$' "$scratch/out"
    [[ $(grep -c 'MPI routes' "$scratch/out") == 1 ]] || fail "both layers ran: $(cat "$scratch/out")"
fi
