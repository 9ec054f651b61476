#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# MPI on each vendor's stand-in: strided data and reductions stay on the device, and queued calls
# do not block. test/mpi/cuda.sh and test/ze/mpi.sh have the other suites of those two.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/../mpi/common.sh"
# shellcheck source=test/mpi/streams/run.sh
. "$(dirname "$0")/../mpi/streams/run.sh"

mpi=${mpis[0]}

stays_on_device() {
    echo "kernels on $AGATE_MCA_accelerator $*"
    launch "$mpi" 2 env CK_RUN_CASE=kernels STANDIN_PER_RANK=first "$@" "$agate_run" \
        "$programs/behaviour-$mpi" >"$scratch/out" 2>&1 || fail "$(cat "$scratch/out")"
    expect ' layout_kernel ' "$scratch/out"
    expect ' reduce_kernel ' "$scratch/out"
    reject '\] +(staged[a-z-]*|layout_(host|2d|blocks)|reduce_host) ' "$scratch/out"
}

# queues ROUTE [NAME=VALUE]...
queues() {
    run "$mpi" "${@:2}"
    expect " $1 " "$scratch/out"
    reject 'fallback-stream-blocking|no call was left|stand-in' "$scratch/out"
}

on_cuda() {
    use_standin cuda
    stays_on_device
}

# Where kernels do not reach registered memory, ranks share no flags, and the host matches.
on_ze() {
    use_standin ze
    stays_on_device
    stays_on_device STANDIN_ZE_API=3 STANDIN_ZE_FP64=0
    queues stream-coll
    queues stream-device STANDIN_ZE_API=3
}

on_rocm() {
    use_standin rocm5
    stays_on_device
    queues stream-device
    use_standin rocm6
    queues stream-coll CK_RUN_CASE=graphs
    use_standin rocm7
    stays_on_device
    queues stream-coll
    for case in graph-pairs graph-early-free graph-no-wait graph-finalize graph-soak; do
        run "$mpi" CK_RUN_CASE=$case
    done
    for suite in behaviour differential; do
        AGATE_TEST_MPIS=$mpi AGATE_TEST_STEPS=${AGATE_TEST_STEPS:-150} AGATE_MCA_mpi_report_ranks=0 \
            bash "$top_srcdir/test/mpi/$suite.sh"
    done
}

has_kernels cuda || has_kernels ze || has_kernels rocm || skip "no vendor's kernels were built"
for vendor in cuda ze rocm; do
    ! has_kernels $vendor || ("on_$vendor")
done
