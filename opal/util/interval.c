/* SPDX-License-Identifier: BSD-3-Clause */
#include "util/interval.h"

/* A hash of the node's own address is as good as a random priority, and needs no state. */
static uint64_t priority(const struct interval *node)
{
    uint64_t bits = (uintptr_t) node * UINT64_C(0x9e3779b97f4a7c15);
    return (bits ^ (bits >> 32)) * UINT64_C(0xd6e8feb86659fd93);
}

static bool precedes(const struct interval *a, const struct interval *b)
{
    return a->start != b->start ? a->start < b->start : (uintptr_t) a < (uintptr_t) b;
}

static struct interval *refreshed(struct interval *node)
{
    node->furthest_end = node->end;
    if (node->left != NULL && node->left->furthest_end > node->furthest_end) {
        node->furthest_end = node->left->furthest_end;
    }
    if (node->right != NULL && node->right->furthest_end > node->furthest_end) {
        node->furthest_end = node->right->furthest_end;
    }
    return node;
}

/* Every node of `low` precedes every node of `high`. */
static struct interval *join(struct interval *low, struct interval *high)
{
    if (low == NULL || high == NULL) {
        return low != NULL ? low : high;
    }
    if (priority(low) > priority(high)) {
        low->right = join(low->right, high);
        return refreshed(low);
    }
    high->left = join(low, high->left);
    return refreshed(high);
}

/* Divides a tree into the nodes before `pivot` and those after it, leaving `pivot` itself out. */
static void split(struct interval *root, const struct interval *pivot, struct interval **low,
                  struct interval **high)
{
    if (root == NULL) {
        *low = *high = NULL;
    } else if (root == pivot) {
        *low = root->left;
        *high = root->right;
    } else if (precedes(root, pivot)) {
        split(root->right, pivot, &root->right, high);
        *low = refreshed(root);
    } else {
        split(root->left, pivot, low, &root->left);
        *high = refreshed(root);
    }
}

void interval_insert(struct interval_tree *tree, struct interval *node)
{
    struct interval *low, *high;
    split(tree->root, node, &low, &high);
    node->left = node->right = NULL;
    tree->root = join(join(low, refreshed(node)), high);
}

void interval_remove(struct interval_tree *tree, struct interval *node)
{
    struct interval *low, *high;
    split(tree->root, node, &low, &high);
    tree->root = join(low, high);
}

static struct interval *search(struct interval *node, uintptr_t start, uintptr_t end,
                               const struct interval *after)
{
    if (node == NULL || node->furthest_end <= start) {
        return NULL;
    }
    if (after == NULL || precedes(after, node)) {
        struct interval *earlier = search(node->left, start, end, after);
        if (earlier != NULL) {
            return earlier;
        }
        if (node->start < end && node->end > start) {
            return node;
        }
    }
    return node->start < end ? search(node->right, start, end, after) : NULL;
}

struct interval *interval_next(const struct interval_tree *tree, uintptr_t start, uintptr_t end,
                               const struct interval *after)
{
    return search(tree->root, start, end, after);
}
