/* SPDX-License-Identifier: BSD-3-Clause */
/* agate-info: shows what libagate finds on this machine, or checks that it works. */
#include "base/params.h" /* the MPI layer's */
#include "check/check.h"
#include "report.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2, DEFAULT_TIMEOUT = 60, MAX_TIMEOUT = 24 * 3600 };

static const char usage[] =
    "Usage: agate-info [--check [--timeout=SECONDS]] [--json]\n"
    "Shows Agate's components, devices, topology and parameters.\n"
    "\n"
    "  --check            test each device instead (queries, copies, kernels, ordering, sharing\n"
    "                     with a child process), measure its bandwidths, and say what to do\n"
    "                     about each failure\n"
    "  --timeout=SECONDS  give up on a step of the check after this long (60)\n"
    "  --json             print JSON instead of text\n"
    "  --version          print the version\n"
    "  --help             print this\n"
    "\n"
    "The exit status is 1 if the library cannot start, or the check fails or finds no device,\n"
    "and 2 for a bad command line.\n";

static bool show(bool json)
{
    struct report report = {0};
    agate_status_t started = agate_init();
    agate_status_t status = started == AGATE_SUCCESS ? layer_params_declare() : started;
    if (status == AGATE_SUCCESS) {
        status = report_gather(&report);
    }
    if (status == AGATE_SUCCESS) {
        (json ? report_print_json : report_print_text)(&report);
    } else {
        fprintf(stderr, "agate-info: %s\n", words_for_failure(status));
    }
    report_free(&report);
    if (started == AGATE_SUCCESS) {
        agate_finalize();
    }
    return status == AGATE_SUCCESS;
}

/* 0, with a message, if it is no good. */
static int parse_timeout(const char *text)
{
    char *end;
    long seconds = strtol(text, &end, 10);
    if (*end != '\0' || seconds < 1 || seconds > MAX_TIMEOUT) {
        fprintf(stderr, "agate-info: --timeout takes from 1 to %d seconds, not \"%s\"\n",
                MAX_TIMEOUT, text);
        return 0;
    }
    return (int) seconds;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"check", no_argument, NULL, 'c'}, {"timeout", required_argument, NULL, 't'},
        {"json", no_argument, NULL, 'j'},  {"version", no_argument, NULL, 'V'},
        {"help", no_argument, NULL, 'h'},  {0},
    };
    bool check = false, json = false;
    int timeout = 0;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'c':
            check = true;
            break;
        case 't':
            timeout = parse_timeout(optarg);
            if (timeout == 0) {
                return EXIT_USAGE;
            }
            break;
        case 'j':
            json = true;
            break;
        case 'V':
            printf("agate-info %s\n", agate_version());
            return EXIT_SUCCESS;
        case 'h':
            fputs(usage, stdout);
            return EXIT_SUCCESS;
        default:
            fputs(usage, stderr);
            return EXIT_USAGE;
        }
    }
    if (optind < argc) {
        fprintf(stderr, "agate-info: unexpected argument \"%s\"\n%s", argv[optind], usage);
        return EXIT_USAGE;
    }
    if (timeout != 0 && !check) {
        fputs("agate-info: --timeout goes only with --check\n", stderr);
        return EXIT_USAGE;
    }
    bool succeeded =
        check ? check_devices(json, timeout != 0 ? timeout : DEFAULT_TIMEOUT) : show(json);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("agate-info: cannot write the report");
        return EXIT_FAILURE;
    }
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
