/* SPDX-License-Identifier: BSD-3-Clause */
/* Captures, and the sequences that order work across them. */
#ifndef OPAL_ACCELERATOR_GRAPH_H
#define OPAL_ACCELERATOR_GRAPH_H

#include <agate/base.h>

/* As agate_stream_get_capture(). */
agate_status_t stream_find_capture(const agate_stream_t *stream, uint64_t *capture);

void sequences_destroy_all(void);

#endif
