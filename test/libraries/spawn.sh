#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The children of MPI_Comm_spawn and MPI_Comm_spawn_multiple take device buffers.
# shellcheck source=test/libraries/common.sh
. "$(dirname "$0")/common.sh"

# Between jobs, Open MPI has no shared memory.
export OMPI_MCA_btl=self,vader,tcp OMPI_MCA_btl_tcp_if_include=lo
export MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp MPIR_CVAR_CH3_INTERFACE_HOSTNAME=127.0.0.1

mkdir "$scratch/bin"
program=$scratch/bin/spawn

for mpi in "${mpis[@]}"; do
    # Debian builds MPICH over UCX, where it cannot spawn. The MPICH of the standard ABI can, and
    # has a library of MPICH's own ABI too.
    if [[ $mpi == mpich && $(setting mpich exec) == *.mpich ]]; then
        [[ " $built_mpis " == *" abi "* ]] || continue
        prefix=$(dirname "$(setting abi exec)")/..
        # shellcheck disable=SC2034 # read by `setting`
        mpich_exec=$(setting abi exec) mpich_cppflags="-isystem $prefix/include" \
            mpich_libs="-L$prefix/lib -Wl,-rpath,$prefix/lib -lmpi"
    fi
    compile "$mpi" "$here/spawn.c" -o "$program"
    layer=$("$agate_run" --dry-run "$program")

    echo "$mpi: one command"
    succeeds launch "$mpi" 1 "$agate_run" "$program" one "$program"
    expect "^child 0 got 42, and the argument ''" "$out"

    echo "$mpi: several commands, from two ranks"
    succeeds launch "$mpi" 2 "$agate_run" "$program" several "$program" --first
    expect "^child 0 got 84, and the argument '--first'" "$out"
    expect "^child 1 got 84, and the argument 'second one'" "$out"

    echo "$mpi: a command that names agate-run itself"
    succeeds launch "$mpi" 1 "$agate_run" "$program" one "$agate_run" "$program"
    expect '^child 0 got 42' "$out"

    echo "$mpi: from a program that is linked to the layer, to one in the folders of 'path'"
    compile "$mpi" "$here/spawn.c" "$layer" "-Wl,-rpath,${layer%/*}" -o "$scratch/linked"
    succeeds launch "$mpi" 1 "$scratch/linked" in-path "$scratch:$scratch/bin" spawn
    expect '^child 0 got 42' "$out"

    if ! sanitized; then # as a sanitized layer cannot be loaded into a shell
        echo "$mpi: a script, which does not show its MPI"
        printf '#!/bin/sh\nexec "%s"\n' "$program" >"$scratch/script"
        chmod +x "$scratch/script"
        succeeds launch "$mpi" 1 "$agate_run" "$program" one "$scratch/script"
        expect '^child 0 got 42' "$out"
    fi

    echo "$mpi: without agate-run"
    mkdir -p "$scratch/alone/lib"
    cp "$layer" "$scratch/alone/lib"
    runtime=$(ldd "$program" | awk '$1 ~ /asan/ { print $3 }')
    fails 'agate: MPI_Comm_spawn: .*agate-run is missing' launch "$mpi" 1 \
        env LD_PRELOAD="$runtime $scratch/alone/lib/${layer##*/}" "$program" one "$program"
done
