/* SPDX-License-Identifier: BSD-3-Clause */
/* The containers, against brute force. */
#include "test/support/testing.h"

#include "util/base.h"
#include "util/hash.h"
#include "util/interval.h"
#include "util/streaming_copy.h"

enum { NODES = 300, STEPS = 5000, SPACE = 1000 };

START_TEST(interval_tree_finds_exactly_the_overlaps_in_order)
{
    static struct interval nodes[NODES];
    static bool present[NODES];
    struct interval_tree tree = {0};
    random_seed(0);
    for (int step = 0; step < STEPS; step++) {
        size_t chosen = random_below(NODES);
        if (present[chosen]) {
            interval_remove(&tree, &nodes[chosen]);
        } else {
            nodes[chosen].start = random_below(SPACE);
            nodes[chosen].end = nodes[chosen].start + 1 + random_below(step % 9 ? 10 : SPACE);
            interval_insert(&tree, &nodes[chosen]);
        }
        present[chosen] = !present[chosen];

        uintptr_t start = random_below(SPACE), end = start + 1 + random_below(30), latest = 0;
        int missing = 0, wrong = 0;
        for (int i = 0; i < NODES; i++) {
            missing += present[i] && nodes[i].start < end && nodes[i].end > start;
        }
        for (struct interval *at = NULL; (at = interval_next(&tree, start, end, at)) != NULL;) {
            wrong +=
                !present[at - nodes] || at->start >= end || at->end <= start || at->start < latest;
            latest = at->start;
            missing--;
        }
        ck_assert_msg(missing == 0 && wrong == 0, "step %d", step);
    }
}
END_TEST

static int depth_of(const struct interval *node)
{
    return node == NULL ? 0 : 1 + (int) max_size(depth_of(node->left), depth_of(node->right));
}

START_TEST(interval_tree_stays_shallow_when_filled_in_order)
{
    static struct interval nodes[100000];
    struct interval_tree tree = {0};
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        nodes[i] = (struct interval){.start = i, .end = i + 1};
        interval_insert(&tree, &nodes[i]);
    }
    ck_assert_int_lt(depth_of(tree.root), 80);
}
END_TEST

START_TEST(hash_table_finds_every_node_of_a_key)
{
    static struct hash_node nodes[NODES];
    static bool present[NODES];
    struct hash_table table = {0};
    random_seed(0);
    for (int step = 0; step < STEPS; step++) {
        size_t chosen = random_below(NODES);
        uintptr_t key = random_below(NODES / 2) << 12;
        if (present[chosen]) {
            hash_remove(&table, &nodes[chosen]);
        } else {
            hash_insert(&table, &nodes[chosen], key);
        }
        present[chosen] = !present[chosen];
        int missing = 0;
        for (int i = 0; i < NODES; i++) {
            missing += present[i] && nodes[i].key == key;
        }
        for (struct hash_node *at = hash_find(&table, key); at != NULL; at = hash_find_next(at)) {
            missing -= present[at - nodes] && at->key == key ? 1 : NODES;
        }
        ck_assert_int_eq(missing, 0);
    }
    size_t left = table.count;
    for (struct hash_node *at = hash_take_all(&table); at != NULL; at = at->next) {
        left--;
    }
    ck_assert_uint_eq(left, 0);
}
END_TEST

START_TEST(streaming_copy_is_memcpy_at_any_alignment)
{
    unsigned char src[400], dst[400], expected[400];
    random_seed(0);
    for (int step = 0; step < STEPS; step++) {
        size_t to = random_below(70), from = random_below(70), size = random_below(330);
        for (size_t i = 0; i < sizeof src; i++) {
            src[i] = random_below(256);
            dst[i] = expected[i] = ~src[i];
        }
        memcpy(expected + to, src + from, size);
        streaming_copy(dst + to, src + from, size);
        ck_assert_mem_eq(dst, expected, sizeof dst);
    }
}
END_TEST

int main(void)
{
    const TTest *tests[] = {
        interval_tree_finds_exactly_the_overlaps_in_order,
        interval_tree_stays_shallow_when_filled_in_order,
        hash_table_finds_every_node_of_a_key,
        streaming_copy_is_memcpy_at_any_alignment,
    };
    return run_tests("containers", tests, COUNT_OF(tests));
}
