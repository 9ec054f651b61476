#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# The includes of mpi/ have no cycle, and those of the layer point down its folders; see
# docs/architecture.md.
set -euo pipefail
cd "${top_srcdir:?run this through make check}/mpi"

declare -A level=([api]=9 [report]=8 [stream]=8 [p2p]=7 [coll]=7 [rma]=7 [io]=7 [transport]=6 [sched]=5
    [core]=4 [boot]=3 [mem]=2 [base]=1 [pmpi]=0)

fail() {
    echo "FAIL: $*" >&2
    exit 1
}

! compgen -G 'layer/*.[ch]' || fail "these belong in a folder of the layer"

# Prints a line for each include: the two modules, of which each is a source and its header.
edges() {
    local file header place
    while IFS=: read -r file header; do
        header=${header#*\"} header=${header%%\"*}
        for place in "${file%/*}" layer; do
            if [[ -e $place/$header ]]; then
                header=$(realpath --relative-to=. "$place/$header")
                echo "${file%.?} ${header%.?}"
                break
            fi
        done
    done < <(grep -r --include='*.[ch]' '^#include "' ./*/ | cut -c 3-)
}

all=$(edges)
(($(wc -l <<<"$all") > 300)) || fail "the includes were not found"
tsort <<<"$all" >/dev/null || fail "the includes have a cycle"

while IFS='/ ' read -r top from module other to header; do
    if [[ $top == layer && $other == layer && $from != "$to" ]]; then
        ((${level[$from]:?$from is no folder of the layer} > ${level[$to]:?$to is none})) ||
            fail "$from/$module includes $to/$header.h, which is not below it"
    fi
done <<<"$all"
