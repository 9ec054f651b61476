/* SPDX-License-Identifier: BSD-3-Clause */
/* agate-info: shows what libagate finds on this machine. */
#include "report.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2 };

static const char usage[] =
    "Usage: agate-info [--json]\n"
    "Shows Agate's components, devices, topology and parameters.\n"
    "\n"
    "  --json      print JSON instead of text\n"
    "  --version   print the version\n"
    "  --help      print this\n"
    "\n"
    "The exit status is 1 if the library cannot start, and 2 for a bad command line.\n";

static int fail(agate_status_t status)
{
    const char *detail = agate_error_detail();
    fprintf(stderr, "agate-info: %s\n", *detail != '\0' ? detail : agate_status_string(status));
    return EXIT_FAILURE;
}

static int show(void (*print)(const struct report *))
{
    struct report report;
    agate_status_t status = agate_init();
    if (status != AGATE_SUCCESS) {
        return fail(status);
    }
    status = report_gather(&report);
    int result = status == AGATE_SUCCESS ? EXIT_SUCCESS : fail(status);
    if (status == AGATE_SUCCESS) {
        print(&report);
    }
    report_free(&report);
    agate_finalize();
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("agate-info: cannot write the report");
        return EXIT_FAILURE;
    }
    return result;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        {"version", no_argument, NULL, 'V'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    void (*print)(const struct report *) = report_print_text;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'j':
            print = report_print_json;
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
    return show(print);
}
