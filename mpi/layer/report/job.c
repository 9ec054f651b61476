/* SPDX-License-Identifier: BSD-3-Clause */
#include "report/job.h"

#include "base/range.h"
#include "boot/node.h"
#include "core/progress.h"
#include "report/print.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

enum form { FORM_JSON, FORM_HTML, FORMS };

static char paths[FORMS][PATH_MAX]; /* absolute, since the program may change its folder */
static bool all_report, has_gathered, is_spawned;

void job_report_start(void)
{
    const char *given[FORMS] = {layer.report_json, layer.report_html};
    char folder[PATH_MAX];
    for (enum form form = 0; form < FORMS; form++) {
        bool is_relative = given[form][0] && given[form][0] != '/' && getcwd(folder, sizeof folder);
        if (snprintf(paths[form], PATH_MAX, "%s%s%s", is_relative ? folder : "",
                     is_relative ? "/" : "", given[form]) >= PATH_MAX) {
            snprintf(paths[form], PATH_MAX, "%s", given[form]);
        }
    }
    layer.has_ranges = ranges_start();
    if (layer.reports_on_job || layer.reports_routes || layer.has_ranges) {
        figures_start();
    }
}

static bool all_members_report(int world_size)
{
    int count = 0;
    for (int member = 0; member < node_count(); member++) {
        count += node_member(member)->reports;
    }
    return count == world_size;
}

static bool may_be_written(const char *path)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%.*s", PATH_MAX - 1, path);
    return access(path, W_OK) == 0 || (errno == ENOENT && access(dirname(copy), W_OK | X_OK) == 0);
}

void job_report_agree(struct failure *failure)
{
    int rank, size;
    REAL(MPI_Comm_rank)(MPI_COMM_WORLD, &rank);
    REAL(MPI_Comm_size)(MPI_COMM_WORLD, &size);
    MPI_Comm parent;
    is_spawned = layer.reports_on_job && REAL(MPI_Comm_get_parent)(&parent) == MPI_SUCCESS &&
                 parent != MPI_COMM_NULL;
    all_report =
        layer.reports_on_job && (size == 1 || layer.all_report || all_members_report(size));
    for (enum form form = 0; form < FORMS && rank == 0; form++) {
        if (paths[form][0] && !may_be_written(paths[form])) {
            char reason[PATH_MAX];
            snprintf(reason, sizeof reason, "cannot write the report (%s): %.*s", strerror(errno),
                     PATH_MAX / 2, paths[form]);
            failure_set(failure, MPI_ERR_OTHER, reason);
        }
    }
}

/* The forms that one rank is writing. */
struct output {
    struct summary *summary;
    FILE *files[FORMS];
    char paths[FORMS][PATH_MAX + 16];
    bool is_whole, has_lost_file;
};

static void note_lost_file(struct output *output, enum form form)
{
    fprintf(stderr, "agate: cannot write the report to %s: %s\n", output->paths[form],
            strerror(errno));
    output->has_lost_file = true;
}

/* A rank that reports by itself, with `rank` 0 or more, puts its number before the file's suffix.
 * A spawned job puts the process id there, since its parent may write that file too. */
static void open_output(struct output *output, int world_size, int rank)
{
    *output = (struct output){.summary = summary_create(world_size)};
    output->is_whole = output->summary != NULL;
    for (enum form form = 0; form < FORMS && output->is_whole; form++) {
        const char *path = paths[form], *dot = strrchr(path, '.');
        const char *suffix = dot && !strchr(dot, '/') ? dot : path + strlen(path);
        char number[16] = "";
        if (rank >= 0 || is_spawned) {
            snprintf(number, sizeof number, ".%d", is_spawned ? getpid() : rank);
        }
        snprintf(output->paths[form], sizeof output->paths[form], "%.*s%s%s", (int) (suffix - path),
                 path, number, suffix);
        if (path[0] && !(output->files[form] = fopen(output->paths[form], "we"))) {
            note_lost_file(output, form);
        }
    }
    if (output->files[FORM_JSON]) {
        print_json_head(output->files[FORM_JSON], output->summary);
    }
}

/* `figures` is NULL if memory ran out. */
static void add_to_output(struct output *output, const struct figures *figures)
{
    output->is_whole = output->is_whole && figures && summary_add(output->summary, figures);
    if (output->is_whole && output->files[FORM_JSON]) {
        fputs(output->summary->ranks > 1 ? ",\n" : "", output->files[FORM_JSON]);
        print_json_rank(output->files[FORM_JSON], figures);
    }
}

static void print_text(FILE *out, const void *summary)
{
    print_summary(out, summary);
}

/* If a file is lost, the summary is printed in its place. */
static void close_output(struct output *output)
{
    static void (*const finish[FORMS])(FILE *, const struct summary *) = {print_json_tail,
                                                                          print_html};
    if (output->is_whole) {
        summary_conclude(output->summary);
    } else {
        fputs("agate: there is no report, since host memory ran out\n", stderr);
    }
    for (enum form form = 0; form < FORMS; form++) {
        FILE *file = output->files[form];
        if (file && output->is_whole) {
            finish[form](file, output->summary);
        }
        if (file && (ferror(file) | fclose(file)) != 0) {
            note_lost_file(output, form);
        }
    }
    if (output->is_whole && (layer.reports_summary || output->has_lost_file)) {
        print_at_once(print_text, output->summary);
    }
    summary_destroy(output->summary);
}

/* A rank that comes early goes on serving the others. Returns false if one has died. */
static bool await_all_ranks(void)
{
    MPI_Request request;
    int done = 0, error = REAL(MPI_Ibarrier)(MPI_COMM_WORLD, &request);
    for (struct backoff backoff = {0}; error == MPI_SUCCESS && !done && node.deaths == 0;
         backoff_sleep(&backoff)) {
        progress();
        error = REAL(MPI_Test)(&request, &done, MPI_STATUS_IGNORE);
    }
    return done;
}

/* A receive that is too short takes the message all the same. */
static struct figures *receive_figures(int rank, MPI_Comm comm)
{
    MPI_Status status;
    int size = 0;
    REAL(MPI_Probe)(rank, 0, comm, &status);
    REAL(MPI_Get_count)(&status, MPI_BYTE, &size);
    struct figures *figures = size > 0 ? malloc(size) : NULL;
    if (REAL(MPI_Recv)(figures, figures ? size : 0, MPI_BYTE, rank, 0, comm, &status) !=
        MPI_SUCCESS) {
        free(figures);
        return NULL;
    }
    return figures;
}

/* The sends are synchronous, so that rank 0 holds one rank's figures at a time. */
void job_report_gather(void)
{
    if (!all_report || !layer.active) {
        return;
    }
    struct figures *own = figures_take();
    MPI_Comm comm;
    int rank, size;
    if (await_all_ranks() && REAL(MPI_Comm_split)(MPI_COMM_WORLD, 0, 0, &comm) == MPI_SUCCESS) {
        has_gathered = true;
        REAL(MPI_Comm_set_errhandler)(comm, MPI_ERRORS_RETURN);
        REAL(MPI_Comm_rank)(comm, &rank);
        REAL(MPI_Comm_size)(comm, &size);
        if (rank == 0) {
            struct output output;
            open_output(&output, size, -1);
            add_to_output(&output, own);
            for (int other = 1; other < size; other++) {
                struct figures *figures = receive_figures(other, comm);
                add_to_output(&output, figures);
                free(figures);
            }
            close_output(&output);
        } else {
            REAL(MPI_Ssend)(own, own ? (int) own->size : 0, MPI_BYTE, 0, 0, comm);
        }
        REAL(MPI_Barrier)(comm);
        REAL(MPI_Comm_free)(&comm);
    }
    free(own);
}

static void print_routes(FILE *out, const void *figures)
{
    print_routes_of_rank(out, figures);
}

void job_report_stop(void)
{
    bool is_alone = layer.reports_on_job && !has_gathered;
    struct figures *own = is_alone || layer.reports_routes ? figures_take() : NULL;
    if (own && layer.reports_routes) {
        print_at_once(print_routes, own);
    }
    if (own && is_alone) {
        struct output output;
        open_output(&output, own->world_size,
                    own->world_size == 1 ? -1
                    : own->rank >= 0     ? own->rank
                                         : getpid());
        add_to_output(&output, own);
        close_output(&output);
    }
    free(own);
    traffic_stop();
}
