#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The conformance suite and the component's own tests, on the stand-in under the system's loader.
# shellcheck source=test/ze/common.sh
. "$(dirname "$0")/common.sh"

conformance STANDIN_ZE_API=3 STANDIN_ZE_STRICT=1 STANDIN_SEED=4 AGATE_TEST_SEED=4
ze_test standin STANDIN_ZE_API=3 STANDIN_ZE_STRICT=1
expect_choice_of_two_drivers
expect_silent_skip STANDIN_ZE_DEVICES=0
expect_silent_skip ZE_ENABLE_ALT_DRIVERS="$work/absent.so"
