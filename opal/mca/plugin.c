/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/plugin.h"

#include "mca/elf_check.h"
#include "mca/setting.h"
#include "util/base.h"
#include "util/log.h"
#include "util/text.h"

#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <ltdl.h>
#include <stdio.h>
#include <stdlib.h>

#define FILE_PREFIX "agate_accelerator_"
#define FILE_SUFFIX ".so"
#define PATH_PARAM "mca_base_component_path"

static const agate_param_spec_t specs[] = {
    {.name = PARAM_FILES_NAME,
     .type = AGATE_PARAM_STRING,
     .default_text = PARAM_FILES_DEFAULT,
     .help = "Parameter files, separated by commas; the leftmost wins. \"none\" reads no file."},
    {.name = PATH_PARAM,
     .type = AGATE_PARAM_STRING,
     .default_text = "",
     .help = "Absolute folders, separated by colons, that are searched for components before the "
             "install folder."},
};

const struct param_table mca_params = PARAM_TABLE(specs);

static char install_folder[PATH_MAX] = AGATE_COMPONENTDIR;

/* Beside this library, so that an installation can be moved. Found as the library is loaded: the
 * loader's name for it may be relative to a working directory that later changes. */
__attribute__((constructor)) static void find_install_folder(void)
{
    Dl_info self;
    char path[PATH_MAX];
    if (dladdr(specs, &self) != 0 && realpath(self.dli_fname, path) != NULL) {
        int length = (int) (strrchr(path, '/') - path);
        snprintf(install_folder, sizeof install_folder, "%.*s/agate", length, path);
    }
}

const char *plugin_install_folder(void)
{
    return install_folder;
}

static agate_status_t add_file(struct plugin **plugins, const char *folder, const char *file)
{
    if (!text_starts_with(file, FILE_PREFIX)) {
        return AGATE_SUCCESS;
    }
    const char *stem = file + strlen(FILE_PREFIX);
    size_t length = strcspn(stem, ".");
    if (length == 0 || length >= COMPONENT_NAME_SIZE || strcmp(stem + length, FILE_SUFFIX) != 0) {
        return AGATE_SUCCESS;
    }
    size_t path_size = strlen(folder) + strlen(file) + 2;
    struct plugin *plugin = calloc(1, sizeof *plugin + path_size);
    if (plugin == NULL) {
        return FAIL_NO_MEMORY();
    }
    component_name_copy(plugin->name, stem, length);
    snprintf(plugin->path, path_size, "%s/%s", folder, file);

    while (*plugins != NULL && strcmp((*plugins)->name, plugin->name) < 0) {
        plugins = &(*plugins)->next;
    }
    if (*plugins != NULL && strcmp((*plugins)->name, plugin->name) == 0) {
        log_message(AGATE_LOG_COMPONENT, "%s is hidden by %s", plugin->path, (*plugins)->path);
        free(plugin);
    } else {
        plugin->next = *plugins;
        *plugins = plugin;
    }
    return AGATE_SUCCESS;
}

static agate_status_t scan_folder(struct plugin **plugins, const char *folder)
{
    DIR *listing = opendir(folder);
    if (listing == NULL) {
        error_set_errno("cannot search %s for components", folder);
        if (errno_is_shortage()) {
            return AGATE_ERR_SYSTEM;
        }
        log_message(AGATE_LOG_ERROR, "%s", agate_error_detail());
        return AGATE_SUCCESS;
    }
    agate_status_t status = AGATE_SUCCESS;
    for (struct dirent *entry; status == AGATE_SUCCESS && (entry = readdir(listing)) != NULL;) {
        status = add_file(plugins, folder, entry->d_name);
    }
    closedir(listing);
    return status;
}

static agate_status_t scan_path(struct plugin **plugins, char *path)
{
    for (char *folder; (folder = text_next_item(&path, ":")) != NULL;) {
        if (folder[0] != '/') {
            error_set(AGATE_ERR_CONFIG, 0,
                      "\"%s\" is not an absolute path; components are never loaded from the "
                      "working directory",
                      folder);
            return param_blame(AGATE_ERR_CONFIG, PATH_PARAM);
        }
        TRY(scan_folder(plugins, folder));
    }
    return scan_folder(plugins, install_folder);
}

agate_status_t plugins_find(struct plugin **plugins)
{
    char *path = strdup(param_text(PATH_PARAM));
    if (path == NULL) {
        return FAIL_NO_MEMORY();
    }
    agate_status_t status = scan_path(plugins, path);
    free(path);
    return status;
}

void plugins_free(struct plugin *plugins)
{
    while (plugins != NULL) {
        struct plugin *plugin = plugins;
        plugins = plugin->next;
        free(plugin);
    }
}

/* libltdl reports every failure as "file not found", and binds lazily, so that a missing symbol
 * would end the process at its first use. So the system's loader is asked first. */
static agate_status_t try_binding(const char *path, void **handle)
{
    *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    return *handle != NULL ? AGATE_SUCCESS : FAIL(AGATE_ERR_CONFIG, "%s", dlerror());
}

/* libltdl is never shut down and nothing is unloaded: a component's threads, thread-local state
 * and vendor library may all outlast agate_finalize. */
static agate_status_t open_file(const char *path, lt_dlhandle *handle)
{
    static bool ltdl_started;
    lt_dladvise advice;
    if ((!ltdl_started && lt_dlinit() != 0) || lt_dladvise_init(&advice) != 0) {
        return FAIL(AGATE_ERR_SYSTEM, "libltdl cannot start: %s", lt_dlerror());
    }
    ltdl_started = true;
    lt_dladvise_local(&advice);
    lt_dladvise_resident(&advice);
    *handle = lt_dlopenadvise(path, advice);
    lt_dladvise_destroy(&advice);
    return *handle != NULL ? AGATE_SUCCESS : FAIL(AGATE_ERR_CONFIG, "%s", lt_dlerror());
}

static agate_status_t check_descriptor(const agate_component_t *found, const char *name)
{
    if (found->abi != AGATE_COMPONENT_ABI) {
        return FAIL(AGATE_ERR_CONFIG,
                    "it was built for component ABI %u, and this libagate has ABI %d; rebuild it",
                    found->abi, AGATE_COMPONENT_ABI);
    }
    if (found->struct_size <= offsetof(agate_component_t, ops) ||
        found->param_spec_size <= offsetof(agate_param_spec_t, choices) ||
        found->ops_size % sizeof(void (*)(void)) != 0) {
        return FAIL(AGATE_ERR_CONFIG, "its descriptor does not begin with AGATE_COMPONENT_HEADER");
    }
    if (found->name == NULL || !text_equal_any_case(found->name, name)) {
        return FAIL(AGATE_ERR_CONFIG, "its descriptor calls it \"%s\", and its file \"%s\"",
                    found->name != NULL ? found->name : "", name);
    }
    return AGATE_SUCCESS;
}

agate_status_t plugin_load(const struct plugin *plugin, agate_component_t *descriptor,
                           agate_component_ops_t *ops)
{
    lt_dlhandle handle;
    void *bound;
    TRY(elf_check(plugin->path));
    TRY(try_binding(plugin->path, &bound));
    agate_status_t status = open_file(plugin->path, &handle);
    dlclose(bound);
    TRY(status);

    char symbol[COMPONENT_NAME_SIZE + 32];
    const char *file = strrchr(plugin->path, '/') + 1;
    snprintf(symbol, sizeof symbol, "%.*s_component", (int) strcspn(file, "."), file);
    const agate_component_t *found = lt_dlsym(handle, symbol);
    if (found == NULL) {
        return FAIL(AGATE_ERR_CONFIG, "it does not export %s; was the file renamed?", symbol);
    }
    TRY(check_descriptor(found, plugin->name));

    *descriptor = (agate_component_t){0};
    *ops = (agate_component_ops_t){0};
    memcpy(descriptor, found, min_size(found->struct_size, sizeof *descriptor));
    if (found->ops != NULL) {
        memcpy(ops, found->ops, min_size(found->ops_size, sizeof *ops));
    }
    return AGATE_SUCCESS;
}

agate_status_t plugin_declare_params(const agate_component_t *descriptor)
{
    for (size_t i = 0; i < descriptor->param_count; i++) {
        agate_param_spec_t spec = {0};
        memcpy(&spec, address_at(descriptor->params, i * descriptor->param_spec_size),
               min_size(descriptor->param_spec_size, sizeof spec));
        if (spec.name == NULL || spec.default_text == NULL || spec.help == NULL ||
            (spec.type == AGATE_PARAM_CHOICE && spec.choices == NULL)) {
            return FAIL(AGATE_ERR_CONFIG, "row %zu of component %s's parameter table is incomplete",
                        i, descriptor->name);
        }
        TRY(param_declare(&spec));
    }
    return AGATE_SUCCESS;
}
