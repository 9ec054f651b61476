/* SPDX-License-Identifier: BSD-3-Clause */
/* An intrusive hash table from addresses to nodes. Not locked. A zeroed table is empty. */
#ifndef OPAL_UTIL_HASH_H
#define OPAL_UTIL_HASH_H

#include <agate/base.h>

struct hash_node {
    struct hash_node *next;
    uintptr_t key;
};

struct hash_table {
    struct hash_node **buckets; /* NULL while only `first_bucket` is in use */
    struct hash_node *first_bucket;
    unsigned bits;
    size_t count;
};

/* Cannot fail: without memory to grow, the chains get longer. Keys may repeat. */
void hash_insert(struct hash_table *table, struct hash_node *node, uintptr_t key);
void hash_remove(struct hash_table *table, struct hash_node *node);

/* The first node with this key, then each further one. */
struct hash_node *hash_find(struct hash_table *table, uintptr_t key);
struct hash_node *hash_find_next(const struct hash_node *node);

/* Every node in turn, in no order: the first after NULL, and NULL after the last. */
struct hash_node *hash_next(struct hash_table *table, const struct hash_node *node);

/* Empties the table, and returns its nodes as a list linked by `next`. */
struct hash_node *hash_take_all(struct hash_table *table);

/* Empties a table whose nodes each begin a block from malloc(), and frees those. */
void hash_free_all(struct hash_table *table);

#endif
