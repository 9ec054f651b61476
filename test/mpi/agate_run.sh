#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# agate-run finds the layer for a program however it is started, and refuses what cannot work.
# shellcheck source=test/mpi/common.sh
. "$(dirname "$0")/common.sh"

out=$scratch/out

# refused STATUS PATTERN COMMAND...
refused() {
    local status=0
    "${@:3}" >"$out" 2>&1 || status=$?
    [[ $1 == any && $status != 0 || $status == "$1" ]] ||
        fail "'${*:3}' exited with $status:"$'\n'"$(cat "$out")"
    expect "$2" "$out"
}

# picks MPI COMMAND...
picks() {
    "${@:2}" >"$out"
    expect "/libagate-mpi-$1\.so" "$out"
}

solves() {
    "$@" >"$out" 2>&1 || fail "'$*' failed:"$'\n'"$(cat "$out")"
    expect '^OK: every point' "$out"
}

# A library that has a function which $layer hides gets the layer that hides none.
check_newer_library() {
    if [[ $(nm -D "$layer") == *PMPI_Request_get_status_all* ]]; then
        return
    fi
    local soname=libmpi.so.12 mark=MPIR_Dup_fn
    if [[ $mpi == openmpi ]]; then
        soname=libmpi.so.40 mark=ompi_mpi_comm_world
    fi
    mkdir -p "$scratch/newer"
    printf 'int %s(void) { return 0; }\n' PMPI_Request_get_status_all PMPI_Get_library_version $mark |
        "${compiler[@]}" -shared -fPIC -x c - -o "$scratch/newer/$soname"
    echo 'int main(void) { return 0; }' |
        "${compiler[@]}" -x c - -x none -Wl,--no-as-needed "$scratch/newer/$soname" \
            -o "$scratch/newer/program"
    picks "$mpi-all" "$agate_run" --dry-run "$scratch/newer/program"
}

"$agate_run" --help >"$out"
expect '^Usage: ' "$out"
"$agate_run" --version >"$out"
expect '^agate-run [0-9]+\.[0-9]+' "$out"
refused 125 'no program given' "$agate_run"
refused 125 'try agate-run --help' "$agate_run" --reprot true
refused 125 "not 'lam'" "$agate_run" --mpi=lam true
refused 125 'but --mpi=mpich was given' "$agate_run" --openmpi-plugin --mpi=mpich true
refused 127 'no-such-program: program not found' "$agate_run" no-such-program
refused 126 'not an executable file' "$agate_run" "$top_srcdir/LICENSE"

read -ra compiler <<<"${CC:-cc}"
echo 'int main(void) { return 0; }' | "${compiler[@]}" -static -x c - -o "$scratch/static"
refused 125 'statically linked' "$agate_run" "$scratch/static"

for mpi in "${mpis[@]}"; do
    echo "$mpi"
    heat=$scratch/heat-$mpi
    compile "$mpi" "$top_srcdir/contrib/examples/heat.c" -o "$heat"
    picks "$mpi" "$agate_run" --dry-run "$heat"
    picks "$mpi" "$agate_run" --dry-run env A=1 nice "$heat"
    picks "$mpi" "$agate_run" --dry-run --mpi="${mpi^^}" true
    picks "$mpi" env -C "$scratch" "$agate_run" --dry-run "heat-$mpi"
    solves launch "$mpi" 2 "$agate_run" "$heat" 31 9
    if [[ $AGATE_MCA_accelerator == sim ]]; then
        expect SIMULATED "$out"
        # The premise of every test here.
        refused any 'rank 0: component sim' launch "$mpi" 2 "$heat" 31 9
    fi
    refused any 'agate: MPI_Init: .*mpi_pinned_limit' \
        launch "$mpi" 1 env AGATE_MCA_mpi_pinned_limit=abc "$agate_run" "$heat"

    other=mpich
    if [[ $mpi == mpich ]]; then
        other=openmpi
    fi
    refused 125 "$heat uses .* whose ABI is '$mpi'" "$agate_run" --mpi=$other nice "$heat"
    if [[ -x /usr/bin/python3 ]]; then
        picks "$mpi" "$agate_run" --dry-run /usr/bin/python3 wrapper.py "$heat"
    fi
    picks "$mpi" "$agate_run" --dry-run --default-mpi=$other "$heat"
    if [[ $mpi == mpich ]]; then
        refused 125 "started by Open MPI's mpirun" env OMPI_COMM_WORLD_SIZE=2 "$agate_run" "$heat"
    fi

    # A tree that was moved, and holds the layer for another MPI only.
    rm -rf "$scratch/moved"
    mkdir -p "$scratch"/moved/{run,layer/.libs}
    cp "$agate_run" "$scratch/moved/run"
    touch "$scratch/moved/layer/.libs/libagate-mpi-$other.so.0"
    refused 125 "needs libagate-mpi-$mpi" "$scratch/moved/run/agate-run" "$heat"
    picks $other "$scratch/moved/run/agate-run" --dry-run true

    layer=$("$agate_run" --dry-run "$heat")
    check_newer_library
    compile "$mpi" -shared -fPIC "$top_srcdir/test/mpi/profiler.c" -o "$scratch/libprofiler.so"
    compile "$mpi" "$top_srcdir/contrib/examples/heat.c" "$scratch/libprofiler.so" \
        -o "$heat-profiled"
    solves launch "$mpi" 2 "$agate_run" "$heat-profiled" 31 9
    expect 'the profiler saw 18 sends' "$out"
    compile "$mpi" "$top_srcdir/contrib/examples/heat.c" "$layer" "-Wl,-rpath,${layer%/*}" \
        -o "$heat-linked"
    solves launch "$mpi" 2 "$heat-linked" 31 9

    # A sanitized layer cannot be loaded into a shell or an interpreter that is not.
    if sanitized; then
        continue
    fi
    solves launch "$mpi" 2 env LD_PRELOAD="$scratch/libprofiler.so" "$agate_run" "$heat" 31 9
    expect 'the profiler saw 18 sends' "$out"
    solves launch "$mpi" 2 "$agate_run" env A=1 LD_PRELOAD="$scratch/libprofiler.so" "$heat" 31 9
    expect 'the profiler saw 18 sends' "$out"

    # A script hides its program, so the launcher decides, and the layer checks.
    printf '#!/bin/sh\nexec "%s" 31 9\n' "$heat" >"$scratch/job"
    chmod +x "$scratch/job"
    if [[ $mpi != abi ]]; then
        solves launch "$mpi" 2 "$agate_run" "$scratch/job"
    fi
    if [[ " $built_mpis " == *" $other "* ]]; then
        refused 125 'cannot tell which MPI' "$agate_run" "$scratch/job"
        refused 1 "the layer in this process is for '$other'" \
            "$agate_run" --mpi=$other "$scratch/job"
    fi
    refused 42 '^a b$' "$agate_run" --mpi="$mpi" sh -c 'echo "$@"; exit 42' sh a b
done
