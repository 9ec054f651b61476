#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# agate-tune times every route, and writes a file that the library reads.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/common.sh"

mpi=${built_mpis%% *}
tune=$top_builddir/mpi/tune/.libs/agate-tune # not libtool's script, which hides it from agate-run
export LD_LIBRARY_PATH=$top_builddir/opal/.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
out=$scratch/out file=$scratch/node.conf
export AGATE_MCA_accelerator_sim_max_delay_ms=1

# refuses PATTERN RANKS COMMAND...
refuses() {
    ! launch "$mpi" "${@:2}" >"$out" 2>&1 || fail "$* ran"
    expect "^agate-tune: $1" "$out"
}

# The laps bound the sweep, and not the clock, which a busy machine would run out.
launch "$mpi" 2 "$agate_run" --report=ranks "$tune" --allocators --largest=4096 --laps=4 --seconds=3600 \
    "$file" >"$out" 2>&1 || fail "$(cat "$out")"
expect '^ *32/32 +managed +allreduce +4096( +[0-9.]+){6}$' "$out"
for route in node-{peer,pool,ring} coll-{peer,pool,ring} staged; do
    expect "rank 1. +$route " "$out"
done

# Which route wins is a matter of timing, but a threshold past the sweep's sizes is never made up.
expect "AGATE_MCA_mca_base_param_files=$(realpath "$file")" "$out"
found=$(grep -cE '^mpi_[a-z_]+ = (0|16|32|8192)$' "$file" || true)
left=$(grep -cE '^# mpi_[a-z_]+ is left alone: it lies past the (4096|8192) bytes' "$file" || true)
((found + left == 4)) || fail "$(cat "$file")"
AGATE_MCA_mca_base_param_files=$file "$top_builddir/opal/tools/agate-info" >"$out"
[[ $(grep -c "$file" "$out") == $((found + 1)) ]] || fail "it was not read:"$'\n'"$(cat "$out")"

cp "$file" "$scratch/before"
refuses "cannot create $file: File exists" 2 "$agate_run" "$tune" "$file"
cmp "$file" "$scratch/before"
refuses "cannot use the argument '--seconds=0'" 1 "$tune" --seconds=0
refuses "cannot use the argument '--laps=0'" 1 "$tune" --laps=0
refuses '.*agate-run' 2 "$tune"
refuses '.*2 or more ranks' 1 "$agate_run" "$tune"
AGATE_MCA_accelerator=null refuses 'a rank has no device' 2 "$agate_run" "$tune"
