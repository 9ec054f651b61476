/* SPDX-License-Identifier: BSD-3-Clause */
#include "loader_cache.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAGIC "glibc-ld.so.cache1.1"

struct header {
    char magic[sizeof MAGIC - 1];
    uint32_t count;
    uint32_t unused[6];
};

struct row {
    int32_t flags;
    uint32_t soname, path; /* offsets from the header */
    uint32_t unused[3];
};

/* From the header on, and followed by a zero byte. */
static const char *cache;
static size_t cache_size;

static void read_cache(void)
{
    static char *bytes;
    cache = "";
    FILE *file = fopen("/etc/ld.so.cache", "rbe");
    if (!file) {
        return;
    }
    struct stat status;
    bytes = fstat(fileno(file), &status) == 0 ? calloc((size_t) status.st_size + 1, 1) : NULL;
    size_t size = bytes ? fread(bytes, 1, (size_t) status.st_size, file) : 0;
    fclose(file);
    /* Before glibc 2.32, a table in an older format comes first. */
    const char *header = bytes ? memmem(bytes, size, MAGIC, sizeof MAGIC - 1) : NULL;
    if (header) {
        cache = header;
        cache_size = size - (size_t) (header - bytes);
    }
}

const char *loader_cache_next(const char *soname, size_t *position)
{
    if (!cache) {
        read_cache();
    }
    struct header header;
    if (cache_size < sizeof header) {
        return NULL;
    }
    memcpy(&header, cache, sizeof header);
    size_t room = (cache_size - sizeof header) / sizeof(struct row);
    while (*position < header.count && *position < room) {
        struct row row;
        memcpy(&row, cache + sizeof header + (*position)++ * sizeof row, sizeof row);
        if (row.soname < cache_size && row.path < cache_size &&
            strcmp(cache + row.soname, soname) == 0) {
            return cache + row.path;
        }
    }
    return NULL;
}
