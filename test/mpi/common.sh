# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash disable=SC2034 # the variables are for the tests
# Sourced by the MPI tests. AGATE_TEST_COMPONENT names the component to test on (sim, unless it is
# set; `default` leaves the choice to Agate), and AGATE_TEST_MPIS the layers (all that were built).
# AGATE_TEST_TIMEOUT is the seconds that a job may take (200). A test that runs another one may set
# AGATE_TEST_RUN to replace agate-run, and AGATE_TEST_LAUNCHER to a command that starts each job.
set -euo pipefail

: "${top_srcdir:?run this through make check}" "${top_builddir:?}"
# shellcheck source=/dev/null
. "$top_builddir/test/mpi/settings"
# shellcheck source=test/vendors/standins.sh
. "$top_srcdir/test/vendors/standins.sh"

agate_run=${AGATE_TEST_RUN:-$top_builddir/mpi/run/agate-run}
programs=$top_builddir/test/mpi
agate_libs=(-L"$top_builddir/opal/.libs" "-Wl,-rpath,$top_builddir/opal/.libs" -lagate)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [[ ${AGATE_TEST_COMPONENT:-} != default ]]; then
    export AGATE_MCA_accelerator=${AGATE_TEST_COMPONENT:-sim}
fi
read -ra mpis <<<"${AGATE_TEST_MPIS:-$built_mpis}"

# Shared memory and loopback only, unless the test has made a network and a launcher for it.
if [[ ! -v AGATE_TEST_LAUNCHER ]]; then
    export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_osc=^ucx OMPI_MCA_oob_tcp_if_include=lo
    export UCX_TLS=self,sm HYDRA_IFACE=lo FI_PROVIDER=shm,tcp FI_TCP_IFACE=lo
fi
# However many cores there are, and whoever is running this.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_hwloc_base_binding_policy=none PRTE_MCA_hwloc_default_binding_policy=none
export OMPI_MCA_mpi_yield_when_idle=1 UCX_LOG_LEVEL=error
export OMPI_MCA_btl_vader_single_copy_mechanism=none
# Past this limit, Open MPI 4.1 garbles some strided host messages from a rank to itself.
export OMPI_MCA_btl_self_eager_limit=262144 OMPI_MCA_btl_self_max_send_size=262144
# Its treematch component now and then hangs in MPI_Dist_graph_create.
export OMPI_MCA_topo=basic
# hwloc's plugins probe displays and OpenCL drivers, which is slow, and fatal under ASan.
export HWLOC_PLUGINS_PATH=$scratch/none
# The libraries leak, and leave too few frames to tell their leaks from the layer's.
export ASAN_OPTIONS=${ASAN_OPTIONS:+$ASAN_OPTIONS:}detect_leaks=0
# They also order their own copies and locks by means that TSan cannot see.
export TSAN_OPTIONS=${TSAN_OPTIONS:+$TSAN_OPTIONS:}ignore_noninstrumented_modules=1

sanitized() {
    [[ ${AGATE_SANITIZERS:-no} != no ]]
}

sanitizer_flags=
if sanitized; then
    sanitizer_flags=-fsanitize=$AGATE_SANITIZERS
fi

fail() {
    echo "FAIL: $*" >&2
    exit 1
}

skip() {
    echo "SKIP: $*"
    exit 77
}

# setting MPI NAME: what configure found, such as `setting mpich exec`.
setting() {
    local name=$1_$2
    echo "${!name}"
}

# launch MPI RANKS COMMAND...
launch() {
    timeout -k 5 "${AGATE_TEST_TIMEOUT:-200}" ${AGATE_TEST_LAUNCHER:+"$AGATE_TEST_LAUNCHER" "$1"} \
        "$(setting "$1" exec)" -n "$2" "${@:3}" </dev/null
}

# After agate-run, `"${after_layer[@]}" LIBRARY COMMAND...` preloads that library behind the layer.
# shellcheck disable=SC2016 # for the shell that it starts
after_layer=(sh -c 'LD_PRELOAD=$LD_PRELOAD:$0 exec "$@"')

# expect PATTERN FILE
expect() {
    grep -Eq -- "$1" "$2" || fail "no line matches '$1' in:"$'\n'"$(cat "$2")"
}

# reject PATTERN FILE
reject() {
    ! grep -Eq -- "$1" "$2" || fail "a line matches '$1' in:"$'\n'"$(cat "$2")"
}

# compile MPI ARGUMENT...: builds a C program against that MPI and the build tree's libagate.
compile() {
    local compiler flags libraries
    read -ra compiler <<<"${CC:-cc} $sanitizer_flags"
    read -ra flags <<<"$(setting "$1" cppflags)"
    read -ra libraries <<<"$(setting "$1" libs)"
    "${compiler[@]}" -I"$top_srcdir"/{opal,mpi/layer}/include "${flags[@]}" "${@:2}" \
        "${agate_libs[@]}" "${libraries[@]}" -lm
}
