/* SPDX-License-Identifier: BSD-3-Clause */
/* The handles to other processes' memory that callers hold. */
#ifndef OPAL_RCACHE_MAPPING_H
#define OPAL_RCACHE_MAPPING_H

void mappings_close_all(void);

#endif
