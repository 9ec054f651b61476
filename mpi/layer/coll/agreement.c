/* SPDX-License-Identifier: BSD-3-Clause */
#include "agreement.h"

#include "network.h"

/* The words of a message. A number goes with its complement, so that the or of unequal numbers
 * has a bit in common with the or of their complements. */
enum { FLAGS, SIGNATURE, NOT_SIGNATURE, REFUSALS, NOT_REFUSALS };

static const uint64_t is_notice = UINT64_C(1) << 63; /* among the flags */

static void find_partners(struct agreement *agreement, const struct peers *peers)
{
    if (agreement->rounds > 0) {
        return;
    }
    int ahead[MOST_ROUNDS], behind[MOST_ROUNDS], rounds = 0;
    for (int64_t distance = 1; distance < peers->size; distance *= 2, rounds++) {
        ahead[rounds] = (int) ((peers->rank + distance) % peers->size);
        behind[rounds] = (int) ((peers->rank - distance + peers->size) % peers->size);
    }
    peers_world_ranks(peers, rounds, ahead, agreement->to);
    peers_world_ranks(peers, rounds, behind, agreement->from);
    agreement->rounds = rounds;
}

/* Passes over the notices of refusals that this rank has had too. */
static int exchange(const struct control *out, int to, struct control *in, int from,
                    uint64_t refusals)
{
    MPI_Request request;
    int error = control_begin_send(out, to, &request);
    if (error != MPI_SUCCESS) {
        return error;
    }
    in->comm_id = out->comm_id;
    do {
        error = control_receive(in, from);
    } while (error == MPI_SUCCESS && (in->words[FLAGS] & is_notice) &&
             in->words[REFUSALS] <= refusals);
    int send_error = REAL(MPI_Wait)(&request, MPI_STATUS_IGNORE);
    return error != MPI_SUCCESS ? error : send_error;
}

int agreement_reach(struct agreement *agreement, const struct peers *peers, uint64_t signature,
                    unsigned *objections)
{
    find_partners(agreement, peers);
    uint64_t refusals = agreement->refusals;
    struct control all = {peers->id, {*objections, signature, ~signature, refusals, ~refusals}};
    for (int round = 0; round < agreement->rounds; round++) {
        struct control in;
        int error = exchange(&all, agreement->to[round], &in, agreement->from[round], refusals);
        if (error != MPI_SUCCESS) {
            return error;
        }
        for (int i = 0; i < CONTROL_WORDS; i++) {
            all.words[i] |= in.words[i];
        }
        all.words[FLAGS] &= ~is_notice;
    }
    *objections = (unsigned) all.words[FLAGS] |
                  (all.words[SIGNATURE] & all.words[NOT_SIGNATURE] ? OBJECTION_NO_MATCH : 0) |
                  (all.words[REFUSALS] & all.words[NOT_REFUSALS] ? OBJECTION_OUT_OF_STEP : 0);
    return MPI_SUCCESS;
}

void agreement_note_refusal(struct agreement *agreement, const struct peers *peers, bool is_last)
{
    find_partners(agreement, peers);
    uint64_t refusals = agreement->refusals = is_last ? UINT64_MAX : agreement->refusals + 1;
    network.may_have_strays = true; /* the others have most likely sent theirs */
    const struct control notice = {peers->id, {is_notice, 0, 0, refusals, ~refusals}};
    for (int round = 0; round < agreement->rounds; round++) {
        MPI_Request request;
        if (control_begin_send(&notice, agreement->to[round], &request) == MPI_SUCCESS) {
            REAL(MPI_Wait)(&request, MPI_STATUS_IGNORE);
        }
    }
}

int agreement_shift(const struct peers *peers, int to, int from, uint64_t *value)
{
    struct control in = {0};
    int error = exchange(&(struct control){peers->id, {0, *value}}, to, &in, from, UINT64_MAX);
    *value = in.words[SIGNATURE];
    return error;
}
