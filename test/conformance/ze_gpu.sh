#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The conformance suite on the ze component and a real GPU. It skips if there is none.
set -eu
unset ZE_ENABLE_ALT_DRIVERS
export NEOReadDebugKeys=1 DisableDeepBind=1 # which ASan insists on
ASAN_OPTIONS=detect_leaks=0 exec "${top_builddir:?}/test/conformance/agate-conformance" ze
