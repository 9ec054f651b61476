#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# In a clone of the last commit, contrib/quickstart works, and so does what it built once installed.
# shellcheck source=test/install/common.sh
. "$(dirname "$0")/common.sh"

[[ -e $top_srcdir/.git ]] || skip "this is not a git checkout"

prefix=$scratch/prefix
clone=$scratch/clone
echo "prefix=$prefix with_mpi=$wrappers" >>"$CONFIG_SITE"
exhaustive || echo 'with_cuda=no with_ze=no with_rocm=no with_check=no' >>"$CONFIG_SITE"

succeeds git clone --depth 1 "file://$top_srcdir" "$clone"
succeeds env -C "$clone" -u AGATE_MCA_accelerator contrib/quickstart
expect '^OK: every point' "$out"
succeeds git -C "$clone" status --porcelain
reject . "$out"
succeeds make -C "$clone/build" install
rm -rf "$clone"

use_prefix "$prefix"
check_commands "$prefix" agate-info agate-run agate-tune
for mpi in "${mpis[@]}"; do
    check_pkg_config "$mpi"
done
