/* SPDX-License-Identifier: BSD-3-Clause */
#include "image.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fits(size_t offset, size_t size, size_t room)
{
    return offset <= room && size <= room - offset;
}

const void *image_at(const struct image *image, uintptr_t address, size_t size)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const ElfW(Phdr) *segment = &image->segments[i];
        size_t offset = address - segment->p_vaddr;
        if (segment->p_type != PT_LOAD) {
            continue;
        }
        if (image->file_size == 0 && fits(offset, size, segment->p_memsz)) {
            return (const void *) (image->base + address);
        }
        if (image->file_size != 0 && fits(offset, size, segment->p_filesz) &&
            fits(segment->p_offset, segment->p_filesz, image->file_size)) {
            return (const void *) (image->base + segment->p_offset + offset);
        }
    }
    return NULL;
}

static const void *aligned_at(const struct image *image, uintptr_t address, size_t size,
                              size_t alignment)
{
    const void *bytes = image_at(image, address, size);
    return (uintptr_t) bytes % alignment == 0 ? bytes : NULL;
}

const ElfW(Phdr) * image_segment(const struct image *image, ElfW(Word) type)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        if (image->segments[i].p_type == type) {
            return &image->segments[i];
        }
    }
    return NULL;
}

static const ElfW(Dyn) * entry_of(const struct image *image, ElfW(Sxword) tag)
{
    for (size_t i = 0; i < image->entry_count; i++) {
        if (image->entries[i].d_tag == tag) {
            return &image->entries[i];
        }
    }
    return NULL;
}

size_t image_number(const struct image *image, ElfW(Sxword) tag)
{
    const ElfW(Dyn) *entry = entry_of(image, tag);
    return entry ? entry->d_un.d_val : 0;
}

/* The loader adds the bias to these entries, unless the section is read-only. */
uintptr_t image_address(const struct image *image, ElfW(Sxword) tag)
{
    uintptr_t address = image_number(image, tag);
    return image->file_size == 0 && image_holds(image, (const void *) address)
               ? address - image->base
               : address;
}

const char *image_text(const struct image *image, ElfW(Sxword) tag)
{
    const ElfW(Dyn) *entry = entry_of(image, tag);
    return entry ? image_string(image, entry->d_un.d_val) : NULL;
}

const char *image_string(const struct image *image, size_t offset)
{
    return offset < image->names_size ? image->names + offset : "";
}

static void read_dynamic_section(struct image *image)
{
    const ElfW(Phdr) *section = image_segment(image, PT_DYNAMIC);
    image->entries =
        section ? aligned_at(image, section->p_vaddr, section->p_filesz, _Alignof(ElfW(Dyn)))
                : NULL;
    while (image->entries && image->entry_count < section->p_filesz / sizeof(ElfW(Dyn)) &&
           image->entries[image->entry_count].d_tag != DT_NULL) {
        image->entry_count++;
    }
    size_t size = image_number(image, DT_STRSZ);
    image->names = image_at(image, image_address(image, DT_STRTAB), size);
    image->names_size = image->names && size > 0 && image->names[size - 1] == '\0' ? size : 0;
    image->symbols = image_address(image, DT_SYMTAB);
    image->gnu_hash = image_address(image, DT_GNU_HASH);
}

struct image image_of_loaded(const struct dl_phdr_info *object)
{
    struct image image = {.path = object->dlpi_name,
                          .base = object->dlpi_addr,
                          .segments = object->dlpi_phdr,
                          .segment_count = object->dlpi_phnum};
    read_dynamic_section(&image);
    return image;
}

bool image_open(const char *path, struct image *image)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        (size_t) status.st_size < sizeof(ElfW(Ehdr))) {
        return false;
    }
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    const ElfW(Ehdr) *header = mmap(NULL, (size_t) status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (header == MAP_FAILED) {
        return false;
    }
    *image = (struct image){
        .path = path, .base = (uintptr_t) header, .file_size = (size_t) status.st_size};
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_phentsize != sizeof(ElfW(Phdr)) || header->e_phoff % _Alignof(ElfW(Phdr)) != 0 ||
        !fits(header->e_phoff, header->e_phnum * sizeof(ElfW(Phdr)), image->file_size)) {
        image_close(image);
        return false;
    }
    image->header = header;
    image->segments = (const void *) (image->base + header->e_phoff);
    image->segment_count = header->e_phnum;
    read_dynamic_section(image);
    return true;
}

void image_close(const struct image *image)
{
    munmap((void *) image->base, image->file_size);
}

const ElfW(Sym) * image_symbol(const struct image *image, size_t index)
{
    return aligned_at(image, image->symbols + index * sizeof(ElfW(Sym)), sizeof(ElfW(Sym)),
                      _Alignof(ElfW(Sym)));
}

static const ElfW(Sym) * export_at(const struct image *image, size_t index, const char *name)
{
    const ElfW(Sym) *symbol = image_symbol(image, index);
    return symbol && symbol->st_shndx != SHN_UNDEF &&
                   strcmp(image_string(image, symbol->st_name), name) == 0
               ? symbol
               : NULL;
}

/* Outside the image, the word is `otherwise`. */
static uint32_t word_at(const struct image *image, uintptr_t table, size_t index,
                        uint32_t otherwise)
{
    const uint32_t *word =
        aligned_at(image, table + index * sizeof *word, sizeof *word, _Alignof(uint32_t));
    return word ? *word : otherwise;
}

/* The table is a header, a Bloom filter, the first symbol of each bucket, and a word for each
 * symbol whose lowest bit ends its bucket. */
static const ElfW(Sym) * export_by_gnu_hash(const struct image *image, const char *name)
{
    enum { BUCKET_COUNT, FIRST_SYMBOL, FILTER_SIZE, FILTER_SHIFT, HEADER_SIZE };
    uint32_t hash = 5381;
    for (const char *c = name; *c != '\0'; c++) {
        hash = hash * 33 + (unsigned char) *c;
    }
    uintptr_t table = image->gnu_hash;
    size_t bucket_count = word_at(image, table, BUCKET_COUNT, 0);
    size_t buckets = HEADER_SIZE + word_at(image, table, FILTER_SIZE, 0) *
                                       (sizeof(ElfW(Addr)) / sizeof(uint32_t));
    size_t chains = buckets + bucket_count - word_at(image, table, FIRST_SYMBOL, 0);
    size_t index = bucket_count > 0 ? word_at(image, table, buckets + hash % bucket_count, 0) : 0;
    for (bool is_last = index == STN_UNDEF; !is_last; index++) {
        const ElfW(Sym) *symbol = export_at(image, index, name);
        if (symbol) {
            return symbol;
        }
        is_last = word_at(image, table, chains + index, 1) & 1;
    }
    return NULL;
}

const ElfW(Sym) * image_export(const struct image *image, const char *name)
{
    if (image->gnu_hash != 0) {
        return export_by_gnu_hash(image, name);
    }
    /* The older kind of table has the number of symbols as its second word. */
    uintptr_t table = image_address(image, DT_HASH);
    size_t count = table != 0 ? word_at(image, table, 1, 0) : 0;
    const ElfW(Sym) *symbol = NULL;
    for (size_t i = 0; i < count && !symbol && image_symbol(image, i); i++) {
        symbol = export_at(image, i, name);
    }
    return symbol;
}

bool image_mentions(const struct image *image, const char *name)
{
    return image->names_size > 0 && memmem(image->names, image->names_size, name, strlen(name) + 1);
}

void *image_find(const struct image *image, const char *name)
{
    const ElfW(Sym) *symbol = image_export(image, name);
    return symbol ? (void *) (image->base + symbol->st_value) : NULL;
}

bool image_holds(const struct image *image, const void *pointer)
{
    return pointer && image_at(image, (uintptr_t) pointer - image->base, 1);
}
