/* SPDX-License-Identifier: BSD-3-Clause */
#include "detect.h"

#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <link.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Prints the files that Python has mapped once mpi4py has chosen its library. */
static const char python_probe[] = "import mpi4py\n"
                                   "mpi4py.rc.initialize = False\n"
                                   "from mpi4py import MPI\n"
                                   "print(open('/proc/self/maps').read())\n";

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

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* A line of `ld.so --list` or of /proc/self/maps: the path runs from its first slash. */
static void note_library(char *line, struct findings *findings)
{
    char *path = strchr(line, '/');
    if (!path) {
        return;
    }
    char *address = strstr(path, " (0x");
    path[address ? (size_t) (address - path) : strcspn(path, "\n")] = '\0';
    if (findings->abi == ABI_UNKNOWN && abi_of_library(path) != ABI_UNKNOWN) {
        findings->abi = abi_of_library(path);
        snprintf(findings->library, sizeof findings->library, "%s", path);
    }
    if (fnmatch("libasan.so*", file_name(path), 0) == 0 ||
        fnmatch("libclang_rt.asan*.so", file_name(path), 0) == 0) {
        snprintf(findings->sanitizer, sizeof findings->sanitizer, "%s", path);
    }
}

/* A command that fails just adds nothing: the program itself will say what is wrong. */
static void scan_output_of(const char *const command[], struct findings *findings)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return;
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child;
    int error = posix_spawn(&child, command[0], &actions, NULL, (char *const *) command, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    FILE *output = fdopen(ends[0], "r");
    char line[2 * PATH_MAX];
    while (output && fgets(line, sizeof line, output)) {
        note_library(line, findings);
    }
    if (output) {
        fclose(output);
    } else {
        close(ends[0]);
    }
    if (error == 0) {
        waitpid(child, NULL, 0);
    }
}

enum format { FORMAT_OTHER, FORMAT_STATIC, FORMAT_DYNAMIC, FORMAT_SCRIPT };

static enum format read_loader(int file, const ElfW(Ehdr) * header, char loader[PATH_MAX])
{
    for (size_t i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) segment;
        off_t offset = (off_t) (header->e_phoff + i * header->e_phentsize);
        if (pread(file, &segment, sizeof segment, offset) != sizeof segment) {
            return FORMAT_OTHER;
        }
        if (segment.p_type == PT_INTERP) {
            return pread(file, loader, PATH_MAX - 1, (off_t) segment.p_offset) > 0 ? FORMAT_DYNAMIC
                                                                                   : FORMAT_OTHER;
        }
    }
    return FORMAT_STATIC;
}

/* `interpreter`, which starts zeroed, gets a program's loader or the rest of a #! line. */
static enum format read_format(const char *path, char interpreter[PATH_MAX])
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return FORMAT_OTHER;
    }
    ElfW(Ehdr) header = {0};
    enum format format = FORMAT_OTHER;
    ssize_t size = read(file, &header, sizeof header);
    if (size == sizeof header && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
        header.e_phentsize == sizeof(ElfW(Phdr))) {
        format = read_loader(file, &header, interpreter);
    } else if (memcmp(header.e_ident, "#!", 2) == 0 &&
               pread(file, interpreter, PATH_MAX - 1, 2) > 0) {
        interpreter[strcspn(interpreter, "\r\n")] = '\0';
        format = FORMAT_SCRIPT;
    }
    close(file);
    return format;
}

static enum format inspect(const char *path, bool follow_script, struct findings *findings)
{
    char interpreter[PATH_MAX] = "", program[PATH_MAX];
    enum format format = read_format(path, interpreter);
    if (format == FORMAT_DYNAMIC) {
        /* The loader knows the search rules, and sees an MPI that only a library depends on. It
         * takes $ORIGIN from the path it is given, so that must not be a link. */
        const char *real = realpath(path, program) ? program : path;
        scan_output_of((const char *[]){interpreter, "--list", real, NULL}, findings);
        if (findings->abi == ABI_UNKNOWN && fnmatch("python*", file_name(path), 0) == 0) {
            scan_output_of((const char *[]){path, "-c", python_probe, NULL}, findings);
        }
    } else if (format == FORMAT_SCRIPT && follow_script) {
        char *rest = NULL;
        for (const char *word = strtok_r(interpreter, " \t", &rest);
             word && findings->abi == ABI_UNKNOWN; word = strtok_r(NULL, " \t", &rest)) {
            if (find_program(word, program)) {
                inspect(program, false, findings);
            }
        }
    }
    return format;
}

void detect_in_command(char *const command[], struct findings *findings)
{
    *findings = (struct findings){.abi = ABI_UNKNOWN};
    char path[PATH_MAX];
    for (int i = 0; command[i] && findings->abi == ABI_UNKNOWN; i++) {
        if (find_program(command[i], path) && inspect(path, true, findings) == FORMAT_STATIC &&
            i == 0) {
            snprintf(findings->static_program, sizeof findings->static_program, "%s", path);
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
