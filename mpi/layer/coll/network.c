/* SPDX-License-Identifier: BSD-3-Clause */
#include "network.h"

#include "../comm.h"
#include "../node/node.h"
#include "../node/wait.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

enum { CONTROL_TAG = 0 };

/* All control messages have one tag, so a thread may receive one for another communicator. */
struct unexpected {
    TAILQ_ENTRY(unexpected) link;
    int from;
    struct control message;
};

struct network network;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, unexpected) queue = TAILQ_HEAD_INITIALIZER(queue);

/* Every message is received here, so one that is awaited needs no memory. */
static struct unexpected latest;
static bool has_latest;

int control_begin_send(const struct control *message, int to, MPI_Request *request)
{
    return REAL(MPI_Isend)(message, sizeof *message, MPI_BYTE, to, CONTROL_TAG, network.comm,
                           request);
}

static int receive_latest(int from)
{
    MPI_Message matched;
    int found = 0;
    int error =
        REAL(MPI_Improbe)(from, CONTROL_TAG, network.comm, &found, &matched, MPI_STATUS_IGNORE);
    if (error == MPI_SUCCESS && found) {
        error = REAL(MPI_Mrecv)(&latest.message, sizeof latest.message, MPI_BYTE, &matched,
                                MPI_STATUS_IGNORE);
        latest.from = from;
        has_latest = error == MPI_SUCCESS;
    }
    return error;
}

static void queue_latest(void)
{
    struct unexpected *copy = has_latest ? malloc(sizeof *copy) : NULL;
    if (copy) {
        *copy = latest;
        TAILQ_INSERT_TAIL(&queue, copy, link);
        has_latest = false;
    }
}

static bool is_awaited(const struct unexpected *each, const struct control *message, int from)
{
    return each->from == from && each->message.comm_id == message->comm_id;
}

static bool take(struct control *message, int from)
{
    struct unexpected *each;
    TAILQ_FOREACH (each, &queue, link) {
        if (is_awaited(each, message, from)) {
            *message = each->message;
            TAILQ_REMOVE(&queue, each, link);
            free(each);
            return true;
        }
    }
    bool is_latest = has_latest && is_awaited(&latest, message, from);
    if (is_latest) {
        *message = latest.message;
        has_latest = false;
    }
    return is_latest;
}

int control_receive(struct control *message, int from)
{
    for (struct wait wait = {0};; wait_step(&wait, NO_MEMBER)) {
        pthread_mutex_lock(&lock);
        int error = has_latest ? MPI_SUCCESS : receive_latest(from);
        bool is_taken = take(message, from);
        if (!is_taken) {
            queue_latest();
        }
        pthread_mutex_unlock(&lock);
        if (is_taken || error != MPI_SUCCESS) {
            return error;
        }
    }
}

/* Libraries complain at exit of messages that were never received. */
static void discard_messages(void)
{
    do {
        has_latest = false;
    } while (receive_latest(MPI_ANY_SOURCE) == MPI_SUCCESS && has_latest);
}

/* It follows the program's own callbacks, which may still make collectives. */
static int on_finalize(MPI_Comm comm, int key, void *value, void *extra)
{
    (void) comm, (void) key, (void) value, (void) extra;
    if (network.may_have_strays) { /* see traffic_conclude() for why not otherwise */
        discard_messages();
    }
    network.is_open = false;
    return REAL(MPI_Comm_free)(&network.comm);
}

bool network_prepare(void)
{
    int size;
    REAL(MPI_Comm_size)(MPI_COMM_WORLD, &size);
    network.node_of = calloc(size, sizeof *network.node_of);
    return network.node_of != NULL;
}

bool network_open(void)
{
    int *bound, found, keyval;
    if (REAL(MPI_Allgather)(&node.members[0].world_rank, 1, MPI_INT, network.node_of, 1, MPI_INT,
                            MPI_COMM_WORLD) != MPI_SUCCESS ||
        REAL(MPI_Comm_split)(MPI_COMM_WORLD, 0, 0, &network.comm) != MPI_SUCCESS) {
        return false;
    }
    REAL(MPI_Comm_set_errhandler)(network.comm, MPI_ERRORS_RETURN);
    REAL(MPI_Comm_get_attr)(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &found);
    network.first_tag = CONTROL_TAG + 1;
    network.last_tag = *bound;
    network.is_open = true;
    REAL(MPI_Comm_create_keyval)(comm_attribute_stays, on_finalize, &keyval, NULL);
    REAL(MPI_Comm_set_attr)(MPI_COMM_SELF, keyval, NULL);
    REAL(MPI_Comm_free_keyval)(&keyval);
    return true;
}

void network_stop(void)
{
    for (struct unexpected *each = TAILQ_FIRST(&queue), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        free(each);
    }
    TAILQ_INIT(&queue);
    free(network.node_of);
    network = (struct network){0};
}
