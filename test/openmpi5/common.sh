# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Sourced by the tests that need a real Open MPI 5. Leaves them in a scratch folder that holds the
# program `job`, with the simulator chosen and Open MPI not yet told about the plugin.
# AGATE_TEST_OPENMPI5 is the prefix of an Open MPI 5.0 whose ompi_info lists `coll: cuda`.
set -euo pipefail
: "${top_srcdir:?run this through make check}" "${top_builddir:?}"

if [ -z "${AGATE_TEST_OPENMPI5:-}" ]; then
    echo "skipped: set AGATE_TEST_OPENMPI5 to the prefix of a CUDA-enabled Open MPI 5.0"
    exit 77
fi
openmpi=$AGATE_TEST_OPENMPI5
export plugin_folder=$top_builddir/mpi/openmpi5/.libs agate_run=$top_builddir/mpi/run/agate-run
export served=$'selected: agate\npassed'

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

for variable in "${!OMPI_MCA_@}"; do
    unset "$variable"
done
export HOME=$scratch PATH=$openmpi/bin:$PATH
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_btl=self,sm OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_osc=^ucx OMPI_MCA_pml=ob1
export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_mca_base_component_show_load_errors=accelerator/agate
# hwloc's plugins probe displays and OpenCL drivers, which is slow, and fatal under ASan.
export HWLOC_PLUGINS_PATH=$scratch/none
export OMPI_MCA_accelerator_agate_accelerator=sim
export SIM_COMPONENT=$top_builddir/components/sim/.libs/agate_accelerator_sim.so

sanitize=()
if [ "${AGATE_SANITIZERS:-no}" != no ]; then
    sanitize=("-fsanitize=$AGATE_SANITIZERS" -fno-sanitize-recover=all)
    # Open MPI leaks, and synchronises in ways that TSan cannot see. `mocked` has both checks.
    export ASAN_OPTIONS=${ASAN_OPTIONS:+$ASAN_OPTIONS:}detect_leaks=0 TSAN_OPTIONS=report_bugs=0
fi

libagate=$top_builddir/opal/.libs
read -ra compiler <<<"${CC:-cc}"

# build PROGRAM ARGUMENT...
build() {
    "${compiler[@]}" -std=gnu11 -D_GNU_SOURCE -O1 -Wall -Wextra "${sanitize[@]}" -o "$@" \
        -I"$top_srcdir" -I"$top_srcdir/opal/include" -I"$openmpi/include" \
        "$libagate/libagate.so" "$openmpi/lib/libmpi.so" -ldl \
        -Wl,-rpath,"$libagate:$openmpi/lib" -Wl,--allow-shlib-undefined
}

build job "$top_srcdir/test/openmpi5/job.c"

# launch RANKS [OPTION]... PROGRAM [ARG]...
launch() {
    timeout -k 5 120 mpirun --oversubscribe --bind-to none -n "$@"
}

fail() {
    cat output
    echo "FAILED: $1"
    exit 1
}

# succeeds BEHAVIOUR OUTPUT COMMAND...: the command succeeds, and prints exactly that.
succeeds() {
    "${@:3}" >output 2>&1 || fail "$1"
    [ "$(cat output)" = "$2" ] || fail "$1: expected only \"$2\""
    echo "ok: $1"
}

# fails BEHAVIOUR TEXT COMMAND...: the command fails, and prints that among the rest.
fails() {
    if "${@:3}" >output 2>&1; then
        fail "$1: it succeeded"
    fi
    grep -qF -- "$2" output || fail "$1: expected \"$2\""
    echo "ok: $1"
}
