/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/engine.h"

#include "mem/datatype.h"

#include <sched.h>
#include <string.h>

enum { SMALLEST_TAG_BOUND = 32767 };

/* The layer's objects in the world model, or in its own session. */
struct objects {
    atomic_bool has_group, has_comm;
    MPI_Group world;
    MPI_Comm self;
    /* A receive that nothing matches. Testing it drives the library, which in MPICH a probe of a
     * communicator of one process does not. */
    MPI_Request unmatched;
};

struct engine engine = {.tag_bound = SMALLEST_TAG_BOUND};
THREAD_LOCAL char engine_thread_tag;
pthread_mutex_t engine_probe_lock = PTHREAD_MUTEX_INITIALIZER;

static struct objects of_world, of_session;
static MPI_Session own_session;
static bool has_session;

void engine_lock_contended(void)
{
    enum { SPINS = 256 };
    for (unsigned spins = 1;; spins++) {
        uintptr_t owner = atomic_load_explicit(&engine.owner, memory_order_relaxed);
        if (owner == 0 && atomic_compare_exchange_weak(&engine.owner, &owner, engine_thread())) {
            return;
        }
        if (spins % SPINS == 0) {
            sched_yield();
        }
    }
}

static const struct objects *lasting_objects(void)
{
    return of_session.has_comm ? &of_session : of_world.has_comm ? &of_world : NULL;
}

MPI_Comm engine_self_comm(void)
{
    const struct objects *objects = lasting_objects();
    return objects ? objects->self : MPI_COMM_SELF;
}

MPI_Group engine_world_group(void)
{
    return of_world.has_group     ? of_world.world
           : of_session.has_group ? of_session.world
                                  : MPI_GROUP_NULL;
}

MPI_Request engine_unmatched_request(void)
{
    const struct objects *objects = lasting_objects();
    return objects ? objects->unmatched : MPI_REQUEST_NULL;
}

void engine_drive_library(void)
{
    const struct objects *objects = lasting_objects();
    if (objects) {
        REAL(MPI_Request_get_status)(objects->unmatched, &(int){0}, MPI_STATUS_IGNORE);
    }
}

static void share_self_comm(void)
{
    const struct objects *objects = lasting_objects();
    datatypes_check_on(objects ? &objects->self : NULL);
}

static int open_objects(struct objects *objects, MPI_Comm self)
{
    int error = REAL(MPI_Cart_create)(self, 1, (int[]){1}, (int[]){true}, false, &objects->self);
    if (error != MPI_SUCCESS) {
        return error;
    }
    REAL(MPI_Comm_set_errhandler)(objects->self, MPI_ERRORS_RETURN);
    REAL(MPI_Irecv)(NULL, 0, MPI_BYTE, 0, SMALLEST_TAG_BOUND, objects->self, &objects->unmatched);
    objects->has_comm = true;
    share_self_comm();
    return MPI_SUCCESS;
}

static void close_objects(struct objects *objects)
{
    if (atomic_exchange(&objects->has_comm, false)) {
        share_self_comm();
        REAL(MPI_Cancel)(&objects->unmatched);
        REAL(MPI_Wait)(&objects->unmatched, MPI_STATUS_IGNORE);
        REAL(MPI_Comm_free)(&objects->self);
    }
    if (atomic_exchange(&objects->has_group, false)) {
        REAL(MPI_Group_free)(&objects->world);
    }
}

static void read_tag_bound(MPI_Comm comm)
{
    int *bound, found = 0;
    if (REAL(MPI_Comm_get_attr)(comm, MPI_TAG_UB, &bound, &found) == MPI_SUCCESS && found) {
        engine.tag_bound = *bound;
    }
}

void engine_join_world(void)
{
    int level;
    REAL(MPI_Query_thread)(&level);
    engine.is_thread_multiple =
        level == MPI_THREAD_MULTIPLE && (!has_session || engine.is_thread_multiple);
    engine.is_threaded = level == MPI_THREAD_MULTIPLE || has_session;
    read_tag_bound(MPI_COMM_WORLD);
    of_world.has_group = REAL(MPI_Comm_group)(MPI_COMM_WORLD, &of_world.world) == MPI_SUCCESS;
}

void engine_open_world(void)
{
    open_objects(&of_world, MPI_COMM_SELF);
}

void engine_leave_world(void)
{
    close_objects(&of_world);
}

/* Releases differ on the name of the key. */
static bool is_thread_multiple(MPI_Session session)
{
    static const char *const keys[] = {"thread_level", "mpi_thread_support_level"};
    char level[MPI_MAX_INFO_VAL] = "";
    MPI_Info info;
    if (REAL(MPI_Session_get_info)(session, &info) == MPI_SUCCESS) {
        for (int i = 0, found = 0; i < 2 && !found; i++) {
            REAL(MPI_Info_get)(info, keys[i], sizeof level - 1, level, &found);
        }
        REAL(MPI_Info_free)(&info);
    }
    return strcmp(level, "MPI_THREAD_MULTIPLE") == 0;
}

int engine_join_session(MPI_Session session, bool is_first_user)
{
    engine.is_threaded = true; /* each session may be another thread's */
    engine.is_thread_multiple =
        is_thread_multiple(session) && (is_first_user || engine.is_thread_multiple);
    if (has_session) {
        return MPI_SUCCESS;
    }
    MPI_Group self;
    int error = REAL(MPI_Session_init)(MPI_INFO_NULL, MPI_ERRORS_RETURN, &own_session);
    has_session = error == MPI_SUCCESS;
    if (!has_session || (error = REAL(MPI_Group_from_session_pset)(own_session, "mpi://SELF",
                                                                   &self)) != MPI_SUCCESS) {
        return error;
    }
    MPI_Comm alone;
    error = REAL(MPI_Comm_create_from_group)(self, "agate.self", MPI_INFO_NULL, MPI_ERRORS_RETURN,
                                             &alone);
    REAL(MPI_Group_free)(&self);
    if (error == MPI_SUCCESS) {
        error = open_objects(&of_session, alone);
        REAL(MPI_Comm_free)(&alone);
    }
    if (error == MPI_SUCCESS) {
        read_tag_bound(of_session.self);
        of_session.has_group = REAL(MPI_Group_from_session_pset)(own_session, "mpi://WORLD",
                                                                 &of_session.world) == MPI_SUCCESS;
    }
    return error;
}

void engine_leave_sessions(void)
{
    close_objects(&of_session);
    if (has_session) {
        has_session = false;
        REAL(MPI_Session_finalize)(&own_session);
    }
}
