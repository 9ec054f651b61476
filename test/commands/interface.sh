#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The headers and the exported symbols.
# shellcheck source=test/commands/common.sh
. "${top_srcdir:?}/test/commands/common.sh"

# compiles LANGUAGE STATEMENT, with no warning made into an error.
compiles() {
    local standard=c11
    [ "$1" = c ] || standard=c++17
    ${CC:-cc} -x "$1" -std=$standard -fsyntax-only -pedantic -Wall -Wextra \
        -I"$top_srcdir/opal/include" - 2>"$scratch/err" <<SOURCE
#include <agate/agate.h>
#include <agate/component.h>
void use(agate_device_t *device, struct CUstream_st *cuda, agate_vendor_stream_t vendor,
         const agate_component_ops_t *ops)
{
    agate_stream_t *stream = NULL;
    (void) device, (void) cuda, (void) vendor, (void) ops, (void) stream;
    $2;
}
SOURCE
}

for language in c c++; do
    for right in 'agate_stream_wrap(device, AGATE_CUDA_STREAM(cuda), &stream)' \
        'ops->stream_sync(NULL, vendor)' \
        'agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t); agate_pointer_query(ops, &info)'; do
        compiles $language "$right" || fail "$language refuses $right"
        silent
    done
    for wrong in 'agate_stream_wrap(device, AGATE_CUDA_STREAM(&cuda), &stream)' \
        'agate_stream_wrap(device, AGATE_CUDA_STREAM((void *) cuda), &stream)' \
        'agate_stream_wrap(device, AGATE_HIP_STREAM(cuda), &stream)' \
        'agate_stream_wrap(device, cuda, &stream)' \
        'ops->stream_sync(NULL, &vendor)' \
        'ops->event_sync(NULL, vendor)'; do
        ! compiles $language "$wrong" || fail "$language accepts $wrong"
    done
done

exports() {
    nm -D --defined-only "$1" | awk '$2 != "A" && $3 !~ /asan/ { sub(/@.*/, "", $3); print $3 }' | sort
}

declared=$(cat "$top_srcdir"/opal/include/agate/*.h | tr '\n' ' ' |
    grep -o 'AGATE_API [a-z0-9_ *]*agate_[a-z_]*(' | sed 's/.*[ *]\(agate_[a-z_]*\)(/\1/' | sort)
diff <(echo "$declared") <(exports "$top_builddir/opal/.libs/libagate.so")
for component in "$top_builddir"/opal/.libs/agate/*.so; do
    [ "$(exports "$component")" = "$(basename "$component" .so)_component" ] ||
        fail "$component exports more than its descriptor"
done
