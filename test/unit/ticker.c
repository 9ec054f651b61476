/* SPDX-License-Identifier: BSD-3-Clause */
/* The periodic thread. */
#include "test/support/testing.h"

#include "util/ticker.h"

#include <stdatomic.h>
#include <unistd.h>

static atomic_int ticks;

static bool tick_three_times(void)
{
    return ++ticks % 3 != 0;
}

static struct ticker ticker = TICKER(tick_three_times);

static bool is_running(void)
{
    pthread_mutex_lock(&ticker.lock);
    bool running = ticker.running;
    pthread_mutex_unlock(&ticker.lock);
    return running;
}

START_TEST(thread_ends_when_it_is_not_needed_and_starts_again)
{
    ticker.period_ms = 1;
    for (int round = 1; round <= 2; round++) {
        ticker_want(&ticker);
        while (is_running()) {
            usleep(1000);
        }
        ck_assert_int_eq(ticks, round == 1 ? 3 : 6);
    }
    ticker_stop(&ticker);
}
END_TEST

START_TEST(stop_does_not_wait_for_the_period_and_period_0_starts_nothing)
{
    ticker_want(&ticker);
    ck_assert(!is_running());
    ticker.period_ms = INT32_MAX;
    ticker_want(&ticker);
    ck_assert(is_running());
    ticker_stop(&ticker);
    ck_assert(!is_running());
    ck_assert_int_eq(ticks, 0);
}
END_TEST

int main(void)
{
    const TTest *tests[] = {thread_ends_when_it_is_not_needed_and_starts_again,
                            stop_does_not_wait_for_the_period_and_period_0_starts_nothing};
    return run_tests("ticker", tests, COUNT_OF(tests));
}
