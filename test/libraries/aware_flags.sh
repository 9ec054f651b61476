#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# With the layer's pkg-config flags, <mpi-ext.h> says that MPI is GPU-aware.
# shellcheck source=test/libraries/common.sh
. "$(dirname "$0")/common.sh"

wants=()
for vendor in cuda rocm; do
    [[ ! -e $top_builddir/opal/.libs/agate/agate_accelerator_$vendor.so ]] || wants+=("-DWANTS_${vendor^^}")
done
((${#wants[@]} > 0)) || skip "neither cuda nor rocm was built"

# The headers, as they are installed.
mkdir -p "$scratch/include/agate/mpi-ext"
cp "$top_srcdir/mpi/layer/include/agate/mpix.h" "$scratch/include/agate"
cp "$top_builddir/config/package/mpi-ext.h" "$scratch/include/agate/mpi-ext"

# builds MPI WRAPPER [FLAG...]
builds() {
    local flags
    read -ra flags <<<"$(PKG_CONFIG_PATH=$top_builddir/config/package \
        pkg-config --define-variable=includedir="$scratch/include" --cflags "agate-mpi-$1")"
    flags+=(-Wall -Wextra -Wpedantic -Werror -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX "${wants[@]}")
    succeeds "$2" "${@:3}" "${flags[@]}" -c "$here/aware.c" -o "$scratch/aware.o"
    nm -u "$scratch/aware.o" >"$out"
    expect ' MPIX_Query_(cuda|rocm)_support$' "$out"
}

builds_in_both_languages() {
    builds "$@" -std=c11
    builds "$@" -std=c11 -DMPIX_FIRST
    if command -v c++ >/dev/null; then
        builds "$@" -x c++
    fi
}

export OMPI_CC=cc MPICH_CC=cc # a wrapper may name a compiler that is not installed
for mpi in "${mpis[@]}"; do
    builds_in_both_languages "$mpi" "$(setting "$mpi" cc)"
done
if [[ " ${mpis[*]} " == *" openmpi "* && -n ${AGATE_TEST_OPENMPI5:-} ]]; then
    builds_in_both_languages openmpi "$AGATE_TEST_OPENMPI5/bin/mpicc"
fi
if [[ " ${mpis[*]} " == *" mpich "* && -n ${AGATE_TEST_MPICH3:-} ]]; then
    builds_in_both_languages mpich "$AGATE_TEST_MPICH3/bin/mpicc"
fi
