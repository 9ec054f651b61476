/* SPDX-License-Identifier: BSD-3-Clause */
/* The operations of struct opal_module, by the file that has them. A device id is libagate's index
 * of the device. Open MPI seldom passes an id or a direction with a buffer, so those are ignored:
 * libagate asks the buffers themselves. */
#ifndef OPENMPI5_OPERATIONS_H
#define OPENMPI5_OPERATIONS_H

#include "interface.h"

#include <agate/agate.h>

/* To Open MPI, pinned memory is the host's. */
static inline bool is_device_memory(const agate_pointer_info_t *info)
{
    return !info->host_accessible || info->kind == AGATE_MEMORY_MANAGED;
}

/* device.c */
int get_device(int *device_id);
int get_device_pci_attr(int device_id, struct opal_pci_address *address);
int device_can_access_peer(int *can_access, int device_id, int peer_id);

/* OPAL_NO_DEVICE means the calling thread's current device, or else the one whose memory Open MPI
 * last saw, or else NULL. */
agate_status_t device_for_id(int device_id, agate_device_t **device);
void device_note_in_use(agate_device_t *device);

/* memory.c */
int check_addr(const void *ptr, int *device_id, uint64_t *flags);
int get_address_range(int device_id, const void *ptr, void **base, size_t *size);
int get_buffer_id(int device_id, const void *ptr, uint64_t *buffer_id);
int mem_alloc(int device_id, void **ptr, size_t size);
int mem_release(int device_id, void *ptr);
int mem_copy(int dst_id, int src_id, void *dst, const void *src, size_t size,
             enum opal_direction direction);
int mem_move(int dst_id, int src_id, void *dst, const void *src, size_t size,
             enum opal_direction direction);

/* pinning.c */
int host_register(int device_id, void *ptr, size_t size);
int host_unregister(int device_id, void *ptr);
void host_unregister_all(void);

/* stream.c */
int create_stream(int device_id, struct opal_stream **stream);
int create_event(int device_id, struct opal_event **event);
int record_event(int device_id, struct opal_event *event, struct opal_stream *stream);
int query_event(int device_id, struct opal_event *event);
int mem_copy_async(int dst_id, int src_id, void *dst, const void *src, size_t size,
                   struct opal_stream *stream, enum opal_direction direction);

#endif
