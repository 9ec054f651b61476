/* SPDX-License-Identifier: BSD-3-Clause */
#include "rma/service.h"

#include "rma/exposed.h"
#include "rma/packet.h"

#include <stdio.h>

enum {
    MOST_JOBS = 64, /* from other nodes; this bounds the host memory that they take */
    /* An origin's next packet tends to follow at once. */
    LINGER_NS = 1000000,
};

/* A packet, from its arrival to the end of its reply. */
struct job {
    TAILQ_ENTRY(job) link;
    enum { JOB_ARRIVING, JOB_LOCKING, JOB_RUNNING, JOB_REPLYING } state;
    int origin;
    struct packet *packet;
    struct reply *reply;
    struct attachment attachment; /* of one from this node */
    struct block blocks[2];       /* of one from another */
    MPI_Request request;
    struct access access;
};

static bool is_local(const struct job *job)
{
    return job->attachment.memory != NULL;
}

static agate_device_t *device_of(struct rma_window *window)
{
    pthread_mutex_lock(&window->exposed_lock);
    agate_device_t *device = NULL;
    for (uint32_t i = 0; !device && i < window_own_control(window)->exposed_count; i++) {
        device = window->own[i].context.device;
    }
    pthread_mutex_unlock(&window->exposed_lock);
    return device;
}

static struct job *create(int origin)
{
    struct job *job = calloc(1, sizeof *job);
    if (job) {
        job->origin = origin;
        job->request = MPI_REQUEST_NULL;
    }
    return job;
}

static void destroy(struct job *job)
{
    if (!job) {
        return;
    }
    attachment_close(&job->attachment);
    pool_return(&job->blocks[0]);
    pool_return(&job->blocks[1]);
    region_release(&job->access.target);
    failure_clear(&job->access.failure);
    free(job);
}

/* A packet that there is no memory for is refused, since its origin waits for an answer. */
static bool take_local(struct rma_window *window, int index)
{
    struct packet_queue *queue = window_queue(window, window_own_control(window), index);
    if (queue->taken == queue->posted) {
        return false;
    }
    uint32_t slot = queue->taken++ % MOST_PACKETS;
    struct remote_key key = {TRANSPORT_SHM, .shm = queue->keys[slot]};
    struct job *job = create(window->local_ranks[index]);
    if (!job || attachment_open(&job->attachment, &key, window->peers[job->origin].member,
                                &(struct context){.device = device_of(window)}) != ATTACH_DONE) {
        destroy(job);
        queue->refused[slot] = queue->taken;
        return true;
    }
    job->packet = (struct packet *) job->attachment.memory;
    job->reply = (struct reply *) (job->attachment.memory + packet_offset_of(job->packet, RESULT));
    TAILQ_INSERT_TAIL(&window->jobs, job, link);
    return true;
}

/* The origin has posted the receive. A lock is given back all the same. */
static void refuse_remote(struct rma_window *window, int origin, const struct packet *packet)
{
    struct reply reply = {.error_class = MPI_ERR_NO_MEM, .reason = PACKET_REFUSAL};
    if (packet->kind == PACKET_UNLOCK) {
        passive_lock_release(window_own_control(window), packet->is_exclusive);
        reply.error_class = MPI_SUCCESS;
    }
    REAL(MPI_Send)(&reply, sizeof reply, MPI_BYTE, origin, packet->reply_tag, window->comm);
}

static void receive_and_refuse(struct rma_window *window, int origin)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static alignas(struct packet) char spare[PACKET_MOST_BYTES]; /* no page is touched until then */
    pthread_mutex_lock(&lock);
    if (REAL(MPI_Recv)(spare, sizeof spare, MPI_BYTE, origin, TAG_PACKET, window->comm,
                       MPI_STATUS_IGNORE) == MPI_SUCCESS) {
        refuse_remote(window, origin, (const struct packet *) spare);
    }
    pthread_mutex_unlock(&lock);
}

static bool take_remote(struct rma_window *window)
{
    MPI_Status status;
    int has_come = 0, size = 0;
    REAL(MPI_Iprobe)(MPI_ANY_SOURCE, TAG_PACKET, window->comm, &has_come, &status);
    if (!has_come) {
        return false;
    }
    struct job *job = create(status.MPI_SOURCE);
    REAL(MPI_Get_count)(&status, MPI_BYTE, &size);
    if (!job || !pool_take_host(&job->blocks[0], device_of(window), size) ||
        REAL(MPI_Irecv)(job->blocks[0].memory, size, MPI_BYTE, job->origin, TAG_PACKET,
                        window->comm, &job->request) != MPI_SUCCESS) {
        destroy(job);
        receive_and_refuse(window, status.MPI_SOURCE);
        return false;
    }
    job->packet = (struct packet *) job->blocks[0].memory;
    TAILQ_INSERT_TAIL(&window->jobs, job, link);
    return true;
}

static bool is_request_over(struct job *job)
{
    int done = job->request == MPI_REQUEST_NULL;
    return done || REAL(MPI_Test)(&job->request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS || done;
}

static agate_status_t describe_target(const struct packet *packet, struct region *target)
{
    *target = (struct region){.base = (char *) packet->address, .size = packet->size};
    if (packet->block_count > 0) {
        return agate_layout_blocks(packet->blocks, packet->block_count, &target->layout);
    }
    if (packet->rows.width == 0) {
        return AGATE_SUCCESS;
    }
    agate_layout_t *row = NULL;
    agate_status_t status = agate_layout_contiguous(packet->rows.width, &row);
    if (status == AGATE_SUCCESS) {
        status = agate_layout_repeat(row, howmany(packet->size, packet->rows.width),
                                     packet->rows.pitch, &target->layout);
    }
    agate_layout_destroy(row);
    return status;
}

static void begin_access(struct rma_window *window, struct job *job)
{
    const struct packet *packet = job->packet;
    struct access *access = &job->access;
    struct exposed exposed;
    *access = (struct access){.action = packet->action,
                              .range = {0, packet->size},
                              .mutex = &window_own_control(window)->mutex};
    for (enum operand_role role = ORIGIN; role < ROLES; role++) {
        access->operands[role] = region_at(packet_operand(packet, job->reply, role), 0);
    }
    bool is_found = exposed_find(window, window->rank, packet->lower, &exposed, &access->context);
    if (!is_found || !exposed_holds(&exposed, packet->lower, packet->upper)) {
        failure_set_outside(&access->failure, is_found ? &exposed : NULL, packet->lower,
                            packet->upper);
    } else {
        failure_check(&access->failure, describe_target(packet, &access->target));
    }
    executor_add(&window->service_executor, access);
}

/* Returns false while it has yet to arrive. */
static bool begin(struct rma_window *window, struct job *job)
{
    const struct packet *packet = job->packet;
    if (!is_local(job)) {
        if (!is_request_over(job)) {
            return false;
        }
        if (!pool_take_host(&job->blocks[1], device_of(window), packet_reply_size(packet))) {
            refuse_remote(window, job->origin, packet);
            job->state = JOB_REPLYING;
            return true;
        }
        job->reply = (struct reply *) job->blocks[1].memory;
        *job->reply = (struct reply){0};
    }
    job->access.is_done = true;
    job->state = packet->kind == PACKET_LOCK ? JOB_LOCKING : JOB_RUNNING;
    if (packet->kind == PACKET_ACCESS) {
        begin_access(window, job);
    } else if (packet->kind == PACKET_UNLOCK) {
        passive_lock_release(window_own_control(window), packet->is_exclusive);
    } else if (packet->kind == PACKET_LOOK_UP) {
        job->reply->is_in_library =
            exposed_may_be_in_library(window, window->rank, packet->lower, packet->upper);
    }
    return true;
}

static void reply(struct rma_window *window, struct job *job)
{
    const struct failure *failure = &job->access.failure;
    job->state = JOB_REPLYING;
    job->reply->error_class = failure->error_class;
    if (failure_is_set(failure)) {
        snprintf(job->reply->reason, sizeof job->reply->reason, "at the target: %s",
                 failure_reason(failure));
    }
    if (is_local(job)) {
        flag_store(&job->reply->is_done, true);
    } else {
        REAL(MPI_Isend)
        (job->reply, (int) packet_reply_size(job->packet), MPI_BYTE, job->origin,
         job->packet->reply_tag, window->comm, &job->request);
    }
}

/* Each origin's begin in the order in which they came, which atomic accesses need. */
static void begin_arrived(struct rma_window *window)
{
    bool is_remote_late = false;
    struct job *job;
    TAILQ_FOREACH (job, &window->jobs, link) {
        if (job->state == JOB_ARRIVING && (is_local(job) || !is_remote_late)) {
            is_remote_late |= !begin(window, job);
        }
    }
}

static void end_finished(struct rma_window *window)
{
    window->job_count = 0;
    for (struct job *job = TAILQ_FIRST(&window->jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (job->state == JOB_LOCKING
                ? passive_lock_try(window_own_control(window), job->packet->is_exclusive)
                : job->state == JOB_RUNNING && job->access.is_done) {
            reply(window, job);
        }
        if (job->state == JOB_REPLYING && is_request_over(job)) {
            TAILQ_REMOVE(&window->jobs, job, link);
            destroy(job);
        } else {
            window->job_count += job->state != JOB_LOCKING;
        }
    }
}

static void advance(struct rma_window *window)
{
    begin_arrived(window);
    executor_poll(&window->service_executor);
    end_finished(window);
}

enum progress_need service_poll(struct rma_window *window)
{
    if (!window_own_control(window)->has_exposed) {
        return PROGRESS_IDLE;
    }
    for (int i = 0; i < window->local_count; i++) {
        while (take_local(window, i)) {
        }
    }
    while (window_spans_nodes(window) && window->job_count < MOST_JOBS && take_remote(window)) {
        window->job_count++;
    }
    if (!TAILQ_EMPTY(&window->jobs)) {
        window->served_at = clock_ns();
        advance(window);
    } else if (window->served_at != 0 && clock_ns() - window->served_at > LINGER_NS) {
        window->served_at = 0;
    }
    return window->served_at != 0       ? PROGRESS_SOON
           : window_spans_nodes(window) ? PROGRESS_SHORTLY
                                        : PROGRESS_IDLE;
}

void service_drain(struct rma_window *window)
{
    for (struct backoff backoff = {0}; window->job_count > 0; backoff_pause(&backoff)) {
        advance(window);
    }
}
