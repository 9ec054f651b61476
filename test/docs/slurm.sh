#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The manual's commands for Slurm, on a one-node cluster that has a network and processes of its own.
# AGATE_TEST_SLURM names a folder in which Debian's Slurm packages were unpacked.
isolated=(unshare --net --uts --pid --fork --kill-child --mount-proc)
if [ -z "${AGATE_TEST_SLURM:-}" ] || ! command -v ip >/dev/null; then
    echo "SKIP: AGATE_TEST_SLURM is not set, or iproute2 is not installed"
    exit 77
elif [ $$ != 1 ]; then
    "${isolated[@]}" true && exec "${isolated[@]}" bash "$0"
    echo "SKIP: Slurm's daemons need root, and namespaces to run in"
    exit 77
fi
# shellcheck source=test/docs/common.sh
. "$(dirname "$0")/common.sh"

# Slurm resolves no name on a host whose only address is 127.0.0.1.
ip link set lo up
ip address add 127.0.0.2/8 dev lo
hostname localhost

# shellcheck source=test/cluster/slurm_setup.sh
. "$top_srcdir/test/cluster/slurm_setup.sh"
slurm_configure localhost localhost
"${slurmd[@]}" >>"$slurm_log" 2>&1 &
slurm_start

run_examples slurm
