/* SPDX-License-Identifier: BSD-3-Clause */
#include "python.h"

#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* The virtual environment, the user's base and the installation; "" for one that is not in use. */
enum { PREFIX_COUNT = 3 };

struct python {
    struct dependency *interpreter;
    char prefixes[PREFIX_COUNT][PATH_MAX];
    char version[16]; /* "3.11", or a pattern for any */
};

/* Leaves "" if the result is too long. */
__attribute__((format(printf, 2, 3))) static void make_path(char path[PATH_MAX], const char *format,
                                                            ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(path, PATH_MAX, format, arguments) >= PATH_MAX) {
        path[0] = '\0';
    }
    va_end(arguments);
}

static void prefix_of(const char *program, char prefix[PATH_MAX])
{
    const char *slash = strrchr(program, '/');
    make_path(prefix, "%.*s/..", slash ? (int) (slash - program) : 1, slash ? program : ".");
}

static bool read_line(FILE *file, char line[PATH_MAX])
{
    if (!fgets(line, PATH_MAX, file)) {
        return false;
    }
    line[strcspn(line, "\r\n")] = '\0';
    return true;
}

/* From pyvenv.cfg, whose lines are `key = value`. */
static bool read_setting(const char *prefix, const char *key, char value[PATH_MAX])
{
    char line[PATH_MAX];
    make_path(line, "%s/pyvenv.cfg", prefix);
    FILE *file = fopen(line, "re");
    bool found = false;
    while (file && !found && read_line(file, line)) {
        size_t length = strcspn(line, " =");
        found = length == strlen(key) && strncmp(line, key, length) == 0;
        make_path(value, "%s", line + length + strspn(line + length, " ="));
    }
    if (file) {
        fclose(file);
    }
    return found;
}

static void describe(const char *path, struct python *python)
{
    char *environment = python->prefixes[0], *user = python->prefixes[1],
         *installation = python->prefixes[2];
    const char *real = python->interpreter->path, *version = basename(real) + strlen("python");
    bool has_version = strncmp(basename(real), "python3.", strlen("python3.")) == 0;
    snprintf(python->version, sizeof python->version, "%s", has_version ? version : "3.*");

    char value[PATH_MAX];
    prefix_of(path, environment);
    if (read_setting(environment, "home", value)) {
        make_path(installation, "%s/..", value);
        if (!read_setting(environment, "include-system-site-packages", value) ||
            strcasecmp(value, "true") != 0) {
            installation[0] = '\0';
            return;
        }
    } else {
        environment[0] = '\0';
        prefix_of(real, installation);
    }
    const char *home = getenv("PYTHONHOME"), *base = getenv("PYTHONUSERBASE");
    if (home && home[0]) {
        make_path(installation, "%.*s", (int) strcspn(home, ":"), home);
    }
    if (!getenv("PYTHONNOUSERSITE") && (base || getenv("HOME"))) {
        make_path(user, base ? "%s" : "%s/.local", base ? base : getenv("HOME"));
    }
}

/* `where` is a folder, or "" for the loader's own search. */
static bool add_library_in(const struct python *python, const char *where)
{
    static const char *const names[] = {"libmpi.so", "libmpi.so.12", "libmpi.so.40"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        char path[PATH_MAX];
        make_path(path, "%s%s%s", where, where[0] ? "/" : "", names[i]);
        if (dependencies_add(python->interpreter, path)) {
            return true;
        }
    }
    return false;
}

/* A wheel has a module for each ABI, and takes the one for the first library that it can open. */
static void add_library_of_wheel(const struct python *python)
{
    char path[PATH_MAX];
    const char *chosen = getenv("MPI4PY_LIBMPI");
    for (const char *item = chosen; item;) {
        size_t length = strcspn(item, ":");
        make_path(path, "%.*s", (int) length, item);
        if (add_library_in(python, path) || dependencies_add(python->interpreter, path)) {
            return;
        }
        item = item[length] != '\0' ? item + length + 1 : NULL;
    }
    for (size_t i = 0; !chosen && i < PREFIX_COUNT; i++) {
        make_path(path, "%s/lib", python->prefixes[i]);
        if (python->prefixes[i][0] && add_library_in(python, path)) {
            return;
        }
    }
    if (!chosen) {
        add_library_in(python, "");
    }
}

/* Matches `pattern` in a folder whose own name is taken literally. */
static size_t list(const char *folder, const char *pattern, glob_t *matches)
{
    char path[2 * PATH_MAX + NAME_MAX], *end = path;
    for (const char *c = folder; *c != '\0'; *end++ = *c++) {
        if (strchr("\\*?[{", *c)) {
            *end++ = '\\';
        }
    }
    snprintf(end, NAME_MAX, "/%s", pattern);
    *matches = (glob_t){0};
    return glob(path, GLOB_BRACE, NULL, matches) == 0 ? matches->gl_pathc : 0;
}

static bool add_module(const struct python *python, const char *folder, const char *pattern)
{
    glob_t modules;
    bool found = list(folder, pattern, &modules) > 0;
    if (found) {
        dependencies_add(python->interpreter, modules.gl_pathv[0]);
    }
    globfree(&modules);
    return found;
}

/* Returns whether mpi4py is in this folder of the module search path. */
static bool try_folder(const struct python *python, const char *folder)
{
    char path[PATH_MAX];
    make_path(path, "%s/mpi4py/_mpiabi.py", folder);
    if (add_module(python, folder, "mpi4py/MPI.{cpython-*.,abi3.,}so")) {
        return true;
    }
    if (access(path, F_OK) != 0) {
        return false;
    }
    const char *abi = getenv("MPI4PY_MPIABI");
    if (abi) {
        make_path(path, "mpi4py/MPI.%s.*so", strcmp(abi, "impi") == 0 ? "mpich" : abi);
        add_module(python, folder, path);
    } else {
        add_library_of_wheel(python);
    }
    return true;
}

/* Each line of a .pth file may name one more folder. */
static bool try_path_file(const struct python *python, const char *site, const char *path)
{
    char line[PATH_MAX], folder[PATH_MAX];
    FILE *file = fopen(path, "re");
    bool found = false;
    while (file && !found && read_line(file, line)) {
        make_path(folder, "%s/%s", line[0] == '/' ? "" : site, line);
        found = try_folder(python, folder);
    }
    if (file) {
        fclose(file);
    }
    return found;
}

static bool try_site(const struct python *python, const char *site)
{
    bool found = try_folder(python, site);
    glob_t files;
    for (size_t i = 0, count = list(site, "*.pth", &files); i < count && !found; i++) {
        found = try_path_file(python, site, files.gl_pathv[i]);
    }
    globfree(&files);
    return found;
}

/* Debian's folders and Red Hat's, as well as Python's own. */
static bool try_prefix(const struct python *python, const char *prefix)
{
    char pattern[NAME_MAX];
    snprintf(pattern, sizeof pattern, "{local/,}{lib64,lib}/python{%s,3}/{site,dist}-packages",
             python->version);
    glob_t sites;
    bool found = false;
    for (size_t i = 0, count = list(prefix, pattern, &sites); i < count && !found; i++) {
        found = try_site(python, sites.gl_pathv[i]);
    }
    globfree(&sites);
    return found;
}

void python_add_mpi4py(const char *path, struct dependency *interpreter)
{
    struct python python = {.interpreter = interpreter};
    describe(path, &python);
    for (const char *item = getenv("PYTHONPATH"); item;) {
        char folder[PATH_MAX];
        size_t length = strcspn(item, ":");
        make_path(folder, "%.*s", length ? (int) length : 1, length ? item : ".");
        if (try_folder(&python, folder)) {
            return;
        }
        item = item[length] != '\0' ? item + length + 1 : NULL;
    }
    for (size_t i = 0; i < PREFIX_COUNT; i++) {
        if (python.prefixes[i][0] && try_prefix(&python, python.prefixes[i])) {
            return;
        }
    }
}
