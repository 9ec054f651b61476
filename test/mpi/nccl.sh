#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# NCCL between pretend nodes, over stand-ins for it and for the driver.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/common.sh"

standin=$top_builddir/test/drivers/cuda/.libs
[[ -e $standin/libcuda.so.1 ]] || skip "the stand-in for CUDA was not built"
read -ra cuda_flags <<<"$(setting cuda cppflags)"
mkdir "$scratch"/{good,broken}
"${CC:-cc}" -D_GNU_SOURCE -shared -fPIC "${cuda_flags[@]}" "$top_srcdir/test/drivers/nccl/nccl.c" \
    -L"$standin" -l:libcuda.so.1 -o "$scratch/good/libnccl.so.2"
echo "This is no library." >"$scratch/broken/libnccl.so.2"

export SCRATCH=$scratch CK_RUN_CASE=net-rounds AGATE_MCA_accelerator=cuda STANDIN_MAX_DELAY_MS=1
export AGATE_MCA_mpi_coll_backend=nccl AGATE_MCA_mpi_pipeline_chunk_size=2k AGATE_MCA_mpi_node_first_size=0
report=$scratch/report
mpi=${mpis[0]}

# run RANKS RANKS-OF-A-NODE [NAME=VALUE]...: the last rank has those variables.
run() {
    echo "$mpi: $*"
    local program=("$agate_run" --report=ranks "$programs/behaviour-$mpi")
    AGATE_MCA_mpi_node_size=$2 LD_LIBRARY_PATH=$scratch/good:$standin launch "$mpi" $(($1 - 1)) \
        "${program[@]}" : -n 1 env "${@:3}" "${program[@]}" >"$report" 2>&1 || fail "$(cat "$report")"
}

expect_fallback() {
    expect "^agate.rank 1.: all ranks use the MPI library in place of NCCL: .*$1" "$report"
    expect 'rank 0. +fallback-coll-nccl ' "$report"
    reject '\] +coll-nccl ' "$report"
}

run 2 1
expect 'rank 0. +coll-nccl ' "$report"
reject 'fallback-coll-nccl|in place of NCCL' "$report"
if [[ $mpi == openmpi ]]; then
    run 5 2
    expect 'rank 1. +coll-nccl ' "$report"
    run 4 2
    expect 'rank 3. +coll-nccl ' "$report"
fi

run 2 1 LD_LIBRARY_PATH="$scratch/broken:$standin"
expect_fallback libnccl.so.2
AGATE_MCA_mpi_everywhere_timeout_ms=2000 run 2 1 STANDIN_NCCL_FAIL=1
expect_fallback 'unhandled system error'
run 2 1 AGATE_MCA_mpi_coll_backend=library
reject 'nccl' "$report"
