/* SPDX-License-Identifier: BSD-3-Clause */
/* A window in which some rank exposes device memory. The layer makes all of its accesses and
 * synchronisations, and the program's handle is that of an empty window of the library's.
 *
 * The handle of a dynamic window is the library's, which keeps the host and managed memory that is
 * attached. Within a node the layer makes its synchronisations, and holds the library's window in
 * one shared epoch. Between nodes each is made in both, so that host memory keeps the network's
 * locks. The layer's lock is then always taken after the library's, and only for an access to its
 * own memory.
 */
#ifndef AGATE_MPI_RMA_WINDOW_H
#define AGATE_MPI_RMA_WINDOW_H

#include "base/backoff.h"
#include "base/barrier.h"
#include "base/seqlock.h"
#include "boot/node.h"
#include "core/progress.h"
#include "rma/executor.h"
#include "transport/transport.h"
#include "util/hash.h"

#include <pthread.h>

enum {
    MOST_ATTACHED = 256,
    MOST_LISTED = 128, /* ranges of the library's, by which an access outside all is recognised */
    MOST_PACKETS = 16, /* that an origin has under way */
};

/* A range of memory that a rank exposes. */
struct exposed {
    uint64_t number; /* among all that the rank has attached, or 0 if the entry is unused */
    uint64_t address, size;
    bool is_in_library;
    bool is_mappable;
    struct remote_key key;
};

/* The packets that one rank of the node has for another. */
struct packet_queue {
    _Atomic uint32_t posted;
    uint32_t taken;
    _Atomic uint32_t refused[MOST_PACKETS]; /* one more than the number of a packet not taken */
    __typeof__((struct remote_key){0}.shm) keys[MOST_PACKETS];
};

/* What a rank shows the others of its node. Its exposed ranges and its queues follow. */
struct rma_control {
    _Atomic uint32_t lock; /* for passive epochs: a count of shared holders, or LOCK_IS_EXCLUSIVE */
    _Atomic uint32_t mutex; /* for atomic accesses */
    struct barrier fences;
    _Atomic uint32_t has_exposed;    /* any range that is not the library's, ever */
    _Atomic uint32_t unlisted_count; /* of the library's ranges */
    _Atomic uint32_t exposed_count;
    struct seqlock exposed_seqlock;
    struct exposed exposed[];
};

enum lock_mode { LOCK_NONE, LOCK_SHARED, LOCK_EXCLUSIVE, LOCK_UNCHECKED };
enum rma_route { RMA_UNDECIDED, RMA_MAPPED, RMA_SERVED, RMA_DIRECT };

struct peer {
    uint64_t base, size;
    MPI_Aint unit;
    int member;                  /* NO_MEMBER if it is on another node */
    struct rma_control *control; /* NULL in that case */
    struct extent extent;
    struct attachment shared; /* its part of a shared window */

    enum lock_mode lock; /* that the program has asked for */
    enum lock_mode held;
    bool is_acquiring;
    bool is_in_access_group;
    atomic_bool is_accessed_by_library;
    enum rma_route latest_route;
    uint64_t unmappable; /* the number of a range that could not be mapped */
};

struct rma_window {
    struct hash_node by_handle;
    LIST_ENTRY(rma_window) link;
    MPI_Win handle;
    int flavor;
    MPI_Comm comm; /* a private copy, whose errors return */
    int rank, size;
    struct peer *peers;
    int local_count, local_index;
    int *local_ranks;
    atomic_bool has_told; /* the other nodes, of the memory that it has attached */
    bool maps;
    bool library_locks;

    /* What MPI_Win_get_attr points at. */
    MPI_Aint own_size;
    int own_unit;
    bool is_allocation_on_host;
    void *allocation; /* that the layer has made for it */

    /* Windows of the library's, each in a shared epoch throughout, or MPI_WIN_NULL. The first has
     * the same memory. The second has a byte for each rank, which says that it has attached some.
     */
    MPI_Win direct, notices;
    volatile char *has_attached;

    /* This rank's ranges, as in its control block. The context of the first is that of a static
     * window. */
    pthread_mutex_t exposed_lock;
    uint64_t attached_count;
    int counts[2]; /* of the ranges now, by `is_in_library` */
    struct own_range {
        struct context context;
        struct exposure exposure;
    } * own;

    /* The origin's state, with that in `peers`. */
    pthread_mutex_t lock;
    bool is_fenced, has_access_epoch;
    atomic_bool is_left_running; /* its executor holds a mutex, and no call may be polling */
    enum lock_mode lock_on_all;
    int lock_count, held_count;
    TAILQ_HEAD(, operation) operations; /* that are not over, in order */
    struct operation *unissued;         /* the first of them that is not wholly under way */
    size_t pending_count, unissued_count;
    _Atomic uint64_t operation_count;
    TAILQ_HEAD(, piece) pieces;
    int packet_count;
    unsigned replies;
    struct failure failure; /* for the next synchronisation to raise */
    struct executor executor;

    /* The exposure epoch, which has a receive for each of its origins. */
    MPI_Request *completions;
    int completion_count;

    /* The target's state, which one thread at a time has. */
    TAILQ_HEAD(, job) jobs;
    int job_count;
    uint64_t served_at;
    struct executor service_executor;
};

static inline bool window_is_dynamic(const struct rma_window *window)
{
    return window->flavor == MPI_WIN_FLAVOR_DYNAMIC;
}

static inline bool window_spans_nodes(const struct rma_window *window)
{
    return window->local_count < window->size;
}

static inline int window_capacity(const struct rma_window *window)
{
    return window_is_dynamic(window) ? MOST_ATTACHED + MOST_LISTED : 1;
}

static inline struct rma_control *window_own_control(const struct rma_window *window)
{
    return window->peers[window->rank].control;
}

/* Whether a rank may have attached device memory to a dynamic one, by what this rank can see at
 * once. */
static inline bool window_may_have_attached(const struct rma_window *window, int rank)
{
    const struct rma_control *control = window->peers[rank].control;
    return control ? control->has_exposed : window->has_attached && window->has_attached[rank];
}

/* `from` is an index among the ranks of the node. With their count, this is the block's end. */
static inline struct packet_queue *window_queue(const struct rma_window *window,
                                                struct rma_control *control, int from)
{
    return (struct packet_queue *) (control->exposed + window_capacity(window)) + from;
}

/* Whether some rank of the window has died; it knows only of this node. */
bool window_has_lost_rank(const struct rma_window *window);

/* One step of a wait for other ranks. Returns false, with the failure set, if one has died. */
bool window_pause(const struct rma_window *window, struct backoff *backoff,
                  struct failure *failure);

/* Polls the library's requests until they are complete, or gives them up if that fails. */
void window_await(const struct rma_window *window, int count, MPI_Request *requests,
                  struct failure *failure);
void window_barrier(const struct rma_window *window, struct failure *failure);

/* Gives a predefined attribute as MPI_Win_get_attr does. Returns false for any other key. */
bool window_get_attribute(const struct rma_window *window, int key, const void **value);

bool passive_lock_try(struct rma_control *control, bool is_exclusive);
void passive_lock_release(struct rma_control *control, bool is_exclusive);

/* The table of windows. */
extern atomic_int window_count;

struct rma_window *window_search(MPI_Win handle);

/* NULL if the window is only the library's. */
static inline struct rma_window *window_find(MPI_Win handle)
{
    return atomic_load_explicit(&window_count, memory_order_acquire) > 0 ? window_search(handle)
                                                                         : NULL;
}

void window_list(struct rma_window *window);

/* On return, no visit is under way. */
void window_unlist(struct rma_window *window);

/* NULL if there is none. */
struct rma_window *window_any(void);

/* For a progress hook. Returns the most that any visit needs. */
enum progress_need windows_visit(enum progress_need (*visit)(struct rma_window *window));

#endif
