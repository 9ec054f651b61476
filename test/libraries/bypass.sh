#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# However a program comes by the library's functions, its calls reach the layer, or it is told why
# they cannot.
# shellcheck source=test/libraries/common.sh
. "$(dirname "$0")/common.sh"

# exchanges COMMAND...
exchanges() {
    succeeds launch "$mpi" 2 "$@"
    expect '^rank 1 got 42$' "$out"
}

host=$scratch/host program=$scratch/program module=$scratch/module.so
compile_alone "$here/host.c" -o "$host"

check_order_of_libraries() {
    echo "$mpi: the library is preloaded"
    exchanges env LD_PRELOAD="$runtime $library" "$agate_run" "$program"

    for flags in -Wl,-z,lazy "-Wl,-z,now,-z,relro -fno-plt" "-no-pie -fno-pie -Wl,-z,lazy"; do
        echo "$mpi: the library is linked ahead of the layer, with $flags"
        read -ra words <<<"$flags"
        compile "$mpi" "${words[@]}" "$here/exchange.c" -Wl,--no-as-needed "$library" "$layer" \
            "-Wl,-rpath,${layer%/*}" -o "$program-linked"
        exchanges "$program-linked"
    done

    echo "$mpi: a profiler is preloaded ahead of the library"
    exchanges env LD_PRELOAD="$runtime $scratch/libprofiler.so $library" "$agate_run" "$program"
    expect 'the profiler saw 1 sends' "$out"
}

# The sanitizers refuse RTLD_DEEPBIND.
check_deep_binding() {
    compile "$mpi" -shared -fPIC -DMODULE -Wl,-z,lazy "$here/exchange.c" -o "$module"
    for how in deep-lazy deep-now; do
        echo "$mpi: $how"
        exchanges "${run[@]}" "$host" $how "$module"
    done
    exchanges env LD_PRELOAD="$scratch/libprofiler.so" "${run[@]}" "$host" deep-lazy "$module"
    expect 'the profiler saw 1 sends' "$out"
}

check_handles() {
    echo "$mpi: lookups in the library's handle"
    succeeds "${run[@]}" "$host" owners "$library" MPI_Send PMPI_Wait MPI_Wtime MPI_Nothing
    expect '^MPI_Send: libagate-mpi-[^,]*$' "$out"
    expect '^PMPI_Wait: libagate-mpi-[^,]*$' "$out"
    expect "^MPI_Wtime: ${library##*/}\$" "$out"
    expect '^MPI_Nothing: none, with an error$' "$out"

    # From the layer, the next object would be none.
    succeeds "${run[@]}" "$host" next MPI_Send
    expect '^MPI_Send: libagate-mpi-' "$out"

    echo "$mpi: tools that find the library by its handle"
    for name in MPI_Isend PMPI_Isend; do
        compile "$mpi" -shared -fPIC -DWRAPPED=$name -DLIBRARY="\"$library\"" "$here/tool.c" \
            -o "$scratch/libtool.so"
        exchanges env LD_PRELOAD="$runtime $layer $scratch/libtool.so" "$program"
        expect 'the tool saw a send' "$out"
    done

    # A sanitized layer cannot be loaded into an interpreter that is not.
    if ! sanitized; then
        echo "$mpi: ctypes"
        printf '#include <mpi.h>\nvoid *world = (void *) MPI_COMM_WORLD, *integer = (void *) MPI_INT;' |
            compile "$mpi" -shared -fPIC -w -x c - -x none -o "$scratch/constants.so"
        exchanges "${run[@]}" /usr/bin/python3 "$here/handle.py" "$library" \
            "$top_builddir/opal/.libs/libagate.so" "$scratch/constants.so"
    fi
}

check_refusals() {
    echo "$mpi: what cannot be undone"
    fails 'agate: host started MPI before the layer was loaded' \
        launch "$mpi" 1 "$host" start "$library" "$layer"
    echo 'int MPI_Init(void) { return 0; }' |
        compile_alone -fno-sanitize=all -shared -fPIC -x c - -o "$module"
    fails 'agate: host looks for MPI_Init in a library that it opened with dlmopen' \
        "${run[@]}" "$host" apart "$module"
}

for mpi in "${mpis[@]}"; do
    compile "$mpi" "$here/exchange.c" -o "$program"
    compile "$mpi" -shared -fPIC "$top_srcdir/test/mpi/profiler.c" -o "$scratch/libprofiler.so"
    library=$(library_of "$program")
    layer=$("$agate_run" --dry-run "$program")
    runtime=$(ldd "$program" | awk '$1 ~ /asan/ { print $3 }')
    run=("$agate_run" --mpi="$mpi")

    check_order_of_libraries
    sanitized || check_deep_binding
    check_handles
    check_refusals

    if [[ $mpi == openmpi && -e $top_builddir/test/drivers/cuda/.libs/libcuda.so.1 ]]; then
        echo "$mpi: its own support is turned off"
        exchanges --mca accelerator null env -u AGATE_MCA_accelerator \
            LD_LIBRARY_PATH="$top_builddir/test/drivers/cuda/.libs" "$agate_run" "$program"
    fi
done
