/* SPDX-License-Identifier: BSD-3-Clause */
/* The allocations that the application holds. */
#ifndef OPAL_ACCELERATOR_MEMORY_H
#define OPAL_ACCELERATOR_MEMORY_H

/* Frees the memory whose stream-ordered free we emulate, and whose stream has got that far. */
void memory_reap(void);

void memory_free_all(void);

#endif
