/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the thresholds under which the cells of a sweep would have been fastest. */
#ifndef AGATE_TUNE_THRESHOLDS_H
#define AGATE_TUNE_THRESHOLDS_H

#include "cell.h"

#include <stdio.h>

/* As a parameter file. One that the cells say nothing about is left out. */
void thresholds_write(FILE *file, const struct cell *cells, int count, bool is_whole);

#endif
