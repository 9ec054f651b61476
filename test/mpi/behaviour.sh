#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The Check cases in behaviour/. AGATE_TEST_LARGE=1 adds messages of over 4 GiB, for which the
# host needs 13 GiB of memory.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/common.sh"

for mpi in "${mpis[@]}"; do
    echo "$mpi"
    launch "$mpi" 2 "$agate_run" "$programs/behaviour-$mpi"
    WITHOUT_THREADS=1 launch "$mpi" 2 "$agate_run" "$programs/behaviour-$mpi"
    if [[ ${AGATE_TEST_LARGE:-0} == 1 ]]; then
        CK_RUN_CASE=large launch "$mpi" 2 "$agate_run" "$programs/behaviour-$mpi"
    fi
done
