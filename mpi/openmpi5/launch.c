/* SPDX-License-Identifier: BSD-3-Clause */
#include "launch.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SELECTION "OMPI_MCA_accelerator"
/* Without "opal_" the value would reach PMIx too, which warns about the plugin's file name. */
#define SEARCH_PATH "OMPI_MCA_opal_mca_base_component_path"
#define SHORT_SEARCH_PATH "OMPI_MCA_mca_base_component_path"

/* The user's own values win. */
static const struct {
    const char *variable, *value;
} defaults[] = {
    /* The UCX and libfabric layers do not copy through the accelerator framework. */
    {"OMPI_MCA_pml", "ob1"},
    /* ob1 lets a receiver fetch a host message straight into device memory, and these two do that
     * with memcpy. So `self` loses its flag "get". */
    {"OMPI_MCA_btl_self_flags", "send,put,inplace"},
    {"OMPI_MCA_smsc", "^xpmem"},
    /* Each fragment is a blocking copy, and at the usual 32 KiB its fixed cost dominates. */
    {"OMPI_MCA_btl_sm_max_send_size", "262144"},
};

/* Looks for the symbol's name in the file, since loading it would run its constructors. */
bool launch_library_takes_plugin(const char *library)
{
    static const char symbol[] = "opal_accelerator";
    int file = open(library, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    struct stat status;
    size_t size = fstat(file, &status) == 0 ? (size_t) status.st_size : 0;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (bytes == MAP_FAILED) {
        return false;
    }
    bool found = memmem(bytes, size, symbol, sizeof symbol) != NULL;
    munmap(bytes, size);
    return found;
}

static bool starts_with_item(const char *list, const char *item, char separator)
{
    size_t length = strlen(item);
    return list != NULL && strncmp(list, item, length) == 0 &&
           (list[length] == '\0' || list[length] == separator);
}

/* Ours goes first: Open MPI stops at a folder that does not exist. */
static bool add_to_search_path(const char *folder)
{
    const char *present = getenv(SEARCH_PATH);
    present = present != NULL ? present : getenv(SHORT_SEARCH_PATH);
    present = present != NULL ? present : "SYSTEM_DEFAULT:USER_DEFAULT";
    char *path;
    if (starts_with_item(present, folder, ':')) {
        return true;
    }
    if (asprintf(&path, "%s:%s", folder, present) < 0) {
        return false;
    }
    bool set = setenv(SEARCH_PATH, path, 1) == 0;
    free(path);
    return set;
}

bool launch_set_variables(const char *folder)
{
    for (size_t i = 0; i < sizeof defaults / sizeof *defaults; i++) {
        if (setenv(defaults[i].variable, defaults[i].value, 0) != 0) {
            return false;
        }
    }
    /* Alone, so that a plugin that cannot start stops the job, unless the user allows more. */
    bool named = starts_with_item(getenv(SELECTION), "agate", ',');
    return add_to_search_path(folder) && (named || setenv(SELECTION, "agate", 1) == 0);
}
