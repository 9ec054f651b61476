/* SPDX-License-Identifier: BSD-3-Clause */
#include "rma/piece.h"

#include <string.h>

enum {
    LONGEST_DIRECT = 1 << 30,
    REPLY_TAGS = 30000,
};

struct piece {
    TAILQ_ENTRY(piece) link;
    struct whole *whole;
    enum { PIECE_LOADING, PIECE_SENT, PIECE_ENDING, PIECE_IN_LIBRARY } state;
    struct range range;
    struct access accesses[2]; /* the loads of the operands; then the first is the last step */
    struct exposure exposure;
    struct remote_key key;
    uint32_t number; /* in the queue of a target on this node */
    struct packet *packet;
    struct reply *reply;
    MPI_Request requests[2];
};

static bool is_mixed(const struct buffer *buffer)
{
    return buffer->context.device && !buffer->is_uniform;
}

static void begin_mapped(struct rma_window *window, struct piece *piece)
{
    const struct whole *whole = piece->whole;
    struct access *access = &piece->accesses[0];
    *access =
        (struct access){.action = whole->action,
                        .context = whole->context,
                        .target = whole->region,
                        .range = piece->range,
                        .is_on_device = whole->target != window->rank ||
                                        window_is_dynamic(window) || window->own[0].context.device,
                        .mutex = &window->peers[whole->target].control->mutex};
    access->target.base = address_plus(access->target.base, whole->shift);
    for (enum operand_role role = ORIGIN; role < ROLES; role++) {
        const struct buffer *operand = &whole->operands[role];
        access->operands[role] = operand->region;
        if (action_has(&whole->action, role)) {
            access->is_mixed |= is_mixed(operand);
            access->is_on_device &=
                !is_mixed(operand) && contexts_match(&operand->context, &whole->context);
        }
    }
    piece->state = PIECE_ENDING;
    executor_add(&window->executor, access);
}

static void begin_direct(struct rma_window *window, struct piece *piece)
{
    struct whole *whole = piece->whole;
    range_limit(&piece->range, LONGEST_DIRECT);
    bool is_put = whole->action.kind == RMA_PUT;
    char *own = whole->operands[is_put ? ORIGIN : RESULT].region.base + piece->range.offset;
    MPI_Aint at =
        (MPI_Aint) (whole->lower - window->peers[whole->target].base + piece->range.offset);
    int size = (int) piece->range.size;
    piece->state = PIECE_IN_LIBRARY;
    failure_set_from_library(&whole->failure,
                             is_put ? REAL(MPI_Put)(own, size, MPI_BYTE, whole->target, at, size,
                                                    MPI_BYTE, window->direct)
                                    : REAL(MPI_Get)(own, size, MPI_BYTE, whole->target, at, size,
                                                    MPI_BYTE, window->direct));
}

/* Between an operand and its place in the packet or the reply. */
static void add_copy(struct rma_window *window, struct piece *piece, enum operand_role role,
                     struct access *access)
{
    const struct buffer *operand = &piece->whole->operands[role];
    *access = (struct access){
        .action = {role == RESULT ? RMA_GET : RMA_PUT, .has_result = role == RESULT},
        .context = operand->context,
        .target = region_at(packet_operand(piece->packet, piece->reply, role), piece->range.offset),
        .operands = {[ORIGIN] = operand->region, [RESULT] = operand->region},
        .range = piece->range,
        .is_mixed = is_mixed(operand)};
    executor_add(&window->executor, access);
}

/* Shortens the piece to whole elements that one packet can describe. Returns whether it takes
 * blocks for that. */
static bool plan_packet(struct piece *piece, struct packet *packet)
{
    const struct whole *whole = piece->whole;
    size_t unit = whole->action.arithmetic.element_size, offset = piece->range.offset;
    struct region plain;
    bool is_regular = region_as_rows(&whole->region, &plain);
    size_t width = is_regular ? plain.rows.width : 0;
    is_regular &= width == 0 || (width <= LONGEST_PACKET && width % unit == 0);
    unit = is_regular && width > 0 ? width : unit;
    range_limit(&piece->range, LONGEST_PACKET / unit * unit);
    *packet = (struct packet){.action = whole->action,
                              .size = piece->range.size,
                              .lower = whole->lower,
                              .upper = whole->upper,
                              .address = (uintptr_t) whole->region.base};
    if (is_regular) {
        packet->rows = plain.rows;
        packet->address =
            (uintptr_t) plain.base + (width > 0 ? offset / width * plain.rows.pitch : offset);
    }
    return !is_regular;
}

/* With no `blocks`, it only counts them. */
static void list_blocks(struct piece *piece, struct packet *packet, agate_block_t *blocks)
{
    size_t unit = piece->whole->action.arithmetic.element_size, count = MOST_BLOCKS;
    failure_check(&piece->whole->failure,
                  agate_layout_get_blocks(piece->whole->region.layout, piece->range.offset,
                                          &piece->range.size, blocks, &count));
    packet->size = piece->range.size = piece->range.size / unit * unit;
    packet->block_count = count;
}

static bool begin_served(struct rma_window *window, struct piece *piece)
{
    struct whole *whole = piece->whole;
    struct packet packet;
    bool has_blocks = plan_packet(piece, &packet);
    if (has_blocks) {
        list_blocks(piece, &packet, NULL);
    }
    agate_device_t *device =
        whole->operands[action_has(&whole->action, ORIGIN) ? ORIGIN : RESULT].context.device;
    size_t size = packet_offset_of(&packet, RESULT) + packet_reply_size(&packet);
    if (window->peers[whole->target].control
            ? !expose_block(&piece->exposure, POOL_SHARED_NEEDED, device, size, true, &piece->key)
            : !pool_take_host(&piece->exposure.block, device, size)) {
        return false;
    }
    piece->packet = (struct packet *) piece->exposure.block.memory;
    *piece->packet = packet;
    if (has_blocks) {
        list_blocks(piece, piece->packet, piece->packet->blocks);
    }
    piece->reply =
        (struct reply *) ((char *) piece->packet + packet_offset_of(piece->packet, RESULT));
    piece->reply->is_done = false;
    for (enum operand_role role = ORIGIN; role < RESULT; role++) {
        piece->accesses[role].is_done = true;
        if (action_has(&whole->action, role)) {
            add_copy(window, piece, role, &piece->accesses[role]);
        }
    }
    window->packet_count++;
    return true;
}

bool piece_begin(struct rma_window *window, struct whole *whole)
{
    if (whole->route == RMA_SERVED && window->packet_count == MOST_PACKETS) {
        return false;
    }
    struct piece *piece = calloc(1, sizeof *piece);
    if (piece) {
        piece->whole = whole;
        piece->range = (struct range){whole->issued, whole->size - whole->issued};
    }
    if (!piece || (whole->route == RMA_SERVED && !begin_served(window, piece))) {
        free(piece);
        failure_set_no_memory(&whole->failure);
        return true;
    }
    if (whole->route != RMA_SERVED) {
        (whole->route == RMA_MAPPED ? begin_mapped : begin_direct)(window, piece);
    }
    whole->issued += piece->range.size;
    whole->piece_count++;
    TAILQ_INSERT_TAIL(&window->pieces, piece, link);
    return true;
}

static int post_messages(struct rma_window *window, int target, struct packet *packet,
                         struct reply *reply, MPI_Request requests[2])
{
    requests[0] = requests[1] = MPI_REQUEST_NULL;
    packet->reply_tag = TAG_FIRST_REPLY + (int) (window->replies++ % REPLY_TAGS);
    int error = REAL(MPI_Irecv)(reply, (int) packet_reply_size(packet), MPI_BYTE, target,
                                packet->reply_tag, window->comm, &requests[0]);
    if (error == MPI_SUCCESS &&
        (error = REAL(MPI_Isend)(packet, (int) packet_offset_of(packet, RESULT), MPI_BYTE, target,
                                 TAG_PACKET, window->comm, &requests[1])) != MPI_SUCCESS) {
        REAL(MPI_Cancel)(&requests[0]);
    }
    return error;
}

static void send_packet(struct rma_window *window, struct piece *piece)
{
    struct whole *whole = piece->whole;
    const struct peer *peer = &window->peers[whole->target];
    failure_move(&whole->failure, &piece->accesses[0].failure);
    failure_move(&whole->failure, &piece->accesses[1].failure);
    piece->state = failure_is_set(&whole->failure) ? PIECE_ENDING : PIECE_SENT;
    if (piece->state == PIECE_SENT && peer->control) {
        struct packet_queue *queue = window_queue(window, peer->control, window->local_index);
        piece->number = queue->posted;
        queue->keys[piece->number % MOST_PACKETS] = piece->key.shm;
        queue->refused[piece->number % MOST_PACKETS] = piece->number;
        queue->posted++;
        progress_wake(peer->member);
    } else if (piece->state == PIECE_SENT) {
        failure_set_from_library(
            &whole->failure,
            post_messages(window, whole->target, piece->packet, piece->reply, piece->requests));
    }
}

static bool has_reply(const struct rma_window *window, struct piece *piece)
{
    struct failure *failure = &piece->whole->failure;
    const struct peer *peer = &window->peers[piece->whole->target];
    int done = 0;
    if (!peer->control) {
        int error = REAL(MPI_Testall)(2, piece->requests, &done, (MPI_Status[2]){0});
        failure_set_from_library(failure, error);
        return done || error != MPI_SUCCESS;
    }
    const struct packet_queue *queue = window_queue(window, peer->control, window->local_index);
    if (queue->refused[piece->number % MOST_PACKETS] == piece->number + 1) {
        failure_set(failure, MPI_ERR_NO_MEM, PACKET_REFUSAL);
        return true;
    }
    bool has_died = node_has_died(peer->member);
    if (!(done = (int) flag_load(&piece->reply->is_done)) && has_died) {
        failure_set(failure, MPI_ERR_OTHER, node_death_reason);
    }
    return done || has_died;
}

static void take_reply(struct rma_window *window, struct piece *piece)
{
    struct failure *failure = &piece->whole->failure;
    if (!failure_is_set(failure) && piece->reply->error_class != MPI_SUCCESS) {
        failure_set(failure, piece->reply->error_class, piece->reply->reason);
    }
    if (!failure_is_set(failure) && piece->whole->action.has_result) {
        add_copy(window, piece, RESULT, &piece->accesses[0]);
    }
    piece->state = PIECE_ENDING;
}

static void end(struct rma_window *window, struct piece *piece)
{
    failure_move(&piece->whole->failure, &piece->accesses[0].failure);
    piece->whole->piece_count--;
    window->packet_count -= piece->packet != NULL;
    TAILQ_REMOVE(&window->pieces, piece, link);
    exposure_release(&piece->exposure);
    free(piece);
}

/* The executor ends the loads in order, but a packet may have none, and must not overtake. */
void pieces_poll(struct rma_window *window, bool is_waiting)
{
    bool is_loading = false;
    int flushed = MPI_PROC_NULL;
    executor_poll(&window->executor);
    for (struct piece *piece = TAILQ_FIRST(&window->pieces), *next; piece; piece = next) {
        next = TAILQ_NEXT(piece, link);
        if (piece->state == PIECE_LOADING) {
            is_loading |= !piece->accesses[0].is_done || !piece->accesses[1].is_done;
            if (!is_loading) {
                send_packet(window, piece);
            }
        }
        if (piece->state == PIECE_SENT && has_reply(window, piece)) {
            take_reply(window, piece);
        }
        if (piece->state == PIECE_IN_LIBRARY && is_waiting) {
            if (flushed != piece->whole->target) {
                flushed = piece->whole->target;
                failure_set_from_library(&piece->whole->failure,
                                         REAL(MPI_Win_flush)(flushed, window->direct));
            }
            end(window, piece);
        } else if (piece->state == PIECE_ENDING && piece->accesses[0].is_done) {
            end(window, piece);
        }
    }
}

struct question {
    struct reply reply;
    alignas(struct packet) char packet[4 * PACKET_ALIGNMENT];
    MPI_Request requests[2];
};

static bool ask(struct rma_window *window, int target, struct packet packet,
                struct question *question, struct failure *failure)
{
    packet.action.kind = RMA_GET;
    memcpy(question->packet, &packet, sizeof packet);
    pthread_mutex_lock(&window->lock);
    failure_set_from_library(failure,
                             post_messages(window, target, (struct packet *) question->packet,
                                           &question->reply, question->requests));
    pthread_mutex_unlock(&window->lock);
    window_await(window, 2, question->requests, failure);
    if (!failure_is_set(failure) && question->reply.error_class != MPI_SUCCESS) {
        failure_set(failure, question->reply.error_class, question->reply.reason);
    }
    return question->reply.is_in_library;
}

/* The library keeps the question if the wait is given up, so it is never on the stack. */
bool packet_ask(struct rma_window *window, int target, struct packet packet,
                struct failure *failure)
{
    static pthread_mutex_t spare_lock = PTHREAD_MUTEX_INITIALIZER;
    static struct question spare;
    struct question *question = calloc(1, sizeof *question);
    bool is_in_library = false;
    if (question) {
        is_in_library = ask(window, target, packet, question, failure);
        if (question->requests[0] == MPI_REQUEST_NULL &&
            question->requests[1] == MPI_REQUEST_NULL) {
            free(question);
        }
    } else if (packet.kind == PACKET_UNLOCK) { /* other ranks may be waiting for the lock */
        pthread_mutex_lock(&spare_lock);
        ask(window, target, packet, &spare, failure);
        pthread_mutex_unlock(&spare_lock);
    } else {
        failure_set_no_memory(failure);
    }
    return is_in_library; /* NOLINT(clang-analyzer-unix.Malloc) */
}
