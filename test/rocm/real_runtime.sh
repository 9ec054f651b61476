#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The rocm component against AMD's own libraries, with any GPU hidden: every symbol binds, and
# having no device is silent. Checks the system's library, and the one in $AGATE_TEST_ROCM6/lib.
set -eu
# shellcheck source=test/support/info.sh
. "${top_srcdir:?}/test/support/info.sh"

export AGATE_MCA_accelerator='^cuda,ze' HIP_VISIBLE_DEVICES=-1
export ASAN_OPTIONS=detect_leaks=0 # they keep memory until the process ends
verbose=AGATE_MCA_accelerator_base_verbose=component

# check MAJOR_PATTERN [VARIABLE=VALUE...]
check() {
    run_info "${@:2}" "$verbose"
    expect 0 '' "bound HIP $1\\.[0-9]+; missing functions: none"
    grep 'bound HIP' <<<"$messages"
    run_info "${@:2}"
    expect 0 'hipGetDeviceCount failed: hipErrorNoDevice' '^$'
    run_info "${@:2}" AGATE_MCA_accelerator=rocm
    expect 1 '^$' 'rocm cannot start: hipGetDeviceCount failed: hipErrorNoDevice'
}

if [[ -n ${AGATE_TEST_ROCM6:-} ]]; then
    check 6 "LD_LIBRARY_PATH=$AGATE_TEST_ROCM6/lib"
else
    echo "ROCm 6 is not checked apart: AGATE_TEST_ROCM6 is not set"
fi

run_info
if [[ $report == *'no HIP runtime'* ]]; then
    echo "SKIP: this system has HIP's headers but no libamdhip64"
    exit 77
fi
check '[56]'
