/* SPDX-License-Identifier: BSD-3-Clause */
/* Copies of block lists in device memory: one for each context that has used the list. */
#ifndef OPAL_DATATYPE_TABLE_CACHE_H
#define OPAL_DATATYPE_TABLE_CACHE_H

#include "accelerator/context.h"
#include "datatype/block_list.h"

/* Uploads the table at the first call. It is then ready for any stream of the context. */
agate_status_t table_cache_get(struct block_list *list, struct context *context, void **table);

/* The copies are freed later. Only when too many have collected does this wait for their work. */
void table_cache_forget(struct block_list *list);
void table_cache_clear(void);

#endif
