/* SPDX-License-Identifier: BSD-3-Clause */
/* The reduction kernel, run by the CPU. */
#ifndef OPAL_DATATYPE_REDUCE_HOST_H
#define OPAL_DATATYPE_REDUCE_HOST_H

#include <agate/kernel_args.h>

void reduce_on_host(const agate_reduce_args_t *args);

#endif
