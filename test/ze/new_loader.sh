#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The conformance suite and the component's own tests, on the stand-in under a recent loader.
# shellcheck source=test/ze/common.sh
. "$(dirname "$0")/common.sh"
use_new_loader

conformance STANDIN_ZE_STRICT=1 STANDIN_SEED=5 AGATE_TEST_SEED=5
conformance "${lifetime_checks[@]}"
expect_in_log 'Check balance of create/destroy calls'
ze_test 'standin new_loader' STANDIN_ZE_STRICT=1 STANDIN_SEED=2
ze_test 'standin new_loader' "${lifetime_checks[@]}"
expect_choice_of_two_drivers
expect_silent_skip STANDIN_ZE_DEVICES=0
expect_silent_skip ZE_ENABLE_ALT_DRIVERS="$work/absent.so"
