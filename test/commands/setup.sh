#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# What contrib/quickstart and contrib/check say in a folder that Autotools cannot build in.
# shellcheck source=test/commands/common.sh
. "${top_srcdir:?}/test/commands/common.sh"

starts_in() {
    mkdir -p "$scratch/$1/contrib"
    cp "$top_srcdir/contrib/setup.sh" "$scratch/$1/contrib"
    bash "$scratch/$1/contrib/setup.sh" 2>"$scratch/err"
}

starts_in agate-0.1+git_é || fail "a plain folder was refused"
for folder in "my agate" "Ann's" "R&D" "C#"; do
    ! starts_in "$folder" || fail "$folder was accepted"
    says "$folder" "move it"
done
