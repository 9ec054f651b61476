#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The suites across nodes, under each MPI's own launcher, over libraries that take no device memory.
# shellcheck source=test/cluster/common.sh
. "$(dirname "$0")/common.sh"
[ -z "${TRY:-}" ] || { eval "$TRY"; exit; }

for mpi in "${mpis[@]}"; do
    check_neighbours "$mpi"
    run_case "$mpi" coll-in-step 3
    expect ' coll-across ' "$report"
    if [[ $mpi != abi ]] || exhaustive; then
        suite behaviour "$mpi"
        suite differential "$mpi"
    fi
    if [[ $mpi == openmpi ]]; then
        suite behaviour openmpi "${ucx_pml[@]}"
        suite differential openmpi "${ucx_pml[@]}"
    fi
done
