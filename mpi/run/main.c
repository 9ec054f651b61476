/* SPDX-License-Identifier: BSD-3-Clause */
/* agate-run: starts a program with the layer for its MPI preloaded. */
#include "config.h"

#include "../openmpi5/launch.h"
#include "announce.h"
#include "detect.h"
#include "symbols.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As env(1) has them, so that they stand out from the program's own. */
enum { EXIT_REFUSED = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static const char usage[] =
    "Usage: [mpirun ...] agate-run [OPTION]... PROGRAM [ARG]...\n"
    "Run an MPI program so that its MPI calls take device buffers.\n"
    "\n"
    "Options:\n"
    "  --mpi=ABI         use the layer for 'openmpi', 'mpich' (and its derivatives)\n"
    "                    or 'abi' (the MPI 5 standard ABI); by default, the program's\n"
    "  --default-mpi=ABI the same, unless the program is linked to another MPI\n"
    "  --report          at MPI_Finalize, print where the job's time in MPI went\n"
    "  --report=FILE     write that to FILE.html, or every rank's figures to FILE.json\n"
    "  --report=ranks    have each rank print which routes its buffers took\n"
    "  --openmpi-plugin[=alone]\n"
    "                    use the plugin for Open MPI 5 and 6 as well as the layer, or\n"
    "                    else alone\n"
    "  --dry-run         print which layer or plugin would be used, and run nothing\n"
    "  --help            print this text\n"
    "  --version         print the version\n"
    "\n"
    "Settings are AGATE_MCA_* variables; agate-info lists them.\n"
    "\n"
    "Exits as PROGRAM does, or with 125 if refused, 126 if PROGRAM cannot be run,\n"
    "and 127 if it is not found.\n";

__attribute__((format(printf, 2, 3))) static _Noreturn void quit(int status, const char *format,
                                                                 ...)
{
    char message[3 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "agate-run: %s\n", message);
    exit(status);
}

/* Relative to this program, so that an installed tree can be moved. */
static bool find_own_file(const char *if_built, const char *if_installed, const char *name,
                          char path[PATH_MAX])
{
    const char *const folders[] = {if_built, if_installed};
    char self[PATH_MAX], candidate[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", self)) {
        quit(EXIT_REFUSED, "cannot find its own file: %s", strerror(errno));
    }
    *strrchr(self, '/') = '\0';
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        snprintf(candidate, sizeof candidate, "%s/%s/%s", self, folders[i], name);
        if (realpath(candidate, path)) {
            return true;
        }
    }
    return false;
}

static bool find_layer(enum abi abi, const char *variant, char layer[PATH_MAX])
{
    char name[NAME_MAX];
    snprintf(name, sizeof name, "libagate-mpi-%s%s.so.0", abi_name(abi), variant);
    return find_own_file("../layer/.libs", AGATE_BINDIR_TO_LIBDIR, name, layer);
}

static bool has_component(const char *component)
{
    char name[NAME_MAX], path[PATH_MAX];
    snprintf(name, sizeof name, "agate_accelerator_%s.so", component);
    return find_own_file("../../opal/.libs/agate", AGATE_BINDIR_TO_LIBDIR "/agate", name, path);
}

static enum abi only_layer(void)
{
    enum abi only = ABI_UNKNOWN;
    int count = 0;
    char layer[PATH_MAX];
    for (enum abi abi = ABI_OPENMPI; abi < ABI_COUNT; abi++) {
        if (find_layer(abi, "", layer)) {
            only = abi;
            count++;
        }
    }
    return count == 1 ? only : ABI_UNKNOWN;
}

struct options {
    enum abi abi;
    enum abi likely_abi; /* if the program shows none */
    bool dry_run, report, plugin, plugin_alone;
};

static enum abi choose_abi(const struct options *options, const char *program,
                           const struct findings *found)
{
    if (found->obstacle) {
        quit(EXIT_REFUSED, "%s %s", found->obstructed_program, found->obstacle);
    }
    enum abi requested = options->abi;
    if (requested == ABI_UNKNOWN && (found->abi == ABI_UNKNOWN || found->is_guess)) {
        requested = options->likely_abi;
    }
    if (requested != ABI_UNKNOWN) {
        if (found->abi != ABI_UNKNOWN && found->abi != requested && !found->is_guess) {
            quit(EXIT_REFUSED, "--mpi=%s was given, but %s uses %s, whose ABI is '%s'",
                 abi_name(requested), found->user, found->library, abi_name(found->abi));
        }
        return requested;
    }
    if (found->abi == ABI_UNKNOWN && found->static_program[0]) {
        quit(EXIT_REFUSED,
             "%s is statically linked, so the layer cannot be loaded into it; link it against a "
             "shared MPI, or give --mpi if it only starts the MPI program",
             found->static_program);
    }

    const char *launcher_name;
    enum abi launcher = detect_launcher(&launcher_name);
    if (launcher != ABI_UNKNOWN && found->abi != ABI_UNKNOWN && found->abi != ABI_STANDARD &&
        found->abi != launcher) {
        if (found->is_guess) {
            quit(EXIT_REFUSED,
                 "the mpi4py of %s uses %s, but it was started by %s, so each rank would think it "
                 "is alone; use the launcher of mpi4py's MPI, or give --mpi=%s if the program does "
                 "not import this mpi4py",
                 found->user, found->library, launcher_name, abi_name(launcher));
        }
        quit(EXIT_REFUSED,
             "%s uses %s, but was started by %s, so each rank would think it is alone; use the "
             "launcher of its own MPI, or give --mpi=%s if this is meant",
             found->user, found->library, launcher_name, abi_name(found->abi));
    }
    enum abi abi = found->abi != ABI_UNKNOWN ? found->abi
                   : launcher != ABI_UNKNOWN ? launcher
                                             : only_layer();
    if (abi == ABI_UNKNOWN) {
        quit(EXIT_REFUSED, "cannot tell which MPI %s uses; give --mpi=openmpi, mpich or abi",
             program);
    }
    return abi;
}

#define PRELOAD "LD_PRELOAD="

/* The assignment that adds to the list `present`. The layer goes last, so that a profiler which is
 * preloaded already sees the program's calls. */
static char *extend_preload(const char *present, const char *sanitizer, const char *layer)
{
    /* Both are there if a spawned command names agate-run too. */
    if (strstr(present, layer) && strstr(present, sanitizer)) {
        sanitizer = layer = "";
    }
    char *assignment;
    if (asprintf(&assignment, PRELOAD "%s%s%s%s%s", sanitizer, sanitizer[0] ? ":" : "", present,
                 present[0] && layer[0] ? ":" : "", layer) < 0) {
        quit(EXIT_REFUSED, "cannot set LD_PRELOAD: %s", strerror(errno));
    }
    return assignment;
}

static void preload(char **command, const char *sanitizer, const char *layer)
{
    if (strpbrk(layer, " :")) {
        quit(EXIT_REFUSED, "cannot preload %s: the loader splits paths at spaces and colons",
             layer);
    }
    const char *present = getenv("LD_PRELOAD");
    if (putenv(extend_preload(present ? present : "", sanitizer, layer)) != 0) {
        quit(EXIT_REFUSED, "cannot set LD_PRELOAD: %s", strerror(errno));
    }
    /* `env LD_PRELOAD=tool.so PROGRAM` would drop the layer. */
    if (strcmp(basename(command[0]), "env") == 0) {
        for (char **word = command + 1; *word && (**word == '-' || strchr(*word, '=')); word++) {
            if (strncmp(*word, PRELOAD, strlen(PRELOAD)) == 0) {
                *word = extend_preload(*word + strlen(PRELOAD), sanitizer, layer);
            }
        }
    }
}

static enum abi read_abi(const char *option, const char *name)
{
    enum abi abi = abi_from_name(name);
    if (abi == ABI_UNKNOWN) {
        quit(EXIT_REFUSED, "%s takes openmpi, mpich or abi, not '%s'", option, name);
    }
    return abi;
}

static void ask_for_report(const char *form)
{
    const char *suffix = form ? strrchr(form, '.') : NULL;
    if (!form || strcmp(form, "ranks") == 0) {
        setenv(form ? "AGATE_MCA_mpi_report_ranks" : "AGATE_MCA_mpi_report", "true", 1);
    } else if (suffix && strcasecmp(suffix, ".json") == 0) {
        setenv("AGATE_MCA_mpi_report_json", form, 1);
    } else if (suffix && strcasecmp(suffix, ".html") == 0) {
        setenv("AGATE_MCA_mpi_report_html", form, 1);
    } else {
        quit(EXIT_REFUSED, "--report takes FILE.json, FILE.html or 'ranks', not '%s'", form);
    }
}

static struct options read_options(int argc, char **argv)
{
    static const struct option known[] = {{"mpi", required_argument, NULL, 'm'},
                                          {"default-mpi", required_argument, NULL, 'd'},
                                          {"report", optional_argument, NULL, 'r'},
                                          {"dry-run", no_argument, NULL, 'n'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'V'},
                                          {"openmpi-plugin", optional_argument, NULL, 'p'},
                                          {0}};
    struct options options = {.abi = ABI_UNKNOWN};
    for (int option; (option = getopt_long(argc, argv, "+h", known, NULL)) != -1;) {
        switch (option) {
        case 'm':
            options.abi = read_abi("--mpi", optarg);
            break;
        case 'd':
            options.likely_abi = read_abi("--default-mpi", optarg);
            break;
        case 'r':
            options.report = true;
            ask_for_report(optarg);
            break;
        case 'n':
            options.dry_run = true;
            break;
        case 'p':
            if (optarg && strcmp(optarg, "alone") != 0) {
                quit(EXIT_REFUSED, "--openmpi-plugin takes 'alone' or nothing, not '%s'", optarg);
            }
            options.plugin = true;
            options.plugin_alone = optarg != NULL;
            break;
        case 'h':
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        case 'V':
            puts("agate-run " PACKAGE_VERSION);
            exit(EXIT_SUCCESS);
        default:
            quit(EXIT_REFUSED, "try agate-run --help");
        }
    }
    return options;
}

static void use_plugin(const struct options *options, const char *program,
                       const struct findings *found)
{
    char plugin[PATH_MAX];
    if (options->abi == ABI_MPICH) {
        quit(EXIT_REFUSED,
             "--openmpi-plugin needs Open MPI 5 or 6, but --mpi=mpich was given; leave "
             "out one of them");
    }
    if (options->plugin_alone && options->abi != ABI_UNKNOWN) {
        quit(EXIT_REFUSED,
             "--openmpi-plugin=alone uses no layer, but --mpi names one; leave out one of them");
    }
    if (options->plugin_alone && options->report) {
        quit(EXIT_REFUSED, "--report needs the layer, but --openmpi-plugin=alone uses none; leave "
                           "out one of them");
    }
    if (found->abi != ABI_UNKNOWN && !launch_library_takes_plugin(found->library)) {
        quit(EXIT_REFUSED, "%s uses %s, which is not Open MPI 5 or 6; leave out --openmpi-plugin",
             program, found->library);
    }
    if (!find_own_file("../openmpi5/.libs", AGATE_BINDIR_TO_LIBDIR "/agate/openmpi5",
                       "mca_accelerator_agate.so", plugin)) {
        quit(EXIT_REFUSED, "mca_accelerator_agate.so is missing; reinstall Agate");
    }
    if (options->dry_run) {
        puts(plugin);
    }
    *strrchr(plugin, '/') = '\0';
    if (strchr(plugin, ':')) {
        quit(EXIT_REFUSED, "Open MPI cannot search %s: it splits paths at colons", plugin);
    }
    if (!launch_set_variables(plugin)) {
        quit(EXIT_REFUSED, "cannot set Open MPI's variables: %s", strerror(errno));
    }
}

static void use_layer(const struct options *options, char **command, const struct findings *found)
{
    const char *program = command[0];
    enum abi abi = choose_abi(options, program, found);
    char layer[PATH_MAX];
    if (!find_layer(abi, "", layer)) {
        quit(EXIT_REFUSED,
             "%s needs libagate-mpi-%s, which this Agate was built without; configure it with "
             "--with-mpi=MPICC, naming the mpicc of that MPI",
             program, abi_name(abi));
    }
    /* See exports.map.in. */
    char all[PATH_MAX];
    bool newer = find_layer(abi, "-all", all) && covers_more(all, layer, found->library);
    if (options->dry_run) {
        puts(newer ? all : layer);
    } else {
        preload(command, found->sanitizer, newer ? all : layer);
        if (!announce_gpu_support(command, abi, found, has_component)) {
            quit(EXIT_REFUSED, "cannot set the program's variables: %s", strerror(errno));
        }
    }
}

/* Open MPI itself crashes on device memory in some calls, so going without the layer is said. */
static bool layer_joins_plugin(struct options *options, const char *program,
                               const struct findings *found)
{
    char layer[PATH_MAX];
    bool is_unsure = found->abi == ABI_UNKNOWN || found->is_guess;
    enum abi likely =
        is_unsure && options->likely_abi != ABI_UNKNOWN ? options->likely_abi : found->abi;
    options->likely_abi = likely == ABI_STANDARD ? ABI_STANDARD : ABI_OPENMPI;
    if (options->plugin_alone || options->abi != ABI_UNKNOWN) {
        return !options->plugin_alone;
    }
    bool is_built = find_layer(options->likely_abi, "", layer);
    if (is_built && !found->obstacle) {
        return true;
    }
    fprintf(stderr,
            "agate-run: %s runs with the plugin alone, since %s; Open MPI crashes on device memory "
            "in nonblocking reductions and with MPI_BOTTOM. --openmpi-plugin=alone accepts that.\n",
            program,
            is_built ? "no layer can be loaded into it" : "this Agate has no layer for its MPI");
    return false;
}

int main(int argc, char **argv)
{
    struct options options = read_options(argc, argv);
    char **command = argv + optind;
    if (!command[0]) {
        quit(EXIT_REFUSED, "no program given; try agate-run --help");
    }

    /* Launchers look in the working directory too, and `mpirun app` should keep working. */
    char program[PATH_MAX], local[PATH_MAX];
    snprintf(local, sizeof local, "./%s", command[0]);
    if (!find_program(command[0], program)) {
        if (!find_program(local, program)) {
            if (options.plugin && strcmp(command[0], "alone") == 0) {
                quit(EXIT_REFUSED, "write --openmpi-plugin=alone, with the equals sign");
            }
            bool exists = access(command[0], F_OK) == 0;
            quit(exists ? EXIT_CANNOT_RUN : EXIT_NOT_FOUND, "%s: %s", command[0],
                 exists ? "not an executable file" : "program not found");
        }
        command[0] = local;
    }

    static struct findings findings;
    detect_in_command(command, &findings);
    if (options.plugin) {
        use_plugin(&options, command[0], &findings);
    }
    if (!options.plugin || layer_joins_plugin(&options, command[0], &findings)) {
        use_layer(&options, command, &findings);
    }
    if (options.dry_run) {
        return EXIT_SUCCESS;
    }
    execvp(command[0], command);
    quit(EXIT_CANNOT_RUN, "%s: %s", program, strerror(errno));
}
