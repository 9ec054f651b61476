/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether a machine may have a vendor's GPU, told from files and with no driver initialised. AMD's
 * and Intel's libraries, unlike NVIDIA's, are often installed without one. agate-run asks too. */
#ifndef COMPONENTS_GPU_FILES_H
#define COMPONENTS_GPU_FILES_H

#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* `named_runtime` is the parameter accelerator_rocm_library. */
static inline bool amd_gpu_is_expected(const char *named_runtime)
{
    return named_runtime[0] != '\0' || access("/dev/kfd", F_OK) == 0;
}

static inline bool has_intel_render_node(void)
{
    glob_t vendors = {0};
    bool found = false;
    glob("/sys/class/drm/renderD*/device/vendor", GLOB_NOSORT, NULL, &vendors);
    for (size_t i = 0; i < vendors.gl_pathc && !found; i++) {
        char id[16];
        FILE *file = fopen(vendors.gl_pathv[i], "re");
        if (file != NULL) {
            found = fgets(id, sizeof id, file) != NULL && strcmp(id, "0x8086\n") == 0;
            fclose(file);
        }
    }
    globfree(&vendors);
    return found;
}

/* The loader takes the drivers that ZE_ENABLE_ALT_DRIVERS lists in place of its own list. WSL has
 * /dev/dxg for every vendor. */
static inline bool ze_gpu_is_expected(bool (*has_library)(const char *soname))
{
    const char *list = secure_getenv("ZE_ENABLE_ALT_DRIVERS");
    if (list == NULL || *list == '\0') {
        return (has_intel_render_node() || access("/dev/dxg", F_OK) == 0) &&
               (has_library("libze_intel_gpu.so.1") || has_library("libze_intel_gpu_legacy1.so.1"));
    }
    for (size_t length; *(list += strspn(list, ",")) != '\0'; list += length) {
        char name[PATH_MAX];
        length = strcspn(list, ",");
        snprintf(name, sizeof name, "%.*s", (int) length, list);
        if (strchr(name, '/') != NULL ? access(name, R_OK) == 0 : has_library(name)) {
            return true;
        }
    }
    return false;
}

#endif
