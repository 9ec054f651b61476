# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this
# Reads a benchmark script's arguments, and says how to start each contender.
set -euo pipefail

if [ $# -lt 1 ] || [ "$1" = --help ]; then
    cat <<USAGE
Usage: $0 PEER [BUILD]
  PEER    the prefix of a CUDA-aware Open MPI 5.0 with UCX, such as the one from
          micromamba create -p PEER -c conda-forge openmpi=5.0 'cuda-cudart=12.*'
  BUILD   Agate's build folder (build), made with cuda.h and an Open MPI
USAGE
    [ $# -ge 1 ] || exit 2
    exit 0
fi
peer=$(realpath "$1")
build=$(realpath "${2:-build}")
bench=$build/contrib/bench
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

agate_run=$build/mpi/layer/agate-run
ob1=(--mca pml ob1 --mca osc ^ucx --mca btl)
ucx=(--mca pml ucx --mca btl self --mca pml_ucx_tls any --mca pml_ucx_devices any
    -x "UCX_TLS=self,sm,cuda")

# peer_mpirun CUDA-SUPPORT ARGUMENT...
# The same MPI library serves every row; only its CUDA support differs.
peer_mpirun() {
    OMPI_MCA_opal_cuda_support=$1 PATH=$peer/bin:$PATH \
        LD_LIBRARY_PATH=$peer/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
        timeout 120 mpirun -n 2 --bind-to core "${@:2}"
}
