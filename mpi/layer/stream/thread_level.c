/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream/thread_level.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>

/* Those that define the function, the layer and MPICH, name its PMPIX_ form as well. */
static int imports_streams(struct dl_phdr_info *object, size_t size, void *unused)
{
    static const char shifted[] = "PMPIX_Stream_create";
    (void) size, (void) unused;
    const ElfW(Dyn) *entry = NULL;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC) {
            entry = (const ElfW(Dyn) *) (object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
        }
    }
    uintptr_t address = 0;
    size_t length = 0;
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        address = entry->d_tag == DT_STRTAB ? entry->d_un.d_ptr : address;
        length = entry->d_tag == DT_STRSZ ? entry->d_un.d_val : length;
    }
    /* Not every loader relocates the entry. */
    const void *names =
        (void *) (address < object->dlpi_addr ? address + object->dlpi_addr : address);
    return address != 0 && memmem(names, length, shifted + 1, sizeof shifted - 1) &&
           !memmem(names, length, shifted, sizeof shifted);
}

bool program_uses_streams(void)
{
    return dl_iterate_phdr(imports_streams, NULL) != 0;
}

/* By default CUDA loads a kernel at its first launch, and waits for every stream to do so. That is
 * a deadlock between a queued receive and the send that it depends on. */
__attribute__((constructor)) static void load_kernels_eagerly(void)
{
    if (program_uses_streams()) {
        setenv("CUDA_MODULE_LOADING", "EAGER", false);
    }
}
