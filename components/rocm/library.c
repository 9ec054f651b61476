/* SPDX-License-Identifier: BSD-3-Clause */
#include "library.h"

#include "../gpu_files.h"
#include "runtime.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STEM "libamdhip64"
#define LIBRARY_PARAM "accelerator_rocm_library"

static _Atomic(void *) chosen;
static _Atomic(__typeof__(hsa_system_get_info) *) system_get_info;

static bool gpu_expected;

/* The loader's count of loaded objects when a search last found nothing. */
static atomic_ullong searched_at;

struct search {
    unsigned long long loads;
    char *path;
};

static int visit_object(struct dl_phdr_info *object, size_t size, void *data)
{
    struct search *search = data;
    (void) size;
    search->loads = object->dlpi_adds;
    if (search->loads == searched_at) {
        return 1;
    }
    const char *slash = strrchr(object->dlpi_name, '/');
    const char *name = slash != NULL ? slash + 1 : object->dlpi_name;
    /* Python wheels put a hash after the stem. */
    if (strncmp(name, STEM, strlen(STEM)) != 0) {
        return 0;
    }
    snprintf(search->path, PATH_MAX, "%s", object->dlpi_name);
    return 1;
}

static void *choose(void *library)
{
    if (library != NULL) {
        system_get_info = (__typeof__(hsa_system_get_info) *) dlsym(library, "hsa_system_get_info");
        chosen = library;
    }
    return library;
}

static void *find_loaded(void)
{
    if (chosen != NULL) {
        return chosen;
    }
    char path[PATH_MAX];
    struct search search = {.path = path};
    path[0] = '\0';
    dl_iterate_phdr(visit_object, &search);
    if (path[0] != '\0') {
        return choose(dlopen(path, RTLD_NOW | RTLD_NOLOAD));
    }
    if (search.loads != searched_at) {
        searched_at = search.loads;
    }
    return NULL;
}

static agate_status_t load_named(const char *path)
{
    if (choose(dlopen(path, RTLD_NOW | RTLD_LOCAL)) == NULL) {
        return FAIL(AGATE_ERR_CONFIG, LIBRARY_PARAM ": %s", dlerror());
    }
    return AGATE_SUCCESS;
}

/* The last name may be of any release, and is tried so that the user learns why it is not used. */
static const char *const names[] = {STEM ".so.7", STEM ".so.6", STEM ".so.5", STEM ".so"};

static void path_in_rocm(const char *name, char path[PATH_MAX])
{
    const char *root = secure_getenv("ROCM_PATH");
    snprintf(path, PATH_MAX, "%s/lib/%s", root != NULL && root[0] == '/' ? root : "/opt/rocm",
             name);
}

static agate_status_t load_installed(void)
{
    char path[PATH_MAX], first_error[256] = "";
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        path_in_rocm(names[i], path);
        if (choose(dlopen(names[i], RTLD_NOW | RTLD_LOCAL)) != NULL) {
            return AGATE_SUCCESS;
        }
        if (i == 0) {
            snprintf(first_error, sizeof first_error, "%s", dlerror());
        }
        if (choose(dlopen(path, RTLD_NOW | RTLD_LOCAL)) != NULL) {
            return AGATE_SUCCESS;
        }
    }
    return FAIL(AGATE_ERR_NOT_FOUND, "no HIP runtime (%s)", first_error);
}

agate_status_t library_get(void **library)
{
    const char *named = services->param_text(LIBRARY_PARAM);
    if (find_loaded() == NULL) {
        TRY(named[0] != '\0' ? load_named(named) : load_installed());
    }
    *library = chosen;
    return AGATE_SUCCESS;
}

/* Where there may be a GPU, nothing is loaded yet: the application may bring a runtime of its own
 * later, as PyTorch does. */
agate_status_t library_expect(void)
{
    void *library;
    gpu_expected = amd_gpu_is_expected(services->param_text(LIBRARY_PARAM));
    return gpu_expected ? AGATE_SUCCESS : library_get(&library);
}

/* A file that can be seen is not loaded, since the application may yet bring its own runtime. */
bool library_is_present(void)
{
    void *library;
    char path[PATH_MAX];
    const char *named = services->param_text(LIBRARY_PARAM);
    bool is_seen = named[0] == '/' && access(named, R_OK) == 0;
    for (size_t i = 0; named[0] == '\0' && !is_seen && i < COUNT_OF(names); i++) {
        path_in_rocm(names[i], path);
        is_seen = access(path, R_OK) == 0;
    }
    return gpu_expected && (is_seen || library_get(&library) == AGATE_SUCCESS);
}

/* Every HIP call initialises HIP, so the question goes to the HSA runtime under it. */
bool library_in_use(void)
{
    uint16_t major;
    if (!gpu_expected) {
        return true; /* the sooner we are found to have no device, the fewer queries come here */
    }
    if (find_loaded() == NULL) {
        return false;
    }
    return system_get_info == NULL || system_get_info(HSA_SYSTEM_INFO_VERSION_MAJOR, &major) !=
                                          HSA_STATUS_ERROR_NOT_INITIALIZED;
}
