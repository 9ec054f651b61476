/* SPDX-License-Identifier: BSD-3-Clause */
#include "rma/create.h"

#include "core/comm.h"
#include "core/engine.h"
#include "rma/exposed.h"
#include "rma/memory.h"
#include "rma/operation.h"
#include "rma/service.h"
#include "rma/sync.h"
#include "transport/gpu_support.h"
#include "transport/import.h"

#include <string.h>

/* Each takes communicators of the library's, which the program needs too. */
enum { MOST_ACCOMPANIED = 128 };

static const char unaccompanied_reason[] =
    "a dynamic window takes device memory only if every rank runs the layer, had fewer than 128 "
    "such windows, and between nodes has MPI_THREAD_MULTIPLE";
static const char strangers_reason[] =
    "a window on device memory needs every rank to run the layer, with its routes on, or else a "
    "GPU-aware MPI library";
static const char threads_reason[] =
    "a window on device memory that spans nodes needs MPI_THREAD_MULTIPLE on every rank; ask "
    "MPI_Init_thread for that, of a library that has it";

static bool all_run_the_layer(const struct comm *comm)
{
    return comm && !comm->is_inter &&
           (comm->size == 1 ||
            (node.is_open && comm->id != 0 &&
             (comm_is_within_node(comm) || (network.is_open && comm->is_id_global))));
}

static enum progress_need visit(struct rma_window *window)
{
    enum progress_need as_target = service_poll(window), as_origin = operations_poll(window);
    return MAX(as_target, as_origin);
}

/* Only a window that may call the library from any thread serves other nodes. */
static enum progress_need run(enum progress_caller caller)
{
    (void) caller;
    return windows_visit(visit);
}

static void free_library_window(MPI_Win *handle)
{
    if (*handle != MPI_WIN_NULL) {
        REAL(MPI_Win_unlock_all)(*handle);
        REAL(MPI_Win_free)(handle);
    }
}

static void leave_peers(struct rma_window *window)
{
    for (int i = 0; i < window->local_count; i++) {
        struct peer *peer = &window->peers[window->local_ranks[i]];
        attachment_close(&peer->shared);
        if (window->local_ranks[i] != window->rank) {
            segment_unmap(&peer->extent);
        }
    }
    if (window_own_control(window)) {
        exposed_remove_all(window);
    }
}

static void destroy(struct rma_window *window)
{
    struct peer *own = &window->peers[window->rank];
    if (own->extent.memory) {
        segment_free(&own->extent);
    } else {
        free(own->control);
    }
    window_memory_free(window);
    failure_clear(&window->failure);
    free(window->completions);
    free(window->local_ranks);
    free(window->peers);
    free(window->own);
    free(window);
}

/* Collective. The ranks unmap each other's memory before any may free its own. */
static void dissolve(struct rma_window *window, struct failure *failure)
{
    free_library_window(&window->direct);
    free_library_window(&window->notices);
    leave_peers(window);
    window_barrier(window, failure);
    if (imports_exist) {
        imports_progress(PROGRESS_IN_CALL);
    }
    window_barrier(window, failure);
    REAL(MPI_Comm_free)(&window->comm);
    destroy(window);
}

static size_t control_size(const struct rma_window *window)
{
    return sizeof(struct rma_control) + window_capacity(window) * sizeof(struct exposed) +
           window->local_count * sizeof(struct packet_queue);
}

/* NULL if memory ran out. */
static struct rma_window *allocate(const struct comm *comm, int flavor)
{
    struct rma_window *window = malloc(sizeof *window);
    if (!window) {
        return NULL;
    }
    int local_count = MAX(comm->local_count, 1);
    *window = (struct rma_window){.flavor = flavor,
                                  .rank = comm->rank,
                                  .size = comm->size,
                                  .peers = calloc(comm->size, sizeof *window->peers),
                                  .local_count = local_count,
                                  .local_ranks = calloc(local_count, sizeof *window->local_ranks),
                                  .maps = comm_node_route(comm) <= NODE_ROUTE_PEER ||
                                          flavor == MPI_WIN_FLAVOR_SHARED,
                                  .handle = MPI_WIN_NULL,
                                  .direct = MPI_WIN_NULL,
                                  .notices = MPI_WIN_NULL,
                                  .exposed_lock = PTHREAD_MUTEX_INITIALIZER,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    window->own = calloc(window_capacity(window), sizeof *window->own);
    if (!window->peers || !window->local_ranks || !window->own) {
        free(window->peers);
        free(window->local_ranks);
        free(window->own);
        free(window);
        return NULL;
    }
    TAILQ_INIT(&window->operations);
    TAILQ_INIT(&window->pieces);
    TAILQ_INIT(&window->jobs);
    executor_init(&window->executor);
    executor_init(&window->service_executor);
    for (int rank = 0; rank < comm->size; rank++) {
        window->peers[rank].member = NO_MEMBER;
    }
    for (int i = 0; i < comm->local_count; i++) {
        window->local_ranks[i] = comm->local[i].rank;
        window->peers[comm->local[i].rank].member = comm->local[i].member;
        window->local_index = comm->local[i].rank == comm->rank ? i : window->local_index;
    }
    return window;
}

static bool make_control(struct rma_window *window)
{
    struct peer *own = &window->peers[window->rank];
    own->control = window->local_count == 1 ? calloc(1, control_size(window))
                   : segment_alloc(control_size(window), SEGMENT_NEEDED, &own->extent)
                       ? own->extent.memory
                       : NULL;
    return own->control != NULL;
}

/* Collective. Gives all ranks a failure if any has one, and returns whether none has. */
static bool agree(MPI_Comm comm, struct failure *failure)
{
    int any_has_failed = failure_is_set(failure);
    failure_set_from_library(
        failure, REAL(MPI_Allreduce)(MPI_IN_PLACE, &any_has_failed, 1, MPI_INT, MPI_MAX, comm));
    if (any_has_failed) {
        failure_set(failure, MPI_ERR_OTHER, "the window could not be made on another rank");
    }
    return !failure_is_set(failure);
}

/* Collective, and so is its outcome. */
static struct rma_window *create(const struct comm *comm, int flavor, struct failure *failure)
{
    struct rma_window *window = allocate(comm, flavor);
    if (!window || !make_control(window)) {
        failure_set_no_memory(failure);
    }
    if (agree(comm->handle, failure) && window) {
        MPI_Errhandler handler;
        REAL(MPI_Comm_get_errhandler)(comm->handle, &handler);
        REAL(MPI_Comm_set_errhandler)(comm->handle, MPI_ERRORS_RETURN);
        failure_set_from_library(failure,
                                 REAL(MPI_Comm_split)(comm->handle, 0, comm->rank, &window->comm));
        REAL(MPI_Comm_set_errhandler)(comm->handle, handler);
        REAL(MPI_Errhandler_free)(&handler);
    }
    if (!window || failure_is_set(failure)) {
        if (window) {
            destroy(window);
        }
        return NULL;
    }
    REAL(MPI_Comm_set_errhandler)(window->comm, MPI_ERRORS_RETURN);
    return window;
}

/* Collective. The ranks tell each other what they expose. */
static void meet(struct rma_window *window, const struct window_args *args, struct failure *failure)
{
    struct card {
        uint64_t base, size, unit, control;
    } own = {(uintptr_t) args->base, args->size, args->unit,
             window->peers[window->rank].extent.offset},
      *all = calloc(window->size, sizeof *all);
    if (!all) {
        failure_set_no_memory(failure);
    }
    if (agree(window->comm, failure) && all) {
        failure_set_from_library(failure, REAL(MPI_Allgather)(&own, sizeof own, MPI_BYTE, all,
                                                              sizeof own, MPI_BYTE, window->comm));
    }
    for (int rank = 0; all && rank < window->size && !failure_is_set(failure); rank++) {
        struct peer *peer = &window->peers[rank];
        peer->base = all[rank].base;
        peer->size = all[rank].size;
        peer->unit = (MPI_Aint) all[rank].unit;
        if (peer->member != NO_MEMBER && rank != window->rank) {
            if (!segment_map(all[rank].control, control_size(window), &peer->extent)) {
                failure_set_no_memory(failure);
            }
            peer->control = peer->extent.memory;
        }
    }
    free(all);
}

static void begin_shared_epoch(MPI_Win *handle, int error, struct failure *failure)
{
    failure_set_from_library(failure, error);
    if (error == MPI_SUCCESS) {
        REAL(MPI_Win_set_errhandler)(*handle, MPI_ERRORS_RETURN);
        REAL(MPI_Win_lock_all)(MPI_MODE_NOCHECK, *handle);
    } else {
        *handle = MPI_WIN_NULL;
    }
}

/* Collective. An empty window shows which of the library's components would make one. */
static bool library_takes_window(MPI_Comm comm)
{
    MPI_Win empty;
    if (REAL(MPI_Win_create)(NULL, 0, 1, MPI_INFO_NULL, comm, &empty) != MPI_SUCCESS) {
        return false;
    }
    bool takes = library_takes_origin(empty);
    REAL(MPI_Win_free)(&empty);
    return takes;
}

/* Collective. The library's window is an option, so a failure to make it is none of the call's. */
static void open_direct(struct rma_window *window, const struct buffer *own)
{
    struct failure failure = {0};
    if (!library_takes_window(window->comm) ||
        (own->context.device && !library_takes_buffer(own->address, own->count))) {
        failure.error_class = MPI_ERR_OTHER;
    }
    if (agree(window->comm, &failure)) {
        begin_shared_epoch(&window->direct,
                           REAL(MPI_Win_create)((void *) own->address, (MPI_Aint) own->count, 1,
                                                MPI_INFO_NULL, window->comm, &window->direct),
                           &failure);
    }
    failure_clear(&failure);
}

static void start_thread(struct failure *failure)
{
    if (!progress_thread_start()) {
        failure_set(failure, MPI_ERR_OTHER, "the layer could not start its progress thread");
    }
    progress_wake(NO_MEMBER);
}

/* Collective. It is listed first, since a rank that has left the agreement may access it. */
static bool open_if_all_can(struct rma_window *window, struct failure *failure)
{
    bool is_listed = !failure_is_set(failure);
    if (is_listed) {
        progress_register(run);
        window_list(window);
    }
    if (is_listed && !window_is_dynamic(window)) {
        start_thread(failure);
    }
    if (agree(window->comm, failure)) {
        return true;
    }
    if (is_listed) {
        window_unlist(window);
    }
    return false;
}

static void make_static(struct rma_window *window, struct window_args *args,
                        struct failure *failure)
{
    struct buffer own = {0};
    void *unused;
    window->own_size = args->size;
    window->own_unit = (int) args->unit;
    if (args->flavor != MPI_WIN_FLAVOR_CREATE) {
        window_memory_allocate(window, args, failure);
    }
    if (!failure_is_set(failure) && args->flavor != MPI_WIN_FLAVOR_SHARED &&
        range_locate(&own, args->base, args->size, failure)) {
        exposed_add(window, &own, failure);
    }
    meet(window, args, failure);
    if (args->flavor == MPI_WIN_FLAVOR_SHARED && agree(window->comm, failure)) {
        window_memory_share(window, args, failure);
    }
    if (window_spans_nodes(window) && network.is_direct && agree(window->comm, failure)) {
        open_direct(window, &own);
    }
    if (!failure_is_set(failure)) {
        pthread_mutex_lock(&engine_probe_lock);
        failure_set_from_library(failure,
                                 REAL(MPI_Win_allocate)(0, 1, MPI_INFO_NULL, engine_self_comm(),
                                                        &unused, &window->handle));
        pthread_mutex_unlock(&engine_probe_lock);
    }
}

/* Without the layer, a GPU-aware library would have been given the memory too. */
static bool refuse_unless_library_takes(struct call *call, const struct buffer *own,
                                        bool is_allocated, const char *reason)
{
    if (!is_allocated && (own->context.device ? library_takes_device(own->context.device)
                                              : library_takes_any_device())) {
        return false;
    }
    call_fail(call, MPI_ERR_UNSUPPORTED_OPERATION, reason);
    return true;
}

bool window_try_create(struct call *call, struct window_args *args, MPI_Win *handle)
{
    struct failure failure = {0};
    struct buffer own = {0};
    const struct comm *comm =
        layer.active && (layer.inspects_buffers || node.is_open) ? comm_get(args->comm) : NULL;
    bool is_allocated = args->flavor != MPI_WIN_FLAVOR_CREATE;
    if (!comm || comm->is_inter || args->size < 0 || args->unit <= 0 || !handle) {
        return false;
    }
    if (!is_allocated) {
        range_locate(&own, args->base, args->size, &failure);
    }
    int need = args->device || failure_is_set(&failure) ? LAYER_NEEDED : (int) range_need(&own);
    if (!all_run_the_layer(comm)) {
        return !call_take_failure(call, &failure) ||
               (need == LAYER_NEEDED &&
                refuse_unless_library_takes(call, &own, is_allocated, strangers_reason));
    }
    call->error = REAL(MPI_Allreduce)(MPI_IN_PLACE, &need, 1, MPI_INT, MPI_MAX, args->comm);
    bool spans_nodes = comm->size > MAX(comm->local_count, 1);
    if (call->error != MPI_SUCCESS || need == LAYER_UNWANTED ||
        (spans_nodes && !network.is_thread_multiple)) {
        failure_clear(&failure);
        return call->error != MPI_SUCCESS ||
               (need == LAYER_NEEDED && (is_allocated || !network.is_direct) &&
                !call_fail(call, MPI_ERR_UNSUPPORTED_OPERATION, threads_reason));
    }
    if (spans_nodes && args->flavor == MPI_WIN_FLAVOR_SHARED) {
        failure_set(&failure, MPI_ERR_RMA_SHARED,
                    "the ranks of a shared window must be on one node");
    }
    struct rma_window *window = create(comm, args->flavor, &failure);
    if (window) {
        make_static(window, args, &failure);
        if (open_if_all_can(window, &failure)) {
            *handle = window->handle;
            return true;
        }
        if (window->handle != MPI_WIN_NULL) {
            REAL(MPI_Win_free)(&window->handle);
        }
        dissolve(window, &failure);
    }
    call_take_failure(call, &failure);
    return true;
}

/* Collective. The library's memory would need its own synchronisations in the separate model, and
 * a promise to take no locks forbids the shared epoch. */
static bool layer_can_lock(const struct rma_window *window, bool has_no_locks)
{
    int *model, is_set = 0;
    REAL(MPI_Win_get_attr)(window->handle, MPI_WIN_MODEL, &model, &is_set);
    int can = !window_spans_nodes(window) && !has_no_locks && is_set && *model == MPI_WIN_UNIFIED;
    return REAL(MPI_Allreduce)(MPI_IN_PLACE, &can, 1, MPI_INT, MPI_MIN, window->comm) ==
               MPI_SUCCESS &&
           can;
}

void window_accompany(MPI_Comm parent, bool has_no_locks, MPI_Win handle)
{
    const struct comm *comm =
        layer.active && (layer.inspects_buffers || node.is_open) ? comm_get(parent) : NULL;
    struct failure failure = {0};
    if (!all_run_the_layer(comm) ||
        (comm->size > MAX(comm->local_count, 1) && !network.is_thread_multiple)) {
        return;
    }
    if (window_count >= MOST_ACCOMPANIED) {
        failure.error_class = MPI_ERR_OTHER;
    }
    struct rma_window *window = create(comm, MPI_WIN_FLAVOR_DYNAMIC, &failure);
    if (window) {
        window->handle = handle;
        window->library_locks = !layer_can_lock(window, has_no_locks);
        meet(window, &(struct window_args){.unit = 1}, &failure);
        if (window_spans_nodes(window) && agree(window->comm, &failure)) {
            void *bytes = NULL;
            int room = roundup(window->size, CACHE_LINE); /* MPICH 4.0 misplaces other sizes */
            begin_shared_epoch(&window->notices,
                               REAL(MPI_Win_allocate)(room, 1, MPI_INFO_NULL, window->comm, &bytes,
                                                      &window->notices),
                               &failure);
            window->has_attached =
                window->notices != MPI_WIN_NULL ? memset(bytes, 0, window->size) : NULL;
        }
        if (!open_if_all_can(window, &failure)) {
            dissolve(window, &failure);
        } else if (!window->library_locks) {
            REAL(MPI_Win_lock_all)(MPI_MODE_NOCHECK, handle);
        }
    }
    failure_clear(&failure);
}

/* An origin that learns of an address after this returns also knows to ask about it. */
static void tell_other_nodes(struct rma_window *window, struct failure *failure)
{
    static const char yes = 1;
    for (int rank = 0; rank < window->size; rank++) {
        if (!window->peers[rank].control) {
            failure_set_from_library(failure, REAL(MPI_Put)(&yes, 1, MPI_CHAR, rank, window->rank,
                                                            1, MPI_CHAR, window->notices));
        }
    }
    failure_set_from_library(failure, REAL(MPI_Win_flush_all)(window->notices));
}

bool window_try_attach(struct call *call, struct rma_window *window, void *base, MPI_Aint size)
{
    struct failure failure = {0};
    struct buffer own;
    if (window && !window_is_dynamic(window)) {
        call_fail(call, MPI_ERR_RMA_FLAVOR, "the window is not a dynamic one");
        return true;
    }
    if (range_locate(&own, base, MAX(size, 0), &failure) && range_need(&own) < LAYER_NEEDED) {
        return false;
    }
    if (!window && !failure_is_set(&failure)) {
        return refuse_unless_library_takes(call, &own, false, unaccompanied_reason);
    }
    if (window && !failure_is_set(&failure) && exposed_add(window, &own, &failure)) {
        start_thread(&failure);
        if (window_spans_nodes(window) && !window->has_told) {
            tell_other_nodes(window, &failure);
            window->has_told = !failure_is_set(&failure);
        }
        if (failure_is_set(&failure)) {
            exposed_remove(window, base);
        }
    }
    call_take_failure(call, &failure);
    return true;
}

static void close_window(struct rma_window *window, struct failure *failure)
{
    operations_complete(window, MPI_ANY_SOURCE, failure);
    if (window_is_dynamic(window) && !window->library_locks) {
        failure_set_raised(failure, REAL(MPI_Win_unlock_all)(window->handle));
    }
    window_barrier(window, failure);
    window_unlist(window);
    service_drain(window);
    if (!window_is_dynamic(window)) { /* the attributes' delete callbacks may use the memory */
        failure_set_from_library(failure, REAL(MPI_Win_free)(&window->handle));
    }
    dissolve(window, failure);
}

bool window_free(struct call *call, struct rma_window *window, MPI_Win *handle)
{
    struct failure failure = {0};
    bool is_dynamic = window_is_dynamic(window);
    if (sync_is_in_epoch(window) && !window->library_locks) {
        return call_fail(call, MPI_ERR_RMA_SYNC, "an epoch is still open");
    }
    close_window(window, &failure);
    *handle = is_dynamic ? *handle : MPI_WIN_NULL;
    call->subject = ON_NOTHING;
    call_take_failure(call, &failure);
    return is_dynamic;
}

/* Every rank takes them from the latest to the earliest, so none waits for one that waits for it.
 */
void windows_conclude(void)
{
    for (struct rma_window *window; (window = window_any());) {
        struct failure failure = {0};
        close_window(window, &failure);
        failure_clear(&failure);
    }
}
