#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The conformance suite on the rocm component and a real GPU. It skips if there is none.
set -eu
ASAN_OPTIONS=detect_leaks=0 exec "${top_builddir:?}/test/conformance/agate-conformance" rocm
