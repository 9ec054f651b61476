/* SPDX-License-Identifier: BSD-3-Clause */
/* The operations that every component with devices in this tree has. Each adds its own to the
 * list, which then both declares its functions and fills its table by name. */
#ifndef COMPONENTS_COMMON_OPS_H
#define COMPONENTS_COMMON_OPS_H

#define COMMON_OPS(X)                                                                              \
    X(pointer_query)                                                                               \
    X(context_resolve)                                                                             \
    X(context_open)                                                                                \
    X(context_close)                                                                               \
    X(context_alive)                                                                               \
    X(context_enter)                                                                               \
    X(context_leave)                                                                               \
    X(context_sync)                                                                                \
    X(mem_alloc)                                                                                   \
    X(mem_free)                                                                                    \
    X(host_register)                                                                               \
    X(host_unregister)                                                                             \
    X(stream_create)                                                                               \
    X(stream_destroy)                                                                              \
    X(stream_default)                                                                              \
    X(stream_context)                                                                              \
    X(stream_sync)                                                                                 \
    X(stream_query)                                                                                \
    X(stream_wait_event)                                                                           \
    X(event_create)                                                                                \
    X(event_destroy)                                                                               \
    X(event_record)                                                                                \
    X(event_sync)                                                                                  \
    X(event_query)                                                                                 \
    X(copy)                                                                                        \
    X(copy_2d)                                                                                     \
    X(fill)                                                                                        \
    X(share_ways)                                                                                  \
    X(mem_export)                                                                                  \
    X(mem_import)                                                                                  \
    X(mem_unimport)                                                                                \
    X(dmabuf_export)                                                                               \
    X(event_create_shared)                                                                         \
    X(event_export)                                                                                \
    X(event_import)

#endif
