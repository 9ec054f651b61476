/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that runs out here costs the map some bytes, and the program nothing. */
#include "report/traffic.h"

#include "base/layer.h"
#include "coll/neighbors.h"
#include "core/engine.h"
#include "rma/window.h"

#include <string.h>

struct transfer {
    int rank; /* in MPI_COMM_WORLD */
    bool is_received;
    uint64_t bytes;
};

struct transfers {
    struct hash_node by_request;
    size_t count, room;
    struct transfer each[];
};

struct total {
    _Atomic uint64_t bytes[2]; /* by `is_received` */
};

/* Most calls have only `first`. */
static THREAD_LOCAL struct {
    struct transfer first;
    struct transfers *others;
} listed;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct hash_table persistent_requests;
static _Atomic(struct total *) totals; /* by rank */
static int world_size;

static void append(struct transfers **list, struct transfer transfer)
{
    size_t count = *list ? (*list)->count : 0, room = 2 * count + 1;
    if (!*list || count == (*list)->room) {
        struct transfers *grown = realloc(*list, sizeof *grown + room * sizeof *grown->each);
        if (!grown) {
            return;
        }
        *list = grown;
        grown->room = room;
    }
    (*list)->each[count] = transfer;
    (*list)->count = count + 1;
}

static void list(struct transfer transfer)
{
    if (listed.first.bytes == 0) {
        listed.first = transfer;
    } else if (transfer.bytes > 0) {
        append(&listed.others, transfer);
    }
}

static uint64_t size_of(MPI_Count count, MPI_Datatype handle)
{
    const struct datatype *type =
        count > 0 && handle && handle != MPI_DATATYPE_NULL ? datatype_of(handle) : NULL;
    return type ? (uint64_t) count * (uint64_t) type->size : 0;
}

static void list_with(struct comm *comm, int rank, uint64_t bytes, bool is_received)
{
    if (bytes > 0 && comm && rank >= 0 && rank < comm->peer_count &&
        engine_world_group() != MPI_GROUP_NULL) {
        engine_lock();
        int world_rank = comm_world_rank(comm, rank);
        engine_unlock();
        list((struct transfer){world_rank, is_received, bytes});
    }
}

void traffic_list_send(MPI_Comm comm, int rank, MPI_Count count, MPI_Datatype type)
{
    if (comm == MPI_COMM_WORLD) {
        list((struct transfer){rank, false, size_of(count, type)});
    } else {
        list_with(comm_get(comm), rank, size_of(count, type), false);
    }
}

void traffic_list_access(MPI_Win window, int rank, MPI_Count count, MPI_Datatype type, bool fetches)
{
    const struct rma_window *own = window_find(window);
    MPI_Group group;
    int size = 0, world_rank = MPI_UNDEFINED;
    if (own) {
        list_with(comm_get(own->comm), rank, size_of(count, type), fetches);
    } else if (window && window != MPI_WIN_NULL && engine_world_group() != MPI_GROUP_NULL &&
               REAL(MPI_Win_get_group)(window, &group) == MPI_SUCCESS) {
        REAL(MPI_Group_size)(group, &size);
        if (rank >= 0 && rank < size) {
            REAL(MPI_Group_translate_ranks)(group, 1, &rank, engine_world_group(), &world_rank);
        }
        REAL(MPI_Group_free)(&group);
        list((struct transfer){world_rank, fetches, size_of(count, type)});
    }
}

static uint64_t block_size(const struct coll_buffer *buffer, int index)
{
    if ((buffer->count_width > 0 && !buffer->counts) || (buffer->has_types && !buffer->types)) {
        return 0;
    }
    return size_of(buffer->count_width > 0 ? number_at(coll_counts(buffer), index) : buffer->count,
                   buffer->has_types ? buffer->types[index] : buffer->type);
}

static void list_neighbors(struct comm *comm, const struct coll_args *args)
{
    struct call call = {.error = MPI_ERR_OTHER}; /* so that it raises nothing */
    const struct neighbors *neighbors = neighbors_of(&call, comm);
    for (int i = 0; neighbors && i < neighbors->sides[OUTPUT].count; i++) {
        int source = neighbors->sides[OUTPUT].edges[i].rank;
        list_with(comm, source, source >= 0 ? block_size(&args->receive, i) : 0, true);
    }
}

/* A buffer is read only on the ranks where the standard says that it is significant. */
void traffic_list_collective(const struct coll_args *args)
{
    struct comm *comm =
        args->type != COLL_BARRIER && args->type <= COLL_REDUCE ? comm_get(args->comm) : NULL;
    if (!comm) {
        return;
    }
    bool is_leaf = args->root >= 0 && (comm->is_inter || args->root != comm->rank);
    if (coll_is_among_neighbors(args->type)) {
        list_neighbors(comm, args);
    } else if (args->type == COLL_ALLGATHER || args->type == COLL_ALLTOALL) {
        for (int rank = 0; rank < comm->peer_count; rank++) {
            list_with(comm, rank, block_size(&args->receive, rank), true);
        }
    } else if (is_leaf) {
        list_with(comm, args->root,
                  block_size(args->type == COLL_SCATTER ? &args->receive : &args->send, 0),
                  args->type == COLL_BCAST || args->type == COLL_SCATTER);
    }
}

static struct transfers *find(MPI_Request request)
{
    return (struct transfers *) hash_find(&persistent_requests, (uintptr_t) request);
}

void traffic_list_start(MPI_Request request)
{
    pthread_mutex_lock(&lock);
    const struct transfers *kept = find(request);
    for (size_t i = 0; kept && i < kept->count; i++) {
        list(kept->each[i]);
    }
    pthread_mutex_unlock(&lock);
}

void traffic_move_request(MPI_Request from, MPI_Request to)
{
    pthread_mutex_lock(&lock);
    struct transfers *kept = find(from);
    if (kept) {
        hash_remove(&persistent_requests, &kept->by_request);
    }
    if (kept && to != MPI_REQUEST_NULL) {
        hash_insert(&persistent_requests, &kept->by_request, (uintptr_t) to);
    } else {
        free(kept);
    }
    pthread_mutex_unlock(&lock);
}

static void add(struct transfer transfer)
{
    if (totals && transfer.rank >= 0 && transfer.rank < world_size) {
        totals[transfer.rank].bytes[transfer.is_received] += transfer.bytes;
    }
}

static void create_totals(void)
{
    pthread_mutex_lock(&lock);
    if (!totals && engine_world_group() != MPI_GROUP_NULL) {
        REAL(MPI_Group_size)(engine_world_group(), &world_size);
        totals = calloc(world_size, sizeof *totals);
    }
    pthread_mutex_unlock(&lock);
}

void traffic_end_call(bool has_succeeded, const MPI_Request *persistent)
{
    if (listed.first.bytes == 0) {
        return;
    }
    if (!totals) {
        create_totals();
    }
    if (has_succeeded && persistent) {
        append(&listed.others, listed.first);
        if (listed.others) {
            pthread_mutex_lock(&lock);
            hash_insert(&persistent_requests, &listed.others->by_request, (uintptr_t) *persistent);
            pthread_mutex_unlock(&lock);
        }
        listed.others = NULL;
    } else if (has_succeeded) {
        add(listed.first);
        for (size_t i = 0; listed.others && i < listed.others->count; i++) {
            add(listed.others->each[i]);
        }
    }
    free(listed.others);
    memset(&listed, 0, sizeof listed);
}

size_t traffic_get(int own_rank, struct flow_total **flows)
{
    size_t count = 0;
    *flows = totals ? calloc(world_size, 2 * sizeof **flows) : NULL;
    for (int rank = 0; *flows && rank < world_size; rank++) {
        if (totals[rank].bytes[false] > 0) {
            (*flows)[count++] = (struct flow_total){own_rank, rank, totals[rank].bytes[false]};
        }
        if (totals[rank].bytes[true] > 0) {
            (*flows)[count++] = (struct flow_total){rank, own_rank, totals[rank].bytes[true]};
        }
    }
    return count;
}

void traffic_stop(void)
{
    hash_free_all(&persistent_requests);
    free(totals);
    totals = NULL;
}
