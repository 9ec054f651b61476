/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the arguments. The ranks count their candidates, so whether a call is one may depend only
 * on what they must all pass alike. But a call that every library refuses out of hand is no
 * candidate either; see team.h for how the others learn of it. */
#include "coll.h"

#include "candidate.h"
#include "team.h"

/* Every collective of a host program comes this way too. Flattening the callers instead would, with
 * -flto, inline most of the layer, and the link would not end. */
#define HOST_PATH __attribute__((always_inline)) inline

struct attempt {
    struct call *call;
    struct peers *peers;
    enum route fallback;
    struct candidate candidate;
};

static HOST_PATH bool begin(struct attempt *attempt, struct call *call, int from, int to)
{
    attempt->call = call;
    call->concerns_team = true;
    attempt->peers = node.size > 0 ? peers_of(call->subject.comm) : NULL;
    attempt->fallback = node.size == 0   ? NO_FALLBACK
                        : attempt->peers ? ROUTE_COLL_UNSUITED
                                         : ROUTE_COLL_STRANGERS;
    if (attempt->peers) {
        attempt->candidate = (struct candidate){.from = from, .to = to};
    }
    return attempt->peers != NULL;
}

/* MPI_COMM_SELF has no id on the node, but no strangers either. */
static bool is_alone(MPI_Comm comm)
{
    int inter, size;
    REAL(MPI_Comm_test_inter)(comm, &inter);
    REAL(MPI_Comm_size)(comm, &size);
    return !inter && size == 1;
}

/* After the buffers were staged instead. */
static HOST_PATH void report_fallback(const struct attempt *attempt)
{
    const struct transfer *transfer = attempt->call->transfer;
    if (!transfer || !layer.report || attempt->fallback == NO_FALLBACK ||
        (!attempt->peers && is_alone(attempt->call->subject.comm))) {
        return;
    }
    for (int i = 0; i < transfer->stage_count; i++) {
        report_add(attempt->fallback, transfer->stages[i].user.size);
    }
}

/* Returns whether the buffers have yet to be staged. */
static HOST_PATH bool try(struct attempt *attempt, size_t size)
{
    attempt->candidate.size = size;
    return size == 0 ||
           candidate_try(attempt->call, attempt->peers, &attempt->candidate, &attempt->fallback);
}

static HOST_PATH bool is_rank(const struct attempt *attempt, int rank)
{
    return rank >= 0 && rank < attempt->peers->size;
}

/* Takes `blocks` times the operand as this rank's input or output, and gives its size. */
static HOST_PATH bool take(struct attempt *attempt, enum direction direction,
                           const struct operand *operand, MPI_Count blocks, size_t *size)
{
    MPI_Datatype handle = *operand->type;
    if (operand->count < 0 || !handle || handle == MPI_DATATYPE_NULL ||
        *operand->address == MPI_IN_PLACE) {
        return false;
    }
    struct buffer *buffer = &attempt->candidate.buffers[direction];
    *buffer = (struct buffer){.address = *operand->address, .type = datatype_of(handle)};
    MPI_Count bytes;
    if (!buffer->type) {
        call_out_of_memory(attempt->call);
        return false;
    }
    if (__builtin_mul_overflow(operand->count, blocks, &buffer->count) ||
        __builtin_mul_overflow(buffer->count, buffer->type->size, &bytes)) {
        return false;
    }
    buffer->count = bytes > 0 ? buffer->count : 0;
    *size = bytes;
    return true;
}

void coll_bcast(struct call *call, const struct operand *buffer, int root)
{
    struct attempt attempt;
    size_t size;
    if (!begin(&attempt, call, root, OTHERS) || !is_rank(&attempt, root) ||
        !take(&attempt, attempt.peers->rank == root ? INPUT : OUTPUT, buffer, 1, &size) ||
        try(&attempt, size)) {
        collective_bcast(call, buffer, root);
        report_fallback(&attempt);
    }
}

/* MPI_Allgather sends one block, and MPI_Alltoall one for each rank. */
static HOST_PATH bool take_blocks(struct attempt *attempt, const struct operand *send,
                                  const struct operand *receive, size_t *size)
{
    struct candidate *candidate = &attempt->candidate;
    size_t ranks = attempt->peers->size, sent;
    bool sends_to_each = candidate->to == EACH;
    if (!take(attempt, OUTPUT, receive, attempt->peers->size, size)) {
        return false;
    }
    if (*send->address == MPI_IN_PLACE) {
        candidate->is_in_place = true;
        candidate->buffers[INPUT] = candidate->buffers[OUTPUT];
        return true;
    }
    if (!take(attempt, INPUT, send, sends_to_each ? attempt->peers->size : 1, &sent)) {
        return false;
    }
    candidate->is_odd = sent != (sends_to_each ? *size : *size / ranks);
    return true;
}

static void exchange_blocks(struct call *call, const struct blocks *send,
                            const struct blocks *receive, int to, exchange_function *stage)
{
    struct attempt attempt;
    size_t size;
    if (!begin(&attempt, call, EACH, to) ||
        !take_blocks(&attempt, &send->operand, &receive->operand, &size) || try(&attempt, size)) {
        stage(call, send, receive, 0);
        report_fallback(&attempt);
    }
}

void coll_allgather(struct call *call, const struct blocks *send, const struct blocks *receive,
                    int root)
{
    (void) root;
    exchange_blocks(call, send, receive, ALL, collective_allgather);
}

void coll_alltoall(struct call *call, const struct blocks *send, const struct blocks *receive,
                   int root)
{
    (void) root;
    exchange_blocks(call, send, receive, EACH, collective_alltoall);
}

static HOST_PATH bool take_reduction(struct attempt *attempt, struct reduction reduction,
                                     size_t *size)
{
    struct candidate *candidate = &attempt->candidate;
    if (!arithmetic_of(attempt->call, *reduction.send.type, reduction.op, &candidate->arithmetic)) {
        return false;
    }
    if (takes_part(ALL, candidate->to, OUTPUT, attempt->peers->rank)) {
        if (!take(attempt, OUTPUT, &reduction.receive, 1, size)) {
            return false;
        }
        candidate->is_in_place = *reduction.send.address == MPI_IN_PLACE;
    }
    if (candidate->is_in_place) {
        reduction.send.address = reduction.receive.address;
    }
    return take(attempt, INPUT, &reduction.send, 1, size);
}

void coll_reduce(struct call *call, struct reduction reduction)
{
    struct attempt attempt;
    size_t size;
    if (!begin(&attempt, call, ALL, reduction.root) || !is_rank(&attempt, reduction.root) ||
        !take_reduction(&attempt, reduction, &size) || try(&attempt, size)) {
        collective_reduce(call, reduction);
        report_fallback(&attempt);
    }
}

void coll_allreduce(struct call *call, struct reduction reduction)
{
    struct attempt attempt;
    size_t size;
    if (!begin(&attempt, call, ALL, ALL) || !take_reduction(&attempt, reduction, &size) ||
        try(&attempt, size)) {
        collective_allreduce(call, reduction);
        report_fallback(&attempt);
    }
}

void coll_reduce_scatter(struct call *call, struct reduction reduction)
{
    struct attempt attempt;
    struct reduction whole = reduction;
    size_t size;
    bool is_candidate = begin(&attempt, call, ALL, EACH) &&
                        reduction_count_blocks(&whole, attempt.peers->size, attempt.peers->rank) &&
                        take_reduction(&attempt, whole, &size);
    if (is_candidate) {
        attempt.candidate.counts = reduction.counts;
    }
    if (!is_candidate || try(&attempt, size)) {
        collective_reduce_scatter(call, reduction);
        report_fallback(&attempt);
    }
}

void coll_conclude_failure(struct call *call)
{
    struct peers *peers = peers_of(call->subject.comm);
    struct team *team = peers ? team_of(call, peers) : NULL;
    if (team) {
        team_note_refusal(team, call->has_passed);
    }
}
