/* SPDX-License-Identifier: BSD-3-Clause */
/* The interface between libagate and a vendor's component.
 *
 * A component NAME is the file agate_accelerator_NAME.so. It exports one symbol, declared with
 * AGATE_COMPONENT(NAME), and links against nothing of ours: what it needs is handed to it.
 *
 * Components are thin. The core checks arguments, and does overlap, pooling, caching and
 * fallbacks. Every operation may be called from many threads at once. Every struct here only ever
 * grows at its end; the core zeroes those that a component fills in. */
#ifndef AGATE_COMPONENT_H
#define AGATE_COMPONENT_H

#include <agate/base.h>
#include <agate/device.h>
#include <agate/kernel_args.h>
#include <agate/memory.h>
#include <agate/runtime.h>

/* Changes only if old components could no longer work. */
#define AGATE_COMPONENT_ABI 1

typedef enum agate_log_level {
    AGATE_LOG_ERROR = 0,
    AGATE_LOG_COMPONENT = 10,
    AGATE_LOG_WARN = 20,
    AGATE_LOG_INFO = 40,
    AGATE_LOG_TRACE = 60,
    AGATE_LOG_DEBUG = 80
} agate_log_level_t;

/* What the core offers. It lasts from open() to close(). */
typedef struct agate_services {
    size_t struct_size;
    /* Sets the calling thread's error detail and returns `status`. Every failing operation ends in
     * this, naming the call, the device and the vendor's own words. */
    agate_status_t (*fail)(agate_status_t status, int64_t vendor_code, const char *format, ...)
        __attribute__((format(printf, 3, 4)));
    void (*log)(agate_log_level_t level, const char *format, ...)
        __attribute__((format(printf, 2, 3)));
    /* The value of a parameter, by its full name. It was checked against its table. */
    int64_t (*param_number)(const char *name);
    const char *(*param_text)(const char *name);
} agate_services_t;

/* The component's own state for one vendor context; it defines the struct. */
typedef struct agate_vendor_context agate_vendor_context_t;

/* Structs, so that a pointer to a handle, or one kind for another, does not compile. */
typedef struct agate_vendor_stream {
    uintptr_t handle;
} agate_vendor_stream_t;

typedef struct agate_vendor_event {
    uintptr_t handle;
} agate_vendor_event_t;

/* Names a context. When a handle is used again after a reset, its generation differs. */
typedef struct agate_context_key {
    uintptr_t handle;
    uint64_t generation;
} agate_context_key_t;

typedef struct agate_vendor_device {
    char name[128];
    uint8_t uuid[AGATE_UUID_SIZE];
    agate_pci_address_t pci;
    uint64_t memory_size;
    uint64_t capabilities; /* the core clears a bit whose operations are missing */
    bool time_sliced;      /* see agate_device_info_t */
    uint64_t multiprocessors;
    bool has_watchdog; /* see agate_device_info_t */
} agate_vendor_device_t;

typedef struct agate_vendor_pointer {
    agate_memory_kind_t kind; /* AGATE_MEMORY_PAGEABLE, with nothing else set, for "not mine" */
    agate_memory_origin_t origin;
    bool host_accessible;
    int ordinal;
    uintptr_t context; /* the owning context's handle, or 0 if it belongs to none */
    void *base;
    size_t size;
    uint64_t buffer_id;
    bool copies_only; /* pinned, but at another address on the device: only copy() is given it */
    bool is_aliased;  /* the same, but the component translates it: only kernels are not given it */
} agate_vendor_pointer_t;

typedef struct agate_vendor_allocation {
    agate_memory_kind_t kind; /* device, managed or pinned */
    size_t size;              /* never 0 */
    const int *resident_on;   /* ordinals; NULL leaves it to the component's parameter */
    size_t resident_count;
    bool is_coherent; /* see AGATE_ALLOC_COHERENT */
} agate_vendor_allocation_t;

/* What the core happens to know about a copy. It may only affect speed. */
typedef enum agate_copy_hint {
    AGATE_COPY_ANY = 0,
    AGATE_COPY_PINNED_TO_DEVICE = 1,
    AGATE_COPY_PINNED_TO_SHARED_DEVICE = 2 /* it is time-sliced, and another process uses it */
} agate_copy_hint_t;

/* Both pitches are at least `width`, and below 2^31. */
typedef struct agate_copy_2d {
    void *dst;
    const void *src;
    size_t dst_pitch, src_pitch, width, height;
} agate_copy_2d_t;

enum agate_share_way { AGATE_SHARE_WITH_PROCESS = 1 << 0, AGATE_SHARE_AS_DMABUF = 1 << 1 };

/* What another process needs to open one allocation or event. The core carries it there, with its
 * file descriptor, and closes that descriptor on both sides. */
typedef struct agate_share_token {
    int fd;        /* or -1 */
    uint64_t size; /* of the allocation; set by the core */
    unsigned char data[256];
} agate_share_token_t;

typedef struct agate_vendor_import {
    void *base;
    size_t size;         /* the sum of the tokens' sizes; set by the core */
    uintptr_t handle;    /* for the component's own use */
    bool close_early;    /* it may not outlive the owner's allocation, so it is never cached */
    bool closes_at_once; /* mem_unimport() waits for none of the context's work */
} agate_vendor_import_t;

/* Fill this by name. An operation marked optional may be NULL; a component without devices needs
 * none at all. Unless noted, an operation that takes a context is called between context_enter()
 * and context_leave(), and its streams and events belong to that context. An operation that returns
 * nothing logs its own failure.
 *
 * A public call that needs a missing capability answers AGATE_ERR_UNSUPPORTED, unless a fallback is
 * named below. A full device is AGATE_ERR_NO_MEMORY, and the core then does without the stream,
 * event, table or kernels that it wanted. */
typedef struct agate_component_ops {
    /* Optional. Binds the vendor's library without initialising it. AGATE_ERR_NOT_FOUND, here or
     * from start(), means that there is no driver or no device, which is not worth a message.
     * AGATE_ERR_CONFIG means a bad parameter. */
    agate_status_t (*open)(const agate_services_t *services);
    /* Optional. Whether the application has initialised the driver. Must be cheap, since each
     * pointer query asks until it is true. Without it the driver counts as in use. */
    bool (*driver_in_use)(void);
    /* Initialises the driver, and creates no context. */
    agate_status_t (*start)(int *device_count);
    /* Optional. Follows every successful open(), after the contexts were closed. The driver may
     * have shut down already. The component can be opened again afterwards. */
    void (*close)(void);

    agate_status_t (*device_describe)(int ordinal, agate_vendor_device_t *device);
    /* Optional. Without it a device reaches only its own memory. */
    agate_status_t (*device_can_access)(int ordinal, int peer, bool *can_access);
    /* Optional. The device of the thread's current context, or -1. Without it none of the devices
     * is ever the current one. */
    agate_status_t (*device_current)(int *ordinal);

    /* Pure: see agate_pointer_query(). For imported memory `ordinal` may be that of the device that
     * holds it, or negative if that is hidden; the core knows where it was mapped. */
    agate_status_t (*pointer_query)(const void *ptr, agate_vendor_pointer_t *pointer);

    /* Names the live context `handle`, from a pointer or a stream. For 0: the thread's current
     * context if it is on this device, else the default one, which is created if need be. */
    agate_status_t (*context_resolve)(int ordinal, uintptr_t handle, agate_context_key_t *key);
    /* Optional. See agate_device_adopt_context(), which is unsupported without it. */
    agate_status_t (*context_adopt)(int ordinal, agate_native_t context);
    /* These five are called outside context_enter(). Once a context is gone, they are the only
     * ones called for it. */
    agate_status_t (*context_open)(int ordinal, agate_context_key_t key,
                                   agate_vendor_context_t **context);
    void (*context_close)(agate_vendor_context_t *context);
    /* Optional. False once it was destroyed or reset, or the driver has shut down. The core then
     * takes its memory, streams and events for released, and unmaps what it had pinned there.
     * Without it a context is taken to last for ever. */
    bool (*context_alive)(agate_vendor_context_t *context);
    /* Optional. Makes it current, or fails with AGATE_ERR_CONTEXT_GONE. Calls nest. Without it
     * operations are called with whatever context is current; with it context_leave() is
     * required. */
    agate_status_t (*context_enter)(agate_vendor_context_t *context, uintptr_t *saved);
    void (*context_leave)(uintptr_t saved);
    /* Waits for the work on all of its streams. */
    agate_status_t (*context_sync)(agate_vendor_context_t *context);

    agate_status_t (*mem_alloc)(agate_vendor_context_t *context,
                                const agate_vendor_allocation_t *allocation, void **ptr);
    /* No queued work uses the memory any more. */
    agate_status_t (*mem_free)(agate_vendor_context_t *context, void *ptr,
                               agate_memory_kind_t kind);
    /* Optional, AGATE_CAP_MEMORY_POOLS: device memory, in stream order. Such memory may be freed in
     * another context of the device. Without them the core makes plain allocations, and frees each
     * once an event has passed. */
    agate_status_t (*pool_alloc)(agate_vendor_context_t *context, size_t size,
                                 agate_vendor_stream_t stream, void **ptr);
    agate_status_t (*pool_free)(agate_vendor_context_t *context, void *ptr,
                                agate_vendor_stream_t stream);
    /* Optional, AGATE_CAP_HOST_REGISTER. Pins exactly these bytes, as pointer_query() then sees it,
     * for all devices. AGATE_ERR_EXISTS if some of them are pinned already. Without them the core
     * stages through pinned memory from mem_alloc(). */
    agate_status_t (*host_register)(agate_vendor_context_t *context, void *ptr, size_t size);
    void (*host_unregister)(agate_vendor_context_t *context, void *ptr);

    agate_status_t (*stream_create)(agate_vendor_context_t *context, agate_vendor_stream_t *stream);
    /* Optional. A stream whose work always follows what is queued on the default stream. Without
     * it the core waits for the default stream on the host. */
    agate_status_t (*stream_create_following)(agate_vendor_context_t *context,
                                              agate_vendor_stream_t *stream);
    /* The stream is idle. */
    void (*stream_destroy)(agate_vendor_context_t *context, agate_vendor_stream_t stream);
    /* It lasts as long as the context. */
    agate_status_t (*stream_default)(agate_vendor_context_t *context,
                                     agate_vendor_stream_t *stream);
    /* The context handle of an application's stream, for context_resolve(). Refuses a stream of
     * another device. The core has checked the type's name. */
    agate_status_t (*stream_context)(int ordinal, uintptr_t native, uintptr_t *context);
    /* Optional, all three: without them a stream's handle is the vendor's own. */
    agate_status_t (*stream_wrap)(agate_vendor_context_t *context, uintptr_t native,
                                  agate_vendor_stream_t *stream);
    void (*stream_unwrap)(agate_vendor_context_t *context, agate_vendor_stream_t stream);
    uintptr_t (*stream_native)(agate_vendor_stream_t stream);
    agate_status_t (*stream_sync)(agate_vendor_context_t *context, agate_vendor_stream_t stream);
    agate_status_t (*stream_query)(agate_vendor_context_t *context, agate_vendor_stream_t stream,
                                   bool *done);
    /* The event may belong to another context or device of this component. Blocks only if the
     * vendor has no way to wait across those. */
    agate_status_t (*stream_wait_event)(agate_vendor_context_t *context,
                                        agate_vendor_stream_t stream, agate_vendor_event_t event);

    /* An event may be recorded again, or destroyed, while work still signals or waits for its
     * earlier record; that work is not affected. One never recorded is complete. Unless it is
     * shared, no other call but event_query() has it while it is being recorded. */
    agate_status_t (*event_create)(agate_vendor_context_t *context, agate_vendor_event_t *event);
    void (*event_destroy)(agate_vendor_context_t *context, agate_vendor_event_t event);
    agate_status_t (*event_record)(agate_vendor_context_t *context, agate_vendor_event_t event,
                                   agate_vendor_stream_t stream);
    agate_status_t (*event_sync)(agate_vendor_context_t *context, agate_vendor_event_t event);
    agate_status_t (*event_query)(agate_vendor_context_t *context, agate_vendor_event_t event,
                                  bool *done);

    /* Queues a copy between any of this component's memory and pageable memory; the ranges are
     * not empty and do not overlap. AGATE_ERR_INVALID_ARGUMENT if one runs past its allocation. */
    agate_status_t (*copy)(agate_vendor_context_t *context, void *dst, const void *src, size_t size,
                           agate_copy_hint_t hint, agate_vendor_stream_t stream);
    /* Optional, AGATE_CAP_COPY_2D. Memory that the context reaches: its own, managed or pinned.
     * Without it and without kernels, each block of a layout takes one copy(). */
    agate_status_t (*copy_2d)(agate_vendor_context_t *context, const agate_copy_2d_t *copy,
                              agate_vendor_stream_t stream);
    /* Memory that the context reaches. */
    agate_status_t (*fill)(agate_vendor_context_t *context, void *dst, uint8_t value, size_t size,
                           agate_vendor_stream_t stream);

    /* Optional, AGATE_CAP_KERNELS; <agate/kernels.h> has their bodies. kernels_load() is called for
     * a context until it succeeds, and the core does without meanwhile. AGATE_ERR_UNSUPPORTED means
     * that the device can never run them, and takes the capability away. Without kernels, layouts
     * move by copies and reductions run on the host. */
    agate_status_t (*kernels_load)(agate_vendor_context_t *context);
    agate_status_t (*launch_layout_copy)(agate_vendor_context_t *context,
                                         const agate_layout_copy_args_t *args,
                                         agate_vendor_stream_t stream);
    agate_status_t (*launch_batch_copy)(agate_vendor_context_t *context,
                                        const agate_batch_copy_args_t *args,
                                        agate_vendor_stream_t stream);
    agate_status_t (*launch_reduce)(agate_vendor_context_t *context,
                                    const agate_reduce_args_t *args, agate_vendor_stream_t stream);

    /* Optional. A bitwise or of agate_share_way for one allocation of device memory, found with no
     * failing driver call. */
    agate_status_t (*share_ways)(const agate_vendor_pointer_t *allocation, unsigned *ways);
    /* Optional, AGATE_CAP_SHARE_MEMORY. Runs on the core's own thread. With
     * AGATE_CAP_DURABLE_MEMORY, the context is NULL for VMM memory that has outlived it. */
    agate_status_t (*mem_export)(agate_vendor_context_t *context,
                                 const agate_vendor_pointer_t *allocation,
                                 agate_share_token_t *token);
    /* Maps the allocations back to back; there are several only for AGATE_ORIGIN_VMM. The same
     * allocation may be imported twice at once. Its device may be hidden from this process, and the
     * import then fails unless the context can reach it. */
    agate_status_t (*mem_import)(agate_vendor_context_t *context, const agate_share_token_t *tokens,
                                 size_t count, agate_vendor_import_t *import);
    /* No queued work uses it any more. If the context is gone it is NULL, and not entered. It may
     * run on the core's own thread, and must not disturb what the application is doing. */
    void (*mem_unimport)(agate_vendor_context_t *context, const agate_vendor_import_t *import);
    /* Optional, AGATE_CAP_DMABUF. The range is one or more whole allocations; `offset` is that of
     * `base` in the dma-buf. The caller owns `fd`. */
    agate_status_t (*dmabuf_export)(agate_vendor_context_t *context, void *base, size_t size,
                                    int *fd, uint64_t *offset);
    /* Optional, AGATE_CAP_SHARE_EVENTS. Both kinds end in event_destroy(). */
    agate_status_t (*event_create_shared)(agate_vendor_context_t *context,
                                          agate_vendor_event_t *event);
    agate_status_t (*event_export)(agate_vendor_context_t *context, agate_vendor_event_t event,
                                   agate_share_token_t *token);
    agate_status_t (*event_import)(agate_vendor_context_t *context,
                                   const agate_share_token_t *token, agate_vendor_event_t *event);

    /* Optional, AGATE_CAP_STREAM_VALUES. The flag is aligned, in this component's pinned memory.
     * See agate_stream_write_value() and agate_stream_wait_value(). */
    agate_status_t (*stream_write_value)(agate_vendor_context_t *context,
                                         agate_vendor_stream_t stream, uint32_t *flag,
                                         uint32_t value);
    agate_status_t (*stream_wait_value)(agate_vendor_context_t *context,
                                        agate_vendor_stream_t stream, const uint32_t *flag,
                                        uint32_t value);

    /* Optional, AGATE_CAP_DURABLE_MEMORY: shareable device memory of AGATE_ORIGIN_VMM, which
     * outlives the context. `*size` is rounded up. The free is called outside context_enter(), when
     * no queued work uses the memory any more. */
    agate_status_t (*durable_alloc)(agate_vendor_context_t *context, size_t *size, void **ptr);
    void (*durable_free)(void *ptr, size_t size);

    /* Optional, with both AGATE_CAP_KERNELS and AGATE_CAP_STREAM_VALUES. A launch that waits must
     * leave most of the device to others. <agate/kernel_handoff.h> has the copy. Without it a
     * handoff is made of copies and stream values, and takes only pinned flags. */
    agate_status_t (*launch_handoff)(agate_vendor_context_t *context,
                                     const agate_handoff_args_t *args,
                                     agate_vendor_stream_t stream);

    /* Optional. See agate_event_record_default(). Without it the core records on a following
     * stream, or else on the default one. */
    agate_status_t (*event_record_default)(agate_vendor_context_t *context,
                                           agate_vendor_event_t event);
    /* Optional. Whether any of its streams has unfinished work, found without waiting and without
     * disturbing the application. AGATE_ERR_UNSUPPORTED if that cannot be told at present. Without
     * it the context counts as idle, so loading the kernels, unmapping and agate_mem_try_free() go
     * ahead and may wait for it. */
    agate_status_t (*context_busy)(agate_vendor_context_t *context, bool *busy);

    /* Optional. As stream_create(), but its kernels go ahead of those that have yet to get the
     * device's cores. Without it the core uses stream_create(). */
    agate_status_t (*stream_create_urgent)(agate_vendor_context_t *context,
                                           agate_vendor_stream_t *stream);
    /* Optional, with AGATE_CAP_KERNELS. <agate/kernels.h> has the copy. Without it there are no
     * flagged copies, so the MPI layer asks a stream whether a copy has ended, and a message's two
     * copies through the pool do not overlap. */
    agate_status_t (*launch_flagged_copy)(agate_vendor_context_t *context,
                                          const agate_flagged_copy_args_t *args,
                                          agate_vendor_stream_t stream);
    /* Optional. How much of the device's memory no process has allocated. Without it the MPI layer
     * maps memory however full the device is. */
    agate_status_t (*mem_available)(agate_vendor_context_t *context, size_t *bytes);
    /* Optional, with AGATE_CAP_KERNELS. Runs agate_kernel_reduce_pairs(). Without it minloc and
     * maxloc run on the host. */
    agate_status_t (*launch_reduce_pairs)(agate_vendor_context_t *context,
                                          const agate_reduce_args_t *args,
                                          agate_vendor_stream_t stream);
    /* Optional, with launch_flagged_copy. See <agate/kernel_flagged_reduce.h>. Without it small
     * reductions between ranks take the routes of larger ones. */
    agate_status_t (*launch_flagged_reduce)(agate_vendor_context_t *context,
                                            const agate_flagged_reduce_args_t *args,
                                            agate_vendor_stream_t stream);

    /* Optional, all three, with AGATE_CAP_KERNELS and AGATE_CAP_STREAM_VALUES. See
     * <agate/kernel_group.h> and <agate/kernel_endpoint.h>. Without them there are no groups or
     * endpoints, so MPI on a stream goes through host memory. */
    agate_status_t (*launch_group)(agate_vendor_context_t *context, const agate_group_args_t *args,
                                   agate_vendor_stream_t stream);
    agate_status_t (*launch_group_flagged)(agate_vendor_context_t *context,
                                           const agate_group_flagged_args_t *args,
                                           agate_vendor_stream_t stream);
    agate_status_t (*launch_endpoints)(agate_vendor_context_t *context,
                                       const agate_endpoint_args_t *args,
                                       agate_vendor_stream_t stream);

    /* Optional, all four; see <agate/graph.h>. Events that are recorded and waited for on streams
     * of one capture order its work, and no other. The last three are for a stream that is being
     * captured. Without them no stream counts as being captured. */
    agate_status_t (*capture_query)(agate_vendor_context_t *context, agate_vendor_stream_t stream,
                                    uint64_t *capture);
    /* After a failure `release` is called all the same, now or later. */
    agate_status_t (*capture_retain)(agate_vendor_context_t *context, agate_vendor_stream_t stream,
                                     void (*release)(void *), void *argument);
    /* At each launch, the work from here on waits for the event's latest record at that time. */
    agate_status_t (*capture_wait_event)(agate_vendor_context_t *context,
                                         agate_vendor_stream_t stream, agate_vendor_event_t event);
    /* Has each launch record the event once the stream's work so far is complete, with no later
     * work waiting for that. `*record` is 0, or names one in this capture, which is moved here. */
    agate_status_t (*capture_record_event)(agate_vendor_context_t *context,
                                           agate_vendor_stream_t stream, agate_vendor_event_t event,
                                           uintptr_t *record);

    /* Optional. Whether its kernels reach this pinned or managed memory, which they otherwise are
     * taken to. It makes no driver call, and is called outside context_enter(). */
    bool (*context_reaches)(agate_vendor_context_t *context, const agate_vendor_pointer_t *pointer);
    /* Optional, for a driver that takes seconds to compile the kernels. Begins that in the
     * background, and says whether it is over. Work that can do without them does so until then.
     * Without it the first use of a kernel waits for kernels_load(). */
    agate_status_t (*kernels_compile)(agate_vendor_context_t *context, bool *is_over);

    /* Optional, for a component whose open() may succeed without a driver. Whether there is one
     * that start() could use, as far as that shows without initialising it. Without it a driver
     * counts as present. */
    bool (*driver_is_present)(void);
} agate_component_ops_t;

/* Declares `function` with the type of the slot `op`. */
#define AGATE_DECLARE_OP(op, function) __typeof__(*((agate_component_ops_t *) 0)->op) function

enum agate_component_flag {
    AGATE_COMPONENT_ONLY_IF_NAMED = 1 << 0, /* never part of the default selection */
    AGATE_COMPONENT_FALLBACK = 1 << 1,      /* live only when no other component is */
    /* Before a device's kernels are first used, the core compares their results with the host's. It
     * runs the copies, the reductions and the flag protocols, and takes AGATE_CAP_KERNELS away if a
     * bit differs. */
    AGATE_COMPONENT_CHECK_KERNELS = 1 << 2,
    /* Its stream values are kernels: they follow kernels_load(), and go with AGATE_CAP_KERNELS. */
    AGATE_COMPONENT_VALUES_BY_KERNELS = 1 << 3
};

typedef struct agate_component {
    uint32_t abi; /* these four come from AGATE_COMPONENT_HEADER */
    uint32_t ops_size;
    uint32_t struct_size;
    uint32_t param_spec_size;
    const char *name; /* as in the file's name */
    const char *description;
    const char *caveat;             /* shown by agate-info, or NULL */
    unsigned flags;                 /* a bitwise or of agate_component_flag */
    const char *native_stream_type; /* the type name in its streams' agate_native_t */
    const agate_param_spec_t *params;
    size_t param_count;
    const agate_component_ops_t *ops;
} agate_component_t;

/* AGATE_COMPONENT(example) = {AGATE_COMPONENT_HEADER, .name = "example", ...}; */
#define AGATE_COMPONENT(name) AGATE_API const agate_component_t agate_accelerator_##name##_component
#define AGATE_COMPONENT_HEADER                                                                     \
    .abi = AGATE_COMPONENT_ABI, .ops_size = sizeof(agate_component_ops_t),                         \
    .struct_size = sizeof(agate_component_t), .param_spec_size = sizeof(agate_param_spec_t)

#endif
