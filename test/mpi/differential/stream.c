/* SPDX-License-Identifier: BSD-3-Clause */
/* With the layer, the collectives of a run `on_streams` are queued, or captured and launched. */
#include "differential.h"

#include "../../capture.h"

bool on_streams, is_queued;

static agate_stream_t *stream;
static MPIX_Stream handle;
static bool has_graphs, is_capturing;
static unsigned state = 1; /* apart from pick()'s, which both runs must share */

void stream_start(void)
{
    agate_device_t *device;
    MPI_Info info;
    MUST(agate_device_get(0, &device) || agate_stream_create(device, &stream));
    MUST(MPI_Info_create(&info));
    MUST(MPI_Info_set(info, "type", "agate_stream_t"));
    MUST(MPIX(Info_set_hex)(info, "value", &stream, sizeof(agate_stream_t *)));
    MUST(MPIX(Stream_create)(info, &handle));
    MUST(MPI_Info_free(&info));
    has_graphs = can_capture(device);
    is_queued = true;
}

void stream_adopt(MPI_Comm *comm)
{
    MPI_Comm parent = *comm;
    if (is_queued) {
        MUST(MPIX(Stream_comm_create)(parent, handle, comm));
        MUST(MPI_Comm_free(&parent));
    }
}

/* The ranks choose apart, since a captured collective meets a queued one. */
void stream_begin_call(void)
{
    state = state * 1103515245 + 12345 + world_rank;
    is_capturing = has_graphs && state >> 20 & 1;
    MUST(is_capturing && capture_begin(stream));
}

/* A refusal leaves the capture whole, and nothing in it. */
bool stream_has_refused(int error)
{
    int error_class;
    MPI_Error_class(error, &error_class);
    if (!is_capturing) {
        return false;
    }
    void *graph = NULL;
    is_capturing = false;
    MUST(capture_end(stream, &graph) || graph_launch(graph, stream) || graph_destroy(graph));
    return error_class == MPI_ERR_UNSUPPORTED_OPERATION;
}

int stream_end_call(int error)
{
    MUST(agate_stream_sync(stream));
    return error != MPI_SUCCESS ? error : MPIX(Stream_progress)(handle);
}

void stream_stop(void)
{
    MUST(is_queued && (MPIX(Stream_free)(&handle) || agate_stream_destroy(stream)));
}
