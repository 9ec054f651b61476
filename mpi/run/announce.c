/* SPDX-License-Identifier: BSD-3-Clause */
#include "announce.h"

#include "../../components/gpu_files.h"
#include "dependencies.h"
#include "mca/selection.h"
#include "mca/setting.h"
#include "util/log.h"
#include "util/text.h"

/* LAMMPS and PyTorch read it. So does Cray MPICH, which then aborts without its GTL library. */
#define MPICH_VARIABLE "MPICH_GPU_SUPPORT_ENABLED"

enum driver { DRIVER_ABSENT, DRIVER_TOO_OLD, DRIVER_PRESENT };

static const char *setting_text(const char *name)
{
    const struct setting *setting = setting_find(name);
    return setting ? setting->value : "";
}

/* Whether dlopen() would find it; and if so, whether it or its dependencies export `symbol`. */
static enum driver find_library(const char *soname, const char *symbol)
{
    struct dependency *self = dependencies_of("/proc/self/exe");
    bool is_found = self && dependencies_add(self, soname), has_symbol = !symbol;
    for (const struct dependency *object = self; object && !has_symbol; object = object->next) {
        has_symbol = image_export(&object->image, symbol);
    }
    dependencies_free(self);
    return !is_found ? DRIVER_ABSENT : has_symbol ? DRIVER_PRESENT : DRIVER_TOO_OLD;
}

static bool has_library(const char *soname)
{
    return find_library(soname, NULL) == DRIVER_PRESENT;
}

/* That function came with CUDA 12.0, which the component needs. */
static enum driver find_cuda(void)
{
    return find_library("libcuda.so.1", "cuCtxGetId");
}

/* The component uses whichever HIP runtime the program brings. */
static enum driver find_rocm(void)
{
    return amd_gpu_is_expected(setting_text("accelerator_rocm_library")) ? DRIVER_PRESENT
                                                                         : DRIVER_ABSENT;
}

static enum driver find_ze(void)
{
    return ze_gpu_is_expected(has_library) && has_library("libze_loader.so.1") ? DRIVER_PRESENT
                                                                               : DRIVER_ABSENT;
}

static const struct vendor {
    const char *component;
    enum driver (*find_driver)(void);
    const char *for_julia, *for_jax; /* the variables of MPI.jl and of mpi4jax, or NULL */
} vendors[] = {
    {"cuda", find_cuda, "JULIA_MPI_HAS_CUDA", "MPI4JAX_USE_CUDA_MPI"},
    {"rocm", find_rocm, "JULIA_MPI_HAS_ROCM", NULL},
    {"ze", find_ze, NULL, "MPI4JAX_USE_SYCL_MPI"},
};

static bool set_default(const char *name, const char *value)
{
    return !name || setenv(name, value, false) == 0;
}

/* As in `agate-run env AGATE_MCA_accelerator=null PROGRAM`, or `env -u LD_PRELOAD`. */
static bool may_change_selection(char *const command[])
{
    for (; *command; command++) {
        const char *preload = strstr(*command, "LD_PRELOAD");
        if (strstr(*command, "MCA_accelerator") || strstr(*command, "AGATE_MCA_mca_base") ||
            (preload && !text_starts_with(preload, "LD_PRELOAD="))) {
            return true;
        }
    }
    return false;
}

/* A library is too large to read whole at each start, so only its .rodata is, if that shows. */
static bool has_string(const struct image *file, const char *text)
{
    const char *bytes = (const char *) file->base;
    const ElfW(Ehdr) *header = file->header;
    size_t size = file->file_size, count = header->e_shnum;
    if (header->e_shstrndx < count && header->e_shoff <= size &&
        header->e_shoff % sizeof(ElfW(Off)) == 0 &&
        count <= (size - header->e_shoff) / sizeof(ElfW(Shdr))) {
        static const char wanted[] = ".rodata";
        const ElfW(Shdr) *sections = (const void *) (bytes + header->e_shoff);
        for (const ElfW(Shdr) *section = sections; section < sections + count; section++) {
            size_t name = sections[header->e_shstrndx].sh_offset + section->sh_name;
            if (name <= size - sizeof wanted && memcmp(bytes + name, wanted, sizeof wanted) == 0 &&
                section->sh_offset <= size && section->sh_size <= size - section->sh_offset) {
                return memmem(bytes + section->sh_offset, section->sh_size, text, strlen(text));
            }
        }
    }
    return memmem(bytes, size, text, strlen(text));
}

/* A library that reads the variable has its name, to which MPICH may add the prefix. If the library
 * is not certain, or may only wrap another, the machine must not have Cray's. */
static bool library_may_read_mpich_variable(const struct findings *found)
{
    if ((found->abi != ABI_MPICH || found->is_guess) && access("/opt/cray", F_OK) == 0) {
        return true;
    }
    struct image library;
    if (found->abi == ABI_UNKNOWN || !image_open(found->library, &library)) {
        return found->abi != ABI_UNKNOWN;
    }
    bool reads = has_string(&library, &MPICH_VARIABLE[strlen("MPICH_")]);
    image_close(&library);
    return reads;
}

bool announce_gpu_support(char *const command[], enum abi abi, const struct findings *found,
                          bool (*has_component)(const char *name))
{
    /* Whatever is wrong with the parameters is for MPI_Init to say, once. */
    log_set_verbosity(AGATE_LOG_ERROR - 1);
    struct selection selection;
    if (may_change_selection(command) || settings_load() != AGATE_SUCCESS ||
        selection_parse(setting_text("accelerator"), &selection) != AGATE_SUCCESS) {
        return true;
    }
    bool serves_any = false, serves_all = true, is_set = true;
    for (size_t i = 0; i < sizeof vendors / sizeof *vendors && is_set; i++) {
        const struct vendor *vendor = &vendors[i];
        enum driver driver = vendor->find_driver();
        if (driver == DRIVER_PRESENT && selection_allows(&selection, vendor->component) &&
            has_component(vendor->component)) {
            serves_any = true;
            is_set = set_default(vendor->for_julia, "true") && set_default(vendor->for_jax, "1");
        } else if (driver != DRIVER_ABSENT) {
            serves_all = false;
        }
    }
    /* The others name no vendor, so they must hold for any GPU that the program may use. */
    if (!is_set || !serves_any || !serves_all) {
        return is_set;
    }
    return set_default("TPETRA_ASSUME_GPU_AWARE_MPI", "1") &&
           (abi == ABI_OPENMPI || getenv(MPICH_VARIABLE) ||
            library_may_read_mpich_variable(found) || set_default(MPICH_VARIABLE, "1"));
}
