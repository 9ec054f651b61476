/* SPDX-License-Identifier: BSD-3-Clause */
/* Registering memory, and sharing memory and events with a NIC or with another process of the
 * same user on the same machine. Include <agate/agate.h>. */
#ifndef AGATE_SHARE_H
#define AGATE_SHARE_H

#include <agate/base.h>
#include <agate/memory.h>

typedef struct agate_registration agate_registration_t;
typedef struct agate_mapping agate_mapping_t;

/* Registers [ptr, ptr + size), and gives a counted handle that pairs with one
 * agate_registration_release(). Host memory must stay allocated until then. Device memory may be
 * freed first, and the handle is then of no use but to be released.
 *
 * Device or managed memory: the handle covers the whole of each allocation that the range touches,
 * and stays cached after its release. `device` may be NULL.
 *
 * Host memory: what is not yet pinned in the range is pinned for `device`'s vendor, until the last
 * handle that covers it is released. Ranges may overlap, and need no alignment. Pinning needs
 * AGATE_CAP_HOST_REGISTER, and holds up the work that other threads would queue meanwhile. A range
 * may overlap the application's own pins, but while a handle is held the application cannot pin
 * those bytes itself. */
AGATE_API agate_status_t agate_mem_register(agate_device_t *device, const void *ptr, size_t size,
                                            agate_registration_t **registration);

/* Adds one to the count. */
AGATE_API agate_status_t agate_registration_retain(agate_registration_t *registration);

/* Before it unpins host memory, waits as agate_mem_free() does, and other threads queue no work
 * meanwhile. NULL is ignored. */
AGATE_API agate_status_t agate_registration_release(agate_registration_t *registration);

typedef struct agate_registration_info {
    size_t struct_size;
    agate_memory_kind_t kind;
    agate_device_t *device;
    void *base;
    size_t size;
    bool can_export;        /* agate_registration_export() is supported for this memory */
    bool can_export_dmabuf; /* and agate_registration_export_dmabuf() */
    void *attachment;       /* see agate_registration_attach(), or NULL */
} agate_registration_info_t;

AGATE_API agate_status_t agate_registration_get_info(agate_registration_t *registration,
                                                     agate_registration_info_t *info);

/* Caches the caller's own state, a NIC's memory region say, with the registration. `destroy` (or
 * NULL) runs once, on any thread, and may not call this library: at the last release for host
 * memory, and otherwise when the registration is neither held nor cached any more. Fails with
 * AGATE_ERR_EXISTS if there is an attachment already. */
AGATE_API agate_status_t agate_registration_attach(agate_registration_t *registration,
                                                   void *attachment, void (*destroy)(void *));

/* A dma-buf that holds the registration, and the offset of `ptr` in it. The caller closes `fd`.
 * Managed and pinned memory has neither export, and CUDA's pool memory has no dma-buf. Both exports
 * fail with AGATE_ERR_UNSUPPORTED unless agate_registration_get_info() says that they can, and with
 * AGATE_ERR_NOT_FOUND once the memory has been freed. */
AGATE_API agate_status_t agate_registration_export_dmabuf(agate_registration_t *registration,
                                                          const void *ptr, int *fd,
                                                          uint64_t *offset);

/* Plain bytes that name shared memory or a shared event; send them any way you like. */
enum { AGATE_DESCRIPTOR_SIZE = 128 };
typedef struct agate_descriptor {
    unsigned char bytes[AGATE_DESCRIPTOR_SIZE];
} agate_descriptor_t;

/* A shorter form, for a channel with little room, which both calls that open a descriptor take too.
 * It exists for an event, and for memory that was exported as the whole of its registration. */
enum { AGATE_SHORT_DESCRIPTOR_SIZE = 64 };
AGATE_API agate_status_t agate_descriptor_shorten(
    const agate_descriptor_t *descriptor, unsigned char shortened[AGATE_SHORT_DESCRIPTOR_SIZE]);

/* Describes [ptr, ptr + size), a part of the registration, for agate_mapping_open(). Hold the
 * registration until the peer has closed its mapping. The first export starts a thread that
 * answers peers, so they never wait for this process to call the library. A registration of more
 * than AGATE_EXPORT_MAX_ALLOCATIONS adjoining allocations cannot be exported. */
enum { AGATE_EXPORT_MAX_ALLOCATIONS = 512 };
AGATE_API agate_status_t agate_registration_export(agate_registration_t *registration,
                                                   const void *ptr, size_t size,
                                                   agate_descriptor_t *descriptor);

/* Maps the memory that a descriptor names, for use on `device`; NULL means the device that holds
 * it. The mapping belongs to `device`, as agate_pointer_query() sees it. A device that is hidden
 * from this process is mapped if the driver allows, and needs a `device`. Nothing is ordered
 * against the owner's work: share an event, or synchronise first. Fails with
 * AGATE_ERR_BAD_DESCRIPTOR on bytes that are not a descriptor from this machine, and with
 * AGATE_ERR_NOT_FOUND when the owner has gone or let go, or no device is known to map on. A mapping
 * that is still cached is opened without asking the owner; otherwise it waits up to
 * rcache_timeout_ms for the answer. Pairs with either way of closing it. */
AGATE_API agate_status_t agate_mapping_open(agate_device_t *device, const void *descriptor,
                                            size_t descriptor_size, agate_mapping_t **mapping);

/* The same without the wait for the owner. agate_mapping_query() then says when the mapping is
 * open, or fails as agate_mapping_open() would have; only one thread at a time may call it. The
 * mapping is to be closed whatever that says, and may be at any time. */
AGATE_API agate_status_t agate_mapping_open_async(agate_device_t *device, const void *descriptor,
                                                  size_t descriptor_size,
                                                  agate_mapping_t **mapping);
AGATE_API agate_status_t agate_mapping_query(agate_mapping_t *mapping, bool *is_open);

/* Where the exported range is in this process. `size` may be NULL. */
AGATE_API agate_status_t agate_mapping_get_range(const agate_mapping_t *mapping, void **ptr,
                                                 size_t *size);

/* Work already queued on it still completes. The mapping stays cached, within a bound, unless it is
 * of pool memory. To drop it, or another beyond the bound, the call may wait as agate_mem_free()
 * does; but eviction is put off while the context is known to be busy. NULL is ignored. */
AGATE_API agate_status_t agate_mapping_close(agate_mapping_t *mapping);

/* The same, with the promise that no queued work uses the mapping. If every close of it was this
 * one, a thread of the library drops it soon after the owner has freed the memory (see
 * rcache_sweep_ms), with no call from this process. See also agate_stream_note_unparked(). */
AGATE_API agate_status_t agate_mapping_close_idle(agate_mapping_t *mapping);

/* Closes an idle mapping and unmaps it at once, unless another handle has it too. Leaves it open,
 * and says so, if that could wait: CUDA unmaps plain memory only when all of the context's work is
 * over. No other thread should be queueing work then. Answers AGATE_ERR_UNSUPPORTED, and leaves it
 * open, if the driver will not tell: before CUDA 12.5, or once the process has captured a graph. On
 * a vendor that has no way to ask, this is agate_mapping_close_idle(). */
AGATE_API agate_status_t agate_mapping_try_drop(agate_mapping_t *mapping, bool *dropped);

/* A cached mapping keeps the owner's memory allocated. This asks the owners, and drops the closed
 * mappings of memory that has been freed; with `all`, every closed mapping. `bytes_left` (or NULL)
 * receives how much is still mapped. It may wait for the owners, and as agate_mem_free() does. */
AGATE_API agate_status_t agate_mapping_trim(bool all, size_t *bytes_left);

/* An event that other processes can open. Any of them may record it, on a stream of the context
 * that made or opened it; a wait sees the latest record that was made before the wait. Needs
 * AGATE_CAP_SHARE_EVENTS, and pairs with agate_event_destroy(). */
AGATE_API agate_status_t agate_event_create_shared(agate_device_t *device, agate_event_t **event);

/* Takes only an event from agate_event_create_shared(). The descriptor can be opened, and the
 * result used, for as long as `event` exists. */
AGATE_API agate_status_t agate_event_export(agate_event_t *event, agate_descriptor_t *descriptor);

/* Takes `device` and fails as agate_mapping_open() does. Pairs with agate_event_destroy(). */
AGATE_API agate_status_t agate_event_open(agate_device_t *device, const void *descriptor,
                                          size_t descriptor_size, agate_event_t **event);

#endif
