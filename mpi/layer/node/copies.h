/* SPDX-License-Identifier: BSD-3-Clause */
/* The copies of several messages, issued together and awaited once. */
#ifndef AGATE_MPI_NODE_COPIES_H
#define AGATE_MPI_NODE_COPIES_H

#include "../region.h"
#include "gpu.h"

enum { COPIES_AT_ONCE = 64 };

/* A message's buffer. */
struct site {
    struct region region;
    agate_device_t *device; /* NULL for host memory */
    /* If it is all device memory of one context: a byte of it, that byte's allocation, and the
     * context. Otherwise `anchor` is NULL, and it takes a blocking copy. */
    const void *anchor;
    uint64_t buffer_id;
    uint64_t context_id;
    bool is_managed;
    bool is_worth_mapping; /* one of a stream-ordered pool would be mapped anew for each message */
    enum reach reach;      /* that another member needs to map it */
};

/* Fills in what follows `device`. `is_scattered` is the datatype's. */
agate_status_t site_locate(struct site *site, bool is_scattered);

/* Whether the copies of two sites can be issued together. */
static inline bool sites_go_together(const struct site *a, const struct site *b)
{
    return a->anchor && b->anchor && a->device == b->device && a->context_id == b->context_id;
}

enum copies_order {
    COPIES_FOLLOW_DEFAULT, /* after the work on the default stream */
    COPIES_AT_LIBERTY
};

struct copies {
    enum copies_order order;
    agate_status_t status;
    agate_stream_t *stream;
    size_t count;
    agate_copy_item_t items[COPIES_AT_ONCE];
};

void copies_begin(struct copies *copies, enum copies_order order);

/* Optional: gets ready for a copy of that site. */
void copies_expect(struct copies *copies, const struct site *site);

/* Adds a copy between a range of a site's packed form and `other`, which holds just that range.
 * The sites of one batch go together. `avoid_kernels` keeps the copy on a copy engine. */
void copies_read(struct copies *copies, const struct site *from, struct range range, void *other,
                 bool avoid_kernels);
void copies_write(struct copies *copies, const struct site *to, struct range range,
                  const void *other, bool avoid_kernels);

/* Waits for them, and gives the first failure. Nothing is queued on the buffers afterwards. */
agate_status_t copies_end(struct copies *copies);

#endif
