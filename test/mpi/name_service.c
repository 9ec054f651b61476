/* SPDX-License-Identifier: BSD-3-Clause */
/* Preloaded after the layer, this fails calls to the launcher's name service. NAME_SERVICE_FAULT is
 * the call (publish, unpublish, lookup, or verdict for a lookup after a publish), a colon and which
 * of them fails, with + if all the later ones do too.
 * A call to publish takes effect even so. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define NEXT(name) ((__typeof__(&(name))) dlsym(RTLD_NEXT, #name))

static bool has_published;

static bool is_to_fail(const char *call)
{
    static long calls;
    const char *fault = getenv("NAME_SERVICE_FAULT");
    if (!fault || strcspn(fault, ":") != strlen(call) || strncmp(fault, call, strlen(call)) != 0) {
        return false;
    }
    char *end;
    long nth = strtol(fault + strlen(call) + 1, &end, 10);
    return ++calls == nth || (calls > nth && *end == '+');
}

int PMPI_Publish_name(const char *name, MPI_Info info, const char *port)
{
    has_published = true;
    int error = NEXT(PMPI_Publish_name)(name, info, port);
    return is_to_fail("publish") ? MPI_ERR_OTHER : error;
}

int PMPI_Lookup_name(const char *name, MPI_Info info, char *port)
{
    return is_to_fail("lookup") || (has_published && is_to_fail("verdict"))
               ? MPI_ERR_NAME
               : NEXT(PMPI_Lookup_name)(name, info, port);
}

int PMPI_Unpublish_name(const char *name, MPI_Info info, const char *port)
{
    return is_to_fail("unpublish") ? MPI_ERR_OTHER : NEXT(PMPI_Unpublish_name)(name, info, port);
}
