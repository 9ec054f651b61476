/* SPDX-License-Identifier: BSD-3-Clause */
/* Usage: robustness COMPONENT. CK_RUN_CASE chooses among sweep, threads, lifetime and fork. */
#include "suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_SKIP = 77, TIME_LIMIT_S = 300, EXHAUSTIVE_TIME_LIMIT_S = 4 * 3600 };

enum driver { REAL = 10, SIMULATED, ABSENT };

const char *component_name;
const struct application *app;
bool is_simulated;

const struct scenario *scenario_at(size_t index)
{
    const struct scenario *const lists[] = {query_scenarios, memory_scenarios,  context_scenarios,
                                            work_scenarios,  polling_scenarios, sharing_scenarios};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const struct scenario *scenario = lists[i]; scenario->name != NULL; scenario++) {
            bool applies = (scenario->needs & ~capabilities) == 0 &&
                           (scenario->applies == NULL || scenario->applies()) &&
                           !(scenario->wants_sim_too && strcmp(component_name, "sim") == 0);
            if (applies && index-- == 0) {
                return scenario;
            }
        }
    }
    return NULL;
}

bool is_exhaustive(void)
{
    const char *setting = getenv("AGATE_TEST_EXHAUSTIVE");
    return setting != NULL && strcmp(setting, "1") == 0;
}

void select_components(bool sim_too)
{
    char selection[64];
    sim_too = sim_too && strcmp(component_name, "sim") != 0;
    snprintf(selection, sizeof selection, "%s%s", component_name, sim_too ? ",sim" : "");
    setenv("AGATE_MCA_accelerator", selection, 1);
}

void start_library(void)
{
    DO(agate_init());
    hold_default_context();
    if (app->pool_alloc != NULL) {
        app->pool_free(app->pool_alloc(0, 1, true)); /* the application's pool lasts */
    }
}

static void start_partner(void)
{
    ck_assert(partner_start());
}

static void stop_partner(void)
{
    ck_assert(partner_stop());
}

TCase *add_case(Suite *suite, const char *name)
{
    TCase *tcase = tcase_create(name);
    tcase_set_tags(tcase, name);
    tcase_set_timeout(tcase, is_exhaustive() ? EXHAUSTIVE_TIME_LIMIT_S : TIME_LIMIT_S);
    tcase_add_checked_fixture(tcase, start_partner, stop_partner);
    suite_add_tcase(suite, tcase);
    return tcase;
}

/* Asked in a child, since a driver does not survive the forks to come. */
static enum driver examine_driver(void)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        if (agate_init() != AGATE_SUCCESS) {
            fprintf(stderr, "SKIP: no GPU: %s\n", agate_error_detail());
            _exit(ABSENT);
        }
        _exit(probe() != NULL ? SIMULATED : REAL);
    }
    EXPECT(waitpid(child, &status, 0) == child && WIFEXITED(status));
    return (enum driver) WEXITSTATUS(status);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        give_up("Usage: %s COMPONENT", argv[0]);
    }
    component_name = argv[1];
    app = application_for(component_name);
    select_components(false);
    /* So that small scenarios reach the helper threads and the caches' bounds. */
    setenv("AGATE_MCA_accelerator_base_copy_threads", "1", 1);
    setenv("AGATE_MCA_accelerator_base_copy_threads_always", "true", 1);
    setenv("AGATE_MCA_rcache_max_mappings", "2", 1);
    setenv("AGATE_MCA_rcache_timeout_ms", "5000", 1);
    enum driver driver = examine_driver();
    if (driver == ABSENT) {
        return EXIT_SKIP;
    }
    is_simulated = driver == SIMULATED;
    Suite *suite = suite_create(component_name);
    add_sweep_tests(suite);
    add_thread_tests(suite);
    add_lifetime_tests(suite);
    add_fork_tests(suite);
    return run_suite(suite);
}
