/* SPDX-License-Identifier: BSD-3-Clause */
/* Fails each of a scenario's acquisitions and driver calls in turn, each in a process of its own.
 * A call may then fail, if it names the cause. After a single fault the same call must succeed,
 * and after a lasting one agate_finalize() must; the data must be right, and nothing leaked.
 *
 * AGATE_TEST_SCENARIO=NAME sweeps one scenario in full, and AGATE_TEST_FAULT=N fails only that. */
#include "suite.h"

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HOST_PLANS = 2, SAMPLE_SIZE = 1, START_SAMPLE_SIZE = 4, RUN_TIME_LIMIT_S = 30 };

static const struct plan {
    const char *name;
    bool in_driver, lasts;
} plans[] = {
    {"one acquisition", false, false},
    {"all acquisitions from one", false, true},
    {"one driver call", true, false},
    {"all driver calls from one", true, true},
};

/* What a run tells the sweep, even if it crashes. */
static struct report {
    unsigned long chances; /* to fail */
    bool fired, seen;      /* the fault happened, and a call failed */
    char fault[128];
} * report;

static const struct plan *plan;
static unsigned long nth; /* 0 to count */
static struct sim_stats armed_at;
static jmp_buf abandon;

static struct sim_stats driver_stats(void)
{
    struct sim_stats stats = {0};
    if (probe() != NULL) {
        probe()->get_stats(&stats);
    }
    return stats;
}

static void update_report(void)
{
    struct faults_outcome host = faults_so_far();
    struct sim_stats driver = plan->in_driver ? driver_stats() : armed_at;
    report->chances = plan->in_driver ? driver.calls - armed_at.calls : host.acquisitions;
    if (!report->fired && (host.failed > 0 || driver.injected > armed_at.injected)) {
        report->fired = true;
        snprintf(report->fault, sizeof report->fault, "%s",
                 plan->in_driver ? driver.last_injected : host.first_failed);
    }
}

/* For the driver calls that are left, if `done` have been made. */
static const char *rule_after(unsigned long done)
{
    static char rule[32];
    if (nth == 0 || (done >= nth && !plan->lasts)) {
        return "";
    }
    snprintf(rule, sizeof rule, "*:%lu%s", done < nth ? nth - done : 1, plan->lasts ? "+" : "");
    return rule;
}

static void arm(void)
{
    if (plan->in_driver) {
        armed_at = driver_stats();
        probe()->set_failure(rule_after(0));
    } else {
        faults_arm(nth, plan->lasts ? FAULTS_FROM_THEN_ON : FAULTS_ONCE);
    }
}

static void disarm(void)
{
    update_report();
    faults_disarm();
    if (plan->in_driver && probe() != NULL) {
        probe()->set_failure("");
    }
    nth = 0;
}

/* The application's own calls to the driver neither fail nor count. */
static void pause_driver_faults(bool paused)
{
    static uint64_t paused_at;
    uint64_t calls = driver_stats().calls;
    armed_at.calls += paused ? 0 : calls - paused_at;
    paused_at = calls;
    probe()->set_failure(paused ? "" : rule_after(calls - armed_at.calls));
}

static bool names_the_cause(agate_status_t status, const char *detail)
{
    static const char *const shortages[] = {"memory", "open files", "ulimit -n",
                                            "temporarily unavailable", "did not answer"};
    if (strcmp(report->fault, "hipInit") == 0) {
        return strstr(detail, "hipErrorNoDevice") != NULL; /* which is all that HIP says */
    }
    if (plan->in_driver) {
        return plan->lasts ? detail[0] != '\0' : strstr(detail, report->fault) != NULL;
    }
    /* An owner that cannot accept a peer can only turn it away, as if it had gone. */
    if (plan->lasts && status == AGATE_ERR_NOT_FOUND) {
        return strstr(detail, "has too many open files") != NULL;
    }
    for (size_t i = 0; i < COUNT_OF(shortages); i++) {
        if (strstr(detail, shortages[i]) != NULL) {
            return status == AGATE_ERR_NO_MEMORY || status == AGATE_ERR_SYSTEM ||
                   (status == AGATE_ERR_CONFIG && strstr(detail, "cannot start") != NULL);
        }
    }
    return false;
}

static void judge(const char *call, agate_status_t status, const char *detail)
{
    update_report();
    const char *objection = !report->fired                     ? "fails without a fault"
                            : report->seen                     ? "fails when the fault is over"
                            : !names_the_cause(status, detail) ? "does not name the cause"
                                                               : NULL;
    if (objection != NULL) {
        give_up("%s %s: %s (vendor's code %lld): %s", call, objection, agate_status_string(status),
                (long long) agate_error_vendor_code(), detail);
    }
    report->seen = true;
    if (plan->lasts) {
        longjmp(abandon, 1);
    }
}

static void expect_to_work_again(const struct scenario *scenario)
{
    report->seen = true;
    DO(agate_init());
    scenario_run(scenario);
    DO(agate_finalize());
    expect_host_released();
}

/* A lost device releases nothing, and only the host is accounted for. */
static bool is_device_lost(void)
{
    return plan->in_driver && plan->lasts && report->fired;
}

static void run_scenario(const struct scenario *scenario)
{
    start_library();
    static struct holdings before;
    static uintptr_t context_before;
    before = holdings_now();
    context_before = app->current != NULL ? app->current() : 0;
    if (plan->in_driver) {
        pause_faults = pause_driver_faults;
    }
    arm();
    if (setjmp(abandon) == 0) {
        scenario_run(scenario);
    } else {
        props_unpark();
        if (!is_device_lost()) {
            props_release_foreign();
        }
    }
    EXPECT(agate_finalize() == AGATE_SUCCESS);
    props_forget();
    disarm();
    if (is_device_lost()) {
        expect_host_released();
        return;
    }
    expect_no_more_than(&before);
    EXPECT(app->current == NULL || app->current() == context_before);
    if (plan->lasts && report->fired) {
        expect_to_work_again(scenario);
    }
}

/* The driver is not there yet to be given a rule, so it finds one in the environment. */
static void run_start_up(void)
{
    set_param("mca_base_param_files", "/dev/null");
    if (plan->in_driver && strcmp(component_name, "sim") == 0) {
        DO(agate_init());
        armed_at = driver_stats();
        DO(agate_finalize());
    }
    if (plan->in_driver) {
        setenv("STANDIN_FAIL", rule_after(0), 1);
        set_param("accelerator_sim_fail", rule_after(0));
    } else {
        arm();
    }
    if (setjmp(abandon) == 0 && !FAILED(agate_init_with(0))) {
        EXPECT(first_device() != NULL && agate_finalize() == AGATE_SUCCESS);
    }
    disarm();
    expect_host_released();
    set_param("accelerator_sim_fail", NULL);
    /* A driver that has failed to initialise stays so. */
    if (!is_device_lost() && strstr(report->fault, "Init") == NULL) {
        expect_to_work_again(scenario_at(1));
    }
}

/* NULL stands for start-up. */
static bool passes(const struct scenario *scenario, unsigned long fault)
{
    int status;
    *report = (struct report){0};
    pid_t child = fork();
    if (child == 0) {
        signal(SIGALRM, SIG_DFL);
        alarm(RUN_TIME_LIMIT_S);
        nth = fault;
        judge_failure = judge;
        select_components(scenario != NULL && scenario->wants_sim_too);
        scenario != NULL ? run_scenario(scenario) : run_start_up();
        _exit(EXIT_SUCCESS);
    }
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    if (status != 0) {
        fprintf(stderr, "FAIL: %s, %s: AGATE_TEST_SCENARIO=%s AGATE_TEST_FAULT=%lu (%s): %s\n",
                component_name, plan->name, scenario != NULL ? scenario->name : "start_up", fault,
                report->fault, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "see above");
    }
    return status == 0;
}

struct tally {
    unsigned long runs, fired, seen, wrong;
};

static void sweep(const struct scenario *scenario, struct tally *tally)
{
    const char *only = getenv("AGATE_TEST_SCENARIO"), *only_fault = getenv("AGATE_TEST_FAULT");
    if (only != NULL && strcmp(only, scenario != NULL ? scenario->name : "start_up") != 0) {
        return;
    }
    if (scenario != NULL && plan->lasts &&
        (plan->in_driver ? scenario->skips_lost_device : scenario->skips_lasting_shortage)) {
        return;
    }
    if (!passes(scenario, 0)) {
        tally->wrong++;
        return;
    }
    unsigned long last = report->chances, first = 1, step = 1;
    if (only_fault != NULL) {
        first = last = strtoul(only_fault, NULL, 10);
    } else if (only == NULL && !is_exhaustive()) {
        step = last / (scenario != NULL ? SAMPLE_SIZE : START_SAMPLE_SIZE);
        step += step == 0;
        first += random_below(step);
    }
    for (unsigned long fault = first; fault <= last; fault += step) {
        tally->wrong += !passes(scenario, fault);
        tally->runs++;
        tally->fired += report->fired;
        tally->seen += report->seen;
    }
}

START_TEST(each_fault_ends_in_the_right_data_or_a_clear_error)
{
    struct tally tally = {0};
    plan = &plans[_i];
    report = mmap(NULL, sizeof *report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(report, MAP_FAILED);
    /* Work then runs only when it is waited for, as a lost device's does not run at all. */
    set_param("accelerator_sim_max_delay_ms", "3600000");
    setenv("STANDIN_MAX_DELAY_MS", "3600000", 1);
    random_seed(_i);
    sweep(NULL, &tally);
    for (size_t i = 0; scenario_at(i) != NULL; i++) {
        sweep(scenario_at(i), &tally);
    }
    printf("%s, failing %s: %lu runs, %lu with the fault, %lu wrong\n", component_name, plan->name,
           tally.runs, tally.fired, tally.wrong);
    fflush(stdout);
    ck_assert_uint_eq(tally.wrong, 0);
    /* Threads and polling make the count vary a little from run to run. */
    ck_assert_uint_ge(2 * tally.fired, tally.runs);
}
END_TEST

void add_sweep_tests(Suite *suite)
{
    int count = is_simulated ? COUNT_OF(plans) : HOST_PLANS;
    tcase_add_loop_test(add_case(suite, "sweep"),
                        each_fault_ends_in_the_right_data_or_a_clear_error, 0, count);
}
