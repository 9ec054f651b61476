/* SPDX-License-Identifier: BSD-3-Clause */
#include "coll/agreement.h"

/* The words of a message. A number goes with its complement, so that the or of unequal numbers has
 * a bit in common with the or of their complements. */
enum { FLAGS, SIGNATURE, NOT_SIGNATURE, REFUSALS, NOT_REFUSALS };

static const uint64_t is_notice = UINT64_C(1) << 63; /* among the flags */

static void find_partners(struct agreement *agreement, const struct comm *comm)
{
    if (agreement->rounds > 0) {
        return;
    }
    int ahead[MOST_ROUNDS], behind[MOST_ROUNDS], rounds = 0, size = comm->peer_count;
    for (int64_t distance = 1; distance < size; distance *= 2, rounds++) {
        ahead[rounds] = (int) ((comm->rank + distance) % size);
        behind[rounds] = (int) ((comm->rank - distance + size) % size);
    }
    comm_world_ranks(comm, rounds, ahead, agreement->to);
    comm_world_ranks(comm, rounds, behind, agreement->from);
    agreement->rounds = rounds;
}

/* Passes over the notices of refusals that this rank has had too. Returns whether it is over. */
static bool poll_exchange(struct control_exchange *exchange, int to, int from, uint64_t refusals)
{
    if (!exchange->is_sending) {
        exchange->error = control_begin_send(&exchange->out, to, &exchange->request);
        exchange->is_sending = exchange->error == MPI_SUCCESS;
        exchange->has_received = false;
    }
    while (exchange->error == MPI_SUCCESS && !exchange->has_received) {
        exchange->in.comm_id = exchange->out.comm_id;
        exchange->error = control_try_receive(&exchange->in, from, &exchange->has_received);
        if (exchange->error == MPI_SUCCESS && !exchange->has_received) {
            return false;
        }
        exchange->has_received =
            !(exchange->in.words[FLAGS] & is_notice) || exchange->in.words[REFUSALS] > refusals;
    }
    int done = !exchange->is_sending;
    int error = done ? MPI_SUCCESS : REAL(MPI_Test)(&exchange->request, &done, MPI_STATUS_IGNORE);
    exchange->error = exchange->error == MPI_SUCCESS ? error : exchange->error;
    exchange->is_sending = !done && error == MPI_SUCCESS;
    return !exchange->is_sending;
}

void agreement_begin(struct agreement *agreement, const struct comm *comm, uint64_t signature,
                     unsigned vetoes)
{
    find_partners(agreement, comm);
    uint64_t refusals = agreement->refusals;
    agreement->exchange.out =
        (struct control){comm->id, {vetoes, signature, ~signature, refusals, ~refusals}};
    agreement->round = 0;
}

bool agreement_poll(struct agreement *agreement, unsigned *vetoes, int *error)
{
    struct control_exchange *exchange = &agreement->exchange;
    uint64_t *all = exchange->out.words;
    for (*error = MPI_SUCCESS; agreement->round < agreement->rounds && *error == MPI_SUCCESS;
         agreement->round++) {
        if (!poll_exchange(exchange, agreement->to[agreement->round],
                           agreement->from[agreement->round], agreement->refusals)) {
            return false;
        }
        *error = exchange->error;
        for (int i = 0; i < CONTROL_WORDS; i++) {
            all[i] |= exchange->in.words[i];
        }
        all[FLAGS] &= ~is_notice;
    }
    *vetoes = (unsigned) all[FLAGS] | (all[SIGNATURE] & all[NOT_SIGNATURE] ? VETO_NO_MATCH : 0) |
              (all[REFUSALS] & all[NOT_REFUSALS] ? VETO_OUT_OF_STEP : 0);
    return true;
}

void agreement_note_refusal(struct agreement *agreement, const struct comm *comm, bool is_last)
{
    find_partners(agreement, comm);
    uint64_t refusals = agreement->refusals = is_last ? UINT64_MAX : agreement->refusals + 1;
    network.may_have_strays = true; /* the others have most likely sent theirs */
    const struct control notice = {comm->id, {is_notice, 0, 0, refusals, ~refusals}};
    for (int round = 0; round < agreement->rounds; round++) {
        MPI_Request request;
        if (control_begin_send(&notice, agreement->to[round], &request) == MPI_SUCCESS) {
            REAL(MPI_Wait)(&request, MPI_STATUS_IGNORE);
        }
    }
}

bool agreement_shift(struct control_exchange *exchange, const struct comm *comm, int to, int from,
                     uint64_t *value)
{
    if (!exchange->is_sending) {
        exchange->out = (struct control){comm->id, {0, *value}};
    }
    if (!poll_exchange(exchange, to, from, UINT64_MAX)) {
        return false;
    }
    *value = exchange->in.words[SIGNATURE];
    return true;
}
