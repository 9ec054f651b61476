/* SPDX-License-Identifier: BSD-3-Clause */
/* Each rank hears the flags of the same barrier from all, and sees what they wrote before it. */
#include "model.h"

#include "base/barrier.h"

enum { RANKS = 2, BARRIERS = 3 };

static struct barrier barriers[RANKS];
static uint32_t written[RANKS][BARRIERS + 1];

static void *rank(void *argument)
{
    uintptr_t self = (uintptr_t) argument;
    for (uint32_t number = 1; number <= BARRIERS; number++) {
        written[self][number] = number;
        barrier_arrive(&barriers[self], number, number);
        for (int other = 0; other < RANKS; other++) {
            unsigned heard = 0;
            while (!barrier_test(&barriers[other], number, &heard)) {
            }
            assert(heard == number && written[other][number] == number);
        }
    }
    return NULL;
}

int main(void)
{
    run_threads(rank, RANKS);
}
