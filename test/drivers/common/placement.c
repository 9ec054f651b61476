/* SPDX-License-Identifier: BSD-3-Clause */
#include "placement.h"

#include "start.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum per_rank { NOT_PER_RANK, ORDERED, FIRST, ONLY };
enum peers { ALL_PEERS, LEGACY_PEERS, NO_PEERS };

static enum per_rank per_rank;
static enum peers peers;
static int gpus, own_gpu;

enum { MOST_GPUS = 64 };
static int visible[MOST_GPUS], visible_count; /* the GPU of each ordinal */

/* The index of the variable's value among `words`, which end with NULL; 0 if it has none. */
static int choice(const char *name, const char *const *words)
{
    const char *text = getenv(name);
    if (text == NULL || *text == '\0') {
        return 0;
    }
    for (int i = 0; words[i] != NULL; i++) {
        if (strcmp(text, words[i]) == 0) {
            return i;
        }
    }
    fprintf(stderr, "stand-in: %s cannot be \"%s\"\n", name, text);
    abort();
}

static int local_rank(void)
{
    long by_slurm = standin_setting("SLURM_LOCALID", 0);
    return (int) standin_setting("OMPI_COMM_WORLD_LOCAL_RANK",
                                 standin_setting("MPI_LOCALRANKID", by_slurm));
}

int placement_start(int gpu_count)
{
    per_rank = choice("STANDIN_PER_RANK", (const char *[]){"", "ordered", "first", "only", NULL});
    peers = choice("STANDIN_PEERS", (const char *[]){"all", "legacy", "none", NULL});
    gpus = gpu_count;
    own_gpu = gpus > 0 ? local_rank() % gpus : 0;
    int first = per_rank == FIRST || per_rank == ONLY ? own_gpu : 0;
    visible_count = per_rank == ONLY && gpus > 0 ? 1 : gpus < MOST_GPUS ? gpus : MOST_GPUS;
    for (int ordinal = 0; ordinal < visible_count; ordinal++) {
        visible[ordinal] = (first + ordinal) % gpus;
    }
    return visible_count;
}

int placement_restrict(const char *variable)
{
    const char *list = standin_setting("STANDIN_HEEDS_VISIBLE", 0) ? getenv(variable) : NULL;
    if (list != NULL) {
        visible_count = 0;
    }
    for (char *end; list != NULL && visible_count < MOST_GPUS;
         list = *end == ',' ? end + 1 : NULL) {
        long gpu = strtol(list, &end, 10);
        if (end == list || gpu < 0 || gpu >= gpus) {
            break;
        }
        visible[visible_count++] = (int) gpu;
    }
    return visible_count;
}

int placement_gpu(int ordinal)
{
    return ordinal >= 0 && ordinal < visible_count ? visible[ordinal] : PLACEMENT_HIDDEN;
}

int placement_ordinal(int gpu)
{
    for (int ordinal = 0; ordinal < visible_count; ordinal++) {
        if (visible[ordinal] == gpu) {
            return ordinal;
        }
    }
    return PLACEMENT_HIDDEN;
}

uint64_t placement_serial(int ordinal)
{
    return (uint64_t) standin_setting("STANDIN_MACHINE", 0) << 8 | (uint8_t) placement_gpu(ordinal);
}

bool placement_is_foreign(int ordinal)
{
    return per_rank != NOT_PER_RANK && placement_gpu(ordinal) != own_gpu;
}

bool placement_reaches(int ordinal, int gpu, enum placement_way way)
{
    return gpu == placement_gpu(ordinal) || peers == ALL_PEERS ||
           (peers == LEGACY_PEERS &&
            (way == PLACEMENT_LEGACY || placement_ordinal(gpu) != PLACEMENT_HIDDEN));
}
