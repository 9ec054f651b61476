/* SPDX-License-Identifier: BSD-3-Clause */
#include "datatype/block_list.h"

#include "datatype/table_cache.h"
#include "util/base.h"

#include <stdlib.h>

agate_status_t block_list_new(struct block_list **list)
{
    *list = calloc(1, sizeof **list);
    if (*list == NULL) {
        return FAIL_NO_MEMORY();
    }
    (*list)->references = 1;
    return AGATE_SUCCESS;
}

uint64_t block_list_size_of(const struct block_list *list, size_t index)
{
    uint64_t end = index + 1 < list->count ? list->blocks[index + 1].position : list->size;
    return end - list->blocks[index].position;
}

static int64_t end_of(const struct block_list *list, size_t index)
{
    return list->blocks[index].offset + (int64_t) block_list_size_of(list, index);
}

static agate_status_t resize(struct block_list *list, size_t bytes)
{
    agate_kernel_block_t *blocks = realloc(list->blocks, bytes);
    if (blocks == NULL) {
        return FAIL_NO_MEMORY();
    }
    list->blocks = blocks;
    return AGATE_SUCCESS;
}

agate_status_t block_list_append(struct block_list *list, int64_t offset, uint64_t size)
{
    if (size > 0 && (list->count == 0 || end_of(list, list->count - 1) != offset)) {
        if (list->count == list->capacity) {
            TRY(resize(list, (2 * list->capacity + 8) * sizeof *list->blocks));
            list->capacity = 2 * list->capacity + 8;
        }
        list->blocks[list->count++] = (agate_kernel_block_t){list->size, offset};
    }
    list->size += size;
    return AGATE_SUCCESS;
}

static agate_status_t add_guide(struct block_list *list)
{
    while (list->size >> list->guide_shift > 2 * list->count) {
        list->guide_shift++;
    }
    size_t entries = (list->size >> list->guide_shift) + 2;
    list->guide_offset = (list->count + 1) * sizeof *list->blocks;
    list->table_size = list->guide_offset + entries * sizeof(uint32_t);
    TRY(resize(list, list->table_size));
    list->blocks[list->count] = (agate_kernel_block_t){list->size, 0};

    uint32_t *guide = address_at(list->blocks, list->guide_offset);
    uint32_t block = 0;
    for (uint64_t entry = 0; entry < entries; entry++) {
        while (block + 1 < list->count &&
               list->blocks[block + 1].position <= entry << list->guide_shift) {
            block++;
        }
        guide[entry] = block;
    }
    return AGATE_SUCCESS;
}

static int by_first(const void *a, const void *b)
{
    int64_t left = *(const int64_t *) a, right = *(const int64_t *) b;
    return (left > right) - (left < right);
}

static agate_status_t add_edges(struct block_list *list)
{
    int64_t *edges = reallocarray(NULL, list->count, 2 * sizeof *edges);
    if (edges == NULL) {
        return FAIL_NO_MEMORY();
    }
    bool sorted = true;
    for (size_t i = 0; i < list->count; i++) {
        edges[2 * i] = list->blocks[i].offset;
        edges[2 * i + 1] = end_of(list, i) - 1;
        sorted = sorted && (i == 0 || edges[2 * i] >= edges[2 * i - 2]);
    }
    if (!sorted) {
        qsort(edges, list->count, 2 * sizeof *edges, by_first);
    }
    size_t used = 2;
    for (size_t i = 1; i < list->count; i++) {
        int64_t first = edges[2 * i], last = edges[2 * i + 1];
        if (first - edges[used - 1] >= DEVICE_RANGE_SIZE) {
            edges[used++] = first;
            edges[used++] = last;
        } else if (last > edges[used - 1]) {
            edges[used - 1] = last;
        }
    }
    int64_t *shrunk = reallocarray(edges, used, sizeof *edges);
    list->edges = shrunk != NULL ? shrunk : edges;
    list->edge_count = used;
    return AGATE_SUCCESS;
}

agate_status_t block_list_finish(struct block_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        list->low_bits |= (uint64_t) list->blocks[i].offset | block_list_size_of(list, i);
    }
    TRY(add_guide(list));
    return add_edges(list);
}

void block_list_bind(const struct block_list *list, const void *table, agate_kernel_layout_t *shape)
{
    shape->blocks = (uintptr_t) table;
    shape->guide = shape->blocks + list->guide_offset;
    shape->guide_shift = list->guide_shift;
}

struct block_list *block_list_retain(struct block_list *list)
{
    if (list != NULL) {
        list->references++;
    }
    return list;
}

void block_list_release(struct block_list *list)
{
    if (list != NULL && atomic_fetch_sub(&list->references, 1) == 1) {
        table_cache_forget(list);
        free(list->blocks);
        free(list->edges);
        free(list);
    }
}
