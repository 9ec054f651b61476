/* SPDX-License-Identifier: BSD-3-Clause */
/* The variables by which programs that do not ask MPI learn that it takes device buffers. */
#ifndef AGATE_RUN_ANNOUNCE_H
#define AGATE_RUN_ANNOUNCE_H

#include "detect.h"

/* For a command that gets the layer for `abi`: sets those that are unset, if the layer will
 * recognise the memory that they speak of. It only reads files, and loads no driver. Returns false,
 * with errno, if a variable cannot be set. */
bool announce_gpu_support(char *const command[], enum abi abi, const struct findings *found,
                          bool (*has_component)(const char *name));

#endif
