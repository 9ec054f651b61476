/* SPDX-License-Identifier: BSD-3-Clause */
/* agate-conformance: checks one component against the contract of <agate/agate.h>. AGATE_TEST_SEED
 * varies the random tests. Tests that use the application's own memory, contexts and resets run
 * only for a component that has an application_NAME.c. */
#include "suite.h"
#include "summary.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, EXIT_SKIP = 77 };

static const char usage[] =
    "Usage: agate-conformance COMPONENT\n"
    "Checks a component (cuda, sim, ...) against libagate's contract, on its first devices.\n"
    "It resets the device's context in this process, and needs about 1 GiB of its memory.\n"
    "\n"
    "  CK_RUN_CASE=NAME                 runs one test\n"
    "  CK_VERBOSITY=verbose             lists the tests\n"
    "  CK_EXCLUDE_TAGS='NAME...'        leaves out these tests\n"
    "  CK_EXCLUDE_TAGS=driver-errors    leaves out those that make driver calls fail on purpose\n"
    "  AGATE_TEST_SEED=N                seeds the random tests\n"
    "\n"
    "It ends with a summary that can be pasted into a bug report, also after a crash,\n"
    "an interrupt, or a test that does not end within five minutes.\n"
    "The exit status is 0 if all pass, 77 if the component finds no device, and else 1.\n";

const char *component_name;
const struct application *app;
uint64_t capabilities = UINT64_MAX;
int device_count = 2;

static Suite *suite;
static const char *child_test;
static int child_round, inapplicable;

void add_test(const TTest *test, int rounds, unsigned flags, bool applies, const char *condition)
{
    if (is_child && strcmp(test->name, child_test) != 0) {
        return;
    }
    if (!is_child && !applies) {
        printf("does not apply: %s (needs %s)\n", test->name, condition);
        inapplicable++;
        return;
    }
    TCase *tcase = tcase_create(test->name);
    char tags[256];
    snprintf(tags, sizeof tags, "%s%s", test->name,
             (flags & PROVOKES_DRIVER) != 0 ? " driver-errors" : "");
    tcase_set_tags(tcase, tags);
    tcase_add_checked_fixture(tcase, summary_begin_test, NULL);
    if ((flags & BARE) == 0) {
        tcase_add_checked_fixture(tcase, fixture_setup, fixture_teardown);
    }
    tcase_add_loop_test(tcase, test, child_round, is_child ? child_round + 1 : rounds);
    suite_add_tcase(suite, tcase);
}

static int report_absence(void)
{
    agate_component_info_t info = AGATE_SIZED(agate_component_info_t);
    for (int i = 0; agate_component_get_info(i, &info) == AGATE_SUCCESS; i++) {
        if (strcmp(info.name, component_name) == 0) {
            printf("SKIP: no GPU: %s\n", info.live ? "the component has no device" : info.reason);
            return EXIT_SKIP;
        }
    }
    fprintf(stderr, "agate-conformance: the %s component was not built\n", component_name);
    return EXIT_FAILURE;
}

/* Learns which tests apply. */
static int examine_component(void)
{
    char selection[64];
    agate_device_t *first;
    agate_device_info_t info = AGATE_SIZED(agate_device_info_t);
    snprintf(selection, sizeof selection, "%s,null", component_name);
    setenv("AGATE_MCA_accelerator", selection, 1);
    if (agate_init() != AGATE_SUCCESS) {
        fprintf(stderr, "agate-conformance: %s\n", agate_error_detail());
        return EXIT_FAILURE;
    }
    int result = EXIT_SUCCESS;
    if (agate_device_get(0, &first) != AGATE_SUCCESS) {
        result = report_absence();
    } else {
        agate_device_count(&device_count);
        agate_device_get_info(first, &info);
        capabilities = info.capabilities;
        probe = app->probe != NULL ? app->probe() : NULL;
        printf("%s: %s%s\n", component_name, info.name,
               probe != NULL ? "; this is a simulation" : "");
        summary_note_device(&info, device_count, probe != NULL);
    }
    agate_finalize();
    return result;
}

int main(int argc, char **argv)
{
    is_child = argc == 5 && strcmp(argv[2], "--child") == 0;
    if (argc == 2 && strcmp(argv[1], "--version") == 0) {
        printf("agate-conformance %s\n", agate_version());
        return EXIT_SUCCESS;
    }
    if (!is_child && (argc != 2 || argv[1][0] == '-')) {
        bool asked = argc == 2 && strcmp(argv[1], "--help") == 0;
        fputs(usage, asked ? stdout : stderr);
        return asked ? EXIT_SUCCESS : EXIT_USAGE;
    }
    for (char *letter = argv[1]; *letter != '\0'; letter++) {
        *letter = (char) tolower((unsigned char) *letter);
    }
    component_name = argv[1];
    app = application_for(component_name);
    if (is_child) {
        child_test = argv[3];
        child_round = (int) strtol(argv[4], NULL, 10);
    } else {
        summary_note_settings();
        int result = examine_component();
        if (result != EXIT_SUCCESS) {
            return result;
        }
    }
    setenv("AGATE_MCA_accelerator", component_name, 1);
    if (strcmp(component_name, "ze") == 0) { /* or the tests would pass without kernels */
        setenv("AGATE_MCA_accelerator_ze_compile_wait_ms", "3600000", 0);
    }

    suite = suite_create(component_name);
    add_memory_tests();
    add_stream_tests();
    add_flag_tests();
    add_handoff_tests();
    add_endpoint_tests();
    add_group_tests();
    add_flagged_copy_tests();
    add_copy_tests();
    add_context_tests();
    add_registration_tests();
    add_sharing_tests();
    add_layout_tests();
    add_reduce_tests();

    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_NOFORK); /* a GPU takes half a second to start */
    if (!is_child) {
        summary_follow(runner, inapplicable);
    }
    srunner_run_all(runner, is_child ? CK_SILENT : CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    if (is_child && !passed) {
        srunner_print(runner, CK_NORMAL);
    }
    if (!is_child) {
        summary_print();
    }
    if (srunner_ntests_run(runner) == 0) {
        fputs("agate-conformance: no test that applies has the name or tags that the CK_ variables "
              "give\n",
              stderr);
    }
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
