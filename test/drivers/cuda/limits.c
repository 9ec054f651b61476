/* SPDX-License-Identifier: BSD-3-Clause */
/* What a device refuses: a context where it is exclusive, and new objects when it is full. */
#include "standin.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Guarded by the lock of the contexts. */
static struct {
    int contexts;
    int socket; /* whose name keeps other processes off an exclusive device, or -1 */
} tenancies[SIM_MAX_DEVICES];

static CUresult claim(int device, int *fd)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "cuda-stand-in-%" PRIx64,
             placement_serial(device));
    *fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (*fd < 0) {
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    if (bind(*fd, (struct sockaddr *) &address, sizeof address) != 0) {
        close(*fd);
        return CUDA_ERROR_DEVICE_UNAVAILABLE;
    }
    return CUDA_SUCCESS;
}

CUresult limits_admit_context(int device)
{
    if (placement_is_foreign(device)) {
        fprintf(stderr, "stand-in: a context on GPU %d, which this rank does not use\n",
                placement_gpu(device));
        abort();
    }
    if (tenancies[device].contexts == 0) {
        tenancies[device].socket = -1;
        if (standin_setting("STANDIN_CUDA_EXCLUSIVE", 0) != 0) {
            CHECK(claim(device, &tenancies[device].socket));
        }
    }
    tenancies[device].contexts++;
    return CUDA_SUCCESS;
}

void limits_release_context(int device)
{
    if (--tenancies[device].contexts == 0 && tenancies[device].socket >= 0) {
        close(tenancies[device].socket);
    }
}

CUresult limits_check_room(int device, enum need need)
{
    bool refused = sim_memory_left(device) < VMM_GRANULARITY &&
                   (need == NEEDS_MEMORY || !standin_seed_is_odd());
    return refused ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

CUresult context_with_room(enum need need, CUcontext *context)
{
    CHECK(live_current_context(context));
    return limits_check_room((*context)->device, need);
}
