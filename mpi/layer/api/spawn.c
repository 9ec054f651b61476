/* SPDX-License-Identifier: BSD-3-Clause */
/* MPI_Comm_spawn and MPI_Comm_spawn_multiple. The launcher starts the children with its own
 * environment, not their parent's, so each command is run through agate-run. */
#include "api/interpose.h"
#include "pmpi/loaded.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char own_folder[PATH_MAX];

/* Found as the layer is loaded: the loader's name for it may be relative to a working directory
 * that later changes. */
__attribute__((constructor)) static void find_own_folder(void)
{
    struct image self;
    if (loaded_find_holder(own_folder, &self) && realpath(self.path, own_folder)) {
        *strrchr(own_folder, '/') = '\0';
    }
}

static bool find_agate_run(char path[PATH_MAX])
{
    static const char *const folders[] = {"../../run", AGATE_LIBDIR_TO_BINDIR};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        char candidate[2 * PATH_MAX];
        snprintf(candidate, sizeof candidate, "%s/%s/agate-run", own_folder, folders[i]);
        if (realpath(candidate, path) && access(path, X_OK) == 0) {
            return true;
        }
    }
    return false;
}

/* The arguments of MPI_Comm_spawn_multiple that only the root gives, as the library will get them.
 */
struct commands {
    int count;
    char **programs;
    char ***words;
    MPI_Info *infos;

    const MPI_Info *given_infos;
    char agate_run[PATH_MAX];
};

/* The key "path" lists the folders in which to look for the program. */
static char *resolve(const char *program, const char *folders)
{
    char path[PATH_MAX];
    for (const char *folder = folders; program[0] != '/' && *folder != '\0';) {
        int length = (int) strcspn(folder, ":");
        snprintf(path, sizeof path, "%.*s/%s", length, folder, program);
        /* Hydra takes a lone folder on trust, since the program may be on another node only. */
        if (access(path, X_OK) == 0 || (LAYER_ABI != ABI_OPENMPI && !strchr(folders, ':'))) {
            return strdup(path);
        }
        folder += length + (folder[length] == ':');
    }
    return strdup(program);
}

enum { WORD_OPTION, WORD_ABI, WORD_END_OF_OPTIONS, WORD_PROGRAM, WORDS_ADDED };

static bool wrap(struct commands *commands, int index, const char *program, char *const *words)
{
    char folders[MPI_MAX_INFO_VAL + 1] = "";
    int has_folders = 0;
    MPI_Info given = commands->given_infos[index];
    if (given != MPI_INFO_NULL) {
        REAL(MPI_Info_get)(given, "path", MPI_MAX_INFO_VAL - 1, folders, &has_folders);
    }
    /* The launcher would look there for agate-run. */
    if (has_folders && (REAL(MPI_Info_dup)(given, &commands->infos[index]) != MPI_SUCCESS ||
                        REAL(MPI_Info_delete)(commands->infos[index], "path") != MPI_SUCCESS)) {
        return false;
    }

    size_t count = 0;
    while (words != MPI_ARGV_NULL && words[count]) {
        count++;
    }
    char **all = calloc(WORDS_ADDED + count + 1, sizeof *all);
    if (!all) {
        return false;
    }
    all[WORD_OPTION] = "--default-mpi";
    all[WORD_ABI] = (char *) abi_name(LAYER_ABI);
    all[WORD_END_OF_OPTIONS] = "--";
    all[WORD_PROGRAM] = resolve(program, folders);
    for (size_t i = 0; i < count; i++) {
        all[WORDS_ADDED + i] = words[i];
    }
    commands->programs[index] = commands->agate_run;
    commands->words[index] = all;
    return all[WORD_PROGRAM];
}

static void commands_free(struct commands *commands)
{
    for (int i = 0; i < commands->count; i++) {
        if (commands->words[i]) {
            free(commands->words[i][WORD_PROGRAM]);
            free(commands->words[i]);
        }
        if (commands->infos[i] != commands->given_infos[i]) {
            REAL(MPI_Info_free)(&commands->infos[i]);
        }
    }
    free(commands->programs);
    free(commands->words);
    free(commands->infos);
}

static bool wrap_all(struct commands *commands, int count, char *const programs[],
                     char **const words[])
{
    commands->programs = calloc(count, sizeof *commands->programs);
    commands->words = calloc(count, sizeof *commands->words);
    commands->infos = calloc(count, sizeof(MPI_Info));
    bool well = commands->programs && commands->words && commands->infos;
    for (int i = 0; well && i < count; i++) {
        commands->infos[commands->count++] = commands->given_infos[i];
        well = wrap(commands, i, programs[i], words != MPI_ARGVS_NULL ? words[i] : MPI_ARGV_NULL);
    }
    return well;
}

/* Bad arguments are left for the library to report. */
static bool is_root_with_commands(int root, MPI_Comm comm, int count, char *const programs[],
                                  const MPI_Info infos[])
{
    int rank;
    bool is_valid = comm && comm != MPI_COMM_NULL &&
                    REAL(MPI_Comm_rank)(comm, &rank) == MPI_SUCCESS && rank == root && count > 0 &&
                    programs && infos;
    for (int i = 0; is_valid && i < count; i++) {
        is_valid = programs[i] && infos[i];
    }
    return is_valid;
}

/* Leaves `commands` empty except at the root. Every rank looks for agate-run, so that all fail
 * together. */
static int prepare(const char *call, struct commands *commands, int root, MPI_Comm comm, int count,
                   char *const programs[], char **const words[], const MPI_Info infos[])
{
    *commands = (struct commands){.given_infos = infos};
    deferred_before_blocking(comm);
    if (!find_agate_run(commands->agate_run)) {
        return error_raise(ON_COMM(comm), call, MPI_ERR_SPAWN,
                           "the children would not get the layer, since agate-run is missing from "
                           "this installation of Agate; install it");
    }
    if (is_root_with_commands(root, comm, count, programs, infos) &&
        !wrap_all(commands, count, programs, words)) {
        return error_raise(ON_COMM(comm), call, MPI_ERR_NO_MEM, "out of host memory");
    }
    return MPI_SUCCESS;
}

INTERPOSE(MPI_Comm_spawn,
          (const char *program, char *words[], int size, MPI_Info info, int root, MPI_Comm comm,
           MPI_Comm *made, int errors[]),
          (program, words, size, info, root, comm, made, errors))
{
    struct commands commands;
    int error =
        prepare("MPI_Comm_spawn", &commands, root, comm, 1, (char **) &program, &words, &info);
    if (error == MPI_SUCCESS && commands.count > 0) {
        error = REAL(MPI_Comm_spawn)(commands.programs[0], commands.words[0], size,
                                     commands.infos[0], root, comm, made, errors);
    } else if (error == MPI_SUCCESS) {
        error = REAL(MPI_Comm_spawn)(program, words, size, info, root, comm, made, errors);
    }
    commands_free(&commands);
    return error;
}

INTERPOSE(MPI_Comm_spawn_multiple,
          (int count, char *programs[], char **words[], const int sizes[], const MPI_Info infos[],
           int root, MPI_Comm comm, MPI_Comm *made, int errors[]),
          (count, programs, words, sizes, infos, root, comm, made, errors))
{
    struct commands commands;
    int error =
        prepare("MPI_Comm_spawn_multiple", &commands, root, comm, count, programs, words, infos);
    if (commands.count > 0) {
        programs = commands.programs;
        words = commands.words;
        infos = commands.infos;
    }
    if (error == MPI_SUCCESS) {
        error = REAL(MPI_Comm_spawn_multiple)(count, programs, words, sizes, infos, root, comm,
                                              made, errors);
    }
    commands_free(&commands);
    return error;
}
