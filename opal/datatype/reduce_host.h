/* SPDX-License-Identifier: BSD-3-Clause */
/* The reduction kernels, run by the CPU. */
#ifndef OPAL_DATATYPE_REDUCE_HOST_H
#define OPAL_DATATYPE_REDUCE_HOST_H

#include <agate/reduce.h>

/* As agate_reduce_many(), with arguments that have been checked. */
struct host_reduction {
    void *const *dsts;
    const void *const *srcs;
    size_t dst_count, src_count;
    size_t size, element_size;
    agate_type_t type;
    agate_op_t op;
};

void reduce_on_host(const struct host_reduction *reduction);

/* `narrow` is AGATE_HALF or AGATE_BFLOAT16. The two buffers may begin at one address. */
void widen_on_host(void *floats, const void *src, agate_type_t narrow, size_t count);
void round_on_host(void *dst, const void *floats, agate_type_t narrow, size_t count);

#endif
