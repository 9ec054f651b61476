/* SPDX-License-Identifier: BSD-3-Clause */
#include "layer.h"

#include "calls/interpose.h"
#include "coll/candidate.h"
#include "comm.h"
#include "datatype/datatype.h"
#include "live_comms.h"
#include "node/meeting.h"
#include "node/node.h"
#include "node/traffic.h"
#include "remote.h"
#include "report.h"
#include "staging.h"
#include "stream/stream.h"
#include "stream/thread_level.h"

#include <pthread.h>

struct layer layer;

static pthread_mutex_t life_lock = PTHREAD_MUTEX_INITIALIZER;
static int users; /* the world model, and each session */

static int64_t parameter(const char *name)
{
    agate_param_info_t info = AGATE_SIZED(agate_param_info_t);
    return agate_param_find(name, &info) == AGATE_SUCCESS ? info.number : 0;
}

static agate_status_t start(void)
{
    agate_status_t status = agate_init_with(AGATE_INIT_PASSIVE);
    if (status != AGATE_SUCCESS) {
        return status;
    }
    layer.report = parameter("mpi_report");
    layer.direct = (enum setting) parameter("mpi_direct");
    layer.pinned_limit = (size_t) parameter("mpi_pinned_limit");
    layer.node_route = (enum node_route) parameter("mpi_node_route");
    layer.buffers_are_ready = parameter("mpi_buffers_ready");
    layer.pretend_node_size = (int) parameter("mpi_node_size");
    layer.node_messages = (int) parameter("mpi_node_messages");
    layer.device_limit = (size_t) parameter("mpi_device_limit");
    layer.shared_limit = (size_t) parameter("mpi_shared_limit");
    layer.ring_size = (size_t) parameter("mpi_ring_size");
    layer.everywhere = (enum setting) parameter("mpi_everywhere");
    layer.everywhere_timeout_ms = (int) parameter("mpi_everywhere_timeout_ms");
    layer.node_first_size = (size_t) parameter("mpi_node_first_size");
    datatypes_start();
    comms_start();
    live_comms_start();
    remotes_start();
    bool devices_possible = true;
    agate_device_memory_possible(&devices_possible);
    layer.inspects_buffers = devices_possible || layer.report;
    layer.active = true;
    return AGATE_SUCCESS;
}

/* Follows a successful start of the library, so that a failure can be raised as an MPI error. */
static int join(const char *call, bool world)
{
    pthread_mutex_lock(&life_lock);
    users++;
    agate_status_t status = layer.active ? AGATE_SUCCESS : start();
    int error = MPI_SUCCESS;
    if (world) {
        int rank;
        REAL(MPI_Comm_rank)(MPI_COMM_WORLD, &rank);
        report_set_rank(rank);
        layer.has_world = true;
        datatypes_join_world();
        node_start();
        error = candidates_start(call);
    }
    /* The threads of a session may call whatever the world was started with. */
    node.is_threaded |= users > 1;
    bool watches_forks = forks_watch();
    pthread_mutex_unlock(&life_lock);
    return status != AGATE_SUCCESS ? error_raise_agate(ON_NOTHING, call, status)
           : watches_forks         ? error
                           : error_raise(ON_NOTHING, call, MPI_ERR_NO_MEM, "out of host memory");
}

static int join_world(const char *call, int error)
{
    if (error != MPI_SUCCESS) {
        meeting_leave();
        return error;
    }
    return join(call, true);
}

static void prepare_to_leave(void)
{
    pthread_mutex_lock(&life_lock);
    bool last = users == 1;
    pthread_mutex_unlock(&life_lock);
    if (last) {
        if (!node.is_open) { /* else that waits until the other members have sent all they will */
            abandoned_conclude();
        }
        datatypes_free_twins();
    }
}

/* Follows the library's finalize, whose attribute callbacks may still send device buffers. */
static int leave(int error, bool world)
{
    if (error != MPI_SUCCESS) {
        return error;
    }
    pthread_mutex_lock(&life_lock);
    if (world) {
        layer.has_world = false;
        traffic_serve_to_the_end();
    }
    if (--users == 0 && layer.active) {
        layer.active = layer.inspects_buffers = false;
        report_print();
        candidates_stop();
        streams_stop();
        node_stop();
        abandoned_stop();
        requests_stop();
        datatypes_stop();
        staging_stop();
        live_comms_stop();
        errors_stop();
        agate_finalize();
    }
    pthread_mutex_unlock(&life_lock);
    return MPI_SUCCESS;
}

INTERPOSE(MPI_Init, (int *argc, char ***argv), (argc, argv))
{
    meeting_arrive();
    int provided;
    return join_world("MPI_Init",
                      program_uses_streams()
                          ? REAL(MPI_Init_thread)(argc, argv, MPI_THREAD_MULTIPLE, &provided)
                          : REAL(MPI_Init)(argc, argv));
}

INTERPOSE(MPI_Init_thread, (int *argc, char ***argv, int required, int *provided),
          (argc, argv, required, provided))
{
    meeting_arrive();
    if (required != MPI_THREAD_MULTIPLE && program_uses_streams()) {
        required = MPI_THREAD_MULTIPLE;
    }
    return join_world("MPI_Init_thread", REAL(MPI_Init_thread)(argc, argv, required, provided));
}

/* A forked child may come here from an exit handler that it has inherited, as mpi4py's does. */
INTERPOSE_EVEN_IF_FORKED(MPI_Finalize, (void), ())
{
    if (layer.is_forked) {
        return MPI_SUCCESS;
    }
    streams_conclude();
    prepare_to_leave();
    datatypes_leave_world();
    return leave(REAL(MPI_Finalize)(), true);
}

INTERPOSE(MPI_Session_init, (MPI_Info info, MPI_Errhandler handler, MPI_Session *session),
          (info, handler, session))
{
    REQUIRE(MPI_Session_init, ON_NOTHING);
    int error = REAL(MPI_Session_init)(info, handler, session);
    return error == MPI_SUCCESS ? join("MPI_Session_init", false) : error;
}

INTERPOSE_EVEN_IF_FORKED(MPI_Session_finalize, (MPI_Session * session), (session))
{
    if (layer.is_forked) {
        return MPI_SUCCESS;
    }
    REQUIRE(MPI_Session_finalize, ON_NOTHING);
    prepare_to_leave();
    return leave(REAL(MPI_Session_finalize)(session), false);
}
