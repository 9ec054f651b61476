/* SPDX-License-Identifier: BSD-3-Clause */
#include "dependencies.h"

#include "loader_cache.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

struct request {
    struct dependency *program;
    const struct dependency *by;
    const char *name;
};

static struct dependency *open_object(const char *path, const char *name)
{
    struct image image;
    if (!image_open(path, &image)) {
        return NULL;
    }
    size_t path_size = strlen(path) + 1, name_size = strlen(name) + 1;
    struct dependency *object = calloc(1, sizeof *object + path_size + name_size);
    if (!object) {
        image_close(&image);
        return NULL;
    }
    object->image = image;
    object->image.path = memcpy(object->path, path, path_size);
    object->requested_as = memcpy(object->path + path_size, name, name_size);
    return object;
}

static int machine_of(const struct dependency *object)
{
    return object->image.header->e_machine;
}

/* The loader passes over a library for another machine. */
static bool try_file(const struct request *request, const char *path)
{
    struct dependency *object = open_object(path, request->name), **end = &request->program->next;
    if (!object || machine_of(object) != machine_of(request->program)) {
        dependencies_free(object);
        return false;
    }
    while (*end) {
        end = &(*end)->next;
    }
    object->needed_by = request->by;
    *end = object;
    return true;
}

/* The length of $NAME or ${NAME} at the start of `text`, or 0. */
static size_t token_length(const char *text, const char *name)
{
    size_t length = strlen(name), is_braced = text[0] == '$' && text[1] == '{';
    return text[0] == '$' && strncmp(text + 1 + is_braced, name, length) == 0 &&
                   (!is_braced || text[2 + length] == '}')
               ? 1 + length + 2 * is_braced
               : 0;
}

/* Expands the `length` characters at `text` for `owner`. $LIB is left, and so leads nowhere: only
 * the loader knows its value. */
static bool expand(const char *text, size_t length, const struct dependency *owner,
                   char path[PATH_MAX])
{
    const char *slash = strrchr(owner->path, '/'), *platform = (char *) getauxval(AT_PLATFORM);
    size_t used = 0;
    for (size_t at = 0, skip; at < length; at += skip) {
        const char *part = text + at;
        size_t size = 1;
        if ((skip = token_length(part, "ORIGIN")) > 0) {
            part = slash ? owner->path : ".";
            size = slash ? (size_t) (slash - owner->path) : 1;
        } else if (platform && (skip = token_length(part, "PLATFORM")) > 0) {
            part = platform;
            size = strlen(platform);
        } else {
            skip = 1;
        }
        if (size >= PATH_MAX - used) {
            return false;
        }
        memcpy(path + used, part, size);
        used += size;
    }
    path[used] = '\0';
    return true;
}

static bool try_folder(const struct request *request, const char *folder)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder[0] ? folder : ".", request->name) <
               (int) sizeof path &&
           try_file(request, path);
}

static bool try_folders(const struct request *request, const char *list, const char *separators,
                        const struct dependency *owner)
{
    for (const char *item = list && list[0] ? list : NULL; item;) {
        char folder[PATH_MAX];
        size_t length = strcspn(item, separators);
        if (expand(item, length, owner, folder) && try_folder(request, folder)) {
            return true;
        }
        item = item[length] != '\0' ? item + length + 1 : NULL;
    }
    return false;
}

/* An RPATH also serves the libraries that its owner brings in, unless they have a RUNPATH. */
static bool try_rpaths(const struct request *request)
{
    if (image_text(&request->by->image, DT_RUNPATH)) {
        return false;
    }
    for (const struct dependency *owner = request->by; owner; owner = owner->needed_by) {
        if (!image_text(&owner->image, DT_RUNPATH) &&
            try_folders(request, image_text(&owner->image, DT_RPATH), ":", owner)) {
            return true;
        }
    }
    return false;
}

static bool try_cache(const struct request *request)
{
    size_t position = 0;
    for (const char *path; (path = loader_cache_next(request->name, &position));) {
        if (try_file(request, path)) {
            return true;
        }
    }
    return false;
}

/* They differ between distributions, but this process's own loader can list them. */
static bool try_default_folders(const struct request *request)
{
    Dl_serinfo size, *folders = NULL;
    void *libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
    bool found = false;
    if (libc && dlinfo(libc, RTLD_DI_SERINFOSIZE, &size) == 0 &&
        (folders = malloc(size.dls_size))) {
        *folders = size;
        unsigned count = dlinfo(libc, RTLD_DI_SERINFO, folders) == 0 ? folders->dls_cnt : 0;
        const Dl_serpath *each = folders->dls_serpath;
        for (unsigned i = 0; i < count && !found; i++) {
            found = try_folder(request, each[i].dls_name);
        }
    }
    free(folders);
    return found;
}

static bool is_loaded(const struct request *request)
{
    for (const struct dependency *object = request->program; object; object = object->next) {
        const char *soname = image_text(&object->image, DT_SONAME);
        if (strcmp(object->requested_as, request->name) == 0 ||
            (soname && strcmp(soname, request->name) == 0)) {
            return true;
        }
    }
    return false;
}

static bool load(const struct request *request)
{
    char path[PATH_MAX];
    if (is_loaded(request)) {
        return true;
    }
    if (strchr(request->name, '/')) {
        return expand(request->name, strlen(request->name), request->by, path) &&
               try_file(request, path);
    }
    return try_rpaths(request) ||
           try_folders(request, getenv("LD_LIBRARY_PATH"), ":;", request->program) ||
           try_folders(request, image_text(&request->by->image, DT_RUNPATH), ":", request->by) ||
           try_cache(request) || try_default_folders(request);
}

/* Breadth first, since the list grows as it is walked. */
static void load_needs(struct dependency *program, const struct dependency *first)
{
    for (const struct dependency *object = first; object; object = object->next) {
        for (size_t i = 0; i < object->image.entry_count; i++) {
            const ElfW(Dyn) *entry = &object->image.entries[i];
            if (entry->d_tag == DT_NEEDED) {
                const char *name = image_string(&object->image, entry->d_un.d_val);
                load(&(struct request){program, object, name});
            }
        }
    }
}

struct dependency *dependencies_of(const char *program)
{
    /* The program's $ORIGIN is that of its file, not of a link to it. */
    char path[PATH_MAX];
    struct dependency *first = realpath(program, path) ? open_object(path, path) : NULL;
    const char *preloads = first ? getenv("LD_PRELOAD") : NULL;
    for (size_t length; preloads && *(preloads += strspn(preloads, ": ")); preloads += length) {
        length = strcspn(preloads, ": ");
        snprintf(path, sizeof path, "%.*s", (int) length, preloads);
        load(&(struct request){first, first, path});
    }
    load_needs(first, first);
    return first;
}

bool dependencies_add(struct dependency *program, const char *name)
{
    const struct dependency *last = program;
    while (last->next) {
        last = last->next;
    }
    bool found = load(&(struct request){program, program, name});
    load_needs(program, last->next);
    return found;
}

void dependencies_free(struct dependency *program)
{
    while (program) {
        struct dependency *object = program;
        program = object->next;
        image_close(&object->image);
        free(object);
    }
}
