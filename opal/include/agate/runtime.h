/* SPDX-License-Identifier: BSD-3-Clause */
/* Start-up, and what was started: components, parameters and routes. Include <agate/agate.h>. */
#ifndef AGATE_RUNTIME_H
#define AGATE_RUNTIME_H

#include <agate/base.h>

/* The library's version, as "major.minor.patch". Needs no agate_init(). */
AGATE_API const char *agate_version(void);

/* Reads the parameters and starts the selected components. Creates no GPU context.
 *
 * Counted: each success pairs with one agate_finalize(), from any thread, and only the first reads
 * the parameters. After the last agate_finalize() it starts afresh. Fails with AGATE_ERR_CONFIG on
 * a bad parameter value or selection list, or when no component that was asked for by name can
 * start. Any other component that cannot start is skipped: see agate_component_get_info(). */
AGATE_API agate_status_t agate_init(void);

enum agate_init_flag {
    /* Leave a vendor's driver uninitialised until the application has initialised it, or asks us
     * about devices. For runtimes that start before the application has set, say,
     * CUDA_VISIBLE_DEVICES. Components asked for by name still start at once. */
    AGATE_INIT_PASSIVE = 1 << 0
};

/* agate_init() with a bitwise or of agate_init_flag. */
AGATE_API agate_status_t agate_init_with(unsigned flags);

/* The last call waits for queued work, so no stream may be left parked, and releases every
 * allocation and handle that is left, but for layouts. No other thread may be using the library
 * then, though one may call agate_init(). Safe in exit handlers and destructors. */
AGATE_API agate_status_t agate_finalize(void);

/* Strings in the structs below belong to the library and last until the last agate_finalize(). */

typedef struct agate_component_info {
    size_t struct_size;
    const char *name;
    const char *path;
    const char *description; /* "" if the plugin was not loaded */
    const char *caveat;      /* what a user should know before trusting it, or "" */
    bool live;
    const char *reason; /* why it is not live, or "" */
    int device_count;
} agate_component_info_t;

/* Every component that was found, live or not, in order of name. In this header, an index or a name
 * that does not exist gives AGATE_ERR_NOT_FOUND. To say whether a component is live,
 * agate_component_get_info() initialises the drivers that AGATE_INIT_PASSIVE has left alone. */
AGATE_API agate_status_t agate_component_count(int *count);
AGATE_API agate_status_t agate_component_get_info(int index, agate_component_info_t *info);

/* Whether that component would recognise its vendor's memory; false if there is no such component.
 * It leaves a driver that AGATE_INIT_PASSIVE has left alone as it is, and then says only whether
 * the driver is present. So `true` may turn `false` once the driver has been initialised and shows
 * no device. Any thread may call it. */
AGATE_API agate_status_t agate_component_is_available(const char *name, bool *available);

typedef enum agate_param_type {
    AGATE_PARAM_BOOL = 0,
    AGATE_PARAM_INT = 1,
    AGATE_PARAM_SIZE = 2,
    AGATE_PARAM_STRING = 3,
    AGATE_PARAM_TRISTATE = 4, /* false (0), true (1) or auto (-1) */
    AGATE_PARAM_VERBOSITY = 5,
    AGATE_PARAM_CHOICE = 6 /* one word of a list; its number is its place there */
} agate_param_type_t;

/* One row of a parameter table, which is also where its documentation comes from. */
typedef struct agate_param_spec {
    const char *name; /* in full: "accelerator_NAME_something" */
    agate_param_type_t type;
    const char *default_text;
    const char *help;
    int64_t min, max;    /* for an int or a size; no bound if both are 0 */
    const char *choices; /* for a choice: comma-separated words */
} agate_param_spec_t;

/* Declares the parameters of a library on top of this one, and gives them their settings. Their
 * names begin with `prefix`, and any other setting with that prefix draws a warning. `spec_size` is
 * sizeof(agate_param_spec_t), and the specs must last until the last agate_finalize(). One that is
 * declared already is only checked again. Fails with AGATE_ERR_CONFIG on a bad value. */
AGATE_API agate_status_t agate_param_declare(const char *prefix, const agate_param_spec_t *specs,
                                             size_t count, size_t spec_size);

typedef struct agate_param_info {
    size_t struct_size;
    const char *name;
    const char *help;
    agate_param_type_t type;
    const char *default_text;
    const char *text; /* the value, as it was written */
    int64_t number;   /* the value, for every type but a string */
    /* "default", "environment (VARIABLE)" or "file (PATH:LINE)" */
    const char *source;
    const char *choices; /* comma-separated for a choice, else "" */
} agate_param_info_t;

/* The parameters of the framework and of every loaded component. */
AGATE_API agate_status_t agate_param_count(int *count);
AGATE_API agate_status_t agate_param_get_info(int index, agate_param_info_t *info);
AGATE_API agate_status_t agate_param_find(const char *name, agate_param_info_t *info);

/* A route is one way of doing an operation: a fast path, or the slow one behind it. */
typedef struct agate_route_info {
    size_t struct_size;
    const char *name;
    const char *description;
    uint64_t calls; /* of all threads, since the library was last started */
    uint64_t bytes;
} agate_route_info_t;

AGATE_API agate_status_t agate_route_count(int *count);
AGATE_API agate_status_t agate_route_get_info(int index, agate_route_info_t *info);

#endif
