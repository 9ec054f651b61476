/* SPDX-License-Identifier: BSD-3-Clause */
#include "behaviour.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ALLOCATIONS = 64 };

int rank, peer;
agate_device_t *device;

static SRunner *runner;
static void *allocations[MAX_ALLOCATIONS];
static int allocation_count;

int *device_ramp(size_t count, int first)
{
    int *host = malloc(count * sizeof *host);
    ck_assert(host && allocation_count < MAX_ALLOCATIONS);
    for (size_t i = 0; i < count; i++) {
        host[i] = first + (int) i;
    }
    void **memory = &allocations[allocation_count++];
    ASSERT_AGATE(agate_mem_alloc(device, count * sizeof *host, memory));
    ASSERT_AGATE(agate_copy(*memory, host, count * sizeof *host));
    free(host);
    return *memory;
}

void assert_ramp(const int *memory, size_t count, int first)
{
    int *host = malloc(count * sizeof *host);
    ck_assert(host);
    ASSERT_AGATE(agate_copy(host, memory, count * sizeof *host));
    size_t i = 0;
    while (i < count && host[i] == first + (int) i) {
        i++;
    }
    int found = i < count ? host[i] : 0;
    free(host);
    ck_assert_msg(i == count, "element %zu is %d, not %d", i, found, first + (int) i);
}

int int_at(const int *memory)
{
    int value;
    ASSERT_AGATE(agate_copy(&value, memory, sizeof value));
    return value;
}

int wait_for_failure(int count, MPI_Request *requests, MPI_Status *statuses)
{
#ifdef OPEN_MPI
    int error = MPI_SUCCESS;
    for (int done = 0; !done && error == MPI_SUCCESS;) {
        error = MPI_Testall(count, requests, &done, statuses);
    }
    return error;
#else
    return MPI_Waitall(count, requests, statuses);
#endif
}

int class_of(int error)
{
    int error_class;
    MPI_Error_class(error, &error_class);
    return error_class;
}

MPI_Comm copy_of_world(void)
{
    MPI_Comm comm;
    ASSERT_MPI(MPI_Comm_dup(WORLD, &comm));
    return comm;
}

void assert_error(int error, int error_class, const char *words)
{
    int found_class, length;
    char text[MPI_MAX_ERROR_STRING];
    ASSERT_MPI(MPI_Error_class(error, &found_class));
    ASSERT_MPI(MPI_Error_string(error, text, &length));
    ck_assert_int_eq(found_class, error_class);
    ck_assert_msg(strstr(text, words), "\"%s\" does not say \"%s\"", text, words);
}

/* A rank that has failed is out of step with the other, which would wait for ever. */
static void abort_after_failure(void)
{
    if (srunner_ntests_failed(runner) > 0) {
        srunner_print(runner, CK_NORMAL);
        MPI_Abort(WORLD, EXIT_FAILURE);
    }
}

static void start_test(void)
{
    abort_after_failure();
    MPI_Barrier(WORLD);
}

static void end_test(void)
{
    while (allocation_count > 0) {
        ASSERT_AGATE(agate_mem_free(allocations[--allocation_count]));
    }
}

TCase *case_create(Suite *suite, const char *name)
{
    TCase *tests = tcase_create(name);
    tcase_add_checked_fixture(tests, start_test, end_test);
    suite_add_tcase(suite, tests);
    return tests;
}

TCase *scripted_case(Suite *suite, const char *name)
{
    TCase *tests = case_create(suite, name);
    tcase_set_tags(tests, "scripted");
    return tests;
}

TCase *threaded_case(Suite *suite, const char *name)
{
    TCase *tests = case_create(suite, name);
    tcase_set_tags(tests, "threaded");
    return tests;
}

int run_cases(const char *name, void (*add_cases)(Suite *suite))
{
    int provided;
    MPI_Query_thread(&provided);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_rank(WORLD, &rank);
    peer = 1 - rank;
    if ((provided != MPI_THREAD_MULTIPLE && !getenv("WITHOUT_THREADS")) ||
        agate_init() != AGATE_SUCCESS || agate_device_get(0, &device) != AGATE_SUCCESS) {
        MPI_Abort(WORLD, EXIT_FAILURE);
    }

    Suite *suite = suite_create(name);
    add_cases(suite);
    runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_NOFORK);
    const char *excluded = provided == MPI_THREAD_MULTIPLE ? "scripted" : "scripted threaded";
    srunner_run_tagged(runner, NULL, NULL, NULL, getenv("CK_RUN_CASE") ? "" : excluded, CK_NORMAL);
    abort_after_failure();
    bool ran = srunner_ntests_run(runner) > 0;
    srunner_free(runner);

    agate_finalize();
    MPI_Finalize();
    return ran ? EXIT_SUCCESS : EXIT_FAILURE;
}
