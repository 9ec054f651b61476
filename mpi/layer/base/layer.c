/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/layer.h"

#include "base/params.h"

#include <signal.h>

struct layer layer;

static int64_t parameter(const char *name)
{
    agate_param_info_t info = AGATE_SIZED(agate_param_info_t);
    return agate_param_find(name, &info) == AGATE_SUCCESS ? info.number : 0;
}

static const char *text_of(const char *name)
{
    agate_param_info_t info = AGATE_SIZED(agate_param_info_t);
    return agate_param_find(name, &info) == AGATE_SUCCESS ? info.text : "";
}

static struct thresholds thresholds(const char *ring_max, const char *peer_min)
{
    return (struct thresholds){(size_t) parameter(ring_max), (size_t) parameter(peer_min)};
}

agate_status_t layer_configure(void)
{
    agate_status_t status = layer_params_declare();
    if (status != AGATE_SUCCESS) {
        return status;
    }
    layer.reports_routes = parameter("mpi_report_ranks");
    layer.reports_summary = parameter("mpi_report");
    layer.report_json = text_of("mpi_report_json");
    layer.report_html = text_of("mpi_report_html");
    layer.reports_on_job = layer.reports_summary || layer.report_json[0] || layer.report_html[0];
    layer.pending_signal = (const int[]){0, SIGUSR1, SIGUSR2}[parameter("mpi_pending_signal")];
    layer.direct = (enum setting) parameter("mpi_direct");
    layer.pinned_limit = (size_t) parameter("mpi_pinned_limit");
    layer.node_route = (enum node_route) parameter("mpi_node_route");
    layer.map_percent = (int) parameter("mpi_map_percent");
    layer.maps_between_gpus = parameter("mpi_map_between_gpus");
    layer.messages[0] = thresholds("mpi_ring_max_size", "mpi_peer_min_size");
    layer.messages[1] = thresholds("mpi_sliced_ring_max_size", "mpi_sliced_peer_min_size");
    layer.collectives[0] = thresholds("mpi_coll_ring_max_size", "mpi_coll_peer_min_size");
    layer.collectives[1] =
        thresholds("mpi_sliced_coll_ring_max_size", "mpi_sliced_coll_peer_min_size");
    layer.flagged_max = (size_t) parameter("mpi_coll_flagged_max_size");
    layer.buffers_are_ready = parameter("mpi_buffers_ready");
    layer.pretend_node_size = (int) parameter("mpi_node_size");
    layer.node_messages = (int) parameter("mpi_node_messages");
    layer.device_limit = (size_t) parameter("mpi_device_limit");
    layer.shared_limit = (size_t) parameter("mpi_shared_limit");
    layer.ring_size = (size_t) parameter("mpi_ring_size");
    layer.everywhere = (enum setting) parameter("mpi_everywhere");
    layer.everywhere_timeout_ms = (int) parameter("mpi_everywhere_timeout_ms");
    layer.node_first_size = (size_t) parameter("mpi_node_first_size");
    layer.pipeline_size = (size_t) parameter("mpi_pipeline_size");
    layer.chunk_size = (size_t) parameter("mpi_pipeline_chunk_size");
    layer.leaders = (int) parameter("mpi_coll_leaders");
    layer.backend = (enum backend) parameter("mpi_coll_backend");
    layer.window_threads = parameter("mpi_window_threads");
    layer.stream_buffer_size = (size_t) parameter("mpi_stream_buffer_size");
    layer.stream_lanes = (int) parameter("mpi_stream_lanes");
    layer.stream_stall_ms = (int) parameter("mpi_stream_stall_ms");
    return AGATE_SUCCESS;
}
