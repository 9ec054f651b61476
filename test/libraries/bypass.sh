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

# source_of NAME TEXT...: writes a small C file.
source_of() {
    printf '%s\n' '#define _GNU_SOURCE' '#include <dlfcn.h>' '#include <stdio.h>' "${@:2}" \
        >"$scratch/$1.c"
}

# reports COMMAND...: the layer has seen MPI start and end.
reports() {
    succeeds launch "$mpi" 1 env AGATE_MCA_mpi_report_ranks=true "$@"
    expect 'MPI routes' "$out"
}

check_early_and_late_callers() {
    local link=(-L"$scratch" "-Wl,-rpath,$scratch" "-Wl,--no-as-needed")
    echo "$mpi: a profiler forwards by RTLD_NEXT"
    source_of next 'int MPI_Init(int *argc, char ***argv)' \
        '{ return ((int (*)(int *, char ***)) dlsym(RTLD_NEXT, "PMPI_Init"))(argc, argv); }'
    compile_alone -shared -fPIC "$scratch/next.c" -o "$scratch/libnext.so"
    exchanges env LD_PRELOAD="$scratch/libnext.so $library" "$agate_run" "$program"

    echo "$mpi: a constructor starts MPI"
    source_of early '#include <mpi.h>' \
        '__attribute__((constructor)) static void start(void) { MPI_Init(NULL, NULL); }'
    source_of end '#include <mpi.h>' 'int main(void) { return MPI_Finalize(); }'
    compile "$mpi" -shared -fPIC "$scratch/early.c" -o "$scratch/libearly.so"
    compile "$mpi" "$scratch/end.c" "${link[@]}" -learly -o "$scratch/end"
    reports LD_PRELOAD="$library" "$agate_run" "$scratch/end"

    echo "$mpi: the layer comes with a private module, after a serial stub and before its user"
    source_of stub 'int MPI_Init(void *argc, void *argv) { return puts("the stub"); }'
    source_of user '#include <mpi.h>' 'int go(void) { return MPI_Init(0, 0) || MPI_Finalize(); }'
    source_of loader 'int main(int argc, char **argv) { void *last = 0;' \
        'while (*++argv) last = dlopen(*argv, RTLD_NOW); return ((int (*)(void)) dlsym(last, "go"))(); }'
    compile_alone -shared -fPIC "$scratch/stub.c" -o "$scratch/libstub.so"
    compile "$mpi" -shared -fPIC "$scratch/user.c" -o "$scratch/user.so"
    compile_alone "$scratch/loader.c" -o "$scratch/loader"
    reports "$scratch/loader" "$scratch/libstub.so" "$layer" "$scratch/user.so"
    reject 'the stub' "$out"

    echo "$mpi: a module keeps its own serial stub"
    source_of serial 'int MPI_Init(void *, void *); int go(void) { return MPI_Init(0, 0) < 0; }'
    source_of deep '#include <mpi.h>' 'int main(int argc, char **argv) { MPI_Init(0, 0);' \
        'void *module = dlopen(argv[1], RTLD_LAZY | RTLD_DEEPBIND);' \
        'return ((int (*)(void)) dlsym(module, "go"))() || MPI_Finalize(); }'
    compile_alone -shared -fPIC -Wl,-z,lazy "$scratch/serial.c" "${link[@]}" -lstub -o "$module"
    compile "$mpi" "$scratch/deep.c" -o "$scratch/deep"
    reports "$agate_run" "$scratch/deep" "$module"
    expect 'the stub' "$out"
}

check_users_of_dlsym() {
    echo "$mpi: a fixed-address program takes the address of dlsym, and a resolver calls it"
    source_of resolver 'static int one(void) { return 1; }' \
        'static void *choose(void) { return dlsym(RTLD_DEFAULT, "puts") ? one : 0; }' \
        'static int chosen(void) __attribute__((ifunc("choose"))); int call(void) { return chosen(); }'
    source_of address '#include <mpi.h>' 'void *(*volatile look)(void *, const char *); int call(void);' \
        'int main(void) { look = dlsym; MPI_Init(0, 0);' \
        'return !look(RTLD_DEFAULT, "MPI_Send") || !call() || MPI_Finalize(); }'
    compile_alone -shared -fPIC -Wl,-z,now "$scratch/resolver.c" -o "$scratch/libresolver.so"
    compile "$mpi" -no-pie -fno-pie "$scratch/address.c" "$scratch/libresolver.so" -o "$scratch/address"
    reports "$agate_run" "$scratch/address"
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
    if ! sanitized; then
        check_early_and_late_callers
        check_users_of_dlsym
    fi

    if [[ $mpi == openmpi && -e $top_builddir/test/drivers/cuda/.libs/libcuda.so.1 ]]; then
        echo "$mpi: its own support is turned off"
        exchanges --mca accelerator null env -u AGATE_MCA_accelerator \
            LD_LIBRARY_PATH="$top_builddir/test/drivers/cuda/.libs" "$agate_run" "$program"
    fi
done
