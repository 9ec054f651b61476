/* SPDX-License-Identifier: BSD-3-Clause */
/* A program that is not linked to MPI, as an interpreter is not. Usage: host HOW FILE [FILE] */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *must(void *found)
{
    if (!found) {
        fprintf(stderr, "%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return found;
}

static void print_owner(void *handle, const char *name)
{
    Dl_info owner;
    void *address = dlsym(handle, name);
    const char *error = dlerror();
    printf("%s: %s%s\n", name,
           address && dladdr(address, &owner) ? basename(owner.dli_fname) : "none",
           error ? ", with an error" : "");
}

static void start_mpi(void *library)
{
    ((int (*)(int *, char ***)) must(dlsym(library, "MPI_Init")))(NULL, NULL);
}

int main(int argc, char **argv)
{
    const char *how = argc > 2 ? argv[1] : "";
    if (strcmp(how, "deep-lazy") == 0) {
        must(dlopen(argv[2], RTLD_LAZY | RTLD_DEEPBIND));
    } else if (strcmp(how, "deep-now") == 0) {
        must(dlopen(argv[2], RTLD_NOW | RTLD_DEEPBIND));
    } else if (strcmp(how, "apart") == 0) {
        start_mpi(must(dlmopen(LM_ID_NEWLM, argv[2], RTLD_LAZY)));
    } else if (strcmp(how, "start") == 0) {
        start_mpi(must(dlopen(argv[2], RTLD_LAZY)));
        if (argc > 3) {
            must(dlopen(argv[3], RTLD_LAZY));
        }
    } else if (strcmp(how, "owners") == 0) {
        void *library = must(dlopen(argv[2], RTLD_LAZY));
        for (int i = 3; i < argc; i++) {
            print_owner(library, argv[i]);
        }
    } else if (strcmp(how, "next") == 0) {
        print_owner(RTLD_NEXT, argv[2]);
    } else {
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
