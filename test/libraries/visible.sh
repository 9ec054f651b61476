#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# A program may ask whether MPI is GPU-aware before it sets CUDA_VISIBLE_DEVICES.
# shellcheck source=test/libraries/common.sh
. "$(dirname "$0")/common.sh"

[[ -e $top_builddir/test/drivers/cuda/.libs/libcuda.so.1 ]] || skip "cuda was not built"
[[ ! -e /dev/kfd ]] || skip "this machine has an AMD GPU"
use_standin cuda
unset AGATE_MCA_accelerator CUDA_VISIBLE_DEVICES
export STANDIN_CUDA_DEVICES=4 STANDIN_HEEDS_VISIBLE=1

for mpi in "${mpis[@]}"; do
    compile "$mpi" -D_GNU_SOURCE "$here/visible.c" -ldl \
        -o "$scratch/visible"
    succeeds launch "$mpi" 1 "$agate_run" "$scratch/visible" 3,1
    expect '^early 1, late 1, listed 1, others 0, devices 2, then 1$' "$out"
done
AGATE_MCA_accelerator=^cuda succeeds launch "$mpi" 1 "$agate_run" "$scratch/visible" 2
expect '^early 0, late 0, listed 0, others 0, devices 1, then 0$' "$out"

echo "a driver that is too old"
mkdir "$scratch/old"
printf 'int %s(void) { return 3; }\n' cuInit cuCtxGetCurrent cuGetErrorName cuGetErrorString |
    compile_alone -shared -fPIC -o "$scratch/old/libcuda.so.1" -x c -
LD_LIBRARY_PATH=$scratch/old succeeds launch "$mpi" 1 "$agate_run" "$scratch/visible" 0
expect '^early 0, late 0, listed 0, others 0, devices 0, then 0$' "$out"
