# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Sourced by the tests here, on top of what those of test/mpi have.
# shellcheck source=test/mpi/common.sh
. "${top_srcdir:?run this through make check}/test/mpi/common.sh"

# shellcheck disable=SC2034 # for the tests
here=$top_srcdir/test/libraries
out=$scratch/out

succeeds() {
    "$@" >"$out" 2>&1 || fail "'$*' failed:"$'\n'"$(cat "$out")"
}

# fails PATTERN COMMAND...
fails() {
    "${@:2}" >"$out" 2>&1 && fail "'${*:2}' succeeded:"$'\n'"$(cat "$out")"
    expect "$1" "$out"
}

# compile_alone ARGUMENT...: against no MPI.
compile_alone() {
    local compiler
    read -ra compiler <<<"${CC:-cc} $sanitizer_flags"
    "${compiler[@]}" -D_GNU_SOURCE "$@" -x none -ldl
}

# library_of PROGRAM: the path of its MPI library.
library_of() {
    ldd "$1" | awk '$1 ~ /^libmpi(ch|_abi)?\.so/ { print $3 }'
}
