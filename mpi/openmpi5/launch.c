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
#define SINGLE_COPY "OMPI_MCA_smsc"

/* mpirun passes a site's parameter file on as variables, so a value that is there already need not
 * be the user's wish. What the plugin needs to be correct therefore replaces it. */
static const struct {
    const char *variable, *value;
    bool replaces;
} settings[] = {
    /* The UCX and libfabric layers do not copy through the accelerator framework. */
    {"OMPI_MCA_pml", "ob1", true},
    /* With the flag "get", a rank's host message to itself is written to the device by memcpy. */
    {"OMPI_MCA_btl_self_flags", "send,put,inplace", true},
    /* Each fragment is a blocking copy, and at the usual 32 KiB its fixed cost dominates. */
    {"OMPI_MCA_btl_sm_max_send_size", "262144", false},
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

/* XPMEM fetches another rank's host message with memcpy too. The rest of the list is kept. */
static bool leave_out_xpmem(void)
{
    const char *present = getenv(SINGLE_COPY);
    present = present != NULL ? present : "";
    char *list = malloc(strlen(present) + sizeof "^,xpmem");
    if (list == NULL) {
        return false;
    }
    bool excludes = present[0] == '^';
    char *end = stpcpy(list, excludes ? "^xpmem" : "");
    for (const char *item = present; *(item += strspn(item, "^,")) != '\0';) {
        int length = (int) strcspn(item, ",");
        if (!starts_with_item(item, "xpmem", ',')) {
            end += sprintf(end, "%s%.*s", end == list ? "" : ",", length, item);
        }
        item += length;
    }
    bool set = setenv(SINGLE_COPY, end == list ? "^xpmem" : list, 1) == 0;
    free(list);
    return set;
}

/* Alone, so that a plugin that cannot start stops the job, unless the user allows `null`. Beside
 * any other component that starts, Open MPI would drop ours without a word. */
static bool select_plugin(void)
{
    const char *present = getenv(SELECTION);
    return (present != NULL && strcmp(present, "agate,null") == 0) ||
           setenv(SELECTION, "agate", 1) == 0;
}

bool launch_set_variables(const char *folder)
{
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        if (setenv(settings[i].variable, settings[i].value, settings[i].replaces) != 0) {
            return false;
        }
    }
    return leave_out_xpmem() && add_to_search_path(folder) && select_plugin();
}
