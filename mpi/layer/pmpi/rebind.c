/* SPDX-License-Identifier: BSD-3-Clause */
#include "rebind.h"

#include "abi.h"
#include "entry.h"
#include "library.h"
#include "loaded.h"
#include "lookup.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Only the first layer in the process redirects. */
static _Atomic enum { NOT_STARTED, ON, OFF } state;

/* The loader has made the whole pages of PT_GNU_RELRO read-only. */
static void store(const struct image *object, _Atomic(void *) *slot, const char *name, void *value)
{
    const ElfW(Phdr) *sealed = image_segment(object, PT_GNU_RELRO);
    uintptr_t page_size = (uintptr_t) getpagesize(), page = (uintptr_t) slot & -page_size;
    uintptr_t start = sealed ? object->base + sealed->p_vaddr : 0;
    bool is_sealed =
        sealed && page >= (start & -page_size) && page < ((start + sealed->p_memsz) & -page_size);
    if (is_sealed && mprotect((void *) page, page_size, PROT_READ | PROT_WRITE) != 0) {
        library_give_up("would call %s in %s without the layer, and that cannot be changed: "
                        "mprotect: %s; put the layer ahead of the MPI library",
                        name, object->path[0] ? object->path : "its own code", strerror(errno));
    }
    atomic_store_explicit(slot, value, memory_order_relaxed);
    if (is_sealed) {
        mprotect((void *) page, page_size, PROT_READ);
    }
}

static bool exports(const struct image *object, const void *name)
{
    return image_export(object, name) != NULL;
}

/* Until its first call a lazy slot leads to the object's own PLT, and nothing tells in which order
 * the loader will then search. An object that is linked to a definition of its own, such as a
 * serial stub of MPI, is left to find that. For dlsym(), so is any if something else wraps it. */
static bool may_come_to(const struct image *object, const char *name, const void *theirs,
                        bool is_mpi)
{
    struct image first;
    if (!is_mpi) {
        return loaded_find(exports, name, &first) && image_find(&first, name) == theirs;
    }
    return !loaded_find_needed_export(object, name, &first) || loaded_is_a_layer(&first) ||
           image_find(&first, name) == theirs;
}

static void rebind_slot(const struct image *object, const struct image *library,
                        const ElfW(Rela) * relocation, bool may_be_lazy)
{
    const ElfW(Sym) *symbol = image_symbol(object, ELF64_R_SYM(relocation->r_info));
    if (!symbol) {
        return;
    }
    const char *name = image_string(object, symbol->st_name);
    const struct entry_point *entry = entry_point_find(name);
    _Atomic(void *) *slot = (void *) (object->base + relocation->r_offset);
    if ((entry ? !library : strcmp(name, "dlsym") != 0) || (uintptr_t) slot % sizeof *slot != 0) {
        return;
    }
    void *ours = entry ? entry_point_named(entry, name) : lookup_own_dlsym();
    void *theirs = entry ? image_find(library, name) : lookup_libc_dlsym();
    void *bound = atomic_load_explicit(slot, memory_order_relaxed), *target = bound;

    bool is_unbound = may_be_lazy && symbol->st_shndx == SHN_UNDEF && image_holds(object, bound);
    if (theirs && (bound == theirs || (is_unbound && may_come_to(object, name, theirs, entry)))) {
        target = entry ? lookup_target(name, theirs, ours) : ours;
    } else if (!theirs && entry && entry_point_needs_library(entry) && bound == ours &&
               !may_be_lazy && ELF64_ST_BIND(symbol->st_info) == STB_WEAK) {
        target = NULL;
    }
    if (target != bound) {
        store(object, slot, name, target);
    }
}

static void rebind_table(const struct image *object, const struct image *library,
                         ElfW(Sxword) table, ElfW(Sxword) table_size)
{
    size_t size = image_number(object, table_size);
    const ElfW(Rela) *relocations = image_at(object, image_address(object, table), size);
    /* The relative relocations, which name no symbol and are most of them, come first. */
    size_t first = table == DT_RELA ? image_number(object, DT_RELACOUNT) : 0;
    for (size_t i = first; relocations && i < size / sizeof *relocations; i++) {
        rebind_slot(object, library, &relocations[i], table == DT_JMPREL);
    }
}

struct census {
    unsigned long long loads; /* ever */
    size_t objects;           /* now */
};

static int count_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void) size;
    struct census *census = argument;
    census->loads = object->dlpi_adds;
    census->objects++;
    return 0;
}

struct pass {
    const struct image *library; /* NULL if none is loaded */
    size_t to_skip;
};

static int rebind_object(struct dl_phdr_info *loaded, size_t size, void *argument)
{
    (void) size;
    struct pass *pass = argument;
    if (pass->to_skip > 0) {
        pass->to_skip--;
        return 0;
    }
    struct image object = image_of_loaded(loaded);
    /* A library that dlmopen() loads is not in this list, but a lookup in it can be refused. */
    bool may_reach_mpi = pass->library || image_mentions(&object, "dlmopen");
    if (may_reach_mpi && !loaded_is_a_layer(&object) && abi_of_library(&object) == ABI_UNKNOWN) {
        rebind_table(&object, pass->library, DT_JMPREL, DT_PLTRELSZ);
        rebind_table(&object, pass->library, DT_RELA, DT_RELASZ);
    }
    return 0;
}

/* New objects are at the end of the loader's list. When the MPI library is among them, the earlier
 * objects are rebound too. */
static void rebind_new_objects(void)
{
    static atomic_ullong loads_seen;
    static atomic_uintptr_t library_seen;
    struct census census = {0};
    dl_iterate_phdr(count_object, &census);
    unsigned long long new_objects = census.loads - loads_seen;
    loads_seen = census.loads;

    if (new_objects == 0) {
        return;
    }
    struct image library;
    struct pass pass = {.library = loaded_find_library(&library) ? &library : NULL};
    uintptr_t base = pass.library ? library.base : 0;
    if (base == library_seen && new_objects < census.objects) {
        pass.to_skip = census.objects - new_objects;
    }
    library_seen = base;
    dl_iterate_phdr(rebind_object, &pass);
}

/* The start-up code that glibc links into every object calls this, for gprof's sake, if it is
 * defined. That happens once dlopen() has relocated all that it loads, before any of their
 * constructors, and under the loader's lock. Wrapping dlopen() instead would lose the caller's
 * RUNPATH. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
__attribute__((visibility("default"))) void __gmon_start__(void);

static bool is_a_layer(const struct image *object, const void *unused)
{
    (void) unused;
    return loaded_is_a_layer(object);
}

static void start(void)
{
    struct image first;
    if (loaded_find(is_a_layer, NULL, &first) && loaded_is_self(&first)) {
        void *program = dlopen(NULL, RTLD_LAZY);
        layer_came_privately = dlsym(program, "__gmon_start__") != (void *) __gmon_start__;
        dlclose(program);
        state = ON;
    } else {
        state = OFF;
    }
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier): every sanitizer's runtime defines it */
__attribute__((weak, visibility("default"))) void __sanitizer_set_report_path(const char *path);

#if __has_attribute(disable_sanitizer_instrumentation)
#define UNINSTRUMENTED __attribute__((disable_sanitizer_instrumentation))
#else
#define UNINSTRUMENTED __attribute__((no_sanitize("address", "thread", "undefined")))
#endif

/* The constructors of the program's libraries run before a preloaded layer's, and may call MPI, so
 * the layer starts here if it can. A sanitizer's runtime calls this before it is ready. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
UNINSTRUMENTED void __gmon_start__(void)
{
    if (state == NOT_STARTED && !__sanitizer_set_report_path) {
        start();
    }
    if (state == ON) {
        rebind_new_objects();
    }
}

static atomic_bool has_started_in_layer;

void rebind_note_started(void)
{
    has_started_in_layer = true;
}

/* The layer cannot join an MPI that is running: it has missed the start and what was made since. */
static void refuse_if_too_late(void)
{
    struct image library;
    if (has_started_in_layer || !loaded_find_library(&library) ||
        !loaded_before_self(library.entries)) {
        return;
    }
    __typeof__(&PMPI_Initialized) ask = image_find(&library, "PMPI_Initialized");
    int has_started = 0;
    if (ask && ask(&has_started) == MPI_SUCCESS && has_started) {
        library_give_up("started MPI before the layer was loaded, so the layer cannot take its "
                        "device buffers; start it with agate-run");
    }
}

/* Later modules find the layer's __gmon_start__() only if the layer is global. */
static void become_global(void)
{
    struct image self;
    if (loaded_find_holder(&layer_came_privately, &self)) {
        dlopen(self.path, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
    }
}

__attribute__((constructor)) static void start_rebinding(void)
{
    if (state == NOT_STARTED) {
        start();
    }
    if (state == ON) {
        refuse_if_too_late();
        rebind_new_objects();
    }
    if (state == ON && layer_came_privately) {
        become_global();
    }
}
