/* SPDX-License-Identifier: BSD-3-Clause */
/* What groups and endpoints have in common: kernels that wait for words of memory. */
#ifndef OPAL_COMM_POLLING_H
#define OPAL_COMM_POLLING_H

#include "accelerator/stream.h"

/* Fails with AGATE_ERR_UNSUPPORTED unless the stream's context has such kernels. It loads them. */
agate_status_t polling_require(const agate_stream_t *stream);

/* The same unless a kernel there reaches the range. */
agate_status_t polling_require_reach(const agate_stream_t *stream, const char *name,
                                     const void *memory, size_t size, size_t alignment);

/* Parks the stream on a gate, having it store `need` in `waiting` first. */
agate_status_t polling_park(agate_stream_t *stream, const uint32_t *gate, uint32_t *waiting,
                            uint32_t need);

void polling_open_gate(uint32_t *gate, int byte);

/* The value of `waiting` if one wait has lasted since the last call, and otherwise 0. */
uint32_t polling_stalled(uint32_t *waiting);

void groups_destroy_all(void);
void endpoints_destroy_all(void);

#endif
