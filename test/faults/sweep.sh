#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Each driver call and each of the host's resources fails in turn. By default a sample;
# AGATE_TEST_SCENARIO sweeps one scenario in full, and AGATE_TEST_FAULT picks one fault in it.
set -eu
# shellcheck source=test/faults/common.sh
. "${top_srcdir:?}/test/faults/common.sh"

functions=$(nm -D --defined-only "${top_builddir:?}/opal/.libs/libagate.so" | grep -o 'agate_[a-z_]*')
for function in $functions; do
    if ! grep -q "\b$function(" "$top_srcdir"/test/faults/{sweep,scenarios/*}.c; then
        echo "no scenario calls $function" >&2
        exit 1
    fi
done
on_each_component sweep
