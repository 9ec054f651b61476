#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Random programs give the same results on device memory with the layer as on host memory without.
# AGATE_TEST_SEED and AGATE_TEST_STEPS choose other and longer programs. With the arguments RANKS and
# KIND, it runs only one of that kind.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/common.sh"

seed=${AGATE_TEST_SEED:-1}
steps=${AGATE_TEST_STEPS:-600}
if sanitized; then
    steps=$((steps / 2))
fi

last_step() {
    tac "$scratch/$1/0.log" | sed '/^step/q' | tac
}

# compare MPI RANKS STEPS [BARE [KIND]]: the last BARE ranks stay on the host, and run without
# the layer. For the last argument, see differential/main.c.
compare() {
    local mpi=$1 ranks=$2 count=$3 bare=${4:-0} program=$programs/differential-$1 others=()
    seed=$((seed + 1))
    echo "$mpi: seed $seed, $count steps, $ranks ranks, $bare without the layer"
    rm -rf "$scratch"/{host,device}
    mkdir "$scratch"/{host,device}
    if ((bare > 0)); then
        others=(: -n "$bare" "$program" host "$seed" "$count" "$scratch/device")
    fi
    launch "$mpi" "$ranks" "$program" host "$seed" "$count" "$scratch/host" "${@:5}" ||
        fail "the library alone failed at: $(last_step host)"
    launch "$mpi" $((ranks - bare)) "$agate_run" ${5:+--report=ranks} "$program" device "$seed" "$count" \
        "$scratch/device" "${@:5}" "${others[@]}" 2>"$scratch/report" ||
        fail "$(cat "$scratch/report")"$'\n'"failed at: $(last_step device)"
    expect '^finished$' "$scratch/host/0.log"
    diff -r -U 4 -F '^step' "$scratch/host" "$scratch/device" >"$scratch/diff" ||
        fail "the runs differ:"$'\n'"$(head -n 60 "$scratch/diff")"
}

if (($# == 2)); then
    compare "${mpis[0]}" "$1" "$steps" 0 "$2"
    expect ' (pipelined|rma-[a-z]+) ' "$scratch/report"
    [[ $2 != across ]] || expect ' coll-(across|pipelined) ' "$scratch/report"
    exit
fi

for mpi in "${mpis[@]}"; do
    # MPICH polls without yielding, so it crawls when ranks share a core.
    crowded=$steps
    if [[ $mpi != openmpi ]] && (($(nproc) < 4)); then
        crowded=$((steps / 12))
    fi
    compare "$mpi" 2 "$steps"
    AGATE_MCA_mpi_pinned_limit=16k compare "$mpi" 3 "$crowded" 1
    compare "$mpi" 4 "$crowded"

    # Within a node, and by default, no collective is staged.
    if [[ $crowded != "$steps" && ! -v AGATE_TEST_LAUNCHER ]]; then
        compare "$mpi" 2 "$steps" 0 collectives
    else
        compare "$mpi" 4 "$crowded" 0 collectives
    fi
    if [[ -z ${!AGATE_MCA_mpi_*} ]]; then
        expect ' coll-(peer|pool|ring) ' "$scratch/report"
        reject '\] +(staged|direct)' "$scratch/report"
    fi

    compare "$mpi" 3 $((crowded / 2)) 0 streams
    if [[ $crowded == "$steps" ]]; then
        expect ' stream-helper ' "$scratch/report"
        [[ ${AGATE_MCA_accelerator:-} != cuda ]] || has_kernels cuda || continue
        [[ -v AGATE_TEST_LAUNCHER || -n ${!AGATE_MCA_mpi_*} || ${STANDIN_PEERS:-} == none ||
            $AGATE_MCA_accelerator =~ ze|rocm ]] || expect ' stream-coll ' "$scratch/report"
    fi
done
