/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the dynamic section of an ELF object, loaded or on disk, without the loader: asking that
 * would run constructors, and would answer for the object's dependencies too. Every access is
 * checked, so a damaged file only seems to lack things. Shared by the layer and agate-run. */
#ifndef AGATE_MPI_IMAGE_H
#define AGATE_MPI_IMAGE_H

#include <link.h>
#include <stdbool.h>

struct image {
    const char *path;
    uintptr_t base;            /* the load bias, or where the file's bytes are */
    size_t file_size;          /* 0 for a loaded object */
    const ElfW(Ehdr) * header; /* of a file only */
    const ElfW(Phdr) * segments;
    size_t segment_count;
    const ElfW(Dyn) * entries;
    size_t entry_count;
    const char *names;
    size_t names_size;
    uintptr_t symbols, gnu_hash; /* as image_at() takes them */
};

struct image image_of_loaded(const struct dl_phdr_info *object);

/* Maps a file to be read; `path` must outlast the image. False unless it is a regular file that
 * holds an ELF object of this process's word size. */
bool image_open(const char *path, struct image *image);
void image_close(const struct image *image);

/* The `size` bytes at a link-time address, or NULL if no one segment holds them. */
const void *image_at(const struct image *image, uintptr_t address, size_t size);

/* The first segment of that type, or NULL. */
const ElfW(Phdr) * image_segment(const struct image *image, ElfW(Word) type);

/* The first dynamic entry with that tag, as a number, a link-time address or a string; 0 or NULL if
 * there is none. */
size_t image_number(const struct image *image, ElfW(Sxword) tag);
uintptr_t image_address(const struct image *image, ElfW(Sxword) tag);
const char *image_text(const struct image *image, ElfW(Sxword) tag);

/* From the dynamic string table; "" if the offset is outside it. */
const char *image_string(const struct image *image, size_t offset);
const ElfW(Sym) * image_symbol(const struct image *image, size_t index);

/* The symbol of that name if this very object exports it, or else NULL. */
const ElfW(Sym) * image_export(const struct image *image, const char *name);

/* Whether the object exports or imports that name. */
bool image_mentions(const struct image *image, const char *name);

/* For a loaded object: where its export is, or NULL; and whether it holds that address. */
void *image_find(const struct image *image, const char *name);
bool image_holds(const struct image *image, const void *pointer);

#endif
