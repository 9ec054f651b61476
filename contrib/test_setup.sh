# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash disable=SC2154 # its variables come from setup.sh
# Sourced after setup.sh: what the tests need, and running them.

# Unpacked and not installed, which would start its daemons.
provide_slurm() {
    local packages=(slurmd slurmctld slurm-client slurm-wlm-basic-plugins) file
    if [ ! -e "$deps/slurm/complete" ]; then
        command -v apt-get >/dev/null || return
        say "Unpacking ${packages[*]} into $deps/slurm"
        apt_as_root update
        mkdir -p "$deps/slurm"
        (cd "$deps/slurm" && apt-get download "${packages[@]}") >"$deps/slurm.log" 2>&1 || return
        for file in "$deps"/slurm/*.deb; do
            dpkg -x "$file" "$deps/slurm" && rm "$file" || return
        done
        touch "$deps/slurm/complete"
    fi
}

# The MPIs of test/libraries. conda-forge and PyPI have these builds for x86-64 only.
provide_other_mpis() {
    [ "$(uname -m)" = x86_64 ] || return 0
    if conda_install mpich3 mpich=3.3.2; then
        export AGATE_TEST_MPICH3=$deps/mpich3
    fi
    # Its wheels test for newer MPI functions at run time, which Debian's release does not.
    pip_install_programs mpi4py mpi4py==4.1.2
    export AGATE_TEST_MPI4PY=$deps/mpi4py
    [ "${AGATE_TEST_EXHAUSTIVE:-0}" != 0 ] || return 0
    if conda_install mvapich 'mvapich=4.1=shs_cuda*'; then
        export AGATE_TEST_MVAPICH=$deps/mvapich
    fi
    # A release whose header says MPI 3.1, though it has most of MPI 4.
    pip_install_programs intel-mpi impi-rt==2021.14.2 impi-devel==2021.14.2
    export AGATE_TEST_INTEL_MPI=$deps/intel-mpi
}

provide_for_tests() {
    local wrappers=mpicc.openmpi,mpicc.mpich
    install_packages "${build_packages[@]}" check jq gfortran python3-mpi4py openssh-client \
        libopenmpi-dev openmpi-bin libmpich-dev mpich abigail-tools cmake debhelper git iproute2 \
        clang clang-tools lld llvm spirv-tools 'libze-dev?' 'intel-opencl-icd?' 'libamdhip64-dev?'
    ! command -v clang >/dev/null || install_packages "llvm-spirv-$(clang -dumpversion | cut -d. -f1)?"
    [ "${AGATE_TEST_EXHAUSTIVE:-0}" = 0 ] || install_packages lintian
    provide_cuda_header
    if provide_slurm; then
        export AGATE_TEST_SLURM=$deps/slurm
    fi
    if conda_install openmpi5 openmpi=5.0; then
        export AGATE_TEST_OPENMPI5=$deps/openmpi5
    fi
    if conda_install level-zero level-zero=1.33; then
        export AGATE_TEST_ZE_LOADER=$deps/level-zero
    fi
    if conda_install pocl pocl-cpu=7.1; then
        export AGATE_TEST_POCL=$deps/pocl
    fi
    if conda_install rocm6 hip-runtime-amd=6.3; then
        export AGATE_TEST_ROCM6=$deps/rocm6
    fi
    if command -v mpicc.mpich >/dev/null && conda_install mpich5 mpich=5.0; then
        configure_arguments+=("--with-mpi=$wrappers,$deps/mpich5/bin/mpicc_abi")
    fi
    provide_other_mpis
    pip_install_programs pytest pytest numpy mpi4py==4.1.2 "${wheel_tools[@]}"
    export AGATE_TEST_PYTEST=$deps/pytest
}

provide_for_lint() {
    install_packages "${build_packages[@]}" clang-format clang-tidy shellcheck git libmpich-dev \
        check 'libze-dev?' 'libamdhip64-dev?'
    provide_cuda_header
    pip_install lint ruff==0.14.0 mypy==1.18.2
    pip_install lint-types mpi4py==4.1.2 hatchling
}

# Runs `make check` in this folder, and explains each skip and failure.
run_tests() {
    local result log reason status=0 passed=0 failed=0 skipped=0
    say "Building the tests"
    quietly "$PWD/make.log" make -j"$(nproc)" check TESTS=
    say "Running the tests; $PWD/check.log shows how far they are"
    find test -name '*.trs' -delete
    make -j"$(nproc)" check >check.log 2>&1 || status=$?
    while read -r result; do
        log=${result%.trs}.log
        case $(sed -n 's/^:test-result: //p' "$result") in
        PASS)
            passed=$((passed + 1))
            echo "pass  ${log%.log}"
            ;;
        SKIP)
            reason=$(grep -i -m 1 '^skip' "$log" || echo "it gives no reason")
            echo "skip  ${log%.log}: ${reason#*: }"
            if [ "${CI:-}" = true ] && [[ $reason != *"no GPU"* ]]; then
                echo "FAIL  ${log%.log}: in CI only the lack of a GPU may skip"
                failed=$((failed + 1))
            else
                skipped=$((skipped + 1))
            fi
            ;;
        *)
            failed=$((failed + 1))
            echo "FAIL  ${log%.log}; the end of $PWD/$log:"
            tail -n 30 "$log" | sed 's/^/      /'
            ;;
        esac
    done < <(find test -name '*.trs' | sort)
    echo "$passed passed, $failed failed, $skipped skipped"
    [ "$status" = 0 ] || [ "$failed" != 0 ] || tail -n 30 check.log
    [ "$status" = 0 ] && [ "$failed" = 0 ] && [ "$passed" != 0 ]
}
