/* SPDX-License-Identifier: BSD-3-Clause */
/* The report's figures, for the program itself. */
#include "api/interpose.h"
#include "report/print.h"

INTERPOSE(MPIX_Statistics_start, (void), ())
{
    struct call call = CALL(MPIX_Statistics_start, ON_NOTHING);
    if (call_require_mpi(&call)) {
        figures_start();
    }
    return call.error;
}

static char *print_to_memory(void)
{
    struct figures *figures = figures_take();
    char *text = NULL;
    size_t size;
    FILE *out = figures ? open_memstream(&text, &size) : NULL;
    if (out) {
        print_json_rank(out, figures);
        if ((ferror(out) | fclose(out)) != 0) {
            free(text);
            text = NULL;
        }
    }
    free(figures);
    return text;
}

INTERPOSE(MPIX_Statistics_get, (char **json), (json))
{
    struct call call = CALL(MPIX_Statistics_get, ON_NOTHING);
    if (!json) {
        call_fail(&call, MPI_ERR_ARG, "a pointer argument is null");
    } else if (call_require_mpi(&call) && !layer.report) {
        call_fail(&call, MPI_ERR_OTHER,
                  "nothing is being counted; call MPIX_Statistics_start first");
    } else if (call.error == MPI_SUCCESS && !(*json = print_to_memory())) {
        call_out_of_memory(&call);
    }
    return call.error;
}
