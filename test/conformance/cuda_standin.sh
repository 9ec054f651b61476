#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The conformance suite on the cuda component, over the stand-in for its driver.
set -eu
suite=${top_builddir:?}/test/conformance/agate-conformance
export LD_LIBRARY_PATH=$top_builddir/test/drivers/cuda/.libs

AGATE_TEST_SEED=3 STANDIN_SEED=3 "$suite" cuda || exit 1
for test in stream_ordered_memory_lasts_until_its_free_is_reached \
    each_pointer_is_freed_the_way_it_was_made; do
    STANDIN_CUDA_NO_POOLS=1 CK_RUN_CASE=$test "$suite" cuda || exit 1
done
