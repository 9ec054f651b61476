/* SPDX-License-Identifier: BSD-3-Clause */
#include "workspace.h"

#include <pthread.h>
#include <stdlib.h>

/* They are kept, since the others have mapped them: one for each thread that was ever inside a
 * collective at the same time. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct workspace *idle;

struct workspace *workspace_take(void)
{
    pthread_mutex_lock(&lock);
    struct workspace *workspace = idle;
    idle = workspace ? workspace->next : NULL;
    pthread_mutex_unlock(&lock);
    if (workspace) {
        return workspace;
    }
    workspace = calloc(1, sizeof *workspace);
    if (!workspace || !segment_alloc(sizeof(struct desk), SEGMENT_OPTIONAL, &workspace->extent)) {
        free(workspace);
        return NULL;
    }
    return workspace;
}

void workspace_return(struct workspace *workspace)
{
    if (workspace) {
        pthread_mutex_lock(&lock);
        workspace->next = idle;
        idle = workspace;
        pthread_mutex_unlock(&lock);
    }
}

void workspaces_stop(void)
{
    while (idle) {
        struct workspace *workspace = idle;
        idle = workspace->next;
        pin_release(&workspace->pin);
        segment_free(&workspace->extent);
        free(workspace);
    }
}
