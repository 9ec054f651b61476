/* SPDX-License-Identifier: BSD-3-Clause */
#include "loaded.h"

#include "abi.h"

#include <string.h>

struct search {
    loaded_test_t test;
    const void *argument;
    struct image *found;
};

static int try_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void) size;
    const struct search *search = argument;
    *search->found = image_of_loaded(object);
    return search->test(search->found, search->argument);
}

bool loaded_find(loaded_test_t test, const void *argument, struct image *found)
{
    return dl_iterate_phdr(try_object, &(struct search){test, argument, found}) != 0;
}

bool loaded_find_holder(const void *pointer, struct image *found)
{
    return loaded_find(image_holds, pointer, found);
}

struct next_export {
    const struct image *after;
    const char *name;
    bool *has_passed;
};

static bool is_next_export(const struct image *object, const void *argument)
{
    const struct next_export *wanted = argument;
    bool is_it = *wanted->has_passed && image_export(object, wanted->name);
    *wanted->has_passed |= object->entries == wanted->after->entries;
    return is_it;
}

bool loaded_find_next_export(const struct image *object, const char *name, struct image *found)
{
    return loaded_find(is_next_export, &(struct next_export){object, name, &(bool){false}}, found);
}

/* One without a soname is needed by the name of its file. */
static bool is_needed_as(const struct image *object, const void *name)
{
    const char *soname = image_text(object, DT_SONAME);
    return strcmp(soname ? soname : basename(object->path), basename(name)) == 0;
}

bool loaded_find_needed_export(const struct image *object, const char *name, struct image *found)
{
    for (const ElfW(Dyn) *entry = object->entries; entry < object->entries + object->entry_count;
         entry++) {
        if (entry->d_tag == DT_NEEDED &&
            loaded_find(is_needed_as, image_string(object, entry->d_un.d_val), found) &&
            image_export(found, name)) {
            return true;
        }
    }
    return false;
}

static bool is_library(const struct image *object, const void *unused)
{
    (void) unused;
    return abi_of_library(object) != ABI_UNKNOWN;
}

bool loaded_find_library(struct image *found)
{
    return loaded_find(is_library, NULL, found);
}

bool loaded_is_self(const struct image *object)
{
    return image_holds(object, (const void *) loaded_is_self);
}

bool loaded_is_a_layer(const struct image *object)
{
    static const char prefix[] = "libagate-mpi-";
    const char *soname = image_text(object, DT_SONAME);
    return soname && strncmp(soname, prefix, sizeof prefix - 1) == 0;
}

static bool is_self_or_holds(const struct image *object, const void *pointer)
{
    return loaded_is_self(object) || image_holds(object, pointer);
}

bool loaded_before_self(const void *pointer)
{
    struct image first;
    return loaded_find(is_self_or_holds, pointer, &first) && !loaded_is_self(&first);
}
