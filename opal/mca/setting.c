/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/setting.h"

#include "mca/param_file.h"
#include "mca/value.h"
#include "util/base.h"
#include "util/log.h"
#include "util/text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#define OVERRIDE_FILE AGATE_SYSCONFDIR "/agate-mca-params-override.conf"
#define OUR_PREFIX "AGATE_MCA_"
/* What `mpirun --mca accelerator_agate_NAME VALUE` sets. */
#define OPEN_MPI_PREFIX "OMPI_MCA_accelerator_agate_"

enum { FROM_OVERRIDE_FILE, FROM_ENVIRONMENT, FROM_OPEN_MPI, FROM_OPEN_MPI_SELECTION, FROM_FILES };

static struct setting *settings;

static struct setting **link_to(const char *name)
{
    struct setting **link = &settings;
    while (*link != NULL && strcmp((*link)->name, name) != 0) {
        link = &(*link)->next;
    }
    return link;
}

static void setting_free(struct setting *setting)
{
    free(setting->name);
    free(setting->value);
    free(setting->source);
    free(setting);
}

/* Sources are read in order of precedence. Within one file the last line wins. */
static agate_status_t setting_add(const char *name, const char *value, const char *source,
                                  int precedence)
{
    struct setting **link = link_to(name);
    struct setting *old = *link;
    if (old != NULL && old->precedence < precedence) {
        if (old->precedence == FROM_OVERRIDE_FILE && strcmp(old->value, value) != 0) {
            log_message(AGATE_LOG_ERROR, "%s from %s is ignored: it is fixed to \"%s\" by %s", name,
                        source, old->value, old->source);
        }
        return AGATE_SUCCESS;
    }
    struct setting *setting = malloc(sizeof *setting);
    if (setting == NULL) {
        return FAIL_NO_MEMORY();
    }
    *setting = (struct setting){NULL, strdup(name), strdup(value), strdup(source), precedence};
    if (setting->name == NULL || setting->value == NULL || setting->source == NULL) {
        setting_free(setting);
        return FAIL_NO_MEMORY();
    }
    const char *trimmed = text_trim(setting->value);
    memmove(setting->value, trimmed, strlen(trimmed) + 1);
    if (old != NULL) {
        setting->next = old->next;
        setting_free(old);
    }
    *link = setting;
    return AGATE_SUCCESS;
}

struct file_origin {
    const char *path;
    int precedence;
};

static agate_status_t add_from_file(void *state, const char *name, const char *value, int line)
{
    const struct file_origin *origin = state;
    if (origin->precedence != FROM_OVERRIDE_FILE && strcmp(name, PARAM_FILES_NAME) == 0) {
        return FAIL(AGATE_ERR_CONFIG, "%s chooses the files, so set it in the environment", name);
    }
    char source[PATH_MAX + 32];
    snprintf(source, sizeof source, "file (%s:%d)", origin->path, line);
    return setting_add(name, value, source, origin->precedence);
}

static agate_status_t load_file(const char *path, int precedence, bool required)
{
    /* A default file in a folder that we may not enter, such as another user's home under sudo,
     * counts as absent. */
    if (!required && access(path, F_OK) != 0) {
        return AGATE_SUCCESS;
    }
    struct file_origin origin = {path, precedence};
    return param_file_read(path, add_from_file, &origin);
}

static agate_status_t load_files(void)
{
    const struct setting *chosen = setting_find(PARAM_FILES_NAME);
    if (chosen != NULL && text_equal_any_case(chosen->value, "none")) {
        return AGATE_SUCCESS;
    }
    char *paths = strdup(chosen != NULL ? chosen->value : PARAM_FILES_DEFAULT);
    if (paths == NULL) {
        return FAIL_NO_MEMORY();
    }
    agate_status_t status = AGATE_SUCCESS;
    int precedence = FROM_FILES;
    char *rest = paths;
    for (char *item; status == AGATE_SUCCESS && (item = text_next_item(&rest, ",")) != NULL;) {
        char *path = value_expand_home(item); /* only now, since HOME may hold a comma */
        if (path == NULL) {
            status = FAIL_NO_MEMORY();
        } else if (chosen != NULL || path[0] == '/') {
            /* Without HOME, "~/" would name a folder in the working directory. */
            status = load_file(path, precedence++, chosen != NULL);
        }
        free(path);
    }
    free(paths);
    return status;
}

static agate_status_t load_environment(const char *prefix, int precedence)
{
    for (char **entry = environ; entry != NULL && *entry != NULL; entry++) {
        const char *equals = strchr(*entry, '=');
        if (equals == NULL || !text_starts_with(*entry, prefix)) {
            continue;
        }
        char name[256], source[320];
        int length = (int) (equals - *entry);
        snprintf(name, sizeof name, "%.*s", length - (int) strlen(prefix), *entry + strlen(prefix));
        snprintf(source, sizeof source, "environment (%.*s)", length, *entry);
        TRY(setting_add(name, equals + 1, source, precedence));
    }
    return AGATE_SUCCESS;
}

static bool is_shared_vendor(const char *name)
{
    return text_equal_any_case(name, "cuda") || text_equal_any_case(name, "rocm") ||
           text_equal_any_case(name, "ze");
}

/* Open MPI's own selection list counts if it names only vendors that both projects have. With '^'
 * or "null" it is there to turn Open MPI's support off, and with "agate" to load our plugin; either
 * way the program may still have device buffers, which must be recognised. */
static agate_status_t load_open_mpi_selection(void)
{
    const char *theirs = getenv("OMPI_MCA_accelerator");
    char *list = strdup(theirs != NULL ? theirs : "");
    if (list == NULL) {
        return FAIL_NO_MEMORY();
    }
    size_t names = 0, vendors = 0;
    for (char *rest = list, *name; (name = text_next_item(&rest, ",")) != NULL; names++) {
        vendors += is_shared_vendor(name);
    }
    free(list);
    return theirs == NULL || names == 0 || vendors < names
               ? AGATE_SUCCESS
               : setting_add("accelerator", theirs, "environment (OMPI_MCA_accelerator)",
                             FROM_OPEN_MPI_SELECTION);
}

agate_status_t settings_load(void)
{
    TRY(load_file(OVERRIDE_FILE, FROM_OVERRIDE_FILE, false));
    /* The environment can name code to load, so a set-user-ID program must not heed it. */
    if (getauxval(AT_SECURE) == 0) {
        TRY(load_environment(OUR_PREFIX, FROM_ENVIRONMENT));
        TRY(load_environment(OPEN_MPI_PREFIX, FROM_OPEN_MPI));
        TRY(load_open_mpi_selection());
    }
    return load_files();
}

void settings_unload(void)
{
    while (settings != NULL) {
        struct setting *setting = settings;
        settings = setting->next;
        setting_free(setting);
    }
}

const struct setting *settings_first(void)
{
    return settings;
}

const struct setting *setting_find(const char *name)
{
    return *link_to(name);
}
