/* SPDX-License-Identifier: BSD-3-Clause */
#include "lookup.h"

#include "../library.h"
#include "entry.h"
#include "loaded.h"
#include "rebind.h"

#include <dlfcn.h>

typedef void *dlsym_t(void *handle, const char *name);

#if __GLIBC_PREREQ(2, 34)
#define DLSYM_VERSION "GLIBC_2.34"
#elif defined(__x86_64__)
#define DLSYM_VERSION "GLIBC_2.2.5"
#else
#define DLSYM_VERSION "GLIBC_2.17"
#endif

/* Only the C library's has a version. */
UNINSTRUMENTED void *lookup_libc_dlsym(void)
{
    return LOOKED_UP_ONCE(dlvsym(RTLD_DEFAULT, "dlsym", DLSYM_VERSION));
}

void *lookup_own_dlsym(void)
{
    return (void *) dlsym; /* the layer is linked with -Bsymbolic-functions */
}

/* Another preloaded library may wrap it too. */
UNINSTRUMENTED static dlsym_t *next_dlsym(void)
{
    dlsym_t *of_libc = (dlsym_t *) lookup_libc_dlsym();
    return (dlsym_t *) LOOKED_UP_ONCE(of_libc(RTLD_NEXT, "dlsym") ?: (void *) of_libc);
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
    if (dlinfo(handle, RTLD_DI_LMID, &namespace) == 0 && namespace != LM_ID_BASE) {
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
        return next_dlsym()(handle, name);
    }

    void *theirs = image_find(&library, name), *ours = entry_point_named(entry, name);
    if (theirs && handle == RTLD_DEFAULT) {
        return rebind_target(name, theirs, ours);
    }
    void *found = next_dlsym()(handle, name);
    if (theirs && found == theirs) {
        /* A profiler wants what comes after its own MPI_X. */
        return knows_caller && image_export(&caller, name) ? entry->shifted : ours;
    }
    return !theirs && found == ours && entry_point_needs_library(entry) ? not_found(name) : found;
}

dlsym_t *lookup_choose(void *handle, const char *name);

__attribute__((used)) UNINSTRUMENTED dlsym_t *lookup_choose(void *handle, const char *name)
{
    /* In this order, since a sanitizer's runtime starts with lookups of its own. */
    bool is_ours = handle != RTLD_NEXT && (name[0] == 'M' || name[0] == 'P') && rebind_is_on() &&
                   entry_point_find(name);
    return is_ours ? look_up_mpi_function : next_dlsym();
}

/* dlsym() itself: return lookup_choose(handle, name)(handle, name). The C library tells from the
 * return address where RTLD_NEXT and RTLD_DEFAULT are to search, so that must be a jump, which C
 * cannot promise. The first instruction marks the target of an indirect branch. */
#define DEFINE_DLSYM(instructions)                                                                 \
    __asm__(".pushsection .text\n"                                                                 \
            ".p2align 4\n"                                                                         \
            ".globl dlsym\n"                                                                       \
            ".type dlsym, %function\n"                                                             \
            "dlsym:\n"                                                                             \
            ".cfi_startproc\n" instructions ".cfi_endproc\n"                                       \
            ".size dlsym, . - dlsym\n"                                                             \
            ".popsection\n")

#if defined(__x86_64__)
DEFINE_DLSYM("endbr64\n"
             "sub $24, %rsp\n"
             ".cfi_adjust_cfa_offset 24\n"
             "mov %rdi, (%rsp)\n"
             "mov %rsi, 8(%rsp)\n"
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
             "bl lookup_choose\n"
             "mov x16, x0\n"
             "ldp x0, x1, [sp, #16]\n"
             "ldp x29, x30, [sp], #32\n"
             ".cfi_adjust_cfa_offset -32\n"
             ".cfi_restore x30\n"
             "br x16\n");
#endif
