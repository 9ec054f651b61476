/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds out which MPI a command is going to use. */
#ifndef AGATE_RUN_DETECT_H
#define AGATE_RUN_DETECT_H

#include "../layer/pmpi/abi.h"

#include <limits.h>
#include <stdbool.h>

struct findings {
    enum abi abi;  /* ABI_UNKNOWN if nothing showed */
    bool is_guess; /* it is the ABI of a Python's mpi4py, which the program may not import */
    char library[PATH_MAX];
    char user[PATH_MAX];           /* the program that uses the library */
    char sanitizer[PATH_MAX];      /* a runtime that insists on being loaded first, or "" */
    char static_program[PATH_MAX]; /* set if the command itself cannot take a preload */

    /* Why no layer could reach the MPI calls of a program in the command, or NULL. */
    const char *obstacle;
    char obstructed_program[PATH_MAX];
};

/* Resolves a command name as the shell would. */
bool find_program(const char *name, char path[PATH_MAX]);

/* Looks at the program, at its mpi4py if it is Python, and at the programs among its arguments,
 * as with `env` or `valgrind`. Only reads their files, and runs nothing. */
void detect_in_command(char *const command[], struct findings *findings);

/* The ABI that goes with the launcher that started this process, and its name. */
enum abi detect_launcher(const char **name);

#endif
