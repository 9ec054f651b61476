/* SPDX-License-Identifier: BSD-3-Clause */
#include "symbols.h"

#include <string.h>

static bool any_export_is_missing(const struct image *candidate, const struct image *layer,
                                  const struct image *library)
{
    for (size_t at = 0; at < candidate->names_size; at += strlen(candidate->names + at) + 1) {
        const char *name = candidate->names + at;
        if (strncmp(name, "PMPI", strlen("PMPI")) == 0 && image_export(candidate, name) &&
            !image_export(layer, name) && image_export(library, name)) {
            return true;
        }
    }
    return false;
}

bool covers_more(const char *candidate, const char *layer, const char *library)
{
    const char *const paths[] = {candidate, layer, library};
    struct image images[3];
    size_t opened = 0;
    while (opened < 3 && image_open(paths[opened], &images[opened])) {
        opened++;
    }
    bool more = opened == 3 && any_export_is_missing(&images[0], &images[1], &images[2]);
    while (opened > 0) {
        image_close(&images[--opened]);
    }
    return more;
}

static const void *part_of(const struct image *file, size_t offset, size_t size, size_t alignment)
{
    return offset <= file->file_size && size <= file->file_size - offset && offset % alignment == 0
               ? (const void *) (file->base + offset)
               : NULL;
}

static bool table_defines(const struct image *file, const ElfW(Shdr) * table,
                          const ElfW(Shdr) * strings, const char *name)
{
    const ElfW(Sym) *symbols = part_of(file, table->sh_offset, table->sh_size, _Alignof(ElfW(Sym)));
    const char *names = part_of(file, strings->sh_offset, strings->sh_size, 1);
    size_t size = strlen(name) + 1;
    for (size_t i = 0; symbols && names && i < table->sh_size / sizeof *symbols; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF && symbols[i].st_name + size <= strings->sh_size &&
            memcmp(names + symbols[i].st_name, name, size) == 0) {
            return true;
        }
    }
    return false;
}

/* A program exports little, so its full table is read too, unless that was stripped. A profiler
 * defines MPI_Finalize, but only a library defines its twin. */
bool contains_mpi(const struct image *program)
{
    const ElfW(Ehdr) *header = program->header;
    const ElfW(Shdr) *sections =
        part_of(program, header->e_shoff, header->e_shnum * sizeof *sections, _Alignof(ElfW(Shdr)));
    for (size_t i = 0; sections && i < header->e_shnum; i++) {
        if ((sections[i].sh_type == SHT_SYMTAB || sections[i].sh_type == SHT_DYNSYM) &&
            sections[i].sh_link < header->e_shnum &&
            table_defines(program, &sections[i], &sections[sections[i].sh_link], "PMPI_Finalize")) {
            return true;
        }
    }
    return false;
}
