/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory, streams and patterns for the tests. agate_finalize() releases what libagate made. */
#include "suite.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_OWNED = 4096, DELAY_FILLS = 32, MAX_DELAY_SIZE = 256 << 20 };

static void *heap_blocks[MAX_OWNED];
static size_t heap_count;
static struct {
    agate_native_t native;
    agate_stream_t *wrapper;
} native_streams[MAX_OWNED];
static size_t native_count;
static void *delay_buffer;

unsigned char *memory_on(agate_device_t *holder, agate_memory_kind_t kind, size_t size)
{
    void *ptr;
    if (kind == AGATE_MEMORY_PAGEABLE) {
        ck_assert_uint_lt(heap_count, MAX_OWNED);
        ptr = heap_blocks[heap_count++] = malloc(size);
    } else {
        agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
        agate_alloc_options_t options = AGATE_SIZED(agate_alloc_options_t);
        OK(agate_device_get_info(holder, &info));
        bool lacking = kind == AGATE_MEMORY_MANAGED && (info.capabilities & AGATE_CAP_MANAGED) == 0;
        options.kind = lacking ? AGATE_MEMORY_DEVICE : kind;
        OK(agate_mem_alloc_with(holder, size, &options, &ptr));
    }
    ck_assert_ptr_nonnull(ptr);
    return ptr;
}

unsigned char *memory(agate_memory_kind_t kind, size_t size)
{
    return memory_on(device, kind, size);
}

agate_stream_t *stream_of(enum flavour flavour)
{
    agate_stream_t *stream;
    agate_native_t native;
    if (flavour == DEFAULT) {
        OK(agate_stream_default(device, &stream));
    } else if (flavour == WRAPPED && app->stream_create != NULL) {
        native = app->stream_create(0);
        OK(agate_stream_wrap(device, native, &stream));
        native_streams[native_count].native = native;
        native_streams[native_count++].wrapper = stream;
    } else {
        OK(agate_stream_create(device, &stream));
        if (flavour == WRAPPED) {
            OK(agate_stream_get_native(stream, &native));
            OK(agate_stream_wrap(device, native, &stream));
        }
    }
    return stream;
}

agate_event_t *new_event(void)
{
    agate_event_t *event;
    OK(agate_event_create(&event));
    return event;
}

agate_layout_t *vector(size_t count, size_t block, ptrdiff_t stride)
{
    agate_layout_t *inner, *layout;
    OK(agate_layout_contiguous(block, &inner));
    OK(agate_layout_repeat(inner, count, stride, &layout));
    OK(agate_layout_destroy(inner));
    return layout;
}

void data_forget_streams(void)
{
    while (native_count > 0) {
        native_count--;
        agate_stream_sync(native_streams[native_count].wrapper);
        agate_stream_destroy(native_streams[native_count].wrapper);
        app->stream_destroy(native_streams[native_count].native);
    }
    delay_buffer = NULL;
}

void data_forget_heap(void)
{
    while (heap_count > 0) {
        free(heap_blocks[--heap_count]);
    }
}

/* A simulator is late by itself. On anything else, the size of a fill that takes 0.1 ms. */
static size_t delay_size(void)
{
    static size_t size;
    if (probe != NULL) {
        return 64;
    }
    if (size == 0) {
        const size_t sample = 64 << 20;
        struct timespec start, end;
        void *buffer = memory(AGATE_MEMORY_DEVICE, sample);
        OK(agate_fill(buffer, 0, sample));
        clock_gettime(CLOCK_MONOTONIC, &start);
        OK(agate_fill(buffer, 0, sample));
        clock_gettime(CLOCK_MONOTONIC, &end);
        double ms = 1e3 * (double) (end.tv_sec - start.tv_sec) +
                    1e-6 * (double) (end.tv_nsec - start.tv_nsec);
        size = ms < 0.05 ? MAX_DELAY_SIZE : 64 + (size_t) (0.2 / ms * (double) sample) / 64 * 64;
    }
    return size;
}

void delay(agate_stream_t *stream)
{
    size_t size = delay_size();
    agate_device_t *holder;
    OK(agate_stream_get_device(stream, &holder));
    if (delay_buffer == NULL) {
        delay_buffer = memory(AGATE_MEMORY_DEVICE, size);
    }
    void *buffer = holder == device ? delay_buffer : memory_on(holder, AGATE_MEMORY_DEVICE, size);
    for (int i = 0; i < DELAY_FILLS; i++) {
        OK(agate_fill_async(buffer, 0, size, stream));
    }
}

/* It does not repeat within 16 MiB, so that bytes in the wrong place show. */
unsigned char pattern_at(size_t index, uint64_t seed)
{
    return (unsigned char) ((uint32_t) (index + seed * 0x10001) * 0x9e3779b1U >> 24);
}

static unsigned char *new_pattern(size_t first, size_t size, uint64_t seed)
{
    unsigned char *bytes = malloc(size + 1);
    ck_assert_ptr_nonnull(bytes);
    for (size_t i = 0; i < size; i++) {
        bytes[i] = pattern_at(first + i, seed);
    }
    return bytes;
}

void write_pattern(void *ptr, size_t size, uint64_t seed)
{
    unsigned char *bytes = new_pattern(0, size, seed);
    OK(agate_copy(ptr, bytes, size));
    free(bytes);
}

void expect_bytes(const void *ptr, const void *expected, size_t size, const char *file, int line)
{
    const unsigned char *wanted = expected;
    unsigned char *found = malloc(size + 1);
    ck_assert_ptr_nonnull(found);
    OK(agate_copy(found, ptr, size));
    size_t at = memcmp(found, wanted, size) == 0 ? size : 0;
    while (at < size && found[at] == wanted[at]) {
        at++;
    }
    unsigned wrong = at < size ? found[at] : 0;
    free(found);
    ck_assert_msg(at == size, "%s:%d: byte %zu of %zu is %#x, not %#x", file, line, at, size, wrong,
                  wanted[at]);
}

void expect_pattern(const void *ptr, size_t first, size_t size, uint64_t seed, const char *file,
                    int line)
{
    unsigned char *expected = new_pattern(first, size, seed);
    expect_bytes(ptr, expected, size, file, line);
    free(expected);
}

void expect_filled(const void *ptr, size_t size, uint8_t value, const char *file, int line)
{
    unsigned char *expected = malloc(size + 1);
    ck_assert_ptr_nonnull(expected);
    expect_bytes(ptr, memset(expected, value, size), size, file, line);
    free(expected);
}

agate_pointer_info_t query(const void *ptr)
{
    agate_pointer_info_t info = AGATE_SIZED(agate_pointer_info_t);
    OK(agate_pointer_query(ptr, &info));
    return info;
}
