/* SPDX-License-Identifier: BSD-3-Clause */
#include "detect.h"

#include "dependencies.h"
#include "python.h"
#include "symbols.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_executable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

bool find_program(const char *name, char path[PATH_MAX])
{
    if (strchr(name, '/')) {
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX && is_executable(path);
    }
    const char *folder = getenv("PATH");
    for (folder = folder ? folder : "/bin:/usr/bin";; folder++) {
        int length = (int) strcspn(folder, ":");
        if (snprintf(path, PATH_MAX, "%.*s/%s", length ? length : 1, length ? folder : ".", name) <
                PATH_MAX &&
            is_executable(path)) {
            return true;
        }
        folder += length;
        if (*folder == '\0') {
            return false;
        }
    }
}

static void note_libraries(const struct dependency *program, struct findings *findings)
{
    for (const struct dependency *object = program->next; object; object = object->next) {
        if (findings->abi == ABI_UNKNOWN && abi_of_library(&object->image) != ABI_UNKNOWN) {
            snprintf(findings->user, sizeof findings->user, "%s", program->path);
            findings->abi = abi_of_library(&object->image);
            snprintf(findings->library, sizeof findings->library, "%s", object->path);
        }
        if (fnmatch("libasan.so*", basename(object->path), 0) == 0 ||
            fnmatch("libclang_rt.asan*.so", basename(object->path), 0) == 0) {
            snprintf(findings->sanitizer, sizeof findings->sanitizer, "%s", object->path);
        }
    }
}

static bool changes_identity(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && (((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
                                        ((status.st_mode & S_ISGID) && status.st_gid != getgid()));
}

static void note_obstacle(const struct dependency *program, struct findings *findings)
{
    if (findings->abi != ABI_UNKNOWN && changes_identity(program->path)) {
        findings->obstacle =
            "is set-user-ID or set-group-ID, so the loader would ignore the layer; "
            "link it to the layer instead";
    } else if (findings->abi == ABI_UNKNOWN && contains_mpi(&program->image)) {
        findings->obstacle = "has its MPI library linked in statically, so its calls cannot go to "
                             "the layer; link it against a shared MPI";
    } else {
        return;
    }
    snprintf(findings->obstructed_program, PATH_MAX, "%s", program->path);
}

enum format { FORMAT_OTHER, FORMAT_STATIC, FORMAT_DYNAMIC };

static enum format inspect_binary(const char *path, struct findings *findings)
{
    struct dependency *program = dependencies_of(path);
    if (!program) {
        return FORMAT_OTHER;
    }
    bool is_dynamic = image_segment(&program->image, PT_INTERP);
    if (is_dynamic) {
        note_libraries(program, findings);
    }
    if (is_dynamic && findings->abi == ABI_UNKNOWN && fnmatch("python*", basename(path), 0) == 0) {
        python_add_mpi4py(path, program);
        note_libraries(program, findings);
        findings->is_guess = findings->abi != ABI_UNKNOWN;
    }
    /* Among the arguments, a library is likelier to be one for a tool to load. */
    if (is_dynamic || !image_text(&program->image, DT_SONAME)) {
        note_obstacle(program, findings);
    }
    dependencies_free(program);
    return is_dynamic ? FORMAT_DYNAMIC : FORMAT_STATIC;
}

/* Every word of a #! line may be a program, as in `#!/usr/bin/env python3`. */
static void inspect_script(const char *path, struct findings *findings)
{
    char line[PATH_MAX] = "", program[PATH_MAX], *rest = NULL;
    FILE *file = fopen(path, "re");
    bool is_script = file && fgets(line, sizeof line, file) && strncmp(line, "#!", 2) == 0;
    if (file) {
        fclose(file);
    }
    for (const char *word = is_script ? strtok_r(line + 2, " \t\r\n", &rest) : NULL;
         word && findings->abi == ABI_UNKNOWN; word = strtok_r(NULL, " \t\r\n", &rest)) {
        if (find_program(word, program)) {
            inspect_binary(program, findings);
        }
    }
}

static void inspect_word(const char *word, bool is_first, struct findings *findings)
{
    char path[PATH_MAX];
    if (!find_program(word, path)) {
        return;
    }
    enum format format = inspect_binary(path, findings);
    if (format == FORMAT_OTHER) {
        inspect_script(path, findings);
    } else if (format == FORMAT_STATIC && is_first) {
        snprintf(findings->static_program, sizeof findings->static_program, "%s", path);
    }
}

static bool is_settled(const struct findings *findings)
{
    return findings->abi != ABI_UNKNOWN || findings->obstacle;
}

void detect_in_command(char *const command[], struct findings *findings)
{
    *findings = (struct findings){.abi = ABI_UNKNOWN};
    int i = 0;
    for (; command[i] && !is_settled(findings); i++) {
        inspect_word(command[i], i == 0, findings);
    }
    /* A Python script that is given an MPI program is likelier to start it than to use mpi4py. */
    for (; command[i] && findings->is_guess; i++) {
        struct findings argument = {.abi = ABI_UNKNOWN};
        inspect_word(command[i], false, &argument);
        if (argument.abi != ABI_UNKNOWN && !argument.is_guess) {
            *findings = argument;
        }
    }
}

enum abi detect_launcher(const char **name)
{
    if (getenv("OMPI_COMM_WORLD_SIZE")) {
        *name = "Open MPI's mpirun";
        return ABI_OPENMPI;
    }
    if (getenv("MPI_LOCALNRANKS")) {
        *name = "MPICH's mpiexec";
        return ABI_MPICH;
    }
    *name = NULL;
    return ABI_UNKNOWN;
}
