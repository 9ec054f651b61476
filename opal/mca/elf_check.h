/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef OPAL_MCA_ELF_CHECK_H
#define OPAL_MCA_ELF_CHECK_H

#include <agate/base.h>

/* Refuses a file that is not a whole shared object. The dynamic loader maps a truncated one
 * without looking, and the process dies of SIGBUS. */
agate_status_t elf_check(const char *path);

#endif
