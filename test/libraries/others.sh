#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The suites of test/mpi over other libraries of MPICH's ABI: first with the layer of this build,
# which was made for another release, and in the long form also with one built for that library.
# AGATE_TEST_LIBRARIES chooses among mpich3, mvapich and intel_mpi, and AGATE_TEST_SUITES among the
# scripts. AGATE_TEST_MPICH3, AGATE_TEST_MVAPICH and AGATE_TEST_INTEL_MPI are the libraries'
# prefixes, and AGATE_TEST_MPI4PY is a virtual environment that has a wheel of mpi4py 4.
# shellcheck source=test/libraries/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=/dev/null
. "$top_builddir/test/libraries/settings"

exhaustive() {
    [[ ${AGATE_TEST_EXHAUSTIVE:-0} == 1 ]]
}

if exhaustive; then
    read -ra libraries <<<"${AGATE_TEST_LIBRARIES:-mpich3 mvapich intel_mpi}"
    read -ra suites <<<"${AGATE_TEST_SUITES:-behaviour differential collectives streams}"
else
    read -ra libraries <<<"${AGATE_TEST_LIBRARIES:-mpich3}"
    read -ra suites <<<"${AGATE_TEST_SUITES:-behaviour differential}"
    export AGATE_TEST_STEPS=${AGATE_TEST_STEPS:-240}
fi

prefix_of() {
    local variable=AGATE_TEST_${1^^}
    echo "${!variable:-}"
}

# What the library at $prefix needs to run here, on shared memory and loopback.
set_environment() {
    case $1 in
    mvapich)
        # It is linked to the CUDA driver. The toolkit's stub stands for one without a device.
        ln -s "$prefix/targets/x86_64-linux/lib/stubs/libcuda.so" "$work/libcuda.so.1"
        export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$work MVP_ENABLE_GPU=0
        export MPIR_CVAR_CH4_RESERVE_VCIS=1 # without which it makes no stream of its own
        ;;
    intel_mpi)
        export I_MPI_ROOT=$prefix I_MPI_FABRICS=shm I_MPI_PIN=0 I_MPI_HYDRA_IFACE=lo
        export I_MPI_HYDRA_BOOTSTRAP=fork PATH=$prefix/bin:$PATH
        export I_MPI_COLL_INTRANODE=pt2pt # its shared memory runs out at about 1,000 communicators
        ;;
    esac
}

# Makes $work/borrowed look like a build for this library, but with this build's layer.
borrow_layer() {
    local tree=$work/borrowed name sources flags layer
    mkdir -p "$tree/test/mpi"
    ln -s "$top_builddir"/{Makefile,components,mpi,opal} "$tree"
    ln -s "$top_builddir/test/drivers" "$tree/test"
    mpich_exec=$prefix/bin/mpiexec
    mpich_cppflags="-isystem $prefix/include"
    mpich_libs="-L$prefix/lib -Wl,-rpath,$prefix/lib,--allow-shlib-undefined -lmpi"
    {
        cat "$programs/settings"
        printf "%s='%s'\n" built_mpis mpich mpich_exec "$mpich_exec" \
            mpich_cppflags "$mpich_cppflags" mpich_libs "$mpich_libs"
    } >"$tree/test/mpi/settings"
    read -ra flags <<<"$(setting check flags)"
    for name in behaviour differential streams; do
        [[ $name != streams || ${suites[*]} == *streams* ]] || continue
        read -ra sources <<<"$(setting $name sources)"
        layer=()
        if [[ $name == streams ]]; then
            layer=(-L"$top_builddir/mpi/layer/.libs" "-Wl,-rpath,$top_builddir/mpi/layer/.libs"
                -lagate-mpi-mpich)
        fi
        compile mpich -D_GNU_SOURCE -w "${sources[@]/#/$top_srcdir/}" "${layer[@]}" "${flags[@]}" \
            -ldl -o "$tree/test/mpi/$name-mpich"
    done
}

build_layer() {
    mkdir "$work/own"
    (
        cd "$work/own"
        unset MAKEFLAGS MAKELEVEL MFLAGS
        "$top_srcdir/configure" CC="${CC:-cc}" CFLAGS=-O0 NVCC=no --without-{cuda,rocm,ze} \
            --disable-dependency-tracking --with-mpi="$prefix/bin/mpicc" &&
            make -j"$(nproc)" &&
            make -j"$(nproc)" test/mpi/{settings,{behaviour,differential,streams}-mpich}
    ) >"$work/log" 2>&1 || fail "the build failed:"$'\n'"$(tail -n 40 "$work/log")"
}

# run_suites TREE SUITE...
run_suites() {
    local suite
    for suite in "${@:2}"; do
        echo "=== $library, $1 layer, $suite (at $SECONDS s)"
        top_builddir=$work/$1 AGATE_TEST_MPIS=mpich bash "$top_srcdir/test/mpi/$suite.sh"
    done
}

# mpi4py must find just the functions that the library has, and they must take device buffers.
check_mpi4py() {
    echo "=== $library, $1 layer, mpi4py (at $SECONDS s)"
    local python=("$AGATE_TEST_MPI4PY/bin/python") run=$work/$1/mpi/run/agate-run
    local module=$here/symbols.py
    # Its module asks for MPICH's soname, which MVAPICH does not use.
    mkdir -p "$work/as_mpich"
    ln -sf "$prefix/lib/libmpi.so" "$work/as_mpich/libmpi.so.12"
    local -x LD_LIBRARY_PATH=$work/as_mpich:$prefix/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    launch mpich 1 "${python[@]}" "$module" >"$work/alone"
    launch mpich 1 "$run" "${python[@]}" "$module" >"$work/layered"
    expect '^Allreduce: found$' "$work/alone"
    diff "$work/alone" "$work/layered" || fail "mpi4py sees other functions under the layer"
    launch mpich 2 "$run" "${python[@]}" "$top_srcdir/test/mpi/interpreter.py" \
        "$work/$1/opal/.libs/libagate.so"
}

for library in "${libraries[@]}" mpi4py; do
    [[ -n $(prefix_of "$library") ]] ||
        skip "AGATE_TEST_${library^^} does not name an installation; contrib/check makes one"
done

for library in "${libraries[@]}"; do
    (
        prefix=$(prefix_of "$library") work=$scratch/$library
        mkdir "$work"
        set_environment "$library"
        borrow_layer
        check_mpi4py borrowed
        run_suites borrowed "${suites[@]}"
        if exhaustive; then
            build_layer
            check_mpi4py own
            run_suites own "${suites[@]}" coverage
        fi
    )
done
