/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/datatype.h"

#include "mem/contents.h"
#include "mem/hold.h"
#include "mem/packed_type.h"

#include <pthread.h>
#include <stdlib.h>

_Atomic(struct datatype *) predefined_types[PREDEFINED_SLOTS];
static size_t predefined_count;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int keyval;

/* A communicator of this process alone, whose errors reach no handler of the application's. */
static struct {
    bool exists;
    MPI_Comm comm;
} silent;

static struct datatype *lookup(MPI_Datatype handle)
{
    struct datatype *type;
    predefined_slot(handle, &type);
    int found = type != NULL;
    if (!found) {
        REAL(MPI_Type_get_attr)(handle, keyval, &type, &found);
    }
    return found ? type : NULL;
}

static struct datatype *describe(MPI_Datatype handle)
{
    struct datatype *type = calloc(1, sizeof *type);
    if (!type) {
        return NULL;
    }
    MPI_Count true_extent = 0;
    REAL(MPI_Type_get_true_extent_x)(handle, &type->true_lower, &true_extent);
    type->handle = handle;
    type->size = type_size(handle);
    type->extent = type_extent(handle);
    type->packed = MPI_DATATYPE_NULL;

    struct typemap_traits traits = {0};
    agate_layout_t *layout = typemap_layout(handle, &traits);
    if (!layout && traits.ran_out) {
        free(type);
        return NULL;
    }
    if (!layout || (MPI_Count) layout_info(layout).size != type->size) {
        agate_layout_destroy(layout);
        return type;
    }
    agate_layout_info_t info = layout_info(layout);
    type->layout = layout;
    type->true_lower = info.lower; /* some libraries count empty blocks in theirs */
    type->true_upper = info.upper;
    type->contiguous = info.contiguous;
    type->scattered = traits.listed && !info.contiguous && info.upper - info.lower > SMALLEST_PAGE;
    type->padded_pair = traits.padded_pair;
    type->basic = traits.basic;
    return type;
}

static void destroy(struct datatype *type)
{
    if (type) {
        agate_layout_destroy(type->layout);
        free(type);
    }
}

static void remember(struct datatype *type)
{
    type->committed = type_is_predefined(type->handle);
    if (type->committed && predefined_count < PREDEFINED_SLOTS / 2) {
        struct datatype *absent;
        atomic_store_explicit(predefined_slot(type->handle, &absent), type, memory_order_release);
        predefined_count++;
    } else {
        REAL(MPI_Type_set_attr)(type->handle, keyval, type);
    }
}

struct datatype *datatype_find_or_describe(MPI_Datatype handle)
{
    struct datatype *type = lookup(handle);
    if (type) {
        return type;
    }
    pthread_mutex_lock(&lock);
    type = lookup(handle);
    if (!type) {
        type = describe(handle);
        if (type) {
            remember(type);
        }
    }
    pthread_mutex_unlock(&lock);
    return type;
}

MPI_Datatype datatype_packed(struct datatype *type)
{
    if (type->size == 0 || (datatype_is_contiguous(type, 2) && type->true_lower == 0)) {
        return type->handle;
    }
    MPI_Datatype packed = type->packed;
    if (packed == MPI_DATATYPE_NULL) {
        MPI_Datatype made = packed_type_create(type->handle);
        if (atomic_compare_exchange_strong(&type->packed, &packed, made)) {
            packed = made;
        } else if (made != MPI_DATATYPE_NULL) {
            REAL(MPI_Type_free)(&made);
        }
    }
    return packed;
}

int datatype_check_committed(struct datatype *type, MPI_Comm comm)
{
    if (type->committed) {
        return MPI_SUCCESS;
    }
    int error = REAL(MPI_Send)(type, 1, type->handle, MPI_PROC_NULL, 0, comm);
    type->committed = error == MPI_SUCCESS;
    return error;
}

bool datatype_is_known_uncommitted(struct datatype *type)
{
    return !type->committed && silent.exists &&
           datatype_check_committed(type, silent.comm) != MPI_SUCCESS;
}

static int on_type_dup(MPI_Datatype handle, int key, void *state, void *in, void *out, int *copied)
{
    (void) handle, (void) key, (void) state, (void) in, (void) out;
    *copied = 0;
    return MPI_SUCCESS;
}

static void free_packed(struct datatype *type)
{
    MPI_Datatype packed = atomic_exchange(&type->packed, MPI_DATATYPE_NULL);
    if (packed != MPI_DATATYPE_NULL) {
        hold_free_type(&packed);
    }
}

/* A request in flight is safe: it owns its layout, and the library holds on to the packed datatype.
 */
static int on_type_free(MPI_Datatype handle, int key, void *type, void *state)
{
    (void) handle, (void) key, (void) state;
    free_packed(type);
    destroy(type);
    return MPI_SUCCESS;
}

void datatypes_start(void)
{
    REAL(MPI_Type_create_keyval)(on_type_dup, on_type_free, &keyval, NULL);
}

void datatypes_check_on(const MPI_Comm *comm)
{
    silent.exists = comm != NULL;
    if (comm) {
        silent.comm = *comm;
    }
}

void datatypes_free_packed(void)
{
    for (size_t i = 0; i < PREDEFINED_SLOTS; i++) {
        if (predefined_types[i]) {
            free_packed(predefined_types[i]);
        }
    }
}

void datatypes_stop(void)
{
    for (size_t i = 0; i < PREDEFINED_SLOTS; i++) {
        destroy(atomic_exchange(&predefined_types[i], NULL));
    }
    predefined_count = 0;
}
