# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this
# Reads a benchmark script's arguments, says how to start each contender, and shows progress.
set -euo pipefail

if [ $# -lt 1 ] || [ "$1" = --help ]; then
    cat <<USAGE
Usage: $0 ${options_synopsis:-}PEER [BUILD]
  PEER    the prefix of a CUDA-aware Open MPI 5.0 with UCX, such as the one from
          micromamba create -p PEER -c conda-forge openmpi=5.0 'cuda-cudart=12.*'
  BUILD   Agate's build folder (build), made with cuda.h and an Open MPI${options_help:-}
USAGE
    [ $# -ge 1 ] || exit 2
    exit 0
fi
peer=$(realpath "$1")
build=$(realpath "${2:-build}")
bench=$build/contrib/bench
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

agate_run=$build/mpi/run/agate-run
ranks=2
placement=(--bind-to core)
ob1=(--mca pml ob1 --mca osc ^ucx --mca btl)
ucx=(--mca pml ucx --mca btl self --mca pml_ucx_tls any --mca pml_ucx_devices any
    -x "UCX_TLS=self,sm,cuda")
ucc=("${ucx[@]}" --mca coll_ucc_enable 1 --mca coll_ucc_priority 100)

# peer_mpirun CUDA-SUPPORT ARGUMENT...
# The same MPI library serves every row; only its CUDA support differs.
peer_mpirun() {
    OMPI_MCA_opal_cuda_support=$1 PATH=$peer/bin:$PATH \
        LD_LIBRARY_PATH=$peer/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
        timeout -k 2 "${launch_seconds:-120}" mpirun -n "$ranks" "${placement[@]}" "${@:2}" </dev/null
}

# with_progress FUNCTION: calls it twice, the first time only to count its steps.
with_progress() {
    counting=true steps=0 steps_begun=0
    "$1" >/dev/null
    counting=false
    "$1"
}

# step WHAT: says how far the run has come. False while counting, when the work is to be left out.
step() {
    if $counting; then
        steps=$((steps + 1))
        return 1
    fi
    steps_begun=$((steps_begun + 1))
    printf '%4d s  step %d of %d: %s\n' "$SECONDS" "$steps_begun" "$steps" "$1" >&2
}

# A private folder keeps both modes away from any MPS daemon that is running already.
scratch=$(mktemp -d)
export CUDA_MPS_PIPE_DIRECTORY=$scratch CUDA_MPS_LOG_DIRECTORY=$scratch
trap 'rm -rf "$scratch"' EXIT

# From here on the ranks run under MPS. Fails if there is none.
start_mps() {
    if ! command -v nvidia-cuda-mps-control >/dev/null; then
        $counting || echo "MPS: not run, since nvidia-cuda-mps-control is not on the PATH" >&2
        return 1
    fi
    ! $counting || return 0
    nvidia-cuda-mps-control -d || return 1
    trap 'timeout 20 nvidia-cuda-mps-control <<<quit || :; rm -rf "$scratch"' EXIT
}
