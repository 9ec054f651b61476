/* SPDX-License-Identifier: BSD-3-Clause */
#include "library.h"

#include "loaded.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pthread_once_t opened = PTHREAD_ONCE_INIT;
static void *library;

void library_give_up(const char *format, ...)
{
    char message[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fflush(stdout);
    fprintf(stderr, "agate: %s %s\n", program_invocation_short_name, message);
    _Exit(EXIT_FAILURE);
}

static bool is_mpi(const struct image *object, const void *unused)
{
    (void) unused;
    return abi_is_mpi(object);
}

static void open_library(void)
{
    struct image image;
    if (!loaded_find_library(&image) && !loaded_find(is_mpi, NULL, &image)) {
        library_give_up("called MPI, but has loaded no shared MPI library");
    }
    enum abi found = abi_of_library(&image);
    if (found == ABI_UNKNOWN) {
        library_give_up("uses %s, which has neither Open MPI's ABI, nor MPICH's, nor the standard "
                        "one; no layer serves it",
                        image.path);
    }
    if (found != LAYER_ABI) {
        library_give_up("uses %s, whose ABI is '%s', but the layer in this process is for '%s'; "
                        "choose the right one with agate-run --mpi",
                        image.path, abi_name(found), abi_name(LAYER_ABI));
    }
    library = dlopen(image.path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library) {
        library_give_up("has loaded %s, but the layer cannot open it: %s", image.path, dlerror());
    }
}

static bool is_in_a_layer(const void *address)
{
    struct image owner;
    return loaded_find_holder(address, &owner) && loaded_is_a_layer(&owner);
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

void *library_function_or(const char *name, void *substitute)
{
    void *address = library_function(name);
    return address ? address : substitute;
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
    bool is_profiler =
        next && next_shifted && next != dlsym(library, name) && !in_one_object(next, next_shifted);
    return is_profiler ? next : own;
}
