/* SPDX-License-Identifier: BSD-3-Clause */
#include "boot/node.h"

#include "base/backoff.h"
#include "base/layer.h"
#include "boot/bootstrap.h"
#include "mem/view.h"

#include <stdlib.h>
#include <unistd.h>

enum { WATCH_EVERY_NS = 20000000 };

struct node node;
const char node_death_reason[] = "another rank on this node has died";

static bool has_left;

static int by_rank(const void *a, const void *b)
{
    return ((const struct local_rank *) a)->rank - ((const struct local_rank *) b)->rank;
}

void local_ranks_sort(struct local_rank *list, int count)
{
    qsort(list, count, sizeof *list, by_rank);
}

const struct local_rank *local_rank_find(const struct local_rank *list, int count, int rank)
{
    return bsearch(&(struct local_rank){.rank = rank}, list, count, sizeof *list, by_rank);
}

int node_count(void)
{
    int count = node.table ? node.table->count : 0;
    return count < MAX_MEMBERS ? count : MAX_MEMBERS;
}

static bool has_published(int member)
{
    return node_member(member)->state >= MEMBER_RUNNING;
}

bool node_is_peer(int member)
{
    return has_published(member) && node_member(member)->pretend_node == node_self()->pretend_node;
}

bool node_check_death(int member)
{
    return member != node.self && !segment_lock_is_held(member) &&
           node_member(member)->state != MEMBER_RECEIVES_NO_MORE;
}

void node_watch(void)
{
    static _Atomic uint64_t due;
    uint64_t now = clock_ns(), expected = due;
    if (now < expected || !atomic_compare_exchange_strong(&due, &expected, now + WATCH_EVERY_NS)) {
        return;
    }
    for (int member = node_count() - 1; member >= 0; member--) {
        if (has_published(member) && !node_has_died(member) && node_check_death(member)) {
            node.is_dead[member] = true;
            node.deaths++;
        }
    }
}

void node_join(void)
{
    if (node.table || has_left) {
        return;
    }
    node.table = bootstrap_connect(sizeof *node.table);
    node.self = node.table ? node.table->count++ : 0;
    if (node.table && (node.self >= MAX_MEMBERS || !segment_hold_lock(node.self))) {
        node_publish(-1, 0);
    }
}

void node_publish(int world_rank, int world_size)
{
    if (!node.table) {
        return;
    }
    struct member *self = node.self < MAX_MEMBERS ? node_self() : NULL;
    if (self && self->state != MEMBER_JOINING) {
        self->state = MEMBER_RUNNING;
    } else if (self && world_rank >= 0) {
        self->world_rank = world_rank;
        self->world_size = world_size;
        self->pretend_node = layer.pretend_node_size > 0 ? world_rank / layer.pretend_node_size : 0;
        self->wants_route = layer.active && layer.node_route != NODE_ROUTE_OFF;
        self->takes_part = layer.everywhere == SETTING_AUTO;
        self->reports = layer.active && layer.reports_on_job;
        self->may_have_devices = true;
        if (layer.active) {
            agate_device_memory_possible(&self->may_have_devices);
        }
        self->state = MEMBER_RUNNING;
    } else {
        if (self) {
            self->state = MEMBER_ABSENT;
        }
        node_leave();
    }
    layer.is_oversubscribed = node_count() > sysconf(_SC_NPROCESSORS_ONLN);
}

static bool are_of_one_job(const struct member *a, const struct member *b)
{
    return a->world_size == b->world_size && a->world_rank != b->world_rank;
}

/* Every library makes the ranks of a node start together, so all have joined by now. */
bool node_await_world(void)
{
    bool is_one_job = true;
    bootstrap_close();
    for (int member = 0; member < node_count(); member++) {
        struct backoff backoff = {0};
        while (node_member(member)->state == MEMBER_JOINING &&
               !(backoff_sleep(&backoff) && node_check_death(member))) {
        }
        for (int other = 0; other < member && has_published(member); other++) {
            is_one_job &=
                !has_published(other) || are_of_one_job(node_member(member), node_member(other));
        }
    }
    return is_one_job;
}

void node_leave(void)
{
    if (node.table && node.self < MAX_MEMBERS) {
        node_self()->has_left = true;
    }
    has_left = true;
    bootstrap_close();
    views_stop();
    segment_close();
    node.table = NULL;
}
