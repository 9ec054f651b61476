/* SPDX-License-Identifier: BSD-3-Clause */
/* MPI_Init, MPI_Finalize and sessions: starts and stops the parts of the layer, in order. */
#include "api/buffer_attach.h"
#include "api/interpose.h"
#include "api/thread_level.h"
#include "boot/bootstrap.h"
#include "boot/pmix.h"
#include "coll/async.h"
#include "coll/control.h"
#include "core/comm_id.h"
#include "core/engine.h"
#include "mem/hold.h"
#include "p2p/finalize.h"
#include "pmpi/rebind.h"
#include "report/figures.h"
#include "report/job.h"
#include "report/pending.h"
#include "rma/create.h"
#include "stream/lifetime.h"
#include "transport/epoch.h"
#include "transport/everywhere.h"
#include "transport/fifo.h"
#include "transport/import.h"
#include "transport/match.h"
#include "transport/remote_header.h"
#include "transport/rndv_send.h"

#include <pthread.h>

static pthread_mutex_t life_lock = PTHREAD_MUTEX_INITIALIZER;
static int users;   /* the world model, and each session */
static int staying; /* those of them that have not begun to finalize */
static bool had_world;
static THREAD_LOCAL bool is_ending_last;

static void in_child(void)
{
    layer.is_forked |= layer.active;
    bootstrap_disown();
    segment_disown();
    activities_disown();
    pending_disown();
}

/* Returns false if memory ran out. */
static bool forks_watch(void)
{
    static bool is_watching;
    is_watching = is_watching || pthread_atfork(NULL, NULL, in_child) == 0;
    return is_watching;
}

static agate_status_t start(void)
{
    agate_status_t status = agate_init_with(AGATE_INIT_PASSIVE);
    if (status != AGATE_SUCCESS) {
        return status;
    }
    if ((status = layer_configure()) != AGATE_SUCCESS) {
        agate_finalize();
        return status;
    }
    datatypes_start();
    comms_start();
    progress_register(match_progress);
    progress_register(rndv_sends_progress);
    progress_register(rndv_recvs_progress);
    orphans_may_get_device_data = match_has_device_messages;
    job_report_start();
    pending_start();
    bool devices_possible = true;
    agate_device_memory_possible(&devices_possible);
    layer.inspects_buffers = devices_possible || layer.report;
    layer.active = true;
    rebind_note_started();
    return AGATE_SUCCESS;
}

/* For the last user, while the library still works. */
static void conclude(void)
{
    if (layer.active) {
        windows_conclude();
        messages_conclude();
        datatypes_free_packed();
        halves_free();
    }
}

/* A message in chunks needs its receiver's layer, so that stays until all ranks have sent their
 * last. Only Open MPI delivers a message while it finalizes, and MPICH 4.0 may hang after this. */
static void await_other_nodes(void)
{
    MPI_Request request;
    int done = LAYER_ABI != ABI_OPENMPI || !network.is_open || !network.pipelines ||
               REAL(MPI_Ibarrier)(network.comm, &request) != MPI_SUCCESS;
    for (struct backoff backoff = {0};
         !done && REAL(MPI_Test)(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS;
         backoff_sleep(&backoff)) {
        progress();
        orphans_test(true);
    }
}

static void close_network(void)
{
    if (network.is_open) {
        chunkeds_conclude();
        remote_headers_close();
        controls_close();
        network_close();
    }
}

/* After the library's finalize, whose attribute callbacks may still send device buffers. A process
 * that has had only sessions may open another, and so stays a member of the node. */
static void stop(void)
{
    rndv_sends_drain();
    pending_stop();
    progress_stop();
    asyncs_stop();
    layer.active = layer.inspects_buffers = false;
    chunkeds_stop();
    messages_stop();
    job_report_stop();
    streams_release_all();
    epochs_stop();
    attached_buffers_stop();
    comms_stop();
    streams_stop();
    controls_stop();

    rndv_sends_stop(had_world);
    imports_stop();
    exports_stop();
    holds_stop();
    deferred_stop();
    datatypes_stop();
    launches_stop();
    fences_stop();
    gpus_stop();
    views_unpin();
    pool_stop(had_world);
    errors_stop();
    agate_finalize();
}

/* Returns whether no other user stays. */
static bool begin_leaving(void)
{
    deferred_flush();
    pthread_mutex_lock(&life_lock);
    bool is_last = --staying == 0;
    pthread_mutex_unlock(&life_lock);
    return is_last;
}

static int leave(int error)
{
    pthread_mutex_lock(&life_lock);
    if (error != MPI_SUCCESS) {
        staying++;
    } else if (--users == 0) {
        if (layer.active) {
            stop();
        }
        if (had_world) {
            fifos_stop();
            node_leave();
        }
    }
    pthread_mutex_unlock(&life_lock);
    return error;
}

/* MPI_Finalize deletes the attributes of MPI_COMM_SELF first, and the oldest last. So this runs
 * after the callbacks of the program, which may still communicate, and while MPI still works. */
static int on_finalize(MPI_Comm comm, int key, void *value, void *extra)
{
    (void) comm, (void) key, (void) value, (void) extra;
    if (is_ending_last) {
        job_report_gather();
        await_other_nodes();
        conclude();
        close_network();
        engine_leave_world();
    }
    return MPI_SUCCESS;
}

/* Returns false if memory ran out. */
static bool open_world(void)
{
    int rank, size, keyval;
    REAL(MPI_Comm_rank)(MPI_COMM_WORLD, &rank);
    REAL(MPI_Comm_size)(MPI_COMM_WORLD, &size);
    figures_set_rank(rank, size);
    layer.has_world = had_world = true;
    engine_join_world();
    REAL(MPI_Comm_create_keyval)(comm_attribute_stays, on_finalize, &keyval, NULL);
    REAL(MPI_Comm_set_attr)(MPI_COMM_SELF, keyval, NULL);
    REAL(MPI_Comm_free_keyval)(&keyval);

    node_publish(rank, size);
    if (!node_await_world() && users == 1) {
        node_leave();
    }
    struct comm *world = comm_get(MPI_COMM_WORLD);
    if (world) {
        comm_id_for_world(world);
    }
    if (layer.inspects_buffers || node.is_open) {
        engine_open_world();
    }
    return world || !layer.active;
}

static int open_session(MPI_Session session)
{
    int error = engine_join_session(session, users == 1), rank = -1, size = 0;
    if (error == MPI_SUCCESS && engine_world_group() != MPI_GROUP_NULL) {
        REAL(MPI_Group_rank)(engine_world_group(), &rank);
        REAL(MPI_Group_size)(engine_world_group(), &size);
    }
    figures_set_rank(rank, size);
    node_publish(rank, size);
    return error;
}

/* Follows a successful start of the library, so that a failure can be raised as an MPI error. */
static int join(const char *name, const MPI_Session *session)
{
    struct call call = {.name = name};
    struct failure failure = {0};
    pthread_mutex_lock(&life_lock);
    for (struct backoff backoff = {0}; staying == 0 && users > 0; pthread_mutex_lock(&life_lock)) {
        pthread_mutex_unlock(&life_lock); /* another thread is stopping the layer */
        backoff_sleep(&backoff);
    }
    users++;
    staying++;
    failure_check(&failure, layer.active ? AGATE_SUCCESS : start());
    if (session) {
        call.error = open_session(*session);
    } else {
        if (!open_world()) {
            failure_set_no_memory(&failure);
        }
        call.error = everywhere_agree(name);
        job_report_agree(&failure);
    }
    if (!forks_watch()) {
        failure_set_no_memory(&failure);
    }
    pthread_mutex_unlock(&life_lock);
    call_take_failure(&call, &failure);
    return call.error;
}

static void arrive(void)
{
    pthread_mutex_lock(&life_lock);
    node_join();
    pmix_announce();
    pending_prepare();
    pthread_mutex_unlock(&life_lock);
}

static int join_world(const char *call, int error)
{
    if (error != MPI_SUCCESS) {
        node_publish(-1, 0);
        return error;
    }
    return join(call, NULL);
}

INTERPOSE(MPI_Init, (int *argc, char ***argv), (argc, argv))
{
    arrive();
    int provided;
    return join_world("MPI_Init",
                      layer_needs_threads()
                          ? REAL(MPI_Init_thread)(argc, argv, MPI_THREAD_MULTIPLE, &provided)
                          : REAL(MPI_Init)(argc, argv));
}

INTERPOSE(MPI_Init_thread, (int *argc, char ***argv, int required, int *provided),
          (argc, argv, required, provided))
{
    arrive();
    if (required != MPI_THREAD_MULTIPLE && layer_needs_threads()) {
        required = MPI_THREAD_MULTIPLE;
    }
    return join_world("MPI_Init_thread", REAL(MPI_Init_thread)(argc, argv, required, provided));
}

static int finalize(void)
{
    if (!layer.has_world) {
        return REAL(MPI_Finalize)();
    }
    is_ending_last = begin_leaving();
    streams_conclude();

    /* MPICH deletes the attributes of MPI_COMM_SELF only with its last session, the layer's
     * included. */
    if (is_ending_last) {
        handles_free_spares();
        engine_leave_sessions();
    } else {
        job_report_gather();
        await_other_nodes();
        close_network();
        engine_leave_world();
    }
    int error = REAL(MPI_Finalize)();
    is_ending_last = false;
    layer.has_world &= error != MPI_SUCCESS;
    return leave(error);
}

/* A forked child may come here from an exit handler that it has inherited, as mpi4py's does. */
INTERPOSE_EVEN_IF_FORKED(MPI_Finalize, (void), ())
{
    if (layer.is_forked) {
        return MPI_SUCCESS;
    }
    span_begin("MPI_Finalize");
    return span_end(finalize());
}

INTERPOSE(MPI_Session_init, (MPI_Info info, MPI_Errhandler handler, MPI_Session *session),
          (info, handler, session))
{
    REQUIRE(MPI_Session_init, ON_NOTHING);
    arrive();
    int error = REAL(MPI_Session_init)(info, handler, session);
    return error == MPI_SUCCESS ? join("MPI_Session_init", session) : error;
}

INTERPOSE_EVEN_IF_FORKED(MPI_Session_finalize, (MPI_Session * session), (session))
{
    if (layer.is_forked) {
        return MPI_SUCCESS;
    }
    REQUIRE(MPI_Session_finalize, ON_NOTHING);
    if (begin_leaving()) {
        conclude();
        engine_leave_sessions();
    }
    return leave(REAL(MPI_Session_finalize)(session));
}
