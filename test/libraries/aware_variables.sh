#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# agate-run tells programs that MPI is GPU-aware, but only where that is true and harmless.
# shellcheck source=test/libraries/common.sh
. "$(dirname "$0")/common.sh"

components=$top_builddir/opal/.libs/agate
[[ -e $components/agate_accelerator_cuda.so ]] || skip "cuda was not built"
[[ ! -e /dev/kfd && ! -e /opt/cray ]] || skip "this machine has an AMD GPU, or Cray's MPI"
cd "$scratch"
read -ra compiler <<<"${CC:-cc}"
names='^(JULIA_MPI_HAS|MPI4JAX_USE|TPETRA_ASSUME|MPICH_GPU)_'
for name in $(compgen -e | grep -E "$names") AGATE_MCA_accelerator; do
    unset "$name"
done

# A tree whose layers do nothing, so that any program can be run.
mkdir -p tree/mpi/{run,layer/.libs,openmpi5/.libs} tree/opal/.libs/agate driver old plain cray
cp "$agate_run" tree/mpi/run
touch tree/opal/.libs/agate/agate_accelerator_{cuda,rocm,ze}.so \
    tree/mpi/openmpi5/.libs/mca_accelerator_agate.so

# library PATH SOURCE
library() {
    "${compiler[@]}" -shared -fPIC -x c - -o "$1" <<<"$2"
}

library old/libcuda.so.1 'int cuInit;'
library tree/mpi/layer/.libs/libagate-mpi-mpich.so.0 'int nothing;'
cp tree/mpi/layer/.libs/libagate-mpi-{mpich,openmpi}.so.0
library driver/libcuda.so.1 'int cuCtxGetId; void abort(void);
    __attribute__((constructor)) static void must_not_be_loaded(void) { abort(); }'
mpich='int PMPI_Get_library_version, MPIR_Dup_fn;'
library plain/libmpi.so.12 "$mpich"
library cray/libmpi.so.12 "$mpich const char *reads = \"MPICH_GPU_SUPPORT_ENABLED\";"
"${compiler[@]}" -x c - -x none -Wl,--no-as-needed -Lplain -l:libmpi.so.12 -o app <<<'
    int puts(const char *);
    int main(int argc, char **argv, char **env) { while (*env) puts(*env++); return 0; }'

# sets 'ASSIGNMENT...' [NAME=VALUE]... COMMAND...
sets() {
    local found
    succeeds env LD_LIBRARY_PATH=driver:plain "${@:2}"
    found=$({ grep -E "$names" "$out" || true; } | LC_ALL=C sort | xargs)
    [[ $found == "$1" ]] || fail "'${*:2}' set '$found', and not '$1'"
    reject '^agate' "$out"
}

run=tree/mpi/run/agate-run
cuda='JULIA_MPI_HAS_CUDA=true MPI4JAX_USE_CUDA_MPI=1'
tpetra=TPETRA_ASSUME_GPU_AWARE_MPI=1
any="MPICH_GPU_SUPPORT_ENABLED=1 $tpetra"

sets "$cuda $any" $run ./app
sets "$cuda $any" AGATE_MCA_accelerator=cuda $run ./app
sets "$cuda $any" $run --mpi=mpich env
sets "$cuda $tpetra" $run --mpi=openmpi env
sets "JULIA_MPI_HAS_CUDA= MPI4JAX_USE_CUDA_MPI=0 $any" \
    JULIA_MPI_HAS_CUDA= MPI4JAX_USE_CUDA_MPI=0 $run ./app

echo "a library that reads the variable itself"
sets "$cuda $tpetra" LD_LIBRARY_PATH=driver:cray $run ./app

echo "other vendors"
hip=AGATE_MCA_accelerator_rocm_library=$scratch/old/libcuda.so.1
sets "${cuda/ / JULIA_MPI_HAS_ROCM=true } $any" "$hip" $run ./app
cp old/libcuda.so.1 driver/libze_loader.so.1
sets "$cuda MPI4JAX_USE_SYCL_MPI=1 $any" ZE_ENABLE_ALT_DRIVERS="/none,$scratch/app" $run ./app
sets "$cuda" AGATE_MCA_accelerator=^rocm "$hip" $run ./app

echo "memory that the layer would not recognise"
sets '' LD_LIBRARY_PATH=old:plain $run ./app
sets '' AGATE_MCA_accelerator=^cuda $run ./app
sets '' AGATE_MCA_accelerator=sim $run ./app
sets '' AGATE_MCA_accelerator=cuda,^ze $run ./app
sets '' OMPI_MCA_accelerator=rocm $run ./app
sets '' $run env AGATE_MCA_accelerator=null ./app
sets '' $run env -u LD_PRELOAD ./app
sets '' $run --openmpi-plugin=alone env
echo 'accelerator = ^cuda' >params.conf
sets '' AGATE_MCA_mca_base_param_files=params.conf $run ./app
rm tree/opal/.libs/agate/agate_accelerator_cuda.so
sets '' $run ./app
