/* SPDX-License-Identifier: BSD-3-Clause */
#include "job.h"

#include "digest.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each of these is enough to tell that there is a launcher. */
static const char *const job_variables[] = {"PMIX_NAMESPACE", "PMI_PORT",      "PMI_JOBID",
                                            "PALS_APID",      "SLURM_STEP_ID", "FLUX_JOB_ID"};

/* These tell apart launchers that happen to number their jobs alike. */
static const char *const launcher_variables[] = {"PMIX_SERVER_URI21", "PMIX_SERVER_URI4",
                                                 "PMIX_SERVER_TMPDIR", "SLURM_JOB_ID"};

static bool add_variable(uint64_t *name, const char *variable)
{
    const char *value = getenv(variable);
    *name = digest_add_bytes(*name, value, value ? strlen(value) : 0);
    return value != NULL;
}

/* Hydra names no job, but has one proxy for each job and machine, at the far end of a socket. */
static bool add_proxy(uint64_t *name)
{
    const char *fd = getenv("PMI_FD");
    struct ucred proxy;
    socklen_t size = sizeof proxy;
    if (!fd || getsockopt((int) strtol(fd, NULL, 10), SOL_SOCKET, SO_PEERCRED, &proxy, &size) ||
        proxy.pid <= 0) {
        return false;
    }
    *name = digest_add(*name, (uint64_t) proxy.pid);
    return true;
}

uint64_t job_name(void)
{
    /* Launchers make names from process ids, which repeat from one container to the next. */
    struct stat namespace = {0};
    stat("/proc/self/ns/pid", &namespace);
    uint64_t name = digest_add(namespace.st_ino, geteuid());

    bool known = add_proxy(&name);
    for (size_t i = 0; i < sizeof job_variables / sizeof *job_variables; i++) {
        known |= add_variable(&name, job_variables[i]);
    }
    for (size_t i = 0; i < sizeof launcher_variables / sizeof *launcher_variables; i++) {
        add_variable(&name, launcher_variables[i]);
    }
    return known ? name : 0;
}
