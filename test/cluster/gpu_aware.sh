#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Across nodes, a library gets device memory if its transport takes it, and not on its word alone.
# The UCX of Debian and Ubuntu has no CUDA, and gpu_aware.c does the rest.
# shellcheck source=test/cluster/common.sh
. "$(dirname "$0")/common.sh"

export AGATE_TEST_RUN=$scratch/run-over-mock
cat >"$AGATE_TEST_RUN" <<SCRIPT
#!/bin/bash
options=()
[[ \$1 != --report=ranks ]] || { options=(--report=ranks) && shift; }
exec $agate_run "\${options[@]}" ${after_layer[*]@Q} $scratch/mock.so "\$@"
SCRIPT
chmod +x "$AGATE_TEST_RUN"
agate_run=$AGATE_TEST_RUN

# expect_route ROUTE CASE [VARIABLE=VALUE]...: rank 1's message and the answer both took it.
expect_route() {
    run_case "$mpi" "$2" 2 "${@:3}"
    expect "rank 1. +$1 +2 " "$report"
}

aware=MOCK_GPU_AWARE=honestly
for mpi in "${mpis[@]}"; do
    [[ $mpi != abi ]] || continue # which has no call to ask with
    read -ra cuda_flags <<<"$(setting cuda cppflags)"
    family=()
    [[ $mpi != openmpi ]] || family=(-DMOCK_OPEN_MPI)
    compile "$mpi" -D_GNU_SOURCE -shared -fPIC "${cuda_flags[@]}" "$cluster"/gpu_aware{,_calls}.c \
        "${family[@]}" -o "$scratch/mock.so"

    over_ucx=(MOCK_UCX_MINOR=0)
    if [[ $mpi == openmpi ]]; then
        over_ucx=("${ucx_pml[@]}")
        expect_route direct all-pairs $aware
        expect_route direct-packed pooled $aware
        expect_route staged all-pairs MOCK_CUDA_TURNED_OFF=1
        expect_route staged all-pairs OMPI_MCA_pml=cm OMPI_MCA_mtl=ofi \
            OMPI_MCA_mtl_ofi_provider_include='tcp;ofi_rxm'
        expect_route direct pooled "${over_ucx[@]}" $aware MOCK_UCX_MINOR=18
    fi
    expect_route staged all-pairs "${over_ucx[@]}"
    expect_route direct all-pairs "${over_ucx[@]}" $aware
    expect_route direct-packed pooled "${over_ucx[@]}" $aware

    # The ranks of a node are not consecutive, and are known though their route is off.
    run_case "$mpi" all-pairs 4 $aware AGATE_MCA_mpi_node_route=off
    expect 'rank 1. +direct +4 ' "$report"
    expect 'rank 1. +staged +2 ' "$report"

    # Open MPI would crash in a nonblocking reduction, and stage any other. No library gets a persistent one,
    # or one on an intercommunicator.
    run_case "$mpi" net-direct 4 $aware
    expect 'rank 0. +direct-packed +2 ' "$report"
    if [[ $mpi == openmpi ]]; then
        expect 'rank 0. +direct +9 ' "$report"
        expect 'rank 0. +staged +8 ' "$report"
    else
        # MVAPICH crashes if several threads start reductions, so only a program without them gives it any.
        expect 'rank 0. +direct +9 ' "$report"
        expect 'rank 0. +staged +8 ' "$report"
        run_case "$mpi" net-direct 4 $aware WITHOUT_THREADS=1
        expect 'rank 0. +direct +13 ' "$report"
        expect 'rank 0. +staged +4 ' "$report"
    fi

    run_case "$mpi" windows 2 $aware SCRATCH="$scratch"
    expect 'rank 0. +direct ' "$report"
    expect 'rank 0. +rma-served ' "$report"

    suite differential "$mpi" $aware
    if exhaustive; then
        suite behaviour "$mpi" $aware
        suite differential "$mpi" "${over_ucx[@]}"
    fi
done
