/* SPDX-License-Identifier: BSD-3-Clause */
/* What the library's reductions have in common. */
#ifndef OPAL_DATATYPE_REDUCE_H
#define OPAL_DATATYPE_REDUCE_H

#include <agate/reduce.h>

/* Fails unless the operation is defined for the type. Gives the size of `count` elements. */
agate_status_t reduce_check_operation(agate_type_t type, agate_op_t op, size_t count, size_t *size);

#endif
