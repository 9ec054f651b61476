/* SPDX-License-Identifier: BSD-3-Clause */
#include "library.h"

#include "abi.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(MPI_ABI_VERSION)
static const enum abi layer_abi = ABI_STANDARD;
#elif defined(OPEN_MPI)
static const enum abi layer_abi = ABI_OPENMPI;
#else
static const enum abi layer_abi = ABI_MPICH;
#endif

/* Neither the layer nor, in practice, a profiler defines this, so it marks the library itself. */
static const char landmark[] = "PMPI_Get_library_version";

static pthread_once_t opened = PTHREAD_ONCE_INIT;
static void *library;

struct nth_object {
    int index;
    char name[PATH_MAX];
};

static int note_nth_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void) size;
    struct nth_object *wanted = argument;
    snprintf(wanted->name, sizeof wanted->name, "%s", object->dlpi_name);
    return wanted->index-- == 0;
}

/* An interpreter opens MPI privately, where RTLD_NEXT does not look, and under any name. Each
 * object is opened outside the iteration, which holds a lock of the loader's. */
static void *find_landmark(void)
{
    void *symbol = dlsym(RTLD_NEXT, landmark);
    for (int index = 0; !symbol; index++) {
        struct nth_object object = {.index = index};
        if (dl_iterate_phdr(note_nth_object, &object) == 0) {
            break;
        }
        void *handle = object.name[0] ? dlopen(object.name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        if (handle) {
            symbol = dlsym(handle, landmark);
            dlclose(handle);
        }
    }
    return symbol;
}

/* agate-run sees to this when it can tell which library the program uses. */
static void warn_if_library_is_newer(const char *path)
{
    static const char *const milestones[] = {"PMPI_Isendrecv", "PMPI_Request_get_status_all"};
    for (size_t i = 0; i < sizeof milestones / sizeof *milestones; i++) {
        void *theirs = dlsym(library, milestones[i]), *first = dlsym(RTLD_DEFAULT, milestones[i]);
        if (theirs && (!first || first == theirs)) {
            fprintf(stderr,
                    "agate: %s is newer than the MPI that this layer was built for, and calls such "
                    "as %s will not work with device buffers; give agate-run the program itself, "
                    "or link libagate-mpi-%s-all\n",
                    path, milestones[i] + 1, abi_name(layer_abi));
            return;
        }
    }
}

static void open_library(void)
{
    Dl_info owner = {0};
    void *symbol = find_landmark();
    library =
        symbol && dladdr(symbol, &owner) ? dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library) {
        fprintf(stderr, "agate: %s called MPI, but has loaded no shared MPI library\n",
                program_invocation_short_name);
        _Exit(EXIT_FAILURE);
    }

    char resolved[PATH_MAX];
    const char *path = realpath(owner.dli_fname, resolved) ? resolved : owner.dli_fname;
    enum abi found = dlsym(library, "ompi_mpi_comm_world") ? ABI_OPENMPI : abi_of_library(path);
    if (found == ABI_UNKNOWN && layer_abi != ABI_OPENMPI) {
        return; /* a vendor's library under a name of its own: take the user's word */
    }
    if (found != layer_abi) {
        fprintf(stderr,
                "agate: %s uses %s, whose ABI is '%s', but the layer in this process is for '%s'; "
                "choose the right one with agate-run --mpi\n",
                program_invocation_short_name, path, abi_name(found), abi_name(layer_abi));
        _Exit(EXIT_FAILURE);
    }
    warn_if_library_is_newer(path);
}

/* A program that links the layer may be given its "-all" build too, by agate-run. */
static bool is_in_a_layer(const void *address)
{
    Dl_info owner;
    return dladdr(address, &owner) && strstr(basename(owner.dli_fname), "libagate-mpi-");
}

static void *find(void *scope, const char *name)
{
    pthread_once(&opened, open_library);
    void *address = dlsym(scope, name);
    return address && !is_in_a_layer(address) ? address : dlsym(library, name);
}

void *library_function(const char *name)
{
    return find(RTLD_NEXT, name);
}

void *library_variable(const char *name)
{
    /* The program may hold the copy that everyone, the library too, goes by. */
    return find(RTLD_DEFAULT, name);
}

static bool in_one_object(const void *a, const void *b)
{
    Dl_info of_a, of_b;
    return dladdr(a, &of_a) && dladdr(b, &of_b) && of_a.dli_fbase == of_b.dli_fbase;
}

void *library_profiler(const char *name, void *own)
{
    char shifted[MPI_MAX_OBJECT_NAME];
    snprintf(shifted, sizeof shifted, "P%s", name);
    void *next = library_function(name);
    void *next_shifted = library_function(shifted);
    return next && next_shifted && !in_one_object(next, next_shifted) ? next : own;
}
