/* SPDX-License-Identifier: BSD-3-Clause */
/* An intrusive index of half-open ranges that may overlap: a treap in which each node knows the
 * furthest end beneath it. Not locked. A zeroed tree is empty. */
#ifndef OPAL_UTIL_INTERVAL_H
#define OPAL_UTIL_INTERVAL_H

#include <agate/base.h>

struct interval {
    uintptr_t start, end;
    uintptr_t furthest_end;
    struct interval *left, *right;
};

struct interval_tree {
    struct interval *root;
};

/* The node's `start` and `end` are set, and stay as they are while it is in the tree. */
void interval_insert(struct interval_tree *tree, struct interval *node);
void interval_remove(struct interval_tree *tree, struct interval *node);

/* The first range, in order of start, that overlaps [start, end) and comes after `after`. `after`
 * is NULL to begin, and need not be in the tree any more. */
struct interval *interval_next(const struct interval_tree *tree, uintptr_t start, uintptr_t end,
                               const struct interval *after);

#endif
