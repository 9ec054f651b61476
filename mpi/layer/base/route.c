/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/route.h"

#include <stddef.h>

const struct route_text route_texts[ROUTE_COUNT] = {
    [ROUTE_NONE] =
        {"none", "no buffer was moved",
         "This went to calls that move no data, such as tests and constructors, or to waits for "
         "the library's own requests on host memory. It includes any waiting for other ranks."},
    [ROUTE_HOST] = {"host", "host memory, which needs no staging",
                    "The MPI library moved host buffers. If the program copies those from a GPU, "
                    "pass the device buffers instead."},
    [ROUTE_DEVICE_PACK] = {"device-pack", "MPI_Pack or MPI_Unpack without staging", NULL},
    [ROUTE_COLL_LOCAL] = {"coll-local", "a collective of one rank, on the device", NULL},
    [ROUTE_COLL_FLAGGED] = {"coll-flagged", "a small reduction, in one launch on each rank", NULL},
    [ROUTE_COLL_PEER] = {"coll-peer", "a collective, on the device and in place", NULL},
    [ROUTE_COLL_POOL] = {"coll-pool", "a collective, through the device pool", NULL},
    [ROUTE_COLL_RING] = {"coll-ring", "a collective, through pinned shared memory",
                         "The data moved within the node by the route that the thresholds choose, "
                         "which agate-tune measures on your node. Each call costs a launch or "
                         "more, so make fewer and larger ones, or queue them on a stream."},
    [ROUTE_RMA_PEER] = {"rma-peer", "one-sided, on the target's own memory",
                        "The origins copied on the device. Each synchronisation costs a launch, so "
                        "put more accesses between two of them."},
    [ROUTE_NODE_PEER] = {"node-peer", "one copy, from buffer to buffer", NULL},
    [ROUTE_NODE_POOL] = {"node-pool", "through the sender's device pool", NULL},
    [ROUTE_NODE_RING] =
        {"node-ring", "through pinned shared memory",
         "The messages moved within the node by the route that the thresholds choose, which "
         "agate-tune measures on your node. Those that are in flight together share a launch, so "
         "post them all before waiting, or queue them on a stream."},
    [ROUTE_NODE_SPILL] = {"node-spill", "through pageable shared memory",
                          "The receiver was late, and neither the pool nor the ring had room. Post "
                          "receives earlier, or raise mpi_device_limit."},
    [ROUTE_DIRECT] =
        {"direct", "handed to a GPU-aware library as it is",
         "The GPU-aware MPI library moved the data, so its own settings decide this time."},
    [ROUTE_DIRECT_PACKED] = {"direct-packed",
                             "handed to a GPU-aware library as a copy on the device",
                             "The data was packed on the device for the GPU-aware MPI library. A "
                             "contiguous buffer in one plain allocation saves that copy."},
    [ROUTE_RMA_SERVED] =
        {"rma-served", "one-sided, through host memory and the target's thread",
         "The target is on another node, or its memory cannot be mapped, so its thread made each "
         "access. Within a node, put the window on plain or VMM memory."},
    [ROUTE_STAGED] = {"staged", "contiguous, copied through host memory", NULL},
    [ROUTE_PACKED] = {"staged-packed", "strided, packed into host memory", NULL},
    [ROUTE_MIRRORED] = {"staged-mirrored", "strided, copied to host memory of the same layout",
                        "The data was copied whole through host memory, where the MPI library "
                        "takes it. Make fewer and larger calls."},
    [ROUTE_PIPELINED] = {"pipelined", "through host memory, in chunks", NULL},
    [ROUTE_COLL_PIPELINED] = {"coll-pipelined", "a collective between nodes, in chunks",
                              "The data went through host memory in chunks, at the speed of the "
                              "network or the file system. An MPI library whose transport takes "
                              "device memory saves the copies between nodes."},
    [ROUTE_COLL_ACROSS] = {"coll-across", "a collective, node-first; counted above too",
                           "The data went between nodes through host memory. Try "
                           "mpi_coll_backend=nccl, or a GPU-aware MPI library."},
    [ROUTE_COLL_NCCL] =
        {"coll-nccl", "a collective between nodes, by NCCL",
         "NCCL moved the data between nodes, so its own settings decide this time."},
    [ROUTE_STREAM_NODE] = {"stream-node", "on a stream, with no CPU in the path", NULL},
    [ROUTE_STREAM_COLL] =
        {"stream-coll", "a collective on a stream, with no CPU in the path",
         "The CPU spent this on queueing. Capture the calls into a graph, and replay that."},
    [ROUTE_STREAM_DEVICE] =
        {"stream-device", "on a stream and the device, matched by a thread",
         "The CPU spent this on queueing messages that are matched one by one. Match persistent "
         "requests once with MPIX_Matchall, or capture a graph."},
    [ROUTE_STREAM_PROXY] =
        {"stream-helper", "on a stream, through host memory and a thread",
         "These queued calls go through host memory, as they must between nodes or with an "
         "operator of yours. Capturing them into a graph saves the time of queueing."},
    [ROUTE_OVER_LIMIT] =
        {"fallback-limit", "pageable staging: mpi_pinned_limit was reached",
         "Staging used pageable memory, since mpi_pinned_limit was reached. Raise that."},
    [ROUTE_PIN_FAILED] = {"fallback-unpinned", "pageable staging: the driver would not pin memory",
                          "Staging used pageable memory, since the driver would pin no more. Pin "
                          "less in the program, or free host memory."},
    [ROUTE_HANDED_OVER] =
        {"fallback-whole",
         "all chunks at once: a rank was late, or in a call that the layer cannot poll in",
         "Long messages were copied whole, since a rank was late or was blocked in the library. "
         "Post receives earlier, or ask for MPI_THREAD_MULTIPLE."},
    [ROUTE_NOT_DIRECT] = {"fallback-direct-pool",
                          "staged, not direct: no room to pack it; see mpi_device_limit",
                          "Strided data went through the host, since the device pool had no room "
                          "to pack it. Raise mpi_device_limit."},
    [ROUTE_COLL_UNMAPPED] =
        {"fallback-coll-unmapped", "ring: a rank could not map another's memory",
         "The data went through the host, since the ranks cannot map each other's device memory. "
         "agate-info shows peer access; under Slurm, add --gres-flags=allow-task-sharing."},
    [ROUTE_COLL_POOL_FULL] = {"fallback-coll-pool",
                              "ring: no room in a device pool; see mpi_device_limit",
                              "The data went through the host, since a device pool had no room. "
                              "Raise mpi_device_limit, or leave some of the GPU's memory free."},
    [ROUTE_COLL_NO_SHARED] =
        {"fallback-coll-shared", "staged: no shared memory; see mpi_shared_limit",
         "The collectives were staged for lack of shared memory. Raise mpi_shared_limit."},
    [ROUTE_COLL_MIXED] = {"fallback-coll-mixed",
                          "staged: another rank had host buffers, or other arguments",
                          "The collectives were staged, since another rank had host buffers or "
                          "other arguments. Give all ranks device buffers."},
    [ROUTE_COLL_UNSUITED] =
        {"fallback-coll-unsuited", "staged: the operator, type or buffers are not for the device",
         "The collectives were staged, since the device cannot take their operator, datatype or "
         "buffers. Use a predefined operator on one basic type, and buffers that do not overlap."},
    [ROUTE_COLL_STRANGERS] =
        {"fallback-coll-strangers",
         "staged: not all ranks are known to take part; see mpi_everywhere",
         "The collectives were staged, since not all ranks are known to run the layer. Start every "
         "rank with agate-run; under an unusual launcher, set mpi_everywhere=true."},
    [ROUTE_COLL_UNAGREED] =
        {"fallback-coll-unagreed",
         "staged: the ranks have yet to agree on chunks, or have no communicator to spare",
         "Nonblocking collectives between nodes were staged, since the ranks had yet to agree on "
         "chunks. Call MPI_Barrier on that communicator after the first few."},
    [ROUTE_COLL_NO_NCCL] = {"fallback-coll-nccl",
                            "by the library: NCCL could not be started; see mpi_coll_backend",
                            "The MPI library took NCCL's place, since that could not be started. "
                            "Standard error has the reason."},
    [ROUTE_LATE] = {"fallback-late", "two copies: the receiver was not there to take it",
                    "The messages took a second copy, since their receivers were not there to take "
                    "them. Post receives earlier."},
    [ROUTE_UNMAPPED] =
        {"fallback-unmapped", "through the host: the receiver cannot map the sender's memory",
         "The data went through the host, since the ranks cannot map each other's device memory. "
         "agate-info shows peer access; under Slurm, add --gres-flags=allow-task-sharing."},
    [ROUTE_MAP_NEW] = {"fallback-map-new",
                       "copied, not mapped: the allocation is new; see mpi_node_route",
                       "The data took a second copy, since its allocations were too new to be "
                       "mapped. Keep communication buffers from step to step."},
    [ROUTE_MAP_LIMIT] = {"fallback-map-limit", "copied, not mapped: see mpi_map_percent",
                         "The data took a second copy, since its allocations are too large to stay "
                         "mapped. Raise mpi_map_percent if the program seldom frees, or give the "
                         "buffers small allocations of their own."},
    [ROUTE_MAP_NO_ROOM] = {"fallback-map-memory",
                           "copied, not mapped: the GPU is nearly full; see mpi_node_route",
                           "The data took a second copy, since the GPU is nearly full. "
                           "mpi_node_route=peer maps the buffers all the same."},
    [ROUTE_MAP_STALE] = {"fallback-map-stale",
                         "copied, not mapped: a rank cannot yet unmap memory that was freed",
                         "The data took a second copy, since a rank could not yet unmap memory "
                         "that was freed. Keep communication buffers from step to step."},
    [ROUTE_POOL_FULL] = {"fallback-pool", "no room in the device pool: see mpi_device_limit",
                         "The device pool had no room for the messages. Raise mpi_device_limit, or "
                         "leave some of the GPU's memory free."},
    [ROUTE_RING_FULL] = {"fallback-ring", "no room in the ring: see mpi_ring_size",
                         "The ring had no room for the messages. Raise mpi_ring_size."},
    [ROUTE_NO_SLOT] =
        {"fallback-messages", "staged: mpi_node_messages were under way",
         "The messages were staged, since mpi_node_messages others were under way. Raise that."},
    [ROUTE_NO_SHARED] =
        {"fallback-shared", "staged: no shared memory; see mpi_shared_limit",
         "The messages were staged for lack of shared memory. Raise mpi_shared_limit."},
    [ROUTE_STREAM_NO_CHANNEL] =
        {"fallback-stream-pair", "matched on this node, but left to the thread",
         "Matched requests were left to a thread, since a buffer is pageable or the pool has no "
         "room for it. Use device buffers, or raise mpi_device_limit."},
    [ROUTE_STREAM_BLOCKING] =
        {"fallback-stream-blocking", "the call waited for the stream",
         "Queued calls waited for their stream, for lack of pinned memory or of kernels. Raise "
         "mpi_pinned_limit; agate-info shows whether the device has kernels."},
    [ROUTE_FAILED] = {"failed", "the layer raised an error", "The calls failed."},
    [CAUSE_KERNELS] = {"own-kernels", "waiting for the default stream",
                       "The calls waited for this rank's own earlier work on the default stream, "
                       "and not for communication. To overlap the two, put kernels that a call "
                       "does not depend on on another stream."},
    [CAUSE_RANKS] = {"other-ranks", "waiting for other ranks",
                     "The calls waited for other ranks to get there. Balance the work, or start "
                     "the transfers earlier and wait for them later."},
    [CAUSE_TIME_SLICES] = {"time-slices", "ranks take turns on a GPU",
                           "Ranks share a GPU by time slices, and wait for it to switch between "
                           "them. Run them under MPS, or give each a GPU."},
    [CAUSE_ROUTE_OFF] = {"route-off", "staged: see mpi_node_route",
                         "The data was staged, since mpi_node_route or the info key "
                         "agate_node_route is off. Unset that."},
    [CAUSE_STRANGER] = {"stranger", "staged: the peer is not known to run the layer",
                        "The data was staged, since the peer is not known to run the layer with "
                        "its routes on. Start every rank with agate-run, and have the ranks of a "
                        "node share their PID and network namespaces."},
    [CAUSE_SHORT] = {"between-nodes", "staged: too short for chunks",
                     "Data for other nodes was copied through host memory, which costs each call a "
                     "copy at both ends. Make fewer and larger calls, or use an MPI library whose "
                     "transport takes device memory."},
    [CAUSE_UNSUITED_MESSAGE] = {"host-peer", "staged within a node",
                                "The messages went through host memory within a node, since their "
                                "senders had host buffers or a fallback of their own, or a buffer "
                                "spans several kinds of memory. Give both ends device buffers."},
};

const char *route_advice(enum route route)
{
    while (!route_texts[route].advice) {
        route++;
    }
    return route_texts[route].advice;
}
