/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/comm.h"

#include "base/digest.h"
#include "core/engine.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { CACHE_SLOTS = 4 };

/* In `references`: the program has freed it. The attribute itself holds one reference. */
static const unsigned freed_bit = 1U << 31;

THREAD_LOCAL struct comm_copying comm_copying;
atomic_bool comms_may_be_host_only;

static int keyval;

/* Taken in the library's callbacks, and so never held across a call of the library's. */
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, comm) all;

/* Every receive asks, and an attribute takes a lock of the library's. Handles are used again, so
 * the cache lasts only until any communicator comes or goes. */
static _Atomic uint64_t epoch = 1;
static THREAD_LOCAL struct cached {
    uint64_t epoch;
    MPI_Comm handle;
    struct comm *comm;
} cache[CACHE_SLOTS];

struct comm *comm_create(void)
{
    int count = node_count();
    struct comm *comm = calloc(1, sizeof *comm + count * sizeof *comm->local);
    if (comm) {
        comm->references = 1;
        comm->handle = MPI_COMM_NULL;
        comm->member_count = count;
        pthread_mutex_lock(&list_lock);
        LIST_INSERT_HEAD(&all, comm, link);
        pthread_mutex_unlock(&list_lock);
    }
    epoch++;
    return comm;
}

static void destroy(struct comm *comm)
{
    pthread_mutex_lock(&list_lock);
    LIST_REMOVE(comm, link);
    pthread_mutex_unlock(&list_lock);
    for (int i = 0; i < COMM_PARTS; i++) {
        if (comm->parts[i]) {
            comm->parts[i]->destroy(comm->parts[i]);
        }
    }
    hash_free_all(&comm->partitioned_counts);
    free(comm->world_ranks);
    free(comm->keyvals);
    free(comm->asserted_kinds);
    free(comm);
}

int group_find_members(MPI_Group group, int member_count, struct local_rank *local)
{
    MPI_Group world = engine_world_group();
    int count = 0;
    for (int member = 0; node.table && world != MPI_GROUP_NULL && member < member_count; member++) {
        const struct member *entry = node_member(member);
        int rank = MPI_UNDEFINED;
        if (node_is_peer(member) && !entry->has_left &&
            entry->world_size == node_self()->world_size) {
            REAL(MPI_Group_translate_ranks)(world, 1, &entry->world_rank, group, &rank);
        }
        if (rank != MPI_UNDEFINED) {
            local[count++] = (struct local_rank){rank, member};
        }
    }
    local_ranks_sort(local, count);
    return count;
}

/* Put off until first use, since a copy may not be usable yet when it gets its attribute. */
static void describe(struct comm *comm, MPI_Comm handle)
{
    engine_lock();
    if (!comm->is_described) {
        int inter = 0;
        MPI_Group peers;
        REAL(MPI_Comm_test_inter)(handle, &inter);
        REAL(MPI_Comm_rank)(handle, &comm->rank);
        (inter ? REAL(MPI_Comm_remote_group) : REAL(MPI_Comm_group))(handle, &peers);
        REAL(MPI_Group_size)(peers, &comm->peer_count);
        comm->local_count = group_find_members(peers, comm->member_count, comm->local);
        REAL(MPI_Group_free)(&peers);
        REAL(MPI_Comm_size)(handle, &comm->size);
        if (inter) {
            MPI_Group own;
            REAL(MPI_Comm_group)(handle, &own);
            comm->own_count =
                group_find_members(own, comm->member_count, comm->local + comm->local_count);
            REAL(MPI_Group_free)(&own);
        }
        comm->is_inter = inter;
        comm->handle = handle;
        comm->is_described = true;
    }
    engine_unlock();
}

static struct comm *attached_to(MPI_Comm handle)
{
    struct comm *comm = NULL;
    int found = 0;
    if (layer.active && handle && handle != MPI_COMM_NULL) {
        REAL(MPI_Comm_get_attr)(handle, keyval, &comm, &found);
    }
    return found ? comm : NULL;
}

struct comm *comm_find(MPI_Comm handle)
{
    struct cached *cached = &cache[digest_add(0, (uintptr_t) handle) % CACHE_SLOTS];
    uint64_t now = atomic_load_explicit(&epoch, memory_order_acquire);
    if (cached->epoch != now || cached->handle != handle) {
        struct comm *comm = attached_to(handle);
        if (comm && !comm->is_described) {
            describe(comm, handle);
        }
        *cached = (struct cached){now, handle, comm};
    }
    return cached->comm;
}

void comm_attach(struct comm *comm, MPI_Comm handle)
{
    engine_lock();
    if (attached_to(handle) || REAL(MPI_Comm_set_attr)(handle, keyval, comm) != MPI_SUCCESS) {
        destroy(comm);
    }
    epoch++;
    engine_unlock();
}

struct comm *comm_get(MPI_Comm handle)
{
    struct comm *comm = comm_find(handle);
    if (comm || !layer.active || !handle || handle == MPI_COMM_NULL || !(comm = comm_create())) {
        return comm;
    }
    comm_attach(comm, handle);
    return comm_find(handle);
}

void comm_release(struct comm *comm)
{
    if (!comm) {
        return;
    }
    MPI_Comm handle = comm->handle;
    unsigned left = atomic_fetch_sub(&comm->references, 1) - 1;
    if ((left & ~freed_bit) == 0) {
        destroy(comm);
    } else if (left == (freed_bit | 1) && handle != MPI_COMM_NULL && layer.active) {
        comm->references -= freed_bit; /* a callback may retain and release it again */
        REAL(MPI_Comm_free)(&handle);
    }
}

void comm_note_attribute(MPI_Comm handle, int key, bool is_set)
{
    struct comm *comm = layer.inspects_buffers || node.is_open ? comm_get(handle) : NULL;
    if (!comm) {
        return;
    }
    engine_lock();
    int kept = 0;
    for (int i = 0; i < comm->keyval_count; i++) {
        comm->keyvals[kept] = comm->keyvals[i];
        kept += comm->keyvals[i] != key;
    }
    int *keyvals = is_set ? reallocarray(comm->keyvals, kept + 1, sizeof *keyvals) : NULL;
    if (keyvals) {
        comm->keyvals = keyvals;
        keyvals[kept++] = key;
    }
    comm->keyval_count = kept;
    engine_unlock();
}

int comm_free(MPI_Comm *handle)
{
    struct comm *comm = handle && *handle != MPI_COMM_WORLD && *handle != MPI_COMM_SELF
                            ? attached_to(*handle)
                            : NULL;
    if (!comm || comm->references == 1) {
        return REAL(MPI_Comm_free)(handle);
    }
    /* The program's delete callbacks are due now, and may free the requests that hold it up. */
    comm_retain(comm);
    while (comm->keyval_count > 0) {
        int key = comm->keyvals[--comm->keyval_count], found = 0;
        int error =
            REAL(MPI_Comm_get_attr)(*handle, key, &(void *){NULL}, &found) == MPI_SUCCESS && found
                ? REAL(MPI_Comm_delete_attr)(*handle, key)
                : MPI_SUCCESS;
        if (error != MPI_SUCCESS) {
            comm_release(comm);
            return error;
        }
    }
    comm->references += freed_bit;
    *handle = MPI_COMM_NULL;
    comm_release(comm);
    return MPI_SUCCESS;
}

int comm_member(const struct comm *comm, int rank)
{
    if (comm->local_count == comm->peer_count) {
        return rank >= 0 && rank < comm->local_count ? comm->local[rank].member : NO_MEMBER;
    }
    const struct local_rank *found = local_rank_find(comm->local, comm->local_count, rank);
    return found ? found->member : NO_MEMBER;
}

bool comm_rank_is_remote(const struct comm *comm, int rank)
{
    bool is_self = !comm->is_inter && (rank == comm->rank || comm->peer_count == 1);
    return !is_self && comm->local_count < comm->peer_count && comm_member(comm, rank) == NO_MEMBER;
}

bool comm_has_lost(const struct comm *comm, int rank)
{
    for (int i = 0; node.deaths > 0 && i < comm->local_count; i++) {
        if ((rank == MPI_ANY_SOURCE || rank == comm->local[i].rank) &&
            node_has_died(comm->local[i].member)) {
            return true;
        }
    }
    return false;
}

void comm_world_ranks(const struct comm *comm, int count, const int *ranks, int *world_ranks)
{
    MPI_Group group;
    (comm->is_inter ? REAL(MPI_Comm_remote_group) : REAL(MPI_Comm_group))(comm->handle, &group);
    REAL(MPI_Group_translate_ranks)(group, count, ranks, engine_world_group(), world_ranks);
    REAL(MPI_Group_free)(&group);
}

/* A library may search a whole group for each rank. */
int comm_world_rank(struct comm *comm, int rank)
{
    if (!comm->world_ranks) {
        comm->world_ranks = calloc(comm->peer_count, sizeof *comm->world_ranks);
    }
    int found = comm->world_ranks ? comm->world_ranks[rank] - 1 : -1;
    if (found < 0) {
        comm_world_ranks(comm, 1, &rank, &found);
    }
    if (comm->world_ranks) {
        comm->world_ranks[rank] = found + 1;
    }
    return found;
}

struct comm_facts comm_facts_of(MPI_Comm handle, int peer)
{
    struct comm_facts facts = {.peer_in_world = -1};
    const struct comm *comm;
    pthread_mutex_lock(&list_lock);
    LIST_FOREACH (comm, &all, link) {
        if (comm->handle == handle && comm->is_described) {
            int member = comm_member(comm, peer);
            bool is_cached = comm->world_ranks && peer >= 0 && peer < comm->peer_count;
            facts = (struct comm_facts){comm->rank, comm->size,
                                        member != NO_MEMBER ? node_member(member)->world_rank
                                        : is_cached         ? comm->world_ranks[peer] - 1
                                                            : -1};
        }
    }
    pthread_mutex_unlock(&list_lock);
    return facts;
}

uint64_t comm_derive_id(uint64_t parent, bool is_copy, uint64_t number)
{
    uint64_t id = digest_add(digest_add(parent, is_copy), number);
    return id == 0 ? ~id : id;
}

bool comm_copies_may_be_pending(void)
{
    pthread_mutex_lock(&list_lock);
    const struct comm *comm = LIST_FIRST(&all);
    while (comm && !(comm->is_from_idup && !comm->is_described)) {
        comm = LIST_NEXT(comm, link);
    }
    pthread_mutex_unlock(&list_lock);
    return comm != NULL;
}

static void set_kinds(struct comm *comm, const char *kinds, bool only_host)
{
    free(comm->asserted_kinds);
    comm->asserted_kinds = kinds ? strdup(kinds) : NULL;
    comm->is_host_only = only_host;
    if (only_host) {
        comms_may_be_host_only = true;
    }
}

void comm_assert_kinds(MPI_Comm handle, const char *kinds, bool only_host)
{
    struct comm *comm = comm_get(handle);
    if (comm) {
        engine_lock();
        set_kinds(comm, kinds, only_host);
        engine_unlock();
    }
}

char *comm_asserted_kinds(MPI_Comm handle)
{
    const struct comm *comm = attached_to(handle);
    engine_lock();
    char *kinds = comm && comm->asserted_kinds ? strdup(comm->asserted_kinds) : NULL;
    engine_unlock();
    return kinds;
}

int comm_attribute_stays(MPI_Comm comm, int key, void *extra, void *in, void *out, int *copied)
{
    (void) comm, (void) key, (void) extra, (void) in, (void) out;
    *copied = 0;
    return MPI_SUCCESS;
}

/* An error from here would end the call on this rank alone, and leave the others in it. */
static int on_copy(MPI_Comm handle, int key, void *extra, void *in, void *out, int *copied)
{
    (void) key, (void) extra;
    struct comm *parent = in;
    *copied = 0;
    if ((comm_copying.ignored && handle == *comm_copying.ignored) ||
        (parent->id == 0 && !comm_copying.asserted_kinds)) {
        return MPI_SUCCESS;
    }
    uint64_t id = parent->id == 0 ? 0 : comm_derive_id(parent->id, true, parent->copies++);
    struct comm *copy = comm_create();
    comm_copying.has_failed = !copy && id != 0;
    if (copy) {
        copy->id = id;
        copy->is_id_global = parent->is_id_global;
        copy->is_from_idup = comm_copying.is_nonblocking;
        set_kinds(copy, comm_copying.asserted_kinds, comm_copying.is_host_only);
        *(struct comm **) out = copy;
        *copied = 1;
    }
    return MPI_SUCCESS;
}

static int on_delete(MPI_Comm handle, int key, void *value, void *extra)
{
    (void) handle, (void) key, (void) extra;
    struct comm *comm = value;
    if (!layer.is_forked && layer.active) {
        comm->handle = MPI_COMM_NULL;
        epoch++;
        comm_release(comm);
    }
    return MPI_SUCCESS;
}

void comms_start(void)
{
    REAL(MPI_Comm_create_keyval)(on_copy, on_delete, &keyval, NULL);
    epoch++;
}

void comms_stop(void)
{
    while (!LIST_EMPTY(&all)) {
        destroy(LIST_FIRST(&all));
    }
    epoch++;
}
