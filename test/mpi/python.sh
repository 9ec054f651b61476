#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# mpi4py takes device buffers. AGATE_TEST_PYTHON names an interpreter other than the system's.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/common.sh"

python=${AGATE_TEST_PYTHON:-/usr/bin/python3}
"$python" -c 'import mpi4py' 2>/dev/null ||
    skip "$python has no mpi4py (Debian and Ubuntu: python3-mpi4py)"

# No launcher is here to give a hint, so agate-run has to find its mpi4py.
script=$scratch/script
sed "1s|.*|#!$python|" "$top_srcdir/test/mpi/interpreter.py" >"$script"
chmod +x "$script"
layer=$("$agate_run" --dry-run "$python")
[[ $("$agate_run" --dry-run "$script") == "$layer" ]] || fail "a script gets another layer"
mpi=${layer##*libagate-mpi-}
mpi=${mpi%%[-.]*}

# The interpreter does not bring the runtime that a sanitized layer needs to find loaded first.
runtime=$(ldd "$layer" | awk '$1 ~ /asan/ { print $3 }')
run_python() {
    launch "$mpi" 2 env LD_PRELOAD="$runtime" "$agate_run" "$python" "$@" \
        "$top_builddir/opal/.libs/libagate.so"
}

run_python "$script"

# mpi4py's wheels first open the library as libmpi.so, and the loader keeps the name it was given.
library=$("$python" -c 'import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI
print(open("/proc/self/maps").read())' |
    awk '/\/libmpi(ch|_abi)?\.so/ { path = $NF } END { print path }')
ln -s "$library" "$scratch/renamed.so"
run_python -c "import ctypes; ctypes.CDLL('$scratch/renamed.so'); exec(open('$script').read())"
