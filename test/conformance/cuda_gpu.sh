#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The conformance suite on the cuda component and a real GPU. It skips if there is none.
set -eu
ASAN_OPTIONS=protect_shadow_gap=0:detect_leaks=0 \
    exec "${top_builddir:?}/test/conformance/agate-conformance" cuda
