/* SPDX-License-Identifier: BSD-3-Clause */
#include "within.h"

#include "choice.h"
#include "work.h"

static void start_on_ring(struct windows *windows)
{
    windows_open_ring(windows);
    windows_copy(windows, INPUT, 0);
}

static unsigned start_on_device(struct windows *windows)
{
    if (!windows_open(windows)) {
        return NEWS_UNMAPPED;
    }
    windows_copy(windows, INPUT, 0);
    return 0;
}

/* Opens the windows, with the first piece of every input in them. Returns the news that decided
 * where they are. */
static unsigned start(struct windows *windows)
{
    struct call *call = windows->call;
    struct choice choice = choose_windows(windows->plan, windows->team);
    unsigned news = NEWS_WANTS_DEVICE;
    if (choice.is_ring) {
        start_on_ring(windows);
        news = NEWS_WANTS_RING;
    } else if (call->error == MPI_SUCCESS &&
               !windows_offer(windows, choice.is_mapped, choice.reach)) {
        news |= NEWS_POOL_FULL;
    }
    news = team_meet(call, windows->team, news);
    if (news == NEWS_WANTS_DEVICE) {
        news = team_meet(call, windows->team, start_on_device(windows));
    }
    if (news != 0 && news != NEWS_WANTS_RING && !(news & NEWS_FAILURE)) {
        if (!windows->is_ring) {
            windows_close(windows);
            start_on_ring(windows);
        }
        news |= team_meet(call, windows->team, 0);
    }
    return choice.is_out_of_reach ? news | NEWS_UNMAPPED : news;
}

static void report_routes(const struct windows *windows, unsigned news)
{
    for (enum direction direction = INPUT; direction <= OUTPUT; direction++) {
        const struct window *window = &windows->own[direction];
        const struct side *side = windows->plan->sides[direction];
        if (!window->memory || !side->device) {
            continue;
        }
        size_t size = plan_has_blocks(windows->plan, direction)
                          ? side->region.size
                          : plan_block(windows->plan, windows->team->seat, direction, 0).size;
        enum route on_device = window->is_copy ? ROUTE_COLL_POOL : ROUTE_COLL_PEER;
        report_add(windows->is_ring ? ROUTE_COLL_RING : on_device, size);
        if (news & (NEWS_POOL_FULL | NEWS_UNMAPPED)) {
            report_add(news & NEWS_POOL_FULL ? ROUTE_COLL_POOL_FULL : ROUTE_COLL_UNMAPPED, size);
        }
    }
}

static void run_pieces(const struct windows *windows, size_t length)
{
    struct call *call = windows->call;
    for (size_t at = 0;; at += windows->piece) {
        if (windows->is_worker) {
            call_check(call, work_on_piece(windows, at));
        }
        if (team_meet(call, windows->team, 0) & NEWS_FAILURE) {
            return;
        }
        windows_copy(windows, OUTPUT, at);
        if (length - at <= windows->piece) {
            return;
        }
        windows_copy(windows, INPUT, at + windows->piece);
        if (team_meet(call, windows->team, 0) & NEWS_FAILURE) {
            return;
        }
    }
}

void within_run(struct call *call, struct team *team, const struct plan *plan)
{
    size_t length = plan_longest_block(plan);
    if (length == 0) {
        return; /* every block of a reduce-scatter is for another node */
    }
    struct windows windows = {.call = call, .team = team, .plan = plan};
    unsigned news = start(&windows);
    if (!(news & NEWS_FAILURE)) {
        if (layer.report) {
            report_routes(&windows, news);
        }
        run_pieces(&windows, length);
    }
    windows_close(&windows);
}
