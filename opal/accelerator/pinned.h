/* SPDX-License-Identifier: BSD-3-Clause */
/* Host memory that the library pins itself. */
#ifndef OPAL_ACCELERATOR_PINNED_H
#define OPAL_ACCELERATOR_PINNED_H

#include "accelerator/context.h"

/* Called on fresh pages before they are touched, to put them near the device. */
void pinned_set_placer(void (*place)(const agate_device_t *device, void *ptr, size_t size));

/* Our own pages, pinned in place; they stay mapped if the context goes. */
agate_status_t pinned_map(struct context *context, size_t size, void **ptr);
void pinned_unmap(struct context *context, void *ptr, size_t size);

/* The device faults on memory that is unpinned under a copy or a kernel, and a driver's unpinning
 * waits for neither. Another thread's registration can pin and unpin any host buffer, so a change
 * excludes every use, from classifying a buffer to queueing its work. Uses may nest. */
void pinned_begin_use(void);
void pinned_end_use(void);
void pinned_begin_change(void);
void pinned_end_change(void);

/* A driver refuses a copy that runs from one pinned piece into the next. While a registration of
 * several pieces exists, copies look for those seams instead of failing first. */
extern atomic_size_t pinned_registrations_with_seams;

#endif
