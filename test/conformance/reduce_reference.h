/* SPDX-License-Identifier: BSD-3-Clause */
/* One element at a time, in plain arithmetic that shares nothing with the library's. */
#ifndef TEST_CONFORMANCE_REDUCE_REFERENCE_H
#define TEST_CONFORMANCE_REDUCE_REFERENCE_H

#include <agate/agate.h>

enum { TYPE_COUNT = AGATE_COMPLEX_DOUBLE + 1, OP_COUNT = AGATE_OP_BXOR + 1 };

size_t reference_size(agate_type_t type);
bool reference_defines(agate_type_t type, agate_op_t op);
void reference_reduce(void *dst, const void *a, const void *b, agate_type_t type, agate_op_t op);

/* Equal bits, but that any NaN equals any other. */
bool reference_equal(const void *a, const void *b, agate_type_t type);

#endif
