# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash disable=SC2154 # common.sh comes first
# Runs the Check cases in this folder, on $ranks ranks or on two.
export AGATE_MCA_mpi_report_ranks=1

# run MPI [NAME=VALUE]...
run() {
    echo "$* ${ranks:+on $ranks ranks}"
    launch "$1" "${ranks:-2}" env "${@:2}" "$programs/streams-$1" >"$scratch/out" 2>&1 ||
        fail "$(cat "$scratch/out")"
}

# survive MPI [NAME=VALUE]...: with a launcher that leaves a rank running when the other is killed.
survive() {
    # Some releases of Hydra end the job all the same, so a shell outlives each rank.
    # shellcheck disable=SC2016 # for that shell
    local options=(-disable-auto-cleanup bash -c '"$@"; sleep 0.5' -)
    [[ $1 != openmpi ]] || options=(--enable-recovery)
    echo "$* with a dead peer"
    AGATE_TEST_TIMEOUT=30 launch "$1" 2 "${options[@]}" env CK_RUN_CASE=dead-peer "${@:2}" \
        "$programs/streams-$1" >"$scratch/out" 2>&1 || true
    expect 'the survivor was released' "$scratch/out"
}
