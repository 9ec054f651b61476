#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# All three Fortran bindings take device buffers.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/common.sh"

command -v gfortran >/dev/null || skip "gfortran is not installed"
export OMPI_FC=gfortran MPICH_FC=gfortran
read -ra flags <<<"$sanitizer_flags -fallow-argument-mismatch -w"

for mpi in "${mpis[@]}"; do
    if [[ $mpi == abi ]]; then
        continue # no library has Fortran bindings for the standard ABI yet
    fi
    read -ra libraries <<<"$(setting "$mpi" libs)"
    for binding in 77 90 2008; do
        echo "$mpi: binding $binding"
        "$(setting "$mpi" fc)" "${flags[@]}" -DBINDING=$binding \
            "$top_srcdir/test/mpi/bindings.F90" "${agate_libs[@]}" "${libraries[@]}" \
            -o "$scratch/program"
        launch "$mpi" 2 "$agate_run" "$scratch/program" >"$scratch/out"
        expect '^passed$' "$scratch/out"
    done
done
