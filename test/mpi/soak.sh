#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Mixed transfers leave memory, mappings, descriptors and handles flat; see soak/main.c.
# AGATE_TEST_TRANSFERS is how many: a million with AGATE_TEST_EXHAUSTIVE=1, and on every library.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/common.sh"

transfers=8000
if [[ ${AGATE_TEST_EXHAUSTIVE:-0} == 1 ]]; then
    transfers=1000000
    export AGATE_TEST_TIMEOUT=${AGATE_TEST_TIMEOUT:-7200}
else
    mpis=("${mpis[0]}")
fi
out=$scratch/out

# Small, so that the caches fill and the fallbacks run.
export AGATE_MCA_mpi_pinned_limit=8m AGATE_MCA_mpi_device_limit=4m AGATE_MCA_mpi_ring_size=256k
export AGATE_MCA_mpi_peer_min_size=16k AGATE_MCA_mpi_node_messages=5
export AGATE_MCA_mpi_report_ranks=true
export AGATE_MCA_accelerator_sim_max_delay_ms=1

for mpi in "${mpis[@]}"; do
    echo "$mpi"
    launch "$mpi" 2 "$programs/soak-$mpi" "${AGATE_TEST_TRANSFERS:-$transfers}" 2>&1 |
        tee "$out"
    for route in host staged staged-packed node-{peer,pool,ring} coll-ring stream-{node,helper} rma-{peer,served}; do
        expect "^agate\[rank .\] +$route " "$out"
    done
done

if [[ $AGATE_MCA_accelerator == sim ]]; then
    echo "with leaks planted"
    ! launch "$mpi" 2 "$programs/soak-$mpi" 80 leak >"$out" 2>&1 || fail "$(cat "$out")"
    expect ' LEAKS ' "$out"
    # Those that cannot be read stay 0.
    reject ' flat .* [1-9][0-9]*$' "$out"
fi
