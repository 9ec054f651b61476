/* SPDX-License-Identifier: BSD-3-Clause */
#include "lookup.h"

#include "abi.h"
#include "entry.h"
#include "library.h"
#include "loaded.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <string.h>

typedef void *dlsym_t(void *handle, const char *name);

/* Before glibc 2.34 that is libdl. */
static bool is_libc(const struct image *object, const void *unused)
{
    (void) unused;
    const char *soname = image_text(object, DT_SONAME);
    return soname && (strcmp(soname, LIBC_SO) == 0 || strcmp(soname, LIBDL_SO) == 0) &&
           image_export(object, "dlsym");
}

static void *find_libc_dlsym(void)
{
    struct image libc;
    return loaded_find(is_libc, NULL, &libc) ? image_find(&libc, "dlsym") : NULL;
}

/* The layer came with a module that was opened privately. The objects before it may be private
 * too, so one of them that defines an MPI function need not be a profiler. */
bool layer_came_privately;

struct definition {
    const char *name;
    const void *passed_over;
};

static bool is_self_or_defines(const struct image *object, const void *argument)
{
    const struct definition *wanted = argument;
    const void *address = image_find(object, wanted->name);
    return loaded_is_self(object) || (address && address != wanted->passed_over);
}

void *lookup_target(const char *name, const void *theirs, void *ours)
{
    struct image first;
    return !layer_came_privately &&
                   loaded_find(is_self_or_defines, &(struct definition){name, theirs}, &first) &&
                   !loaded_is_self(&first)
               ? image_find(&first, name)
               : ours;
}

void *lookup_libc_dlsym(void)
{
    return LOOKED_UP_ONCE(find_libc_dlsym());
}

static dlsym_t *libc_dlsym(void)
{
    return (dlsym_t *) lookup_libc_dlsym();
}

/* A layer, or what it calls on the way to the library, must get the library's function: the layer's
 * would call it again. */
static bool is_beneath_layer(const struct image *caller, const struct entry_point *entry)
{
    return loaded_is_a_layer(caller) ||
           (image_export(caller, entry->shifted_name) && !loaded_before_self(caller->entries));
}

static void refuse_other_namespace(void *handle, const char *name)
{
    Lmid_t namespace;
    if (dlinfo(handle, RTLD_DI_LMID, &namespace) == 0 && namespace != LM_ID_BASE &&
        libc_dlsym()(handle, name)) {
        library_give_up("looks for %s in a library that it opened with dlmopen(), where the layer "
                        "cannot follow; open it with dlopen()",
                        name);
    }
}

/* Sets dlerror() as a failed lookup does. */
static void *not_found(const char *name)
{
    return dlvsym(RTLD_DEFAULT, name, "none in the MPI library");
}

/* Entered by a jump, so its return address is in the object that called dlsym(). */
__attribute__((noinline)) static void *look_up_mpi_function(void *handle, const char *name)
{
    const struct entry_point *entry = entry_point_find(name);
    struct image library, caller;
    bool knows_caller = loaded_find_holder(__builtin_return_address(0), &caller);
    if (handle != RTLD_DEFAULT) {
        refuse_other_namespace(handle, name);
    }
    if (!loaded_find_library(&library) || (knows_caller && is_beneath_layer(&caller, entry))) {
        return libc_dlsym()(handle, name);
    }

    void *theirs = image_find(&library, name), *ours = entry_point_named(entry, name);
    if (theirs && handle == RTLD_DEFAULT) {
        return lookup_target(name, theirs, ours);
    }
    void *found = libc_dlsym()(handle, name);
    if (theirs && found == theirs) {
        /* A profiler wants what comes after its own MPI_X. */
        return knows_caller && image_export(&caller, name) ? entry->shifted : ours;
    }
    return !theirs && found == ours && entry_point_needs_library(entry) ? not_found(name) : found;
}

static void *give_shifted(void *handle, const char *name)
{
    (void) handle;
    return entry_point_find(name)->shifted;
}

/* Whether RTLD_NEXT would take a profiler past the layer, straight to the library. */
static bool next_is_library(const void *return_address, const struct entry_point *entry,
                            const char *name)
{
    struct image caller, next;
    return loaded_find_holder(return_address, &caller) && !is_beneath_layer(&caller, entry) &&
           loaded_find_next_export(&caller, name, &next) && abi_of_library(&next) != ABI_UNKNOWN;
}

dlsym_t *lookup_choose(void *handle, const char *name, const void *return_address);

__attribute__((used)) dlsym_t *lookup_choose(void *handle, const char *name,
                                             const void *return_address)
{
    const struct entry_point *entry = entry_point_find(name);
    if (entry && handle == RTLD_NEXT) {
        return next_is_library(return_address, entry, name) ? give_shifted : libc_dlsym();
    }
    return entry ? look_up_mpi_function : libc_dlsym();
}

/* dlsym() itself: return lookup_choose(...)(handle, name). The C library tells from the
 * return address where RTLD_NEXT and RTLD_DEFAULT are to search, so that must be a jump, which C
 * cannot promise. The first instruction marks the target of an indirect branch. */
#define DEFINE_DLSYM(instructions)                                                                 \
    __asm__(".pushsection .text\n"                                                                 \
            ".p2align 4\n"                                                                         \
            ".globl layer_dlsym\n"                                                                 \
            ".hidden layer_dlsym\n"                                                                \
            ".type layer_dlsym, %function\n"                                                       \
            "layer_dlsym:\n"                                                                       \
            ".cfi_startproc\n" instructions ".cfi_endproc\n"                                       \
            ".size layer_dlsym, . - layer_dlsym\n"                                                 \
            ".popsection\n");                                                                      \
    __attribute__((visibility("hidden"))) dlsym_t layer_dlsym

#if defined(__x86_64__)
DEFINE_DLSYM("endbr64\n"
             "sub $24, %rsp\n"
             ".cfi_adjust_cfa_offset 24\n"
             "mov %rdi, (%rsp)\n"
             "mov %rsi, 8(%rsp)\n"
             "mov 24(%rsp), %rdx\n"
             "call lookup_choose\n"
             "mov (%rsp), %rdi\n"
             "mov 8(%rsp), %rsi\n"
             "add $24, %rsp\n"
             ".cfi_adjust_cfa_offset -24\n"
             "jmp *%rax\n");
#elif defined(__aarch64__)
DEFINE_DLSYM("hint #34\n"
             "stp x29, x30, [sp, #-32]!\n"
             ".cfi_adjust_cfa_offset 32\n"
             ".cfi_rel_offset x30, 8\n"
             "stp x0, x1, [sp, #16]\n"
             "mov x2, x30\n"
             "bl lookup_choose\n"
             "mov x16, x0\n"
             "ldp x0, x1, [sp, #16]\n"
             "ldp x29, x30, [sp], #32\n"
             ".cfi_adjust_cfa_offset -32\n"
             ".cfi_restore x30\n"
             "br x16\n");
#else
#define layer_dlsym (*libc_dlsym())
#endif

void *lookup_own_dlsym(void)
{
    return (void *) layer_dlsym;
}
