/* SPDX-License-Identifier: BSD-3-Clause */
/* For tests that start and end MPI themselves, so that a run takes one, named by CK_RUN_CASE. */
#ifndef TEST_MPI_ONE_CASE_H
#define TEST_MPI_ONE_CASE_H

#include <check.h>
#include <stdbool.h>
#include <stdlib.h>

static inline void add_case(Suite *suite, const char *name, const TTest *test)
{
    TCase *tests = tcase_create(name);
    tcase_add_test(tests, test);
    suite_add_tcase(suite, tests);
}

/* Returns the program's exit status. */
static inline int run_one_case(Suite *suite)
{
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_NOFORK);
    srunner_run_all(runner, CK_NORMAL);
    bool passed = srunner_ntests_run(runner) == 1 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

#endif
