# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash disable=SC2154 # test/mpi/common.sh comes first
# Sourced by the tests of agate_mpi. AGATE_TEST_PYTEST names a virtual environment that has pytest,
# NumPy, a wheel of mpi4py 4, and the tools that build a wheel.
[[ -x ${AGATE_TEST_PYTEST:-}/bin/pytest ]] ||
    skip "AGATE_TEST_PYTEST names no environment with pytest; contrib/check makes one"
export PYTHONDONTWRITEBYTECODE=1

# use_system_mpi MPI: for mpi4py's wheel and for the tests.
use_system_mpi() {
    echo 'int MPI_Finalize(void); int main(void) { return MPI_Finalize(); }' >"$scratch/empty.c"
    "$(setting "$1" cc)" "$scratch/empty.c" -o "$scratch/empty"
    MPI4PY_LIBMPI=$(ldd "$scratch/empty" | awk '$1 ~ /^libmpi(ch)?\.so/ { print $3 }')
    # The wheel needs MPICH's library under its usual name, which Debian has changed.
    mkdir -p "$scratch/names"
    [[ $1 != mpich ]] || ln -sf "$MPI4PY_LIBMPI" "$scratch/names/libmpi.so.12"
    export LD_LIBRARY_PATH=$scratch/names${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    AGATE_TEST_MPIEXEC=$(setting "$1" exec)
    export MPI4PY_LIBMPI AGATE_TEST_MPIEXEC
}

# run_pytest PYTHON FILE...
run_pytest() {
    (cd "$top_srcdir/test/python" && "$1" -m pytest -q -rs --tb=short --basetemp="$scratch/pytest" "${@:2}")
}
