/* SPDX-License-Identifier: BSD-3-Clause */
#include "util/hash.h"

#include <stdlib.h>

static struct hash_node **bucket_of(struct hash_table *table, uintptr_t key)
{
    if (table->buckets == NULL) {
        return &table->first_bucket;
    }
    /* Fibonacci hashing: addresses differ in their middle bits. */
    return &table->buckets[(key * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - table->bits)];
}

static void link_node(struct hash_table *table, struct hash_node *node)
{
    struct hash_node **bucket = bucket_of(table, node->key);
    node->next = *bucket;
    *bucket = node;
    table->count++;
}

struct hash_node *hash_next(struct hash_table *table, const struct hash_node *node)
{
    if (node != NULL && node->next != NULL) {
        return node->next;
    }
    if (table->buckets == NULL) {
        return node == NULL ? table->first_bucket : NULL;
    }
    struct hash_node **end = table->buckets + ((size_t) 1 << table->bits);
    struct hash_node **bucket = node != NULL ? bucket_of(table, node->key) + 1 : table->buckets;
    while (bucket < end && *bucket == NULL) {
        bucket++;
    }
    return bucket < end ? *bucket : NULL;
}

struct hash_node *hash_take_all(struct hash_table *table)
{
    struct hash_node *all = table->first_bucket;
    for (size_t i = 0; table->buckets != NULL && i < (size_t) 1 << table->bits; i++) {
        while (table->buckets[i] != NULL) {
            struct hash_node *node = table->buckets[i];
            table->buckets[i] = node->next;
            node->next = all;
            all = node;
        }
    }
    free(table->buckets);
    *table = (struct hash_table){0};
    return all;
}

void hash_free_all(struct hash_table *table)
{
    for (struct hash_node *node = hash_take_all(table), *next; node != NULL; node = next) {
        next = node->next;
        free(node);
    }
}

static void grow(struct hash_table *table)
{
    unsigned bits = table->bits + 2;
    struct hash_node **buckets = calloc((size_t) 1 << bits, sizeof(struct hash_node *));
    if (buckets == NULL) {
        return;
    }
    struct hash_node *all = hash_take_all(table);
    table->buckets = buckets;
    table->bits = bits;
    while (all != NULL) {
        struct hash_node *node = all;
        all = node->next;
        link_node(table, node);
    }
}

void hash_insert(struct hash_table *table, struct hash_node *node, uintptr_t key)
{
    if (table->count >= (size_t) 1 << table->bits) {
        grow(table);
    }
    node->key = key;
    link_node(table, node);
}

void hash_remove(struct hash_table *table, struct hash_node *node)
{
    struct hash_node **link = bucket_of(table, node->key);
    while (*link != node) {
        link = &(*link)->next;
    }
    *link = node->next;
    table->count--;
}

static struct hash_node *first_with_key(struct hash_node *node, uintptr_t key)
{
    while (node != NULL && node->key != key) {
        node = node->next;
    }
    return node;
}

struct hash_node *hash_find(struct hash_table *table, uintptr_t key)
{
    return first_with_key(*bucket_of(table, key), key);
}

struct hash_node *hash_find_next(const struct hash_node *node)
{
    return first_with_key(node->next, node->key);
}
