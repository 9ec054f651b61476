#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The conformance suite on sim: with every capability, and with none, under other seeds.
set -eu
suite=${top_builddir:?}/test/conformance/agate-conformance

"$suite" sim
AGATE_TEST_SEED=2 AGATE_MCA_accelerator_sim_seed=2 AGATE_MCA_accelerator_sim_without=0xffff \
    "$suite" sim
