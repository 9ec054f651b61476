/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/range.h"

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

struct profiler {
    int (*push)(const char *name);
    int (*pop)(void);
    void (*mark)(const char *name);
};

static struct profiler nvtx, roctx;

/* NVTX has no library of its own. A profiler names one in the environment, and that library fills
 * in the caller's tables of function pointers. These numbers are NVTX's stable interface. */
enum { NVTX_VERSION = 3, EXPORT_CALLBACKS = 1, EXPORT_VERSION = 3 };
enum { MODULE_CORE = 1, MODULE_LAST = 6 };
enum { CORE_MARK_A = 2, CORE_RANGE_PUSH_A = 9, CORE_RANGE_POP = 11, MOST_FUNCTIONS = 32 };

typedef void function(void);
static function *functions[MODULE_LAST + 1][MOST_FUNCTIONS];

static int get_module_table(int module, function ****table, unsigned *last)
{
    static const unsigned lasts[MODULE_LAST + 1] = {0, 15, 8, 14, 6, 15, 6};
    static function **slots[MODULE_LAST + 1][MOST_FUNCTIONS];
    if (module < MODULE_CORE || module > MODULE_LAST) {
        return false;
    }
    for (int i = 1; i < MOST_FUNCTIONS; i++) {
        slots[module][i] = &functions[module][i];
    }
    if (table) {
        *table = slots[module];
    }
    if (last) {
        *last = lasts[module] + 1;
    }
    return true;
}

static void ignore_version(uint32_t version)
{
    (void) version;
}

static const void *get_export_table(uint32_t id)
{
    static const struct {
        size_t size;
        __typeof__(&get_module_table) get_module_table;
    } callbacks = {sizeof callbacks, get_module_table};
    static const struct {
        size_t size;
        uint32_t version, reserved;
        void (*set_profiler_version)(uint32_t version);
    } version = {sizeof version, NVTX_VERSION, 0, ignore_version};
    return id == EXPORT_CALLBACKS ? (const void *) &callbacks
           : id == EXPORT_VERSION ? &version
                                  : NULL;
}

static struct profiler find_nvtx(void)
{
    const char *path = secure_getenv("NVTX_INJECTION64_PATH");
    void *library = path && *path ? dlopen(path, RTLD_LAZY) : NULL;
    int (*initialize)(__typeof__(&get_export_table)) =
        library ? (__typeof__(initialize)) dlsym(library, "InitializeInjectionNvtx2") : NULL;
    if (!initialize || !initialize(get_export_table)) {
        return (struct profiler){0};
    }
    function **core = functions[MODULE_CORE];
    return (struct profiler){(__typeof__(nvtx.push)) core[CORE_RANGE_PUSH_A],
                             (__typeof__(nvtx.pop)) core[CORE_RANGE_POP],
                             (__typeof__(nvtx.mark)) core[CORE_MARK_A]};
}

/* rocprofv3 --marker-trace preloads the library. */
static struct profiler find_roctx(void)
{
    return (struct profiler){(__typeof__(roctx.push)) dlsym(RTLD_DEFAULT, "roctxRangePushA"),
                             (__typeof__(roctx.pop)) dlsym(RTLD_DEFAULT, "roctxRangePop"),
                             (__typeof__(roctx.mark)) dlsym(RTLD_DEFAULT, "roctxMarkA")};
}

static struct profiler if_whole(struct profiler found)
{
    return found.push && found.pop && found.mark ? found : (struct profiler){0};
}

/* Programs link ROCTx with no profiler in mind, and should not pay for the ranges then. */
static bool is_under_rocprof(void)
{
    return getenv("ROCP_TOOL_LIBRARIES") || getenv("HSA_TOOLS_LIB");
}

bool ranges_start(void)
{
    if (!nvtx.push) {
        nvtx = if_whole(find_nvtx());
    }
    if (!roctx.push && is_under_rocprof()) {
        roctx = if_whole(find_roctx());
    }
    return nvtx.push || roctx.push;
}

#define IN_EACH(function, ...)                                                                     \
    do {                                                                                           \
        if (nvtx.function) {                                                                       \
            nvtx.function(__VA_ARGS__);                                                            \
        }                                                                                          \
        if (roctx.function) {                                                                      \
            roctx.function(__VA_ARGS__);                                                           \
        }                                                                                          \
    } while (0)

void range_push(const char *name)
{
    IN_EACH(push, name);
}

void range_pop(void)
{
    IN_EACH(pop, );
}

void range_mark(const char *name)
{
    IN_EACH(mark, name);
}
