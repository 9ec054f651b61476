/* SPDX-License-Identifier: BSD-3-Clause */
/* The layer's state and settings, from the first MPI_Init or session to the last finalize. */
#ifndef AGATE_MPI_BASE_LAYER_H
#define AGATE_MPI_BASE_LAYER_H

#include <agate/agate.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum setting { SETTING_AUTO = -1, SETTING_OFF = 0, SETTING_ON = 1 };

/* In the order of the choices of mpi_node_route. */
enum node_route {
    NODE_ROUTE_AUTO,
    NODE_ROUTE_PEER,
    NODE_ROUTE_POOL,
    NODE_ROUTE_RING,
    NODE_ROUTE_OFF
};

/* In the order of the choices of mpi_coll_backend. */
enum backend { BACKEND_LIBRARY, BACKEND_NCCL };

struct thresholds {
    size_t ring_max, peer_min;
};

/* Written only while MPI starts or ends. */
struct layer {
    bool active;
    bool inspects_buffers;  /* it is active, and they may be on a device or are to be counted */
    bool has_world;         /* MPI_COMM_WORLD exists, which with only sessions it does not */
    bool is_forked;         /* see fork.h */
    bool is_oversubscribed; /* the node has more ranks than cores */
    atomic_bool report;     /* operations are counted; the program may set this later */
    bool reports_routes, reports_summary;
    bool reports_on_job; /* in any form */
    bool all_report;     /* as the ranks of several nodes have agreed */
    bool has_ranges;
    const char *report_json, *report_html; /* empty if they are not wanted */
    int pending_signal;
    enum setting direct;
    size_t pinned_limit;
    enum node_route node_route;
    int map_percent;
    bool maps_between_gpus;
    struct thresholds messages[2], collectives[2]; /* the second on a shared, time-sliced GPU */
    size_t flagged_max;
    bool buffers_are_ready;
    int pretend_node_size;
    int node_messages;
    size_t device_limit;
    size_t shared_limit;
    size_t ring_size;
    enum setting everywhere;
    int everywhere_timeout_ms;
    size_t node_first_size;
    size_t pipeline_size, chunk_size;
    int leaders;
    enum backend backend;
    bool window_threads;
    size_t stream_buffer_size;
    int stream_lanes;
    int stream_stall_ms;
};

extern struct layer layer;

/* Declares the layer's parameters to libagate, which must be running, and reads them. */
agate_status_t layer_configure(void);

/* The layer is loaded with the program, so its thread-local variables need no call to be found. */
#define THREAD_LOCAL __attribute__((tls_model("initial-exec"))) _Thread_local

#define CONTAINER_OF(pointer, type, member) ((type *) ((char *) (pointer) -offsetof(type, member)))

#endif
