# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash disable=SC2034 # the variables are for the tests
# Sourced by the tests that build Agate anew and install it. Unless AGATE_TEST_EXHAUSTIVE is set,
# those builds are not optimised and have one MPI.
# shellcheck source=test/mpi/common.sh
. "${top_srcdir:?}/test/mpi/common.sh"

unset MAKEFLAGS MAKELEVEL MFLAGS LD_LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH
version=$(sed -n 's/^PACKAGE_VERSION = //p' "$top_builddir/Makefile")
tarball=$top_builddir/agate-$version.tar.gz
out=$scratch/out
mkdir "$scratch/user"
cp --no-preserve=mode "$top_srcdir"/contrib/examples/{heat.c,component/example.c} \
    "$top_srcdir"/test/{install/CMakeLists.txt,libraries/aware.c} "$scratch/user"
cd "$scratch/user"

exhaustive() {
    [[ ${AGATE_TEST_EXHAUSTIVE:-0} != 0 ]]
}

# What every configure here starts from.
export CONFIG_SHELL=/bin/sh CONFIG_SITE=$scratch/config.site
echo 'enable_werror=yes enable_dependency_tracking=no' >"$CONFIG_SITE"
if ! exhaustive; then
    mpis=("${mpis[0]}")
    echo 'CFLAGS=-O0 NVCC=no SPIRV_CLANG=no AMDGPU_CLANG=no' >>"$CONFIG_SITE"
fi
wrappers=$(for mpi in "${mpis[@]}"; do setting "$mpi" cc; done | paste -sd,)

# succeeds COMMAND...: leaves its output in $out.
succeeds() {
    "$@" >"$out" 2>&1 || fail "'$*' failed:"$'\n'"$(tail -n 40 "$out")"
}

# refused PATTERN COMMAND...
refused() {
    ! "${@:2}" >"$out" 2>&1 || fail "'${*:2}' succeeded"
    expect "$1" "$out"
}

solves() {
    succeeds "$@"
    expect '^OK: every point' "$out"
    expect SIMULATED "$out"
}

# use_prefix FOLDER: as a module file would.
use_prefix() {
    export PATH=$1/bin:$PATH PKG_CONFIG_PATH=$1/lib/pkgconfig
}

# check_commands PREFIX COMMAND...: each is installed, with a page that has all its options.
check_commands() {
    local command option page
    for command in "${@:2}"; do
        [[ $(command -v "$command") == "$1/bin/$command" ]] || fail "$command is not in $1/bin"
        [[ $("$command" --version) == "$command $version" ]] || fail "$command has another version"
        page=$(gzip -dcf "$1/share/man/man1/$command".1* | sed 's/\\f.//g; s/\\-/-/g')
        succeeds "$command" --help
        expect "^Usage: .*$command" "$out"
        while read -r option; do
            [[ $page == *"$option"* ]] || fail "the page of $command lacks $option"
        done < <(grep -oE '^ +[-A-Z][-A-Za-z_]+' "$out")
    done
    gzip -dcf "$1"/share/man/man7/agate.7* >"$out"
    expect '^\.TH AGATE 7' "$out"
    succeeds agate-info
    expect '^  sim +live' "$out"
}

# check_pkg_config MPI
check_pkg_config() {
    local flags mpicc
    mpicc=$(setting "$1" cc)
    read -ra flags <<<"$(pkg-config --cflags --libs agate)"
    succeeds "$mpicc" heat.c "${flags[@]}" -lm -o plain
    solves launch "$1" 2 agate-run ./plain 31 9
    # Without the layer, MPI faults on the simulator's memory.
    refused 'component sim' launch "$1" 2 ./plain 31 9

    read -ra flags <<<"$(pkg-config --cflags --libs "agate-mpi-$1")"
    succeeds "$mpicc" heat.c "${flags[@]}" -lm -o linked
    solves launch "$1" 2 ./linked 31 9
}

# check_cmake MPI: CMake finds Agate through PATH.
check_cmake() {
    local configure=(cmake -S . -B "cmake-$1" -DMPI_C_COMPILER="$(setting "$1" cc)")
    succeeds "${configure[@]}" -DWANTED="$version" -DLAYER=mpi
    succeeds cmake --build "cmake-$1"
    solves launch "$1" 2 agate-run "cmake-$1/plain" 31 9
    solves launch "$1" 2 "cmake-$1/linked" 31 9
    succeeds cmake --install "cmake-$1"
    succeeds env AGATE_MCA_accelerator=example agate-info

    succeeds "${configure[@]}" -DWANTED= -DLAYER="mpi_$1"
    refused 'Agate has no component mpi_lam' "${configure[@]}" -DLAYER=mpi_lam
    refused 'compatible' "${configure[@]}" -DWANTED="$version.1" -DLAYER=mpi
}
