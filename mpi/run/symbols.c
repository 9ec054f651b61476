/* SPDX-License-Identifier: BSD-3-Clause */
#include "symbols.h"

#include <elf.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct exports {
    ElfW(Sym) * symbols;
    size_t count;
    char *names;
    size_t names_size;
};

/* Followed by a zero byte. */
static void *read_part(FILE *file, size_t offset, size_t size)
{
    enum { LARGEST_TABLE = 1 << 28 };
    void *part = size <= LARGEST_TABLE ? calloc(size + 1, 1) : NULL;
    if (part && (fseek(file, (long) offset, SEEK_SET) != 0 || fread(part, size, 1, file) != 1)) {
        free(part);
        return NULL;
    }
    return part;
}

static struct exports read_exports(const char *path)
{
    struct exports exports = {0};
    FILE *file = fopen(path, "rbe");
    if (!file) {
        return exports;
    }
    ElfW(Ehdr) header;
    ElfW(Shdr) *sections = NULL;
    if (fread(&header, sizeof header, 1, file) == 1 && header.e_shentsize == sizeof *sections) {
        sections = read_part(file, header.e_shoff, header.e_shnum * sizeof *sections);
    }
    for (size_t i = 0; sections && i < header.e_shnum; i++) {
        if (sections[i].sh_type == SHT_DYNSYM && sections[i].sh_link < header.e_shnum) {
            const ElfW(Shdr) *names = &sections[sections[i].sh_link];
            exports.symbols = read_part(file, sections[i].sh_offset, sections[i].sh_size);
            exports.names = read_part(file, names->sh_offset, names->sh_size);
            exports.names_size = names->sh_size;
            exports.count =
                exports.symbols && exports.names ? sections[i].sh_size / sizeof(ElfW(Sym)) : 0;
            break;
        }
    }
    free(sections);
    fclose(file);
    return exports;
}

/* "" for a symbol that is only referred to. */
static const char *name_at(const struct exports *exports, size_t i)
{
    const ElfW(Sym) *symbol = &exports->symbols[i];
    return symbol->st_shndx != SHN_UNDEF && symbol->st_name < exports->names_size
               ? exports->names + symbol->st_name
               : "";
}

static bool has(const struct exports *exports, const char *name)
{
    for (size_t i = 0; i < exports->count; i++) {
        if (strcmp(name_at(exports, i), name) == 0) {
            return true;
        }
    }
    return false;
}

bool covers_more(const char *candidate, const char *layer, const char *library)
{
    struct exports files[] = {read_exports(candidate), read_exports(layer), read_exports(library)};
    bool more = false;
    for (size_t i = 0; i < files[0].count && !more; i++) {
        const char *name = name_at(&files[0], i);
        more = strncmp(name, "PMPI", 4) == 0 && !has(&files[1], name) && has(&files[2], name);
    }
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        free(files[i].symbols);
        free(files[i].names);
    }
    return more;
}
