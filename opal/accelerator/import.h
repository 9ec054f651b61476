/* SPDX-License-Identifier: BSD-3-Clause */
/* Another process's memory is usable from the context that mapped it, but a driver may report the
 * device that holds it, which this process may not use or even see. The mappings for which it does
 * are listed here, so that a pointer query can name the right device and context. */
#ifndef OPAL_ACCELERATOR_IMPORT_H
#define OPAL_ACCELERATOR_IMPORT_H

#include "accelerator/context.h"
#include "util/interval.h"

enum { IMPORT_BUCKETS = 64 };

struct import {
    agate_vendor_import_t vendor;
    struct context *context; /* the caller holds the reference */
    struct interval range;
    uint64_t buckets;   /* a bit for each that counts it; 0 if it is not listed */
    uint64_t buffer_id; /* if it goes with its context, which frees its addresses for others */
};

/* Follows mem_import(), and pairs with import_unlist() if it succeeds. */
agate_status_t import_list(struct import *import);
void import_unlist(struct import *import);

/* The listed mappings, counted by the ordinal that the driver reports for them. With a GPU for each
 * process the count for its own is 0, so a query of its own memory takes no lock. */
extern atomic_uint imports_by_ordinal[IMPORT_BUCKETS];

static inline bool imports_may_report(int ordinal)
{
    return imports_by_ordinal[(unsigned) ordinal % IMPORT_BUCKETS] > 0;
}

/* Corrects what the driver has said of `ptr`, if that lies in a listed mapping. */
void imports_correct(const void *ptr, agate_vendor_pointer_t *facts);

#endif
