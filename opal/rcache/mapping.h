/* SPDX-License-Identifier: BSD-3-Clause */
/* The cache of other processes' memory that is mapped here. */
#ifndef OPAL_RCACHE_MAPPING_H
#define OPAL_RCACHE_MAPPING_H

void mappings_configure(void);
void mappings_close_all(void);

#endif
