/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls that make, describe, synchronise and free a window. */
#include "api/interpose.h"
#include "api/memory_kinds.h"
#include "core/construction.h"
#include "rma/create.h"
#include "rma/exposed.h"
#include "rma/sync.h"
#include "transport/epoch.h"

static bool try_allocate(struct call *call, struct window_args args, MPI_Info info, void *base,
                         MPI_Win *window)
{
    args.device = device_asked_for(info);
    args.may_have_gaps = info_is_true(info, "alloc_shared_noncontig");
    if (!base || !window_try_create(call, &args, window)) {
        return false;
    }
    *(void **) base = call->error == MPI_SUCCESS ? args.base : NULL;
    return true;
}

/* MPI_PROC_NULL stands for the first rank that has any memory. */
static const struct peer *find_shared(struct call *call, const struct rma_window *window, int rank)
{
    for (int i = 0; rank == MPI_PROC_NULL; i++) {
        rank = window->peers[i].size > 0 || i == window->size - 1 ? i : rank;
    }
    if (window->flavor != MPI_WIN_FLAVOR_SHARED) {
        call_fail(call, MPI_ERR_RMA_FLAVOR, "the window is not a shared one");
    } else if (rank < 0 || rank >= window->size) {
        call_fail(call, MPI_ERR_RANK, "that is no rank of the window");
    }
    return call->error == MPI_SUCCESS ? &window->peers[rank] : NULL;
}

/* NULL for a dynamic one too, which the library can describe. */
static struct rma_window *find_static(MPI_Win handle)
{
    struct rma_window *window = window_find(handle);
    return window && !window_is_dynamic(window) ? window : NULL;
}

INTERPOSE(MPI_Win_get_attr, (MPI_Win handle, int key, void *value, int *is_set),
          (handle, key, value, is_set))
{
    const struct rma_window *window = find_static(handle);
    int error = REAL(MPI_Win_get_attr)(handle, key, value, is_set);
    if (window && error == MPI_SUCCESS) {
        window_get_attribute(window, key, value);
    }
    return error;
}

INTERPOSE(MPI_Win_get_group, (MPI_Win handle, MPI_Group *group), (handle, group))
{
    const struct rma_window *window = find_static(handle);
    return window ? REAL(MPI_Comm_group)(window->comm, group)
                  : REAL(MPI_Win_get_group)(handle, group);
}

INTERPOSE(MPI_Win_detach, (MPI_Win handle, const void *base), (handle, base))
{
    struct rma_window *window = window_find(handle);
    if (!window || !window_is_dynamic(window)) {
        return REAL(MPI_Win_detach)(handle, base);
    }
    if (exposed_remove(window, base)) {
        return MPI_SUCCESS;
    }
    int error = REAL(MPI_Win_detach)(handle, base);
    if (error == MPI_SUCCESS) {
        exposed_remove_in_library(window, base);
    }
    return error;
}

static void test(struct rma_window *window, int *flag, struct failure *failure)
{
    *flag = sync_test(window, failure);
    if (*flag && !window->library_locks) {
        sync_end_exposure(window);
    }
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names, types and lists. */
/* clang-format off */
#define RETURN_IF(condition) if (condition) { return call.error; }

#define CREATE(name, Count, Displacement, ...)                                                     \
    WRAP(name, BLOCKING, ON_COMM(comm),                                                            \
         (void *base, MPI_Aint size, Displacement unit, MPI_Info info, MPI_Comm comm,              \
          MPI_Win *window),                                                                        \
         (base, size, unit, info, comm, window), CONSTRUCTION;                                     \
         struct window_args args = {MPI_WIN_FLAVOR_CREATE, base, size, unit, .comm = comm};        \
         RETURN_IF(window_try_create(&call, &args, window)))

#define ALLOCATE(name, Count, Displacement, flavor)                                                \
    WRAP(name, BLOCKING, ON_COMM(comm),                                                            \
         (MPI_Aint size, Displacement unit, MPI_Info info, MPI_Comm comm, void *base,              \
          MPI_Win *window),                                                                        \
         (size, unit, info, comm, base, window), CONSTRUCTION;                                     \
         struct window_args args = {flavor, NULL, size, unit, .comm = comm};                       \
         RETURN_IF(try_allocate(&call, args, info, base, window)))

#define SHARED_QUERY(name, Count, Displacement, ...)                                               \
    WRAP(name, LOCAL, ON_WINDOW(window),                                                           \
         (MPI_Win window, int rank, MPI_Aint *size, Displacement *unit, void *base),               \
         (window, rank, size, unit, base),                                                         \
         const struct rma_window *own = find_static(window);                                       \
         const struct peer *peer = own ? find_shared(&call, own, rank) : NULL;                     \
         if (peer) {                                                                               \
             *size = (MPI_Aint) peer->size;                                                        \
             *unit = (Displacement) peer->unit;                                                    \
             *(void **) base = peer->shared.memory;                                                \
         }                                                                                         \
         RETURN_IF(own))

EACH_WIDTH(CREATE, MPI_Win_create, )
EACH_WIDTH(ALLOCATE, MPI_Win_allocate, MPI_WIN_FLAVOR_ALLOCATE)
EACH_WIDTH(ALLOCATE, MPI_Win_allocate_shared, MPI_WIN_FLAVOR_SHARED)
EACH_WIDTH(SHARED_QUERY, MPI_Win_shared_query, )

WRAP_THEN(MPI_Win_create_dynamic, BLOCKING, ON_COMM(comm),
          (MPI_Info info, MPI_Comm comm, MPI_Win *window), (info, comm, window),
          if (call.error == MPI_SUCCESS) { 
              window_accompany(comm, info_is_true(info, "no_locks"), *window);
          }, CONSTRUCTION)

WRAP_THEN(MPI_Win_attach, LOCAL, ON_WINDOW(window), (MPI_Win window, void *base, MPI_Aint size),
          (window, base, size),
          if (own && call.error == MPI_SUCCESS) { exposed_add_in_library(own, base, size); },
          struct rma_window *own = window_find(window);
          RETURN_IF(window_try_attach(&call, own, base, size)))

/* `statement` is the layer's part of the call, on `own`, and `last` ends a call that has no other.
 * The library's part follows even if the layer's has failed, since other ranks may wait for it. */
#define IN_LAYER(statement, last)                                                                  \
    struct rma_window *own = window_find(window);                                                  \
    struct failure failure = {0};                                                                  \
    if (own) {                                                                                     \
        statement;                                                                                 \
    }                                                                                              \
    if (own && !own->library_locks) {                                                              \
        call_take_failure(&call, &failure);                                                        \
        last;                                                                                      \
        return call.error;                                                                         \
    }

#define OPENS_THEN(name, parameters, arguments, statement, then)                                   \
    WRAP_THEN(name, BLOCKING, ON_WINDOW(window), (LIST parameters MPI_Win window),                 \
              (LIST arguments window), then; call_take_failure(&call, &failure),                   \
              IN_LAYER(statement, ))
#define OPENS(name, parameters, arguments, statement)                                              \
    OPENS_THEN(name, parameters, arguments, statement, )
#define LOCKS(name, parameters, arguments, statement)                                              \
    OPENS_THEN(name, parameters, arguments, statement,                                             \
               if (own && call.error == MPI_SUCCESS) { sync_follow_lock_of_library(own, &failure); })

/* If the library fails, the staged operations stay, since it may not be done with their memory. */
#define STORE_STAGED(target)                                                                       \
    epoch_complete(&call, call.subject, target, call.error == MPI_SUCCESS ? mark : 0)

#define COMPLETES(name, target, parameters, arguments, statement)                                  \
    WRAP_THEN(name, BLOCKING, ON_WINDOW(window), (LIST parameters MPI_Win window),                 \
              (LIST arguments window), STORE_STAGED(target); call_take_failure(&call, &failure),   \
              uint64_t mark = epoch_mark(); IN_LAYER(statement, STORE_STAGED(target)))

#define ONE_TARGET(name, statement) COMPLETES(name, target, (int target,), (target,), statement)
#define ALL_TARGETS(name, statement) COMPLETES(name, EVERY_TARGET, (), (), statement)

OPENS(MPI_Win_post, (MPI_Group group, int hints,), (group, hints,), sync_post(own, group, hints, &failure))
OPENS(MPI_Win_start, (MPI_Group group, int hints,), (group, hints,), sync_start(own, group, hints, &failure))
LOCKS(MPI_Win_lock, (int type, int target, int hints,), (type, target, hints,),
      sync_lock(own, type, target, hints, &failure))
LOCKS(MPI_Win_lock_all, (int hints,), (hints,), sync_lock_all(own, hints, &failure))
OPENS(MPI_Win_wait, (), (), sync_wait(own, &failure))

ONE_TARGET(MPI_Win_unlock, sync_unlock(own, target, &failure))
ONE_TARGET(MPI_Win_flush, sync_flush(own, target, AT_TARGET, &failure))
ONE_TARGET(MPI_Win_flush_local, sync_flush(own, target, AT_ORIGIN, &failure))
ALL_TARGETS(MPI_Win_unlock_all, sync_unlock_all(own, &failure))
ALL_TARGETS(MPI_Win_flush_all, sync_flush_all(own, AT_TARGET, &failure))
ALL_TARGETS(MPI_Win_flush_local_all, sync_flush_all(own, AT_ORIGIN, &failure))
ALL_TARGETS(MPI_Win_complete, sync_complete(own, &failure))
COMPLETES(MPI_Win_fence, EVERY_TARGET, (int hints,), (hints,), sync_fence(own, hints, &failure))

/* A program may repeat these until another rank has done something. */
WRAP_THEN(MPI_Win_test, LOCAL, ON_WINDOW(window), (MPI_Win window, int *flag), (window, flag),
          if (own && call.error == MPI_SUCCESS && *flag) { sync_end_exposure(own); }
          call_take_failure(&call, &failure),
          progress(); IN_LAYER(test(own, flag, &failure), ); RETURN_IF(own && !*flag))
WRAP(MPI_Win_sync, LOCAL, ON_WINDOW(window), (MPI_Win window), (window),
     progress(); RETURN_IF(find_static(window)))
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

INTERPOSE_FREE(MPI_Win_free, MPI_Win, window, MPI_WIN_NULL)
{
    struct subject owner = ON_WINDOW(window ? *window : MPI_WIN_NULL);
    struct call call = CALL(MPI_Win_free, owner);
    struct rma_window *own = window_find(owner.window);
    uint64_t mark = epoch_mark();
    deferred_before_blocking(MPI_COMM_NULL);
    if (!own || window_free(&call, own, window)) {
        int error = REAL(MPI_Win_free)(window);
        call.error = call.error != MPI_SUCCESS ? call.error : error;
        call.subject = ON_NOTHING;
    }
    if (call.error == MPI_SUCCESS) {
        epoch_complete(&call, owner, EVERY_TARGET, mark);
    }
    return call_end(&call, NULL);
}
